//! A client's session with one task. Requests go out without waiting for the answers to those before them.

mod dial;
mod limits;
mod pump;

use crate::forwarded::Link;
use crate::policy::Task;
use crate::proto::{self, DeviceAnswer, DeviceCall, Request, device_call::Kind, reply::Outcome};
use crate::renewed::Mortal;
use crate::sync::OwnedHere;
pub(crate) use limits::{CONNECTION_WINDOW, MAX_MESSAGE, PIECE, STREAM_WINDOW};
use plugdock::sdk::Call;
use plugdock::{Code, Error, Result};
use pump::Pump;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

/// How much is asked for at a time, and so still sent after a read has been cancelled.
const READ_AT_ONCE: usize = 64 << 20;

pub(crate) struct Connection {
    pump: OwnedHere<Pump>,
    next_id: AtomicU64,
    has_served: AtomicBool,
}

impl Connection {
    pub(crate) fn open(call: &Call, task: &Task) -> Result<Self> {
        Ok(Self {
            pump: OwnedHere::new(Pump::start(call, task)?),
            next_id: 1.into(),
            has_served: false.into(),
        })
    }

    fn pump(&self) -> Result<&Pump> {
        self.pump.inheritance().map_or(Ok(&self.pump), Err)
    }

    fn ask_for(
        &self,
        call: &Call,
        request: DeviceCall,
        mut buffer: &mut [u8],
    ) -> Result<DeviceAnswer> {
        let is_work = !matches!(request.kind, Some(Kind::Open(_) | Kind::Prepare(_)));
        let (pump, number) = (self.pump()?, self.new_ids(1));
        let replies = pump.expect(number);
        pump.send(call, Request { number, call: Some(request), ..Request::default() })?;
        let outcome = loop {
            match replies.next(call)? {
                Outcome::Data(data) => match buffer.split_off_mut(..data.len()) {
                    Some(place) => place.copy_from_slice(&data),
                    None => return Err(self.breach("more bytes than were asked for")),
                },
                Outcome::Answer(answer) if buffer.is_empty() => break Ok(answer),
                Outcome::Answer(_) => return Err(self.breach("fewer bytes than were asked for")),
                Outcome::Failure(failure) => break Err(failure.into()),
            }
        };
        self.has_served.fetch_or(is_work, Relaxed);
        outcome
    }
}

impl Mortal for Connection {
    fn loss(&self) -> Option<Error> {
        self.pump().map_or_else(Some, Pump::loss)
    }

    fn has_served(&self) -> bool {
        self.has_served.load(Relaxed)
    }
}

impl Link for Connection {
    fn new_ids(&self, count: u64) -> u64 {
        self.next_id.fetch_add(count, Relaxed)
    }

    fn loss(&self) -> Option<Error> {
        Mortal::loss(self)
    }

    fn breach(&self, what: &str) -> Error {
        let reason = Code::Internal.because(format!("the server gave {what}"));
        self.pump().map_or_else(|error| error, |pump| pump.abandon(reason))
    }

    fn is_distant(&self) -> bool {
        true
    }

    fn ask(&self, call: &Call, request: DeviceCall) -> Result<DeviceAnswer> {
        self.ask_for(call, request, &mut [])
    }

    fn tell(&self, call: &Call, request: DeviceCall) -> Result<()> {
        self.pump()?.send(call, Request { call: Some(request), ..Request::default() })
    }

    fn write(&self, call: &Call, subject: u64, offset: usize, bytes: &[u8]) -> Result<()> {
        bytes.chunks(PIECE).zip((offset as u64..).step_by(PIECE)).try_for_each(|(piece, offset)| {
            let request = DeviceCall { subject, result: 0, kind: Some(Kind::Write(offset)) };
            self.pump()?.send(
                call,
                Request { call: Some(request), data: piece.to_vec().into(), ..Request::default() },
            )
        })
    }

    fn read(&self, call: &Call, subject: u64, offset: usize, buffer: &mut [u8]) -> Result<()> {
        // An empty tensor may have failed too.
        (0..buffer.len().max(1)).step_by(READ_AT_ONCE).try_for_each(|start| {
            let len = READ_AT_ONCE.min(buffer.len() - start);
            let kind =
                Kind::Read(proto::Range { offset: (offset + start) as u64, len: len as u64 });
            self.ask_for(
                call,
                DeviceCall { subject, result: 0, kind: Some(kind) },
                &mut buffer[start..][..len],
            )
            .map(drop)
        })
    }

    fn release(&self, id: u64, _: bool) {
        self.pump().into_iter().for_each(|pump| pump.release(id));
    }
}
