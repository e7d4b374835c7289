//! A [`Reader`], a [`Writer`] and a [`Region`] over their tables.

use super::instance::Instance;
use super::sink::Sink;
use super::{Handle, call_entry, entry};
use crate::entries::absent;
use crate::export::within;
use crate::*;
use abi::{Growable, Str};
use std::sync::Arc;

pub(super) fn reader(instance: Arc<Instance>, handle: Handle) -> ForeignReader {
    ForeignReader { instance, handle }
}

/// A file behind a reader table.
pub struct ForeignReader {
    instance: Arc<Instance>,
    handle: Handle,
}

impl ForeignReader {
    /// The table and the reader, for calls that the trait cannot express.
    pub fn as_raw(&self) -> (&abi::ReaderTable, *mut std::ffi::c_void) {
        (&self.instance.reader, self.handle.0)
    }
}

#[deny(clippy::missing_trait_methods)]
impl Reader for ForeignReader {
    #[inline(always)]
    fn read_at(&self, call: &Call, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        let (data, len, mut filled) = (buffer.as_mut_ptr(), buffer.len(), 0);
        let (table, flags) = (&self.instance.reader, abi::BUFFER_INITIALIZED);
        call_entry!(table, read_at, self.handle, call, offset, data, len, flags, &mut filled)?;
        within(filled, len)
    }

    fn stat(&self, call: &Call) -> Result<Metadata> {
        let mut metadata = abi::Metadata::EMPTY;
        call_entry!(self.instance.reader, stat, self.handle, call, &mut metadata)?;
        Metadata::from_raw(metadata)
    }

    fn read_ranges(&self, call: &Call, ranges: &mut [ReadRange]) -> Result<()> {
        let to_raw = |range: &mut ReadRange| {
            let mut raw = abi::Range::EMPTY;
            (raw.offset, raw.buffer, raw.len) =
                (range.offset, range.buffer.as_mut_ptr(), range.buffer.len());
            raw
        };
        let mut raw: Vec<_> = ranges.iter_mut().map(to_raw).collect();
        let mut array = abi::Array::new(&raw);
        // The callee writes through it.
        array.data = raw.as_mut_ptr().cast();
        call_entry!(
            self.instance.reader,
            read_ranges,
            self.handle,
            call,
            array,
            abi::BUFFER_INITIALIZED
        )?;
        for (range, raw) in ranges.iter_mut().zip(raw) {
            range.filled = within(raw.filled, range.buffer.len())?;
        }
        Ok(())
    }

    fn properties(&self, call: &Call, properties: &mut Properties) -> Result<()> {
        let sink = Sink::new(properties);
        let result = call_entry!(self.instance.reader, properties, self.handle, call, &sink.raw());
        sink.finish(absent::nothing_to_do(result)).map(drop)
    }
}

impl Drop for ForeignReader {
    fn drop(&mut self) {
        if let Some(close) = self.instance.reader.close {
            // SAFETY: the handle is ours, and no call on it is running.
            unsafe { close(self.handle.0) };
        }
    }
}

pub(super) fn writer(instance: Arc<Instance>, handle: Handle) -> Box<dyn Writer> {
    Box::new(ForeignWriter {
        instance,
        handle,
        owner: Process::current(),
        failure: None,
        ended: false,
    })
}

struct ForeignWriter {
    instance: Arc<Instance>,
    handle: Handle,
    owner: Process,
    /// Once a write has failed the file has a gap, and must not be committed.
    failure: Option<Error>,
    ended: bool,
}

impl ForeignWriter {
    fn check_owner(&self) -> Result<()> {
        if self.owner.is_current() {
            return Ok(());
        }
        Err(Code::FailedPrecondition
            .because("this writer was opened before a fork, and belongs to the parent process"))
    }

    fn check_usable(&self) -> Result<()> {
        self.check_owner()?;
        self.failure.clone().map_or(Ok(()), |error| Err(error.context("an earlier write failed")))
    }

    fn step(&mut self, step: impl FnOnce(&abi::WriterTable, Handle) -> Result<()>) -> Result<()> {
        self.check_usable()?;
        step(&self.instance.writer, self.handle)
            .inspect_err(|error| self.failure = Some(error.clone()))
    }
}

#[deny(clippy::missing_trait_methods)]
impl Writer for ForeignWriter {
    fn write(&mut self, call: &Call, bytes: &[u8]) -> Result<()> {
        self.step(|table, handle| call_entry!(table, write, handle, call, Str::new(bytes)))
    }

    fn tell(&mut self, call: &Call) -> Result<u64> {
        self.check_usable()?;
        let mut offset = 0;
        call_entry!(self.instance.writer, tell, self.handle, call, &mut offset)?;
        Ok(offset)
    }

    fn commit(mut self: Box<Self>, call: &Call, durability: Durability) -> Result<()> {
        self.check_usable()?;
        self.ended = true;
        call_entry!(self.instance.writer, commit, self.handle, call, flags_of(durability))
    }

    fn abort(mut self: Box<Self>, call: &Call) -> Result<()> {
        self.check_owner()?;
        self.ended = true;
        call_entry!(self.instance.writer, abort, self.handle, call)
    }

    fn flush(&mut self, call: &Call) -> Result<()> {
        self.step(|table, handle| absent::nothing_to_do(call_entry!(table, flush, handle, call)))
    }

    fn sync(&mut self, call: &Call) -> Result<()> {
        self.step(|table, handle| match call_entry!(table, sync, handle, call) {
            Err(error) if error.code() == Code::Unimplemented => {
                absent::nothing_to_do(call_entry!(table, flush, handle, call))
            }
            result => result,
        })
    }

    fn set_properties(&mut self, call: &Call, properties: &[(&str, &str)]) -> Result<()> {
        self.check_usable()?;
        let raw = |text: &str| Str::new(text.as_bytes());
        let (names, values): (Vec<_>, Vec<_>) =
            properties.iter().map(|(name, value)| (raw(name), raw(value))).unzip();
        let (table, count) = (&self.instance.writer, names.len());
        call_entry!(
            table,
            set_properties,
            self.handle,
            call,
            names.as_ptr(),
            values.as_ptr(),
            count
        )
    }

    fn inherit(&mut self, call: &Call, source: &Metadata, existing: OnExisting) -> Result<()> {
        self.check_usable()?;
        call_entry!(
            self.instance.writer,
            inherit,
            self.handle,
            call,
            &source.0,
            existing_flags(existing)
        )
    }

    fn commit_described(
        mut self: Box<Self>,
        call: &Call,
        durability: Durability,
    ) -> Result<Option<Metadata>> {
        if self.instance.writer.commit_described.is_none() {
            return self.commit(call, durability).map(|()| None);
        }
        self.check_usable()?;
        self.ended = true;
        let (flags, mut made) = (flags_of(durability), abi::Metadata::EMPTY);
        call_entry!(self.instance.writer, commit_described, self.handle, call, flags, &mut made)?;
        (made.kind != 0).then(|| Metadata::from_raw(made)).transpose()
    }

    fn expect_version(&mut self, call: &Call, expected: Option<&Metadata>) -> Result<()> {
        self.check_usable()?;
        let expected = expected.map_or(std::ptr::null(), |expected| &raw const expected.0);
        call_entry!(self.instance.writer, expect_version, self.handle, call, expected)
    }
}

impl Drop for ForeignWriter {
    fn drop(&mut self) {
        if !self.owner.is_current() {
            // Aborting would delete the parent's file, and so might destroying the instance under it.
            std::mem::forget(self.instance.clone());
        } else if !self.ended {
            // Whoever wants to hear of a failure calls `abort`.
            let _ = call_entry!(self.instance.writer, abort, self.handle, &Call::new());
        }
    }
}

pub(super) fn flags_of(durability: Durability) -> u32 {
    if durability == Durability::Durable { abi::DURABLE } else { 0 }
}

pub(super) fn existing_flags(existing: OnExisting) -> u32 {
    if existing == OnExisting::Fail { abi::RENAME_NO_REPLACE } else { 0 }
}

pub(super) fn region(instance: Arc<Instance>, handle: Handle) -> Result<Region> {
    let mut region = ForeignRegion { instance, handle, content: &[] };
    // SAFETY: the content stays where it is until `close`, and is only lent out for less than that.
    region.content = unsafe { ffi::bytes(entry(region.instance.region.bytes)?(handle.0)) }?;
    Ok(Region::new(region))
}

struct ForeignRegion {
    instance: Arc<Instance>,
    handle: Handle,
    content: *const [u8],
}

// SAFETY: the content is read-only, and any thread may close a region.
unsafe impl Send for ForeignRegion {}
// SAFETY: as for `Send`.
unsafe impl Sync for ForeignRegion {}

impl AsRef<[u8]> for ForeignRegion {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: the region is open.
        unsafe { &*self.content }
    }
}

impl Drop for ForeignRegion {
    fn drop(&mut self) {
        if let Some(close) = self.instance.region.close {
            // SAFETY: the handle is ours, and the content is no longer borrowed.
            unsafe { close(self.handle.0) };
        }
    }
}
