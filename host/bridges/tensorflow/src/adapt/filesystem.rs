//! Our trait over one of TensorFlow's filesystems. Copying and patterns are left to the host.

use super::file::{self, Instance, Open, OpenWriter, Owned, breach, entry};
use super::tables::Tables;
use crate::interface::{
    self, Cleanup, OnPath, Setting, SettingText, SettingValue, Statistics, clean,
};
use plugdock::sdk::*;
use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char};
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

/// Of a recursive delete, which takes a frame for each level.
const MAX_DEPTH: usize = 512;

pub(super) struct Adapted {
    instance: Arc<Instance>,
    table: &'static interface::FilesystemTable,
    has_directories: bool,
}

fn c_string(text: impl Into<Vec<u8>>) -> Result<CString> {
    CString::new(text)
        .map_err(|_| Code::InvalidArgument.because("TensorFlow's plugins take no NUL byte"))
}

fn misplaced(what: &'static str) -> Error {
    Code::FailedPrecondition.because(what)
}

impl Adapted {
    pub(super) fn new(tables: &'static Tables, context: &Context) -> Result<Self> {
        let (mut filesystem, table) = (Owned::empty(), &tables.filesystem);
        let init = entry(table.init)?;
        // SAFETY: the cell is fresh.
        tables.statuses.call(|status| unsafe { init(filesystem.cell, status) })?;
        filesystem.cleanup = table.cleanup;
        let mut adapted = Self {
            instance: Arc::new(Instance { filesystem, tables }),
            table,
            has_directories: false,
        };
        let mut settings = context
            .string("configuration")
            .unwrap_or_default()
            .split(';')
            .filter(|setting| !setting.trim().is_empty());
        settings.try_for_each(|setting| adapted.configure(setting))?;
        // TensorFlow's interface does not say. A plugin that drops the scheme has no use for buckets.
        let has_plain_paths = adapted.translate(Path::new("/a"))?.as_bytes().starts_with(b"/");
        adapted.has_directories =
            context.bool("directories").unwrap_or(has_plain_paths && table.create_dir.is_some());
        Ok(adapted)
    }

    fn configure(&self, setting: &str) -> Result<()> {
        let configure = self
            .instance
            .tables
            .configure
            .ok_or_else(|| Code::InvalidArgument.because("it takes no configuration"))?;
        let (key, value) = setting.split_once('=').ok_or_else(|| {
            Code::InvalidArgument.because("a configuration is KEY=VALUE;KEY=VALUE")
        })?;
        let (key, value) = (c_string(key.trim())?, c_string(value)?);
        let text = SettingText { data: value.as_ptr(), len: value.count_bytes() as _ };
        let values = SettingValue { kind: 2, count: 1, values: &text };
        let setting = Setting {
            name: key.as_ptr(),
            description: c"".as_ptr(),
            is_per_file: 0,
            value: &values,
        };
        // SAFETY: the filesystem is alive, and the setting outlives the call.
        self.call(|cell, status| unsafe { configure(cell, &setting, 1, status) })
    }

    fn call<T>(&self, entry: impl FnOnce(interface::Cell, interface::Status) -> T) -> Result<T> {
        self.instance.tables.statuses.call(|status| entry(self.instance.filesystem.cell, status))
    }

    /// # Safety
    ///
    /// `text` is null, or a string that the plugin has handed over.
    unsafe fn take_text(&self, text: *mut c_char) -> Result<CString> {
        if text.is_null() {
            return Err(breach("it gave a null name"));
        }
        // SAFETY: the caller's promise.
        unsafe {
            let copy = CStr::from_ptr(text).to_owned();
            (self.instance.tables.free)(text.cast());
            Ok(copy)
        }
    }

    /// The path as the plugin's entries take it.
    fn translate(&self, path: Path) -> Result<CString> {
        let (scheme, path) = (&self.instance.tables.scheme, path.as_bytes());
        let Some(translate) = self.table.translate_name else {
            // TensorFlow's default drops the scheme and the host.
            let start = if scheme == "file" {
                0
            } else {
                path.iter().position(|byte| *byte == b'/').unwrap_or(path.len())
            };
            return c_string(if start == path.len() { b"/".into() } else { clean(&path[start..]) });
        };
        let uri = c_string(if scheme == "file" {
            path.into()
        } else {
            [scheme.as_bytes(), b"://", path].concat()
        })?;
        // SAFETY: the filesystem is alive, and the result is ours.
        unsafe { self.take_text(translate(self.instance.filesystem.cell, uri.as_ptr())) }
    }

    fn on_path(&self, call: &Call, function: OnPath, path: Path) -> Result<()> {
        let (function, path) = (call.check().and(entry(function))?, self.translate(path)?);
        // SAFETY: the filesystem is alive, and the path outlives the call.
        self.call(|cell, status| unsafe { function(cell, path.as_ptr(), status) })
    }

    fn open_with(&self, function: interface::Open, cleanup: Cleanup, path: Path) -> Result<Open> {
        let (function, path, mut file) = (entry(function)?, self.translate(path)?, Owned::empty());
        // SAFETY: as above, and the cell is fresh.
        self.call(|cell, status| unsafe { function(cell, path.as_ptr(), file.cell, status) })?;
        file.cleanup = cleanup;
        Ok(Open { file, instance: self.instance.clone() })
    }

    fn rename_any(&self, from: Path, to: Path) -> Result<()> {
        let (rename, from, to) =
            (entry(self.table.rename_file)?, self.translate(from)?, self.translate(to)?);
        // SAFETY: the filesystem is alive, and the paths outlive the call.
        self.call(|cell, status| unsafe { rename(cell, from.as_ptr(), to.as_ptr(), status) })
    }

    /// Some open any name, and fail only at the first read.
    fn check_is_file(&self, call: &Call, path: Path) -> Result<Option<u64>> {
        match self.stat(call, path) {
            Err(error) if error.code() == Code::Unimplemented => Ok(None),
            Ok(found) if found.is_dir() => Err(misplaced("it is a directory")),
            found => Ok(found?.size()),
        }
    }

    /// Its metadata has no identity, so the host cannot tell two names of one file, and would empty it.
    fn check_differ(&self, from: Path, to: Path) -> Result<()> {
        let [from, to] = [self.translate(from)?, self.translate(to)?];
        match from == to || self.has_directories && clean(from.as_bytes()) == clean(to.as_bytes()) {
            true => Err(misplaced("they are the same file")),
            false => Ok(()),
        }
    }

    /// Each name, and whether the plugin has marked it as a directory's with a slash.
    fn children(&self, path: Path) -> Result<BTreeMap<Vec<u8>, bool>> {
        let (list, path, mut array) =
            (entry(self.table.get_children)?, self.translate(path)?, std::ptr::null_mut());
        // SAFETY: as above. After a success, the array and its names are ours.
        let names = unsafe {
            let count = self.call(|cell, status| list(cell, path.as_ptr(), &mut array, status))?;
            if count < 0 || (count > 0 && array.is_null()) {
                return Err(breach("it reported success, but gave no names"));
            }
            let names: Vec<_> =
                (0..count as usize).map(|index| self.take_text(*array.add(index))).collect();
            (self.instance.tables.free)(array.cast());
            names
        };
        let mut children = BTreeMap::new();
        for name in names {
            let mut name = name?.into_bytes();
            let is_marked = name.pop_if(|last| *last == b'/').is_some();
            if !matches!(&name[..], b"" | b"." | b"..") {
                *children.entry(name).or_default() |= is_marked;
            }
        }
        Ok(children)
    }

    /// Each entry is first taken for a file, since that is the only way here not to follow a link.
    fn delete_below(
        &self,
        call: &Call,
        path: Path,
        depth: usize,
        failures: &mut Failures,
    ) -> Result<()> {
        let Err(error) = self.delete_file(call, path) else { return Ok(()) };
        if error.code() != Code::FailedPrecondition || !self.stat(call, path)?.is_dir() {
            return Err(error);
        } else if depth == MAX_DEPTH {
            return Err(Code::ResourceExhausted
                .because(format!("directories are nested more than {MAX_DEPTH} deep")));
        }
        let mut is_empty = true;
        for child in self.children(path)?.into_keys().map(|name| path.join(name)) {
            let mut noting = |path: Path, error| {
                is_empty = false;
                failures(path, error)
            };
            match self.delete_below(call, Path::new(&child), depth + 1, &mut noting) {
                Err(error) if error.code() != Code::NotFound => {
                    call.check().and_then(|()| noting(Path::new(&child), error))?
                }
                _ => {}
            }
        }
        if is_empty { self.delete_dir(call, path) } else { Ok(()) }
    }
}

impl Filesystem for Adapted {
    fn capabilities(&self) -> Capabilities {
        let (table, writer) = (self.table, self.instance.tables.writer);
        let writes = table.new_writable_file.is_some() && writer.append.is_some();
        let all = [
            (Capabilities::LIST, table.get_children.is_some()),
            (Capabilities::WRITE, writes),
            (Capabilities::APPEND, writes && table.new_appendable_file.is_some()),
            (Capabilities::FLUSH, writes && writer.flush.is_some()),
            (Capabilities::DIRECTORIES, self.has_directories),
            // A store's rename is a copy and a delete, and ours promises to be atomic.
            (Capabilities::RENAME, writes && self.has_directories && table.rename_file.is_some()),
            (Capabilities::MAP, table.new_read_only_memory_region_from_file.is_some()),
        ];
        all.into_iter()
            .filter_map(|(capability, is_there)| is_there.then_some(capability))
            .collect()
    }

    fn stat(&self, call: &Call, path: Path) -> Result<Metadata> {
        let (stat, translated, mut found) = (
            call.check().and(entry(self.table.stat))?,
            self.translate(path)?,
            Statistics::default(),
        );
        // SAFETY: the filesystem is alive, and the path and the result outlive the call.
        self.call(|cell, status| unsafe { stat(cell, translated.as_ptr(), &mut found, status) })?;
        let metadata = match (found.is_directory, found.length.try_into()) {
            // Cleaning takes the slash away.
            (0, _) if self.has_directories && path.as_bytes().ends_with(b"/") => {
                return Err(misplaced("it is not a directory"));
            }
            (0, Ok(size)) => Metadata::file(size),
            (0, Err(_)) => Metadata::new(Kind::File),
            _ => Metadata::directory(),
        };
        let modified = (found.modified_ns > 0)
            .then(|| UNIX_EPOCH + Duration::from_nanos(found.modified_ns as u64));
        Ok(modified.into_iter().fold(metadata, Metadata::with_modified))
    }

    fn open(&self, call: &Call, path: Path) -> Result<Box<dyn Reader>> {
        self.check_is_file(call, path)?;
        Ok(Box::new(self.open_with(
            self.table.new_random_access_file,
            self.instance.tables.reader.cleanup,
            path,
        )?))
    }

    fn list(&self, call: &Call, path: Path, entries: &mut Entries) -> Result<()> {
        let children = call.check().and_then(|()| self.children(path))?;
        // A store lists any name as an empty directory.
        if children.is_empty() && !self.stat(call, path)?.is_dir() {
            return Err(misplaced("it is not a directory"));
        }
        children.into_iter().try_for_each(|(name, is_marked)| {
            let found = if is_marked {
                Ok(Metadata::directory())
            } else {
                self.stat(call, Path::new(&path.join(&name)))
            };
            match found {
                // A link that leads nowhere, or what has just gone.
                Err(error) if matches!(error.code(), Code::NotFound | Code::FailedPrecondition) => {
                    entries.emit(name, &Metadata::new(Kind::Other))
                }
                found => entries.emit(name, &found?),
            }
        })
    }

    fn open_writer(
        &self,
        call: &Call,
        path: Path,
        options: WriteOptions,
    ) -> Result<Box<dyn Writer>> {
        call.check()?;
        let (function, offset) = match options.mode {
            WriteMode::Truncate => (self.table.new_writable_file, 0),
            WriteMode::Append => (
                self.table.new_appendable_file,
                self.check_is_file(call, path).ok().flatten().unwrap_or(0),
            ),
            _ => (None, 0),
        };
        Ok(Box::new(OpenWriter {
            open: self.open_with(function, self.instance.tables.writer.cleanup, path)?,
            offset,
        }))
    }

    fn delete_file(&self, call: &Call, path: Path) -> Result<()> {
        self.on_path(call, self.table.delete_file, path)
    }

    fn create_dir(&self, call: &Call, path: Path, _: Option<u32>) -> Result<()> {
        self.on_path(call, self.table.create_dir, path)
    }

    fn delete_dir(&self, call: &Call, path: Path) -> Result<()> {
        self.on_path(call, self.table.delete_dir, path)
    }

    fn rename(&self, call: &Call, from: Path, to: Path, existing: OnExisting) -> Result<()> {
        entry(
            self.table
                .rename_file
                .filter(|_| self.has_directories && existing == OnExisting::Replace),
        )?;
        self.check_is_file(call, from)?;
        self.rename_any(from, to)
    }

    fn copy(&self, _: &Call, from: Path, to: Path, _: Durability) -> Result<()> {
        self.check_differ(from, to).and(Err(Code::Unimplemented.into()))
    }

    /// Some plugins can rename a directory, which leaves the links in it as they are.
    fn move_path(&self, call: &Call, from: Path, to: Path) -> Result<()> {
        let is_dir = self.stat(call, from).is_ok_and(|found| found.is_dir());
        let is_free = || self.stat(call, to).is_err_and(|error| error.code() == Code::NotFound);
        if self.has_directories && is_dir && is_free() && self.rename_any(from, to).is_ok() {
            return Ok(());
        }
        self.stat(call, from).and(self.check_differ(from, to)).and(Err(Code::Unimplemented.into()))
    }

    fn map(&self, call: &Call, path: Path) -> Result<Region> {
        let function = entry(self.table.new_read_only_memory_region_from_file)?;
        // TensorFlow's plugins refuse an empty file.
        if self.check_is_file(call, path)? == Some(0) {
            return Ok(Region::new([]));
        }
        file::region(self.open_with(Some(function), self.instance.tables.region.cleanup, path)?)
    }

    fn delete_tree(&self, call: &Call, path: Path, failures: &mut Failures) -> Result<()> {
        // A store has no links, and the host's fallback suits it.
        if self.has_directories {
            self.delete_below(call, path, 0, failures)
        } else {
            Err(Code::Unimplemented.into())
        }
    }

    fn flush_caches(&self, _: &Call) -> Result<()> {
        // SAFETY: the filesystem is alive.
        self.table.flush_caches.inspect(|flush| unsafe { flush(self.instance.filesystem.cell) });
        Ok(())
    }
}
