//! A [`Filesystem`] over the filesystem table.

use super::file::{self, ForeignReader, existing_flags, flags_of};
use super::sink::Sink;
use super::{Handle, KeptAlive, Tables, call_entry, or_nothing_to_do};
use crate::*;
use abi::{Growable, Str};
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

/// Makes an instance, which is destroyed after the result and all of its open files. `kept_alive` is
/// dropped after that.
///
/// # Safety
///
/// The tables keep the ABI's contract, and `context` is valid for as long as `kept_alive` is.
pub unsafe fn create_filesystem(
    tables: &Tables,
    call: &Call,
    context: &abi::Context,
    kept_alive: impl Send + Sync + 'static,
) -> Result<ForeignFilesystem> {
    let (table, mut handle) = (tables.filesystem.unwrap_or(Growable::EMPTY), null_mut());
    call_entry!(table, create, Handle(tables.plugin.plugin), call, context, &mut handle)
        .map_err(super::no_fallback)?;
    // SAFETY: the caller's promise, and the instance is ours.
    Ok(unsafe { filesystem(tables, handle, kept_alive) })
}

/// Puts a filesystem of this program behind the tables, as if a plugin had made it.
#[doc(hidden)]
pub fn guarded_filesystem(made: Box<dyn Filesystem>) -> Result<ForeignFilesystem> {
    // SAFETY: the handle is made for these tables.
    unsafe {
        Ok(filesystem(&Tables::copy(&export::HANDLE_TABLES)?, export::filesystem_handle(made), ()))
    }
}

/// # Safety
///
/// The tables keep the ABI's contract, and `handle` is an instance of theirs that the caller gives up.
pub(crate) unsafe fn filesystem(
    tables: &Tables,
    handle: *mut c_void,
    kept_alive: impl Send + Sync + 'static,
) -> ForeignFilesystem {
    let table = tables.filesystem.unwrap_or(Growable::EMPTY);
    // SAFETY: the caller's promise.
    let capabilities = table.capabilities.map_or(0, |capabilities| unsafe { capabilities(handle) });
    ForeignFilesystem(Arc::new(Instance {
        table,
        reader: tables.reader.unwrap_or(Growable::EMPTY),
        writer: tables.writer.unwrap_or(Growable::EMPTY),
        region: tables.region.unwrap_or(Growable::EMPTY),
        handle: Handle(handle),
        capabilities: Capabilities::from_bits_retain(capabilities),
        _kept_alive: Box::new(kept_alive),
    }))
}

pub(super) struct Instance {
    table: abi::FilesystemTable,
    pub(super) reader: abi::ReaderTable,
    pub(super) writer: abi::WriterTable,
    pub(super) region: abi::RegionTable,
    handle: Handle,
    capabilities: Capabilities,
    _kept_alive: KeptAlive,
}

impl Drop for Instance {
    fn drop(&mut self) {
        if let Some(destroy) = self.table.destroy {
            // SAFETY: every open file holds this `Instance`, so none is left.
            unsafe { destroy(self.handle.0) };
        }
    }
}

/// An instance behind a filesystem table.
pub struct ForeignFilesystem(Arc<Instance>);

macro_rules! call {
    ($self:ident.$name:ident($($argument:expr),*)) => {
        call_entry!($self.0.table, $name, $self.0.handle $(, $argument)*)
    };
}

fn raw(path: Path) -> Str {
    Str::new(path.as_bytes())
}

fn entry_sink<'a, 'b>(entries: &'a mut Entries<'b>) -> (u64, Sink<&'a mut Entries<'b>>) {
    (if entries.kind_only() { abi::ENTRIES_KIND_ONLY } else { 0 }, Sink::new(entries))
}

fn with_flags(mut sink: abi::EntrySink, flags: u64) -> abi::EntrySink {
    sink.flags = flags;
    sink
}

impl ForeignFilesystem {
    /// The table and the instance, for calls that the trait cannot express.
    pub fn as_raw(&self) -> (&abi::FilesystemTable, *mut c_void) {
        (&self.0.table, self.0.handle.0)
    }

    /// As [`Filesystem::stat`], with `blame` applied to an error. Mapping the result would copy it once more.
    #[inline(always)]
    pub fn stat_or(
        &self,
        call: &Call,
        path: Path,
        blame: impl FnOnce(Error) -> Error,
    ) -> Result<Metadata> {
        let mut metadata = Metadata(abi::Metadata::EMPTY);
        match call!(self.stat(call, raw(path), &mut metadata.0)).and_then(|()| metadata.check()) {
            Ok(()) => Ok(metadata.by_fields()),
            Err(error) => Err(blame(error)),
        }
    }

    /// As [`Filesystem::open`], without the box that would cost every read a call.
    pub fn open_reader(&self, call: &Call, path: Path) -> Result<ForeignReader> {
        let mut reader = null_mut();
        call!(self.open(call, raw(path), &mut reader))?;
        Ok(file::reader(self.0.clone(), Handle(reader)))
    }
}

impl Filesystem for ForeignFilesystem {
    fn capabilities(&self) -> Capabilities {
        self.0.capabilities
    }

    #[inline]
    fn stat(&self, call: &Call, path: Path) -> Result<Metadata> {
        self.stat_or(call, path, |error| error)
    }

    fn open(&self, call: &Call, path: Path) -> Result<Box<dyn Reader>> {
        Ok(Box::new(self.open_reader(call, path)?))
    }

    fn list(&self, call: &Call, path: Path, entries: &mut Entries) -> Result<()> {
        let (flags, sink) = entry_sink(entries);
        let result = call!(self.list(call, raw(path), &with_flags(sink.raw(), flags)));
        sink.finish(result).map(drop)
    }

    fn open_writer(
        &self,
        call: &Call,
        path: Path,
        options: WriteOptions,
    ) -> Result<Box<dyn Writer>> {
        let (mut request, mut writer) = (abi::WriteOptions::EMPTY, null_mut());
        request.mode = match options.mode {
            WriteMode::Truncate => abi::WRITE_TRUNCATE,
            WriteMode::CreateNew => abi::WRITE_CREATE_NEW,
            WriteMode::Append => abi::WRITE_APPEND,
            WriteMode::Replace => abi::WRITE_REPLACE,
        };
        request.permissions = ffi::permissions_to_raw(options.permissions);
        request.size_hint = options.size_hint.unwrap_or(0);
        call!(self.open_writer(call, raw(path), &request, &mut writer))?;
        Ok(file::writer(self.0.clone(), Handle(writer)))
    }

    fn delete_file(&self, call: &Call, path: Path) -> Result<()> {
        call!(self.delete_file(call, raw(path)))
    }

    fn create_dir(&self, call: &Call, path: Path, permissions: Option<u32>) -> Result<()> {
        call!(self.create_dir(call, raw(path), ffi::permissions_to_raw(permissions)))
    }

    fn delete_dir(&self, call: &Call, path: Path) -> Result<()> {
        call!(self.delete_dir(call, raw(path)))
    }

    fn rename(&self, call: &Call, from: Path, to: Path, existing: OnExisting) -> Result<()> {
        call!(self.rename(call, raw(from), raw(to), existing_flags(existing)))
    }

    fn stat_link(&self, call: &Call, path: Path) -> Result<Metadata> {
        let mut metadata = Metadata(abi::Metadata::EMPTY);
        call!(self.stat_link(call, raw(path), &mut metadata.0))?;
        metadata.check().map(|()| metadata)
    }

    fn read_link(&self, call: &Call, path: Path) -> Result<Vec<u8>> {
        let sink = Sink::new(Vec::<u8>::new());
        let result = call!(self.read_link(call, raw(path), &sink.raw()));
        sink.finish(result)
    }

    fn create_link(&self, call: &Call, path: Path, target: Path) -> Result<()> {
        call!(self.create_link(call, raw(path), raw(target)))
    }

    fn set_metadata(&self, call: &Call, path: Path, metadata: &Metadata) -> Result<()> {
        call!(self.set_metadata(call, raw(path), &metadata.0))
    }

    fn sync_dir(&self, call: &Call, path: Path) -> Result<()> {
        or_nothing_to_do(call!(self.sync_dir(call, raw(path))))
    }

    fn map(&self, call: &Call, path: Path) -> Result<Region> {
        let mut region = null_mut();
        call!(self.map(call, raw(path), &mut region))?;
        file::region(self.0.clone(), Handle(region))
    }

    fn copy(&self, call: &Call, from: Path, to: Path, durability: Durability) -> Result<()> {
        call!(self.copy(call, raw(from), raw(to), flags_of(durability)))
    }

    fn move_path(&self, call: &Call, from: Path, to: Path) -> Result<()> {
        call!(self.move_path(call, raw(from), raw(to)))
    }

    fn create_dirs(&self, call: &Call, path: Path) -> Result<()> {
        call!(self.create_dirs(call, raw(path)))
    }

    fn delete_tree(&self, call: &Call, path: Path, failures: &mut Failures) -> Result<()> {
        let failed = Sink::new(failures);
        let result = call!(self.delete_tree(call, raw(path), &failed.raw()));
        failed.finish(result).map(drop)
    }

    fn delete_many(&self, call: &Call, paths: &[Path], failures: &mut Failures) -> Result<()> {
        let paths: Vec<Str> = paths.iter().copied().map(raw).collect();
        let failed = Sink::new(failures);
        let result = call!(self.delete_many(call, paths.as_ptr(), paths.len(), &failed.raw()));
        failed.finish(result).map(drop)
    }

    fn walk(
        &self,
        call: &Call,
        path: Path,
        entries: &mut Entries,
        failures: &mut Failures,
    ) -> Result<()> {
        let ((flags, sink), failed) = (entry_sink(entries), Sink::new(failures));
        let result =
            call!(self.walk(call, raw(path), &with_flags(sink.raw(), flags), &failed.raw()));
        sink.finish(failed.finish(result).map(drop)).map(drop)
    }

    fn glob(&self, call: &Call, pattern: Path, entries: &mut Entries) -> Result<()> {
        let (flags, sink) = entry_sink(entries);
        let result = call!(self.glob(call, raw(pattern), &with_flags(sink.raw(), flags)));
        sink.finish(result).map(drop)
    }

    fn flush_caches(&self, call: &Call) -> Result<()> {
        or_nothing_to_do(call!(self.flush_caches(call)))
    }

    fn counters(&self, call: &Call, counters: &mut Counters) -> Result<()> {
        let sink = Sink::new(counters);
        let result = or_nothing_to_do(call!(self.counters(call, &sink.raw())));
        sink.finish(result).map(drop)
    }

    fn delete_version(&self, call: &Call, path: Path, expected: &Metadata) -> Result<()> {
        call!(self.delete_version(call, raw(path), &expected.0))
    }

    fn copy_version(
        &self,
        call: &Call,
        from: Path,
        to: Path,
        source: &Metadata,
        existing: OnExisting,
    ) -> Result<Metadata> {
        let (flags, mut copy) = (existing_flags(existing), abi::Metadata::EMPTY);
        call!(self.copy_version(call, raw(from), raw(to), &source.0, flags, &mut copy))?;
        Metadata::from_raw(copy)
    }
}
