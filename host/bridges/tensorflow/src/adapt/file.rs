//! The open files of one of TensorFlow's plugins.

use super::tables::Tables;
use crate::interface::{Cell, Cleanup, OnCell};
use plugdock::sdk::{Call, Process, Reader, Writer};
use plugdock::{Code, Durability, Error, Region, Result};
use std::ffi::c_void;
use std::sync::Arc;

pub(super) fn entry<F>(entry: Option<F>) -> Result<F> {
    entry.ok_or_else(|| Code::Unimplemented.into())
}

pub(super) fn breach(what: &'static str) -> Error {
    Code::Internal.because(what)
}

/// One of TensorFlow's cells, whose address a plugin may keep.
pub(super) struct Owned {
    pub(super) cell: Cell,
    /// Set once the plugin has filled the cell.
    pub(super) cleanup: Cleanup,
    made_in: Process,
}

// SAFETY: TensorFlow uses each from any thread; a writer, from one at a time, which `&mut` sees to.
unsafe impl Send for Owned {}
// SAFETY: as for `Send`.
unsafe impl Sync for Owned {}

impl Owned {
    pub(super) fn empty() -> Self {
        Self {
            cell: Box::into_raw(Box::new(std::ptr::null_mut::<c_void>())),
            cleanup: None,
            made_in: Process::current(),
        }
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // A plugin's cleanup may join a thread that only the parent has.
        if !self.made_in.is_current() {
            return;
        }
        // SAFETY: the cell is ours, and is not used again.
        unsafe {
            self.cleanup.inspect(|cleanup| cleanup(self.cell));
            drop(Box::from_raw(self.cell));
        }
    }
}

/// A reader, a writer or a region.
pub(super) struct Open {
    // Dropped before the instance.
    pub(super) file: Owned,
    pub(super) instance: Arc<Instance>,
}

impl Reader for Open {
    fn read_at(&self, call: &Call, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        let (tables, mut filled) = (self.instance.tables, 0);
        // TensorFlow's offsets are signed on the way to most systems.
        while filled < buffer.len() && offset.saturating_add(filled as u64) < i64::MAX as u64 {
            call.check()?;
            let (read, rest) = (entry(tables.reader.read)?, &mut buffer[filled..]);
            // SAFETY: the file is open, and the buffer is as long as we say.
            let (count, outcome) = tables.statuses.both(|status| unsafe {
                read(self.file.cell, offset + filled as u64, rest.len(), rest.as_mut_ptr(), status)
            });
            let is_at_end = outcome.as_ref().is_err_and(|error| error.code() == Code::OutOfRange);
            let count = if is_at_end { count.max(0) } else { outcome.map(|()| count)? };
            filled += usize::try_from(count)
                .ok()
                .filter(|count| *count <= rest.len())
                .ok_or_else(|| breach("it reported an impossible number of bytes"))?;
            // Some report a short read as a success, so those are asked again.
            if is_at_end || count == 0 {
                break;
            }
        }
        Ok(filled)
    }
}

pub(super) struct OpenWriter {
    pub(super) open: Open,
    /// For a plugin that cannot tell.
    pub(super) offset: u64,
}

impl OpenWriter {
    fn step(&self, step: OnCell) -> Result<()> {
        let (Some(step), Open { file, instance }) = (step, &self.open) else { return Ok(()) };
        // SAFETY: the file is open.
        instance.tables.statuses.call(|status| unsafe { step(file.cell, status) })
    }
}

/// Dropping it cleans up without closing, which is the nearest that TensorFlow has to an abort.
impl Writer for OpenWriter {
    fn write(&mut self, call: &Call, bytes: &[u8]) -> Result<()> {
        let tables = self.open.instance.tables;
        let append = call.check().and_then(|()| entry(tables.writer.append))?;
        // SAFETY: the file is open, and the bytes are as many as we say.
        tables.statuses.call(|status| unsafe {
            append(self.open.file.cell, bytes.as_ptr(), bytes.len(), status)
        })?;
        self.offset += bytes.len() as u64;
        Ok(())
    }

    fn tell(&mut self, _: &Call) -> Result<u64> {
        let tables = self.open.instance.tables;
        let Some(tell) = tables.writer.tell else { return Ok(self.offset) };
        // SAFETY: the file is open.
        let offset = tables.statuses.call(|status| unsafe { tell(self.open.file.cell, status) })?;
        offset.try_into().map_err(|_| breach("it reported a negative offset"))
    }

    fn commit(mut self: Box<Self>, call: &Call, durability: Durability) -> Result<()> {
        call.check()?;
        if durability == Durability::Durable {
            self.sync(call)?;
        }
        let writer = self.open.instance.tables.writer;
        self.step(writer.close.or(writer.flush))
    }

    fn flush(&mut self, _: &Call) -> Result<()> {
        self.step(self.open.instance.tables.writer.flush)
    }

    fn sync(&mut self, _: &Call) -> Result<()> {
        let writer = self.open.instance.tables.writer;
        self.step(writer.sync.or(writer.flush))
    }
}

struct Mapped {
    content: *const [u8],
    _open: Open,
}

// SAFETY: the content is read-only.
unsafe impl Send for Mapped {}
// SAFETY: as for `Send`.
unsafe impl Sync for Mapped {}

impl AsRef<[u8]> for Mapped {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: the region is open.
        unsafe { &*self.content }
    }
}

pub(super) fn region(open: Open) -> Result<Region> {
    let table = open.instance.tables.region;
    // SAFETY: the region is open.
    match unsafe { (entry(table.data)?(open.file.cell), entry(table.length)?(open.file.cell)) } {
        (_, 0) => Ok(Region::new([])),
        (data, len) if data.is_null() || len > isize::MAX as u64 => {
            Err(breach("it gave an impossible memory region"))
        }
        (data, len) => Ok(Region::new(Mapped {
            content: std::ptr::slice_from_raw_parts(data, len as usize),
            _open: open,
        })),
    }
}

pub(super) struct Instance {
    pub(super) filesystem: Owned,
    pub(super) tables: &'static Tables,
}
