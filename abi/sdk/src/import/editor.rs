//! An [`Editor`] over its table.

use super::file::flags_of;
use super::instance::Instance;
use super::{Handle, call_entry};
use crate::entries::absent;
use crate::export::within;
use crate::*;
use abi::{Growable, Str};
use std::sync::Arc;

pub(super) fn editor(instance: Arc<Instance>, handle: Handle) -> Box<dyn Editor> {
    Box::new(ForeignEditor { instance, handle, owner: Process::current() })
}

struct ForeignEditor {
    instance: Arc<Instance>,
    handle: Handle,
    owner: Process,
}

impl ForeignEditor {
    fn table(&self) -> Result<&abi::EditorTable> {
        match self.owner.is_current() {
            true => Ok(&self.instance.editor),
            false => Err(Code::FailedPrecondition.because(
                "this editor was opened before a fork, and belongs to the parent process",
            )),
        }
    }
}

#[deny(clippy::missing_trait_methods)]
impl Editor for ForeignEditor {
    fn read_at(&self, call: &Call, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        let (data, len, mut filled) = (buffer.as_mut_ptr(), buffer.len(), 0);
        let (table, flags) = (self.table()?, abi::BUFFER_INITIALIZED);
        call_entry!(table, read_at, self.handle, call, offset, data, len, flags, &mut filled)?;
        within(filled, len)
    }

    fn stat(&self, call: &Call) -> Result<Metadata> {
        let mut metadata = abi::Metadata::EMPTY;
        call_entry!(self.table()?, stat, self.handle, call, &mut metadata)?;
        Metadata::from_raw(metadata)
    }

    fn write_at(&self, call: &Call, offset: u64, bytes: &[u8]) -> Result<()> {
        call_entry!(self.table()?, write_at, self.handle, call, offset, Str::new(bytes))
    }

    fn set_size(&self, call: &Call, size: u64) -> Result<()> {
        call_entry!(self.table()?, set_size, self.handle, call, size)
    }

    fn flush(&self, call: &Call, durability: Durability) -> Result<()> {
        let flags = flags_of(durability);
        absent::nothing_to_do(call_entry!(self.table()?, flush, self.handle, call, flags))
    }
}

impl Drop for ForeignEditor {
    fn drop(&mut self) {
        if !self.owner.is_current() {
            // Its filesystem must outlive it, and it is never closed here.
            std::mem::forget(self.instance.clone());
        } else if let Some(close) = self.instance.editor.close {
            // SAFETY: the handle is ours, and no call on it is running.
            unsafe { close(self.handle.0) };
        }
    }
}
