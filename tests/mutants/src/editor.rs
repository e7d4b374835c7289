//! The faults of editors.

use crate::files::Fault;
use plugdock_sdk::*;
use std::sync::{Arc, Mutex};

pub(crate) struct MutantEditor {
    inner: Box<dyn Editor>,
    files: Arc<dyn Filesystem>,
    path: Vec<u8>,
    fault: Fault,
    opened: Metadata,
    held_back: Mutex<Vec<(u64, Vec<u8>)>>,
}

impl MutantEditor {
    pub(crate) fn around(
        inner: Box<dyn Editor>,
        files: &Arc<dyn Filesystem>,
        path: Path,
        fault: &Fault,
    ) -> Result<Box<dyn Editor>> {
        let (files, path, fault) = (files.clone(), path.as_bytes().into(), fault.clone());
        let opened = inner.stat(&Call::new())?;
        Ok(Box::new(Self { inner, files, path, fault, opened, held_back: Mutex::default() }))
    }
}

impl Editor for MutantEditor {
    fn read_at(&self, call: &Call, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        self.inner.read_at(call, offset, buffer)
    }

    fn stat(&self, call: &Call) -> Result<Metadata> {
        if self.fault.is("edit-keeps-the-version") {
            Ok(self.opened)
        } else {
            self.inner.stat(call)
        }
    }

    fn write_at(&self, call: &Call, offset: u64, bytes: &[u8]) -> Result<()> {
        let size = self.inner.stat(call)?.size().unwrap_or(0);
        match &*self.fault.0 {
            "edit-cuts-the-tail" => self.inner.set_size(call, offset)?,
            "edit-closes-the-gap" => return self.inner.write_at(call, offset.min(size), bytes),
            "edit-by-path" => {
                let latest = self.files.open_editor(call, Path::new(&self.path))?;
                return latest.write_at(call, offset, bytes);
            }
            "edit-waits-for-a-flush" => {
                self.held_back.lock().unwrap().push((offset, bytes.into()));
                return Ok(());
            }
            _ => {}
        }
        self.inner.write_at(call, offset, bytes)
    }

    fn set_size(&self, call: &Call, size: u64) -> Result<()> {
        match self.fault.is("edit-only-shrinks") && self.inner.stat(call)?.size() < Some(size) {
            true => Ok(()),
            false => self.inner.set_size(call, size),
        }
    }

    fn flush(&self, call: &Call, durability: Durability) -> Result<()> {
        for (offset, bytes) in self.held_back.lock().unwrap().drain(..) {
            self.inner.write_at(call, offset, &bytes)?;
        }
        self.inner.flush(call, durability)
    }
}
