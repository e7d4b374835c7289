//! The layout of TensorFlow's filesystem interface, in which every ABI and API number is 0.
#![allow(missing_docs)]

use std::ffi::{c_char, c_int, c_void};

pub(crate) type Status = *mut c_void;
pub(crate) type Text = *const c_char;
/// Each of a filesystem, a file and a region is a struct of TensorFlow's around one pointer of the plugin's.
pub(crate) type Cell = *mut *mut c_void;
pub(crate) type Names = *mut *mut *mut c_char;

pub(crate) type Cleanup = Option<unsafe extern "C" fn(Cell)>;
pub(crate) type OnCell = Option<unsafe extern "C" fn(Cell, Status)>;
pub(crate) type Open = Option<unsafe extern "C" fn(Cell, Text, Cell, Status)>;
pub(crate) type OnPath = Option<unsafe extern "C" fn(Cell, Text, Status)>;
type OnPaths = Option<unsafe extern "C" fn(Cell, Text, Text, Status)>;
type Listing = Option<unsafe extern "C" fn(Cell, Text, Names, Status) -> c_int>;

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub(crate) struct Statistics {
    pub(crate) length: i64,
    pub(crate) modified_ns: i64,
    /// A C `bool`, which a faulty plugin could fill with anything.
    pub(crate) is_directory: u8,
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub(crate) struct ReaderTable {
    pub(crate) cleanup: Cleanup,
    pub(crate) read: Option<unsafe extern "C" fn(Cell, u64, usize, *mut u8, Status) -> i64>,
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub(crate) struct WriterTable {
    pub(crate) cleanup: Cleanup,
    pub(crate) append: Option<unsafe extern "C" fn(Cell, *const u8, usize, Status)>,
    pub(crate) tell: Option<unsafe extern "C" fn(Cell, Status) -> i64>,
    pub(crate) flush: OnCell,
    pub(crate) sync: OnCell,
    pub(crate) close: OnCell,
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub(crate) struct RegionTable {
    pub(crate) cleanup: Cleanup,
    pub(crate) data: Option<unsafe extern "C" fn(Cell) -> *const u8>,
    pub(crate) length: Option<unsafe extern "C" fn(Cell) -> u64>,
}

/// The entries that every release has. After them, up to 2.21, come six for transactions, and then in all
/// releases five for options.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub(crate) struct FilesystemTable {
    pub(crate) init: OnCell,
    pub(crate) cleanup: Cleanup,
    pub(crate) new_random_access_file: Open,
    pub(crate) new_writable_file: Open,
    pub(crate) new_appendable_file: Open,
    pub(crate) new_read_only_memory_region_from_file: Open,
    pub(crate) create_dir: OnPath,
    pub(crate) recursively_create_dir: OnPath,
    pub(crate) delete_file: OnPath,
    pub(crate) delete_dir: OnPath,
    pub(crate) delete_recursively:
        Option<unsafe extern "C" fn(Cell, Text, *mut u64, *mut u64, Status)>,
    pub(crate) rename_file: OnPaths,
    pub(crate) copy_file: OnPaths,
    pub(crate) path_exists: OnPath,
    pub(crate) paths_exist:
        Option<unsafe extern "C" fn(Cell, *mut *mut c_char, c_int, *mut Status) -> bool>,
    pub(crate) stat: Option<unsafe extern "C" fn(Cell, Text, *mut Statistics, Status)>,
    pub(crate) is_directory: Option<unsafe extern "C" fn(Cell, Text, Status) -> bool>,
    pub(crate) get_file_size: Option<unsafe extern "C" fn(Cell, Text, Status) -> i64>,
    pub(crate) translate_name: Option<unsafe extern "C" fn(Cell, Text) -> *mut c_char>,
    pub(crate) get_children: Listing,
    pub(crate) get_matching_paths: Listing,
    pub(crate) flush_caches: Cleanup,
}

const _: () = assert!(size_of::<FilesystemTable>() == 176 && size_of::<SchemeTables>() == 104);

pub(crate) type Configure = unsafe extern "C" fn(Cell, *const Setting, c_int, Status);

#[repr(C)]
pub(crate) struct Setting {
    pub(crate) name: Text,
    pub(crate) description: Text,
    pub(crate) is_per_file: c_int,
    pub(crate) value: *const SettingValue,
}

#[repr(C)]
pub(crate) struct SettingValue {
    /// 2 for text.
    pub(crate) kind: c_int,
    pub(crate) count: c_int,
    pub(crate) values: *const SettingText,
}

#[repr(C)]
pub(crate) struct SettingText {
    pub(crate) data: Text,
    pub(crate) len: c_int,
}

#[repr(C)]
pub(crate) struct Versioned<T> {
    pub(crate) abi: c_int,
    pub(crate) api: c_int,
    pub(crate) size: usize,
    pub(crate) table: *mut T,
}

#[repr(C)]
pub(crate) struct SchemeTables {
    pub(crate) scheme: *mut c_char,
    pub(crate) filesystem: Versioned<FilesystemTable>,
    pub(crate) reader: Versioned<ReaderTable>,
    pub(crate) writer: Versioned<WriterTable>,
    pub(crate) region: Versioned<RegionTable>,
}

/// What `TF_InitPlugin` fills in. Its caller frees the array, and all that that points to, with `free`.
#[repr(C)]
pub struct PluginInfo {
    pub(crate) count: usize,
    pub(crate) schemes: *mut SchemeTables,
    pub(crate) allocate: Option<unsafe extern "C" fn(usize) -> *mut c_void>,
    pub(crate) free: Option<unsafe extern "C" fn(*mut c_void)>,
}

/// Resolves `.`, `..` and repeated slashes by the text alone, as TensorFlow does.
pub(crate) fn clean(path: &[u8]) -> Vec<u8> {
    let (is_absolute, mut names) = (path.starts_with(b"/"), Vec::<&[u8]>::new());
    for name in path.split(|byte| *byte == b'/') {
        match (name, names.last()) {
            (b"" | b".", _) => {}
            (b"..", Some(last)) if *last != b".." => _ = names.pop(),
            (b"..", _) if is_absolute => {}
            _ => names.push(name),
        }
    }
    match (is_absolute, names.join(&b'/')) {
        (true, rest) => [b"/", &rest[..]].concat(),
        (false, rest) if rest.is_empty() => b".".into(),
        (false, rest) => rest,
    }
}
