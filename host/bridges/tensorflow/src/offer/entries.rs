//! The C entries. TensorFlow passes valid pointers, and only the cells that these entries have filled.

use super::scheme::Scheme;
use super::writer::Writer;
use crate::SLOTS;
use crate::interface::*;
use crate::runtime::Runtime;
use plugdock::{Code, File, Region, Result};
use std::ffi::{CStr, c_char, c_int};
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard, OnceLock, TryLockError};

/// A read is done in pieces that stay in the processor's cache between being cleared and filled.
const PIECE: usize = 1 << 20;
/// TensorFlow maps its buffer anew for each read of this size.
const LARGE: usize = 18 << 20;

pub(super) fn caught<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(Code::Internal.because("plugdock panicked")))
}

/// Does `work`, and puts its outcome in `status`.
unsafe fn reporting<T>(status: Status, work: impl FnOnce() -> Result<T>) -> Option<T> {
    let outcome = caught(work);
    // SAFETY: the status is TensorFlow's.
    unsafe { Runtime::existing()?.set(status, outcome.as_ref().map(drop)) };
    outcome.ok()
}

unsafe fn inside<'a, T>(cell: Cell) -> &'a T {
    // SAFETY: the caller names the type that the cell was filled with.
    unsafe { &*(*cell).cast() }
}

unsafe fn fill<T>(cell: Cell, value: T) {
    // SAFETY: the cell is writable.
    unsafe { *cell = Box::into_raw(Box::new(value)).cast() };
}

unsafe fn take<T>(cell: Cell) -> T {
    // SAFETY: as for `inside`, and TensorFlow does not use the cell again.
    unsafe { *Box::from_raw((*cell).cast()) }
}

unsafe fn bytes<'a>(text: Text) -> &'a [u8] {
    // SAFETY: it is a string that lasts for the call.
    unsafe { CStr::from_ptr(text) }.to_bytes()
}

unsafe fn give_names(out: Names, names: Vec<Vec<u8>>) -> Result<c_int> {
    let count = names
        .len()
        .try_into()
        .map_err(|_| Code::ResourceExhausted.because("there are too many names for TensorFlow"))?;
    // SAFETY: it is writable.
    unsafe { *out = given(names.iter().map(|name| given_text(name)).collect()) };
    Ok(count)
}

/// TensorFlow promises one thread at a time, but its Python files do not keep to that.
type Shared = Mutex<Writer>;

/// It does not wait, since in a forked child nobody would unlock it.
fn alone(writer: &Shared) -> Result<MutexGuard<'_, Writer>> {
    writer.try_lock().map_err(|error| match error {
        TryLockError::WouldBlock => {
            Code::FailedPrecondition.because("another thread is using the file")
        }
        TryLockError::Poisoned(_) => Code::Internal.because("plugdock panicked on this file"),
    })
}

/// Declares entries that end in a status. `$this` is what the first cell holds, and `$failed` is returned
/// after an error.
macro_rules! entries {
    ($this:ident: $inner:ty; $(fn $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty | $failed:literal)? $body:block)*) => {$(
        unsafe extern "C" fn $name(cell: Cell, $($argument: $type,)* status: Status) $(-> $result)? {
            // SAFETY: see the top of this file.
            let _outcome = unsafe {
                let $this = inside::<$inner>(cell);
                reporting(status, || $body)
            };
            $(_outcome.unwrap_or($failed))?
        }
    )*};
}

entries! {
    scheme: Scheme;

    fn new_random_access_file(path: Text, out: Cell) {
        scheme.files.open(scheme.uri(bytes(path))).map(|file| fill(out, file))
    }
    fn new_writable_file(path: Text, out: Cell) {
        Writer::create(&scheme.files, scheme.uri(bytes(path))).map(|writer| fill(out, Shared::new(writer)))
    }
    fn new_appendable_file(path: Text, out: Cell) {
        Writer::append_to(&scheme.files, scheme.uri(bytes(path))).map(|writer| fill(out, Shared::new(writer)))
    }
    fn new_read_only_memory_region_from_file(path: Text, out: Cell) {
        scheme.map(bytes(path)).map(|region| fill(out, region))
    }
    fn create_dir(path: Text) {
        scheme.files.create_dir(scheme.uri(bytes(path)))
    }
    fn recursively_create_dir(path: Text) {
        scheme.files.create_dirs(scheme.uri(bytes(path)))
    }
    fn delete_file(path: Text) {
        scheme.files.delete_file(scheme.uri(bytes(path)))
    }
    fn delete_dir(path: Text) {
        scheme.files.delete_dir(scheme.uri(bytes(path)))
    }
    fn delete_recursively(path: Text, files: *mut u64, directories: *mut u64) {
        (*files, *directories) = (0, 0);
        scheme.files.delete_tree(scheme.uri(bytes(path))).inspect_err(|_| (*files, *directories) = scheme.count_left(bytes(path)))
    }
    fn rename_file(from: Text, to: Text) {
        scheme.rename(bytes(from), bytes(to))
    }
    fn copy_file(from: Text, to: Text) {
        scheme.files.copy(scheme.uri(bytes(from)), scheme.uri(bytes(to)))
    }
    fn path_exists(path: Text) {
        scheme.files.stat(scheme.uri(bytes(path))).map(drop)
    }
    fn stat(path: Text, out: *mut Statistics) {
        scheme.stat(bytes(path)).map(|statistics| out.write(statistics))
    }
    // The header asks for OK on a file, but TensorFlow looks only at the status, and its tests expect this one.
    fn is_directory(path: Text) -> bool | false {
        match scheme.files.stat(scheme.uri(bytes(path)))?.is_dir() {
            false => Err(Code::FailedPrecondition.because(format!("{} is not a directory", scheme.uri(bytes(path))))),
            true => Ok(true),
        }
    }
    fn get_file_size(path: Text) -> i64 | -1 {
        match scheme.stat(bytes(path))? {
            Statistics { is_directory: 0, length, .. } => Ok(length),
            _ => Err(Code::FailedPrecondition.because(format!("{} is a directory", scheme.uri(bytes(path))))),
        }
    }
    fn get_children(path: Text, out: Names) -> c_int | -1 {
        give_names(out, scheme.files.list(scheme.uri(bytes(path)))?.into_iter().map(|entry| entry.name).collect())
    }
    fn get_matching_paths(pattern: Text, out: Names) -> c_int | -1 {
        give_names(out, scheme.glob(bytes(pattern))?)
    }
}

entries! {
    writer: Shared;

    fn append(data: *const u8, len: usize) {
        alone(writer)?.append(if len == 0 { &[] } else { std::slice::from_raw_parts(data, len) })
    }
    fn tell() -> i64 | -1 {
        alone(writer)?.tell().map(|offset| offset as i64)
    }
    fn flush() {
        alone(writer)?.flush()
    }
    fn sync() {
        alone(writer)?.sync()
    }
    fn close() {
        alone(writer)?.close()
    }
}

pub(super) unsafe extern "C" fn init<const SLOT: usize>(cell: Cell, status: Status) {
    // SAFETY: see the top of this file. Nothing writes through the pointer.
    unsafe {
        reporting(status, || {
            let scheme = OFFERED[SLOT].wait().as_ref().map_err(Clone::clone)?;
            *cell = std::ptr::from_ref(scheme).cast_mut().cast();
            Ok(())
        });
    }
}

extern "C" fn keep_filesystem(_: Cell) {}

unsafe extern "C" fn translate_name(cell: Cell, uri: Text) -> *mut c_char {
    // SAFETY: see the top of this file.
    given_text(&unsafe { inside::<Scheme>(cell).translate(bytes(uri)) })
}

unsafe extern "C" fn flush_caches(cell: Cell) {
    // SAFETY: see the top of this file.
    caught(|| unsafe { inside::<Scheme>(cell) }.flush_caches()).unwrap_or_else(complain);
}

unsafe extern "C" fn read(
    cell: Cell,
    offset: u64,
    len: usize,
    buffer: *mut u8,
    status: Status,
) -> i64 {
    let mut filled = 0;
    // The buffer is uninitialised, and for S3 it is over 100 MB however small the file. So it is cleared as it is needed.
    // SAFETY: see the top of this file; the buffer has room for `len` bytes.
    let outcome = caught(|| unsafe {
        loop {
            if filled == PIECE && len >= LARGE {
                plugdock::sys::ask_for_huge_pages(buffer.add(filled), len - filled);
            }
            let (start, wanted) = (buffer.add(filled), (len - filled).min(PIECE));
            if wanted == 0 {
                return Ok(());
            }
            start.write_bytes(0, wanted);
            let count = inside::<File>(cell).read_at(
                offset.saturating_add(filled as u64),
                std::slice::from_raw_parts_mut(start, wanted),
            )?;
            filled += count;
            if count < wanted {
                return Ok(());
            }
        }
    });
    let (count, outcome) = match outcome {
        // To TensorFlow, that code is the end of the file.
        Err(error) if error.code() == Code::OutOfRange => {
            (-1, Err(error.with_code(Code::InvalidArgument)))
        }
        Err(error) => (-1, Err(error)),
        Ok(()) if filled < len => {
            (filled as i64, Err(Code::OutOfRange.because("the end of the file was reached")))
        }
        Ok(()) => (filled as i64, Ok(())),
    };
    // SAFETY: as above.
    unsafe { reporting(status, || outcome) };
    count
}

unsafe extern "C" fn free<T>(cell: Cell) {
    // SAFETY: see the top of this file.
    let _ = caught(|| unsafe { Ok(take::<T>(cell)) }.map(drop));
}

/// TensorFlow's own filesystems keep a file that nobody closed, and its users rely on that.
unsafe extern "C" fn close_and_free(cell: Cell) {
    // SAFETY: see the top of this file.
    let writer = unsafe { take::<Shared>(cell) }.into_inner();
    // After a panic it is dropped, which aborts it.
    caught(|| writer.map_or(Ok(()), Writer::close_if_open)).unwrap_or_else(complain);
}

unsafe extern "C" fn data(cell: Cell) -> *const u8 {
    // SAFETY: see the top of this file. Only the address is passed on.
    unsafe { inside::<Region>(cell).bytes().as_ptr() }
}

unsafe extern "C" fn length(cell: Cell) -> u64 {
    // SAFETY: see the top of this file.
    unsafe { inside::<Region>(cell) }.len() as u64
}

pub(super) const READER: ReaderTable =
    ReaderTable { cleanup: Some(free::<File>), read: Some(read) };
pub(super) const REGION: RegionTable =
    RegionTable { cleanup: Some(free::<Region>), data: Some(data), length: Some(length) };
pub(super) const WRITER: WriterTable = WriterTable {
    cleanup: Some(close_and_free),
    append: Some(append),
    tell: Some(tell),
    flush: Some(flush),
    sync: Some(sync),
    close: Some(close),
};

pub(super) fn filesystem_table(init: unsafe extern "C" fn(Cell, Status)) -> FilesystemTable {
    FilesystemTable {
        init: Some(init),
        cleanup: Some(keep_filesystem),
        new_random_access_file: Some(new_random_access_file),
        new_writable_file: Some(new_writable_file),
        new_appendable_file: Some(new_appendable_file),
        new_read_only_memory_region_from_file: Some(new_read_only_memory_region_from_file),
        create_dir: Some(create_dir),
        recursively_create_dir: Some(recursively_create_dir),
        delete_file: Some(delete_file),
        delete_dir: Some(delete_dir),
        delete_recursively: Some(delete_recursively),
        rename_file: Some(rename_file),
        copy_file: Some(copy_file),
        path_exists: Some(path_exists),
        // TensorFlow's default asks for each path, as we would.
        paths_exist: None,
        stat: Some(stat),
        is_directory: Some(is_directory),
        get_file_size: Some(get_file_size),
        translate_name: Some(translate_name),
        get_children: Some(get_children),
        get_matching_paths: Some(get_matching_paths),
        flush_caches: Some(flush_caches),
    }
}

/// TensorFlow never lets go of a filesystem, so neither do these.
pub(super) static OFFERED: [OnceLock<Result<Scheme>>; SLOTS] = [const { OnceLock::new() }; SLOTS];

/// For what has no way to TensorFlow's caller.
pub(super) fn complain<T: Default>(problem: impl std::fmt::Display) -> T {
    let _ = writeln!(std::io::stderr(), "plugdock: {problem}");
    T::default()
}

/// Moves the items to memory that TensorFlow frees.
pub(super) fn given<T>(items: Vec<T>) -> *mut T {
    let layout = std::alloc::Layout::for_value(&items[..]);
    // SAFETY: `malloc` aligns for any of our types, and there is room for each item.
    unsafe {
        let start = libc::malloc(layout.size().max(1)).cast::<T>();
        if start.is_null() {
            std::alloc::handle_alloc_error(layout);
        }
        items.into_iter().enumerate().for_each(|(index, item)| start.add(index).write(item));
        start
    }
}

pub(super) fn given_text(text: &[u8]) -> *mut c_char {
    given([text, b"\0"].concat()).cast()
}
