//! The part that is being filled: in the budget's memory while there is any, and otherwise on disk.

use super::Slot;
use crate::cache::{BLOCK, Lease, Purpose};
use crate::net::{Payload, Piece};
use crate::session::Session;
use bytes::Bytes;
use plugdock_sdk::{Call, Result};
use std::time::Instant;

/// Most files are small, and should not take a block of the budget each.
const FIRST_SEGMENT: usize = 32 << 10;

#[derive(Default)]
pub(super) struct Draft {
    segments: Vec<Segment>,
    pub(super) len: u64,
    has_begun: bool,
}

enum Segment {
    Memory(Filled),
    Disk(Slot),
}

struct Filled(Lease, usize);

impl AsRef<[u8]> for Filled {
    fn as_ref(&self) -> &[u8] {
        &self.0[..self.1]
    }
}

impl Draft {
    /// While `is_sending`, memory is about to come back, and is waited for.
    pub(super) fn append(
        &mut self,
        session: &Session,
        call: &Call,
        mut bytes: &[u8],
        is_sending: impl Fn() -> bool,
    ) -> Result<()> {
        while !bytes.is_empty() {
            let count = match self.segments.last_mut() {
                Some(Segment::Memory(Filled(lease, len))) => {
                    let count = bytes.len().min(lease.len() - *len);
                    lease[*len..][..count].copy_from_slice(&bytes[..count]);
                    *len += count;
                    count
                }
                Some(Segment::Disk(slot)) => slot
                    .append(bytes)
                    .inspect(|count| session.counters.bytes_spilled.add(*count))?,
                None => 0,
            };
            (self.len, bytes) = (self.len + count as u64, &bytes[count..]);
            if count == 0 {
                let is_first = !std::mem::replace(&mut self.has_begun, true);
                let len =
                    if is_first && bytes.len() <= FIRST_SEGMENT { FIRST_SEGMENT } else { BLOCK };
                let since = Instant::now();
                let is_worth_waiting =
                    || since.elapsed() < session.settings.timeout && is_sending();
                self.segments.push(
                    match session.cache.reserve_patiently(
                        call,
                        len,
                        Purpose::Upload,
                        is_worth_waiting,
                    )? {
                        Some(lease) => Segment::Memory(Filled(lease, 0)),
                        None => Segment::Disk(session.spill.slot()?),
                    },
                );
            }
        }
        Ok(())
    }

    pub(super) fn take(&mut self) -> Payload {
        self.len = 0;
        let piece = |segment| match segment {
            Segment::Memory(filled) => Piece::Memory(Bytes::from_owner(filled)),
            Segment::Disk(slot) => Piece::Disk(slot.into()),
        };
        self.segments.drain(..).map(piece).collect()
    }
}
