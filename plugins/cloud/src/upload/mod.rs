//! Writing an object: in one request if it is small, and otherwise in parts that are sent in parallel.

mod parts;
mod spill;

pub(crate) use spill::Spill;

use crate::cache::{BLOCK, Lease, Purpose, lock};
use crate::net::from_client;
use crate::session::Session;
use crate::store::Bucket;
use bytes::Bytes;
use opendal::Buffer;
use opendal::raw::oio::{self, Write};
use plugdock_sdk::{Call, Code, Durability, Result, Writer};
use std::sync::{Arc, Weak};
use std::time::Instant;

/// Most files are small, and should not take a block of the budget each.
const FIRST_SEGMENT: usize = 32 << 10;

pub(crate) struct Upload {
    session: Arc<Session>,
    bucket: Arc<Bucket>,
    key: String,
    must_be_new: bool,
    /// The part that is being filled, and how many bytes it has.
    segments: Vec<Segment>,
    part_len: u64,
    /// The first part waits for a second, without which one request does.
    first: Option<Buffer>,
    writer: Option<oio::Writer>,
    /// One for each part that was handed on, alive for as long as its memory is held.
    sent: Vec<Weak<()>>,
    written: u64,
}

enum Segment {
    Memory(Lease, usize),
    Disk(spill::Slot),
}

struct Held(Segment, #[allow(dead_code)] Arc<()>);

impl AsRef<[u8]> for Held {
    fn as_ref(&self) -> &[u8] {
        match &self.0 {
            Segment::Memory(lease, len) => &lease[..*len],
            Segment::Disk(slot) => slot.mapped(),
        }
    }
}

impl Segment {
    /// Gives how many bytes it took.
    fn append(&mut self, bytes: &[u8]) -> Result<usize> {
        match self {
            Self::Memory(lease, len) => {
                let count = bytes.len().min(lease.len() - *len);
                lease[*len..][..count].copy_from_slice(&bytes[..count]);
                *len += count;
                Ok(count)
            }
            Self::Disk(slot) => slot.append(bytes),
        }
    }
}

impl Upload {
    pub(crate) fn new(
        session: Arc<Session>,
        bucket: Arc<Bucket>,
        key: &str,
        must_be_new: bool,
    ) -> Self {
        Self {
            session,
            bucket,
            key: key.into(),
            must_be_new,
            segments: Vec::new(),
            part_len: 0,
            first: None,
            writer: None,
            sent: Vec::new(),
            written: 0,
        }
    }

    fn new_segment(&self, call: &Call, coming: usize) -> Result<Segment> {
        let len = if self.written == 0 && coming <= FIRST_SEGMENT { FIRST_SEGMENT } else { BLOCK };
        // Its own parts give their memory back as they arrive. The newest is held until the next one.
        let (since, session) = (Instant::now(), &self.session);
        let is_sending = || {
            since.elapsed() < session.settings.timeout
                && self.sent.iter().rev().skip(1).take(32).any(|part| part.strong_count() > 0)
        };
        match session.cache.reserve_patiently(call, len, Purpose::Upload, is_sending)? {
            Some(lease) => Ok(Segment::Memory(lease, 0)),
            None => session.spill.slot().map(Segment::Disk),
        }
    }

    fn take_part(&mut self) -> Buffer {
        let token = Arc::new(());
        self.sent.push(Arc::downgrade(&token));
        self.part_len = 0;
        self.segments
            .drain(..)
            .map(|segment| Bytes::from_owner(Held(segment, token.clone())))
            .collect::<Vec<_>>()
            .into()
    }

    fn send_part(&mut self, call: &Call) -> Result<()> {
        let part = self.take_part();
        match (&mut self.writer, self.first.take()) {
            (Some(writer), _) => {
                self.session.wait(call, async { writer.write(part).await.map_err(from_client) })?
            }
            (None, None) => self.first = Some(part),
            (None, Some(first)) => {
                let start = |mut writer: oio::Writer| {
                    let parts = [first.clone(), part.clone()];
                    async move {
                        for part in parts {
                            if let Err(error) = writer.write(part).await {
                                return writer.abort().await.and(Err(error));
                            }
                        }
                        Ok(writer)
                    }
                };
                // Not cancelled: the upload can be aborted only once its id has come back.
                self.writer =
                    Some(self.session.wait(
                        &Call::new(),
                        self.bucket.write(&self.key, self.must_be_new, start),
                    )?);
            }
        }
        Ok(())
    }

    fn finish(&mut self, call: &Call) -> Result<()> {
        if self.part_len > 0 || self.sent.is_empty() {
            self.send_part(call)?;
        }
        let Some(writer) = &mut self.writer else {
            let only = self.first.take().unwrap_or_default();
            let put = |mut writer: oio::Writer| {
                let only = only.clone();
                async move {
                    match async { writer.write(only).await.and(writer.close().await) }.await {
                        Ok(_) => Ok(writer),
                        Err(error) => {
                            let _ = writer.abort().await;
                            Err(error)
                        }
                    }
                }
            };
            return self
                .session
                .wait(call, self.bucket.write(&self.key, self.must_be_new, put))
                .map(drop);
        };
        self.session.wait(call, async { writer.close().await.map(drop).map_err(from_client) })
    }
}

impl Writer for Upload {
    fn write(&mut self, call: &Call, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            let room =
                parts::part_size(self.session.settings.part_size, self.sent.len()) - self.part_len;
            let next = &bytes[..bytes.len().min(room as usize)];
            let count = self.segments.last_mut().map_or(Ok(0), |segment| segment.append(next))?;
            if let Some(Segment::Disk(_)) = self.segments.last() {
                self.session.counters.bytes_spilled.add(count);
            }
            (self.part_len, self.written, bytes) =
                (self.part_len + count as u64, self.written + count as u64, &bytes[count..]);
            if count == 0 {
                self.segments.push(self.new_segment(call, next.len())?);
            } else if count as u64 == room {
                self.send_part(call)?;
            }
        }
        Ok(())
    }

    fn tell(&mut self, _: &Call) -> Result<u64> {
        Ok(self.written)
    }

    /// What a store has acknowledged is as durable as it gets.
    fn commit(mut self: Box<Self>, call: &Call, _: Durability) -> Result<()> {
        let finished = self.finish(call);
        self.session.forget(&self.bucket.url(&self.key));
        match finished {
            Ok(()) => self.session.counters.bytes_uploaded.add(self.written as usize),
            // The first failure is the one to report.
            Err(_) => drop(self.abort(call)),
        }
        finished
    }

    fn abort(mut self: Box<Self>, _: &Call) -> Result<()> {
        let Some(mut writer) = self.writer.take() else { return Ok(()) };
        let aborted =
            self.session.wait(&Call::new(), async { writer.abort().await.map_err(from_client) });
        if aborted.as_ref().is_err_and(|error| error.code() == Code::NotFound) {
            return Ok(());
        }
        aborted.inspect_err(|error| {
            let warning = format_args!(
                "the parts of the upload to {} are left on the server: {error}",
                self.key
            );
            self.session.settings.context.log(plugdock_sdk::log::Level::Warn, warning);
        })
    }
}
