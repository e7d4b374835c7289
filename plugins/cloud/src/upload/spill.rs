//! Upload bytes beyond the budget, in one unlinked file: a file for each writer would run out of
//! descriptors.

use super::{BLOCK, lock};
use bytes::Bytes;
use memmap2::{MmapOptions, MmapRaw};
use plugdock_sdk::{Code, Error, Result};
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Mutex, OnceLock};

/// Only address space is taken for it.
const MAX_SLOTS: usize = 256 << 10;

#[derive(Default)]
pub(crate) struct Spill {
    /// The client wants a body in memory, so it is given the mapping. Nothing is read through that, or
    /// its pages would count as resident: see [`Spill::read_back`].
    file: OnceLock<(File, MmapRaw)>,
    slots: Mutex<Slots>,
}

#[derive(Default)]
struct Slots {
    count: usize,
    free: Vec<usize>,
}

/// Room for one block.
pub(crate) struct Slot {
    spill: Arc<Spill>,
    index: usize,
    len: usize,
}

fn unwritable(error: io::Error) -> Error {
    Error::from(error).context(format_args!(
        "the upload is beyond the memory budget, and cannot be kept in {}",
        std::env::temp_dir().display()
    ))
}

impl Spill {
    pub(super) fn slot(self: &Arc<Self>) -> Result<Slot> {
        let mut slots = lock(&self.slots);
        if self.file.get().is_none() {
            let file = tempfile::tempfile().map_err(unwritable)?;
            let mapping = MmapOptions::new()
                .len(MAX_SLOTS * BLOCK)
                .map_raw_read_only(&file)
                .map_err(unwritable)?;
            let _ = self.file.set((file, mapping));
        }
        let index = slots.free.pop().unwrap_or(slots.count);
        if index == MAX_SLOTS {
            return Err(Code::ResourceExhausted
                .because("more than the limit of 256 GiB is waiting to be uploaded"));
        }
        slots.count = slots.count.max(index + 1);
        Ok(Slot { spill: self.clone(), index, len: 0 })
    }

    /// The piece itself, or a copy of it if it lies in the mapping.
    pub(crate) fn read_back(&self, piece: Bytes) -> io::Result<Bytes> {
        let Some((file, mapping)) = self.file.get().filter(|(_, mapping)| {
            piece.as_ptr().addr().wrapping_sub(mapping.as_ptr().addr()) < mapping.len()
        }) else {
            return Ok(piece);
        };
        let mut copy = vec![0; piece.len()];
        file.read_exact_at(&mut copy, (piece.as_ptr().addr() - mapping.as_ptr().addr()) as u64)
            .map(|()| copy.into())
    }
}

impl Slot {
    pub(super) fn append(&mut self, bytes: &[u8]) -> Result<usize> {
        let ((file, _), count) =
            (self.spill.file.get().ok_or(Code::Internal)?, bytes.len().min(BLOCK - self.len));
        file.write_all_at(&bytes[..count], (self.index * BLOCK + self.len) as u64)
            .map_err(unwritable)?;
        self.len += count;
        Ok(count)
    }

    #[allow(unsafe_code)]
    pub(super) fn mapped(&self) -> &[u8] {
        let Some((_, mapping)) = self.spill.file.get() else { return &[] };
        // SAFETY: the file has no name, these bytes have been written, and only this slot writes to them.
        unsafe { std::slice::from_raw_parts(mapping.as_ptr().add(self.index * BLOCK), self.len) }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut slots = lock(&self.spill.slots);
        slots.free.push(self.index);
        if let Some((file, _)) = self.spill.file.get().filter(|_| slots.free.len() == slots.count) {
            *slots = Slots::default();
            // If this fails, the space is only used again.
            let _ = file.set_len(0);
        }
    }
}
