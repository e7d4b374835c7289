//! The filesystem table over a [`Filesystem`].

use super::file::{durability, existing};
use super::handle;
use super::trampoline::{
    drop_boxed, emit_counters, emit_text, entries, guarded, quietly, required, sunk,
};
use crate::*;
use abi::{Str, Table};
use std::ffi::c_void;

pub(super) static TABLE: abi::FilesystemTable = {
    let mut table = abi::FilesystemTable::HEADER;
    table.create = Some(create);
    table.destroy = Some(drop_boxed::<Box<dyn Filesystem>>);
    table.capabilities = Some(capabilities);
    table.stat = Some(stat);
    table.open = Some(open);
    table.list = Some(list);
    table.open_writer = Some(open_writer);
    table.delete_file = Some(delete_file);
    table.create_dir = Some(create_dir);
    table.delete_dir = Some(delete_dir);
    table.rename = Some(rename);
    table.stat_link = Some(stat_link);
    table.read_link = Some(read_link);
    table.create_link = Some(create_link);
    table.set_metadata = Some(set_metadata);
    table.sync_dir = Some(sync_dir);
    table.map = Some(map);
    table.copy = Some(copy);
    table.move_path = Some(move_path);
    table.create_dirs = Some(create_dirs);
    table.delete_tree = Some(delete_tree);
    table.delete_many = Some(delete_many);
    table.walk = Some(walk);
    table.glob = Some(glob);
    table.flush_caches = Some(flush_caches);
    table.counters = Some(counters);
    table.delete_version = Some(delete_version);
    table.copy_version = Some(copy_version);
    table
};

entries! {
    plugin: &Plugin, call;

    fn create(context: *const abi::Context, out: *mut *mut c_void) {
        let create = plugin.create_filesystem.ok_or(Code::Unimplemented)?;
        ffi::set(out, || create(call, Context::from_raw(context)?).map(handle))
    }
}

unsafe extern "C" fn capabilities(fs: *mut c_void) -> u64 {
    // SAFETY: the handle came from `create`.
    let fs = unsafe { &*fs.cast::<Box<dyn Filesystem>>() };
    quietly(|| fs.capabilities().bits()).unwrap_or(0)
}

entries! {
    fs: &Box<dyn Filesystem>, call;

    fn stat(at: Str, out: *mut abi::Metadata) {
        give_metadata(out, fs.stat(call, path(at)?))
    }
    fn open(at: Str, out: *mut *mut c_void) {
        ffi::set(out, || fs.open(call, path(at)?).map(handle))
    }
    fn list(at: Str, sink: *const abi::EntrySink) {
        with_entries(sink, |entries| fs.list(call, path(at)?, entries))
    }
    fn open_writer(at: Str, options: *const abi::WriteOptions, out: *mut *mut c_void) {
        let options = WriteOptions::from_raw(options)?;
        ffi::set(out, || fs.open_writer(call, path(at)?, options).map(handle))
    }
    fn delete_file(at: Str) {
        fs.delete_file(call, path(at)?)
    }
    fn create_dir(at: Str, permissions: u32) {
        fs.create_dir(call, path(at)?, ffi::permissions_from_raw(permissions)?)
    }
    fn delete_dir(at: Str) {
        fs.delete_dir(call, path(at)?)
    }
    fn rename(from: Str, to: Str, flags: u32) {
        fs.rename(call, path(from)?, path(to)?, existing(flags)?)
    }
    fn stat_link(at: Str, out: *mut abi::Metadata) {
        give_metadata(out, fs.stat_link(call, path(at)?))
    }
    fn read_link(at: Str, sink: *const abi::TextSink) {
        emit_text(sink, &fs.read_link(call, path(at)?)?)
    }
    fn create_link(at: Str, target: Str) {
        fs.create_link(call, path(at)?, path(target)?)
    }
    fn set_metadata(at: Str, metadata: *const abi::Metadata) {
        let mut metadata = ffi::read(metadata)?;
        // Only the mode and the time count, so the rest need not be valid.
        (metadata.kind, metadata.version_len) = (metadata.kind.max(abi::KIND_FILE), 0);
        fs.set_metadata(call, path(at)?, &Metadata::from_raw(metadata)?)
    }
    fn sync_dir(at: Str) {
        fs.sync_dir(call, path(at)?)
    }
    fn map(at: Str, out: *mut *mut c_void) {
        ffi::set(out, || fs.map(call, path(at)?).map(handle))
    }
    fn copy(from: Str, to: Str, flags: u32) {
        fs.copy(call, path(from)?, path(to)?, durability(flags)?)
    }
    fn move_path(from: Str, to: Str) {
        fs.move_path(call, path(from)?, path(to)?)
    }
    fn create_dirs(at: Str) {
        fs.create_dirs(call, path(at)?)
    }
    fn delete_tree(at: Str, failed: *const abi::FailureSink) {
        fs.delete_tree(call, path(at)?, &mut failures(failed)?)
    }
    fn delete_many(paths: *const Str, count: usize, failed: *const abi::FailureSink) {
        let paths = ffi::slice(paths, count)?.iter().map(|at| path(*at));
        fs.delete_many(call, &paths.collect::<Result<Vec<_>>>()?, &mut failures(failed)?)
    }
    fn walk(at: Str, sink: *const abi::EntrySink, failed: *const abi::FailureSink) {
        with_entries(sink, |entries| fs.walk(call, path(at)?, entries, &mut failures(failed)?))
    }
    fn glob(pattern: Str, sink: *const abi::EntrySink) {
        with_entries(sink, |entries| fs.glob(call, path(pattern)?, entries))
    }
    fn flush_caches() {
        fs.flush_caches(call)
    }
    fn counters(sink: *const abi::CounterSink) {
        emit_counters(sink, |counters| fs.counters(call, counters))
    }
    fn delete_version(at: Str, expected: *const abi::Metadata) {
        fs.delete_version(call, path(at)?, &Metadata::from_raw(ffi::read(expected)?)?)
    }
    fn copy_version(from: Str, to: Str, source: *const abi::Metadata, flags: u32, out: *mut abi::Metadata) {
        let source = Metadata::from_raw(ffi::read(source)?)?;
        give_metadata(out, fs.copy_version(call, path(from)?, path(to)?, &source, existing(flags)?))
    }
}

unsafe fn path<'a>(text: Str) -> Result<Path<'a>> {
    // SAFETY: the string is valid during the call, which the path does not outlive.
    unsafe { ffi::bytes(text) }.map(Path::new)
}

#[inline(always)]
unsafe fn give_metadata(out: *mut abi::Metadata, result: Result<Metadata>) -> Result<()> {
    match result {
        // SAFETY: `out` is valid during the call, and starts with its size.
        Ok(ref metadata) => unsafe {
            let is_usable = !out.is_null() && out.is_aligned();
            if is_usable && out.cast::<usize>().read() == size_of::<abi::Metadata>() {
                out.write(metadata.by_fields().0);
                return Ok(());
            }
            ffi::write(out, &metadata.0)
        },
        Err(error) => Err(error),
    }
}

unsafe fn with_entries(
    sink: *const abi::EntrySink,
    body: impl FnOnce(&mut Entries) -> Result<()>,
) -> Result<()> {
    // SAFETY: the sink is valid during the call.
    let sink = unsafe { ffi::read(sink) }?;
    let emit = required(sink.emit)?;
    // SAFETY: as above; `Entries` is not `Send`, so this runs on the calling thread.
    let mut receive = |name: Path, metadata: &Metadata| unsafe {
        sunk(emit(sink.context, Str::new(name.as_bytes()), &metadata.0))
    };
    body(&mut Entries::new(&mut receive).with_kind_only(sink.flags & abi::ENTRIES_KIND_ONLY != 0))
}

unsafe fn failures(sink: *const abi::FailureSink) -> Result<impl FnMut(Path, Error) -> Result<()>> {
    // SAFETY: the sink is valid during the call.
    let sink = unsafe { ffi::read(sink) }?;
    let emit = required(sink.emit)?;
    Ok(move |path: Path, error: Error| {
        let (path, message) = (Str::new(path.as_bytes()), Str::new(error.message().as_bytes()));
        let (code, os_error) = (error.code().to_raw(), error.os_error().unwrap_or(0));
        // SAFETY: as above.
        sunk(unsafe { emit(sink.context, path, code, os_error, message) })
    })
}
