//! Reads from an open file into a lane's window.

use crate::lane::{Answering, STEP};
use crate::proto::Range;
use plugdock::sdk::{Call, Editor, Metadata, Reader};
use plugdock::{Code, ReadRange, Result};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

/// An editor, as far as it reads.
pub(super) struct Edited(pub(super) Arc<dyn Editor>);

impl Reader for Edited {
    fn read_at(&self, call: &Call, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        self.0.read_at(call, offset, buffer)
    }

    fn stat(&self, call: &Call) -> Result<Metadata> {
        self.0.stat(call)
    }
}

pub(super) struct OpenReader {
    pub(super) reader: Box<dyn Reader>,
    /// Whether its last large read came from memory. Any other is left whole, for the plugin to fetch in parallel.
    is_quick: AtomicBool,
}

impl OpenReader {
    pub(super) fn new(reader: Box<dyn Reader>) -> Self {
        Self { reader, is_quick: false.into() }
    }

    /// Gives how much of each range was filled.
    pub(super) fn read(
        &self,
        call: &Call,
        wanted: &[Range],
        lane: &mut Answering,
    ) -> Result<Vec<u64>> {
        match *wanted {
            [Range { offset, len }] if len >= 2 * STEP as u64 => {
                self.read_in_steps(call, offset, len, lane).map(|filled| vec![filled])
            }
            [Range { offset, len }] => lane
                .fill(0, len, |buffer| Ok(vec![self.reader.read_at(call, offset, buffer)? as u64])),
            _ => {
                let total = wanted.iter().fold(0, |total, range| range.len.saturating_add(total));
                lane.fill(0, total, |buffer| self.read_ranges(call, wanted, buffer))
            }
        }
    }

    fn read_in_steps(
        &self,
        call: &Call,
        offset: u64,
        len: u64,
        lane: &mut Answering,
    ) -> Result<u64> {
        let mut filled = 0;
        loop {
            let (rest, is_quick, started) =
                (len - filled, self.is_quick.load(Relaxed), Instant::now());
            let step = if is_quick && rest >= 2 * STEP as u64 { STEP as u64 } else { rest };
            let count = lane.fill(filled as usize, step, |buffer| {
                self.reader.read_at(call, offset.saturating_add(filled), buffer)
            })? as u64;
            // Half a gigabyte a second.
            self.is_quick.store(started.elapsed().as_nanos() < 2 * u128::from(step), Relaxed);
            filled += count;
            let is_last = count < step || filled == len;
            lane.announce(filled as usize, is_last);
            if is_last {
                return Ok(filled);
            }
        }
    }

    fn read_ranges(&self, call: &Call, wanted: &[Range], mut rest: &mut [u8]) -> Result<Vec<u64>> {
        let take = |range: &Range| {
            ReadRange::new(
                range.offset,
                rest.split_off_mut(..range.len as usize).unwrap_or_default(),
            )
        };
        let mut ranges: Vec<_> = wanted.iter().map(take).collect();
        match self.reader.read_ranges(call, &mut ranges) {
            // Here, and not in the host, where each would be a round trip.
            Err(error) if error.code() == Code::Unimplemented => {
                ranges.iter_mut().try_for_each(|range| {
                    self.reader
                        .read_at(call, range.offset, range.buffer)
                        .map(|filled| range.filled = filled)
                })
            }
            outcome => outcome,
        }?;
        Ok(ranges.iter().map(|range| range.filled as u64).collect())
    }
}
