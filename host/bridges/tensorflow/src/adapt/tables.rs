//! Calling `TF_InitPlugin`, and checking and copying what it gives.

use crate::interface::*;
use crate::runtime::Statuses;
use libloading::os::unix::Library;
use plugdock::{Code, Error, Result};
use std::ffi::{CStr, c_void};

const MAX_SCHEMES: usize = 256;
const COMMON: usize = size_of::<FilesystemTable>();

/// Each size of the filesystem table, who has it, and the offset of `set_filesystem_configuration`. The numbers
/// stayed 0 when 2.22 took six entries out of the middle, so the size is all that tells.
const LAYOUTS: [(usize, &str, Option<usize>); 3] = [
    (264, "A plugin for TensorFlow up to 2.21", Some(232)),
    (216, "A plugin for TensorFlow 2.22", Some(184)),
    (COMMON, "A plugin for any TensorFlow", None),
];

pub(super) struct Tables {
    pub(super) scheme: String,
    pub(super) origin: &'static str,
    pub(super) filesystem: FilesystemTable,
    pub(super) configure: Option<Configure>,
    pub(super) reader: ReaderTable,
    pub(super) writer: WriterTable,
    pub(super) region: RegionTable,
    /// For all that the plugin hands over.
    pub(super) free: unsafe extern "C" fn(*mut c_void),
    pub(super) statuses: Statuses,
}

fn refusal(reason: impl Into<std::borrow::Cow<'static, str>>) -> Error {
    Code::FailedPrecondition.because(reason)
}

/// Gives at least one scheme, or none at all.
///
/// # Safety
///
/// The library keeps TensorFlow's contract.
pub(super) unsafe fn collect(library: &Library, statuses: Statuses) -> Result<Vec<Tables>> {
    let mut info =
        PluginInfo { count: 0, schemes: std::ptr::null_mut(), allocate: None, free: None };
    // SAFETY: the caller's promise, by which the array and all that it points to are ours to free.
    let mut all = unsafe {
        let init = library.get::<unsafe extern "C" fn(*mut PluginInfo)>("TF_InitPlugin");
        init.map_err(|_| refusal("TF_InitPlugin cannot be found in it"))?(&mut info);
        let free = info
            .free
            .filter(|_| info.allocate.is_some())
            .ok_or_else(|| refusal("it gave no functions to allocate and free memory"))?;
        if info.schemes.is_null() || !(1..=MAX_SCHEMES).contains(&info.count) {
            return Err(refusal(format!("it must offer from 1 to {MAX_SCHEMES} schemes")));
        }
        let offered = std::slice::from_raw_parts(info.schemes, info.count);
        let copied: Result<Vec<_>> =
            offered.iter().map(|offered| copy(offered, free, statuses)).collect();
        for SchemeTables { scheme, filesystem, reader, writer, region } in offered {
            [
                scheme.cast(),
                filesystem.table.cast(),
                reader.table.cast(),
                writer.table.cast(),
                region.table.cast(),
            ]
            .into_iter()
            .for_each(|block| free(block));
        }
        free(info.schemes.cast());
        copied?
    };
    // Plain paths and `file` are one scheme here.
    let has_file = all.iter().any(|tables| tables.scheme == "file");
    all.retain(|tables| !(has_file && tables.scheme.is_empty()));
    all.iter_mut()
        .filter(|tables| tables.scheme.is_empty())
        .for_each(|tables| tables.scheme = "file".into());
    Ok(all)
}

unsafe fn copy(
    offered: &SchemeTables,
    free: unsafe extern "C" fn(*mut c_void),
    statuses: Statuses,
) -> Result<Tables> {
    if offered.scheme.is_null() {
        return Err(refusal("one of its schemes is null"));
    }
    // SAFETY: it is a string, and each table is as long as it says.
    unsafe {
        let scheme = CStr::from_ptr(offered.scheme).to_string_lossy().to_ascii_lowercase();
        let tables = || {
            let filesystem = table("filesystem", &offered.filesystem)?;
            let (origin, place) = layout(&offered.filesystem)?;
            let configure = place.and_then(|offset| {
                offered
                    .filesystem
                    .table
                    .byte_add(offset)
                    .cast::<Option<Configure>>()
                    .read_unaligned()
            });
            let (reader, writer) = (
                table("random access file", &offered.reader)?,
                table("writable file", &offered.writer)?,
            );
            let region = table("memory region", &offered.region)?;
            Tables {
                scheme: scheme.clone(),
                origin,
                filesystem,
                configure,
                reader,
                writer,
                region,
                free,
                statuses,
            }
            .checked()
        };
        tables().map_err(|error| error.context(format_args!("the scheme {scheme:?}")))
    }
}

/// An absent one has no entries.
unsafe fn table<T: Default>(name: &str, given: &Versioned<T>) -> Result<T> {
    let (Versioned { abi, api, size, table }, mut copy) = (given, T::default());
    if table.is_null() {
        return Ok(copy);
    } else if *abi != 0 {
        return Err(refusal(format!(
            "the {name} table has ABI {abi}, but this host knows TensorFlow's ABI 0"
        )));
    } else if *size == 0 || !size.is_multiple_of(size_of::<usize>()) {
        return Err(refusal(format!(
            "the {name} table declares a size of {size} bytes, which no table has"
        )));
    } else if *api != 0 {
        tracing::info!(
            "a {name} table has TensorFlow's API {api}, and not 0: what was added since is not used"
        );
    }
    // SAFETY: the table is as long as it says, and consists of functions that may be null.
    unsafe {
        (&raw mut copy)
            .cast::<u8>()
            .copy_from_nonoverlapping(table.cast(), size_of::<T>().min(*size))
    };
    Ok(copy)
}

fn layout(given: &Versioned<FilesystemTable>) -> Result<(&'static str, Option<usize>)> {
    match LAYOUTS.iter().find(|(size, ..)| *size == given.size) {
        _ if given.table.is_null() => Err(refusal("it has no filesystem table")),
        Some((_, origin, place)) if given.api == 0 => Ok((origin, *place)),
        // A raised API number means that entries were only added.
        _ if given.api > 0 && given.size >= COMMON => Ok(("A plugin for a later TensorFlow", None)),
        _ => Err(refusal(format!(
            "the filesystem table has {} bytes and API {}, so its entries are unknown; TensorFlow's has 264 up to 2.21, and 216 in 2.22",
            given.size, given.api
        ))),
    }
}

impl Tables {
    fn checked(self) -> Result<Self> {
        let Self { filesystem, reader, writer, region, .. } = &self;
        let writes = filesystem.new_writable_file.or(filesystem.new_appendable_file).is_some();
        let (reads, maps) = (
            filesystem.new_random_access_file.is_some(),
            filesystem.new_read_only_memory_region_from_file.is_some(),
        );
        let lacks = [
            ("init", filesystem.init.is_none()),
            ("cleanup", filesystem.cleanup.is_none()),
            ("cleanup of a random access file", reads && reader.cleanup.is_none()),
            ("cleanup of a writable file", writes && writer.cleanup.is_none()),
            ("cleanup of a memory region", maps && region.cleanup.is_none()),
            ("data of a memory region", maps && region.data.is_none()),
            ("length of a memory region", maps && region.length.is_none()),
        ];
        match lacks.iter().find(|(_, is_lacking)| *is_lacking) {
            Some((entry, _)) => Err(refusal(format!("it lacks a required entry: {entry}"))),
            None => Ok(self),
        }
    }
}
