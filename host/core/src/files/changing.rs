//! A plugin's writer and editor, with the fallback and with errors that name the file.

use super::location::Location;
use super::{Backend, Fallback};
use crate::{Code, Durability, Metadata, OnExisting, Result, WriteOptions};
use plugdock_sdk::{Call, Editor, Writer};
use std::sync::Arc;

struct Name {
    backend: Arc<Backend>,
    path: Vec<u8>,
}

impl Name {
    fn of(file: Location) -> Result<Self> {
        let backend = file.backend.scope.backend().ok_or(Code::Internal)?;
        Ok(Self { backend, path: file.path.as_bytes().into() })
    }

    fn run<T>(&self, call: &Call, verb: &str, step: impl FnOnce() -> Result<T>) -> Result<T> {
        step().map_err(|error| self.backend.at(call, &self.path).failed(verb, error))
    }
}

impl Location<'_> {
    pub(super) fn open_named_writer(self, options: WriteOptions) -> Result<Box<dyn Writer>> {
        let (name, writer) = (Name::of(self)?, self.open_writer(options)?);
        Ok(Box::new(NamedWriter { writer, name, expected: None }))
    }

    pub(super) fn open_editor(self) -> Result<Box<dyn Editor>> {
        let editor = self.change("open", |fs, call, path| fs.open_editor(call, path))?;
        Ok(Box::new(NamedEditor { editor, name: Name::of(self)? }))
    }

    pub(super) fn create_editor(self, permissions: Option<u32>) -> Result<Box<dyn Editor>> {
        let editor =
            self.change("create", |fs, call, path| fs.create_editor(call, path, permissions))?;
        Ok(Box::new(NamedEditor { editor, name: Name::of(self)? }))
    }

    fn check_names(self, expected: Option<Metadata>) -> Result<()> {
        let cause: crate::Error = match (expected, self.stat().unless(Code::NotFound)?) {
            (None, None) => return Ok(()),
            (Some(expected), Some(found)) if expected.is_same_version(&found) => return Ok(()),
            (None, Some(_)) => Code::AlreadyExists.into(),
            (Some(_), _) => Code::Aborted.because("it has changed since it was opened"),
        };
        Err(self.failed("write", cause))
    }
}

struct NamedWriter {
    writer: Box<dyn Writer>,
    name: Name,
    /// What the commit must find at the path, if the plugin leaves that to the host.
    expected: Option<Option<Metadata>>,
}

#[deny(clippy::missing_trait_methods)]
impl Writer for NamedWriter {
    fn write(&mut self, call: &Call, bytes: &[u8]) -> Result<()> {
        self.name.run(call, "write", || self.writer.write(call, bytes))
    }

    fn tell(&mut self, call: &Call) -> Result<u64> {
        self.name.run(call, "write", || self.writer.tell(call))
    }

    fn commit(self: Box<Self>, call: &Call, durability: Durability) -> Result<()> {
        self.commit_described(call, durability).map(drop)
    }

    fn abort(self: Box<Self>, call: &Call) -> Result<()> {
        let Self { writer, name, .. } = *self;
        name.run(call, "abort writing", || writer.abort(call))
    }

    fn flush(&mut self, call: &Call) -> Result<()> {
        self.name.run(call, "write", || self.writer.flush(call))
    }

    fn sync(&mut self, call: &Call) -> Result<()> {
        self.name.run(call, "write", || self.writer.sync(call))
    }

    fn set_properties(&mut self, call: &Call, properties: &[(&str, &str)]) -> Result<()> {
        self.name.run(call, "write", || self.writer.set_properties(call, properties))
    }

    fn inherit(&mut self, call: &Call, source: &Metadata, existing: OnExisting) -> Result<()> {
        self.name.run(call, "write", || self.writer.inherit(call, source, existing))
    }

    fn commit_described(
        self: Box<Self>,
        call: &Call,
        durability: Durability,
    ) -> Result<Option<Metadata>> {
        let Self { writer, name, expected } = *self;
        if let Some(expected) = expected {
            name.backend.at(call, &name.path).check_names(expected)?;
        }
        name.run(call, "write", || writer.commit_described(call, durability))
    }

    fn expect_version(&mut self, call: &Call, expected: Option<&Metadata>) -> Result<()> {
        self.name.run(call, "write", || self.writer.expect_version(call, expected)).or_fallback(
            || {
                self.expected = Some(expected.copied());
                Ok(())
            },
        )
    }
}

struct NamedEditor {
    editor: Box<dyn Editor>,
    name: Name,
}

#[deny(clippy::missing_trait_methods)]
impl Editor for NamedEditor {
    fn read_at(&self, call: &Call, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        self.name.run(call, "read", || self.editor.read_at(call, offset, buffer))
    }

    fn stat(&self, call: &Call) -> Result<Metadata> {
        self.name.run(call, "stat", || self.editor.stat(call))
    }

    fn write_at(&self, call: &Call, offset: u64, bytes: &[u8]) -> Result<()> {
        self.name.run(call, "write", || self.editor.write_at(call, offset, bytes))
    }

    fn set_size(&self, call: &Call, size: u64) -> Result<()> {
        self.name.run(call, "set the size of", || self.editor.set_size(call, size))
    }

    fn flush(&self, call: &Call, durability: Durability) -> Result<()> {
        self.name.run(call, "write", || self.editor.flush(call, durability))
    }
}
