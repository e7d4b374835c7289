//! Opening for writing, and the replace mode for a plugin that can only rename.

use super::location::Location;
use super::{Backend, Fallback};
use crate::{Capabilities, Code, Durability, OnExisting, Result, WriteMode, WriteOptions};
use plugdock_sdk::{Call, Path, Process, Writer};
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

const VERB: &str = "create";

impl Location<'_> {
    pub(super) fn open_writer(self, options: WriteOptions) -> Result<Box<dyn Writer>> {
        let (needed, lack) = match options.mode {
            _ if !self.can(Capabilities::WRITE) => {
                (Capabilities::WRITE, "the filesystem is read-only")
            }
            WriteMode::Truncate => (Capabilities::WRITE, ""),
            WriteMode::Append => (Capabilities::APPEND, "the filesystem cannot append"),
            WriteMode::CreateNew => {
                (Capabilities::CREATE_NEW, "the filesystem cannot create a file only if it is new")
            }
            WriteMode::Replace => {
                (Capabilities::REPLACE, "the filesystem cannot replace a file atomically")
            }
            _ => (Capabilities::from_bits_retain(u64::MAX), "the mode is unknown"),
        };
        // A plugin that does not know a mode might truncate instead.
        if self.can(needed) {
            self.run(VERB, |fs, call, path| fs.open_writer(call, path, options))
        } else if needed == Capabilities::REPLACE && self.can(Capabilities::RENAME) {
            self.open_staged(options)
        } else {
            Err(self.failed(VERB, Code::Unimplemented.because(lack)))
        }
    }

    /// A store lets an object have a directory's name, and the object then hides the directory.
    pub(super) fn check_hides_nothing(self) -> Result<()> {
        if !self.has_keys() || !self.can(Capabilities::WRITE | Capabilities::LIST) {
            return Ok(());
        }
        let is_dir =
            |path: &[u8]| match self.run(VERB, |fs, call, _| fs.stat(call, Path::new(path))) {
                // Writing would only meet these again.
                Err(error) if matches!(error.code(), Code::Unavailable | Code::Unauthenticated) => {
                    Err(error)
                }
                found => Ok(found.is_ok_and(|metadata| metadata.is_dir())),
            };
        // With the slash it takes one request. Without it, an object that has the name already is found first.
        match is_dir(&self.path.join(""))? && is_dir(self.path.as_bytes())? {
            true => Err(self.failed(VERB, Code::FailedPrecondition.because("it is a directory"))),
            false => Ok(()),
        }
    }

    /// An unused name in the same directory.
    pub(super) fn temporary_name(self) -> Vec<u8> {
        // A forked child has its parent's random state.
        let name = format!(".plugdock-{:016x}", RandomState::new().hash_one(std::process::id()));
        self.beside(name.as_bytes())
    }

    fn open_staged(self, options: WriteOptions) -> Result<Box<dyn Writer>> {
        let existing = self.stat().unless(Code::NotFound)?;
        if existing.is_some_and(|metadata| metadata.is_dir()) {
            return Err(self.failed(VERB, Code::FailedPrecondition.because("it is a directory")));
        }
        let permissions = existing.and_then(|metadata| metadata.mode()).or(options.permissions);
        let options = WriteOptions::new(WriteMode::Truncate)
            .with_permissions(permissions)
            .with_size_hint(options.size_hint);
        let name = self.temporary_name();
        let writer =
            self.run(VERB, |fs, call, _| fs.open_writer(call, Path::new(&name), options))?;
        let temporary = Unfinished::new(self.sibling(&name));
        Ok(Box::new(Staged { writer, temporary, target: self.path.as_bytes().to_vec() }))
    }
}

/// A file that is deleted on drop, unless it is kept.
pub(super) struct Unfinished {
    backend: Option<Arc<Backend>>,
    path: Vec<u8>,
    owner: Process,
}

impl Unfinished {
    pub(super) fn new(file: Location) -> Self {
        Self {
            backend: file.backend.scope.backend(),
            path: file.path.as_bytes().to_vec(),
            owner: Process::current(),
        }
    }

    pub(super) fn keep(mut self) {
        self.backend = None;
    }
}

impl Drop for Unfinished {
    fn drop(&mut self) {
        if let Some(backend) = self.backend.as_ref().filter(|_| self.owner.is_current())
            && let Err(error) = backend
                .locate(&Call::new(), &self.path)
                .and_then(Location::delete_file)
                .unless(Code::NotFound)
        {
            tracing::warn!("an unfinished file is left behind: {error}");
        }
    }
}

struct Staged {
    // Dropped first, so that the file is closed before it is deleted.
    writer: Box<dyn Writer>,
    temporary: Unfinished,
    target: Vec<u8>,
}

impl Writer for Staged {
    fn write(&mut self, call: &Call, bytes: &[u8]) -> Result<()> {
        self.writer.write(call, bytes)
    }

    fn tell(&mut self, call: &Call) -> Result<u64> {
        self.writer.tell(call)
    }

    fn commit(self: Box<Self>, call: &Call, durability: Durability) -> Result<()> {
        let Self { writer, temporary, target } = *self;
        writer.commit(call, durability)?;
        let backend = temporary.backend.clone().ok_or(Code::Internal)?;
        let target = backend.locate(call, &target)?;
        target.sibling(&temporary.path).rename(target, OnExisting::Replace)?;
        temporary.keep();
        if durability == Durability::Durable { target.sync_parent() } else { Ok(()) }
    }

    fn abort(self: Box<Self>, call: &Call) -> Result<()> {
        self.writer.abort(call)
    }

    fn flush(&mut self, call: &Call) -> Result<()> {
        self.writer.flush(call)
    }

    fn sync(&mut self, call: &Call) -> Result<()> {
        self.writer.sync(call)
    }

    fn set_properties(&mut self, call: &Call, properties: &[(&str, &str)]) -> Result<()> {
        self.writer.set_properties(call, properties)
    }
}
