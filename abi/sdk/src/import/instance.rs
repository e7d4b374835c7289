//! What a foreign filesystem and its open files share.

use super::{Handle, KeptAlive};
use crate::*;

pub(super) struct Instance {
    pub(super) table: abi::FilesystemTable,
    pub(super) reader: abi::ReaderTable,
    pub(super) writer: abi::WriterTable,
    pub(super) editor: abi::EditorTable,
    pub(super) region: abi::RegionTable,
    pub(super) handle: Handle,
    pub(super) capabilities: Capabilities,
    pub(super) _kept_alive: KeptAlive,
}

impl Drop for Instance {
    fn drop(&mut self) {
        if let Some(destroy) = self.table.destroy {
            // SAFETY: every open file holds this `Instance`, so none is left.
            unsafe { destroy(self.handle.0) };
        }
    }
}
