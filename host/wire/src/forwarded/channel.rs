//! Calls over lanes that are for, or from, one instance of a plugin.

use super::Link;
use crate::lane::{Batches, Lanes, Turn, WINDOW};
use crate::proto::{self, DeviceAnswer, DeviceCall, LaneRequest, Nothing, device_call};
use crate::proto::{lane_reply::Outcome, lane_request::Kind};
use crate::sync::lock;
use plugdock::sdk::{Call, Tensor};
use plugdock::{Code, Error, Result};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

/// How many releases may wait for the next call.
const MAX_RELEASED: usize = 64;

/// Who is at the other end of a channel: a worker, or its host.
pub(crate) trait Route: Send + Sync {
    /// Fails in a forked child.
    fn lanes(&self) -> Result<&Lanes>;

    /// The other side has answered a call on a file or a device.
    fn note_served(&self) {}

    /// The finest level of log lines that this side wants.
    fn log_level(&self) -> u32 {
        0
    }

    /// Lets the other side use a tensor under `id`.
    fn lend(
        &self,
        _call: &Call,
        _instance: u64,
        _tensor: &Tensor,
        _id: u64,
    ) -> Result<proto::Loan> {
        Err(Code::Unimplemented.into())
    }

    /// The channel is about to be dropped.
    fn close(&self, _channel: &Channel) {}
}

/// What goes with a request.
pub(super) enum Extra<'a, 'b> {
    None,
    Bytes(&'a [u8]),
    /// The buffer of a large read, and a place for how much of it was filled early.
    Follow(&'a mut [u8], &'a mut usize),
    Batches(&'a mut Batches<'b>),
}

pub(crate) struct Channel {
    pub(crate) route: Arc<dyn Route>,
    pub(crate) instance: u64,
    next_id: AtomicU64,
    released: Mutex<Vec<u64>>,
}

impl Channel {
    pub(crate) fn new(route: Arc<dyn Route>, instance: u64) -> Self {
        Self { route, instance, next_id: 1.into(), released: Mutex::default() }
    }

    pub(super) fn turn<'a>(&'a self, call: &'a Call) -> Result<Turn<'a>> {
        self.route.lanes()?.take(call)
    }

    fn request(&self, kind: Kind) -> LaneRequest {
        let (released, log_level) =
            (std::mem::take(&mut *lock(&self.released)), self.route.log_level());
        LaneRequest {
            instance: self.instance,
            log_level,
            released,
            kind: Some(kind),
            ..LaneRequest::default()
        }
    }

    pub(super) fn ask_on(&self, turn: &mut Turn, kind: Kind, extra: Extra) -> Result<Outcome> {
        let is_work = match &kind {
            Kind::File(request) => request.verb() != proto::file_call::Verb::Start,
            Kind::Device(request) => !matches!(
                request.kind,
                Some(device_call::Kind::Open(_) | device_call::Kind::Prepare(_))
            ),
            _ => false,
        };
        let (request, unwanted) =
            (self.request(kind), &mut |_| Err(self.breach("a listing that nobody asked for")));
        let outcome = match extra {
            Extra::None => turn.ask(request, unwanted),
            Extra::Bytes(bytes) => {
                turn.window().copy_in(0, bytes);
                turn.ask(LaneRequest { data_len: bytes.len() as u64, ..request }, unwanted)
            }
            Extra::Follow(buffer, copied) => {
                turn.ask_and_follow(request, buffer, unwanted).map(|(outcome, len)| {
                    *copied = len;
                    outcome
                })
            }
            Extra::Batches(batches) => turn.ask(request, batches),
        };
        if is_work && self.loss().is_none() {
            self.route.note_served();
        }
        outcome
    }

    /// For a call that gives nothing.
    pub(crate) fn order(&self, call: &Call, kind: Kind) -> Result<()> {
        match self.ask_on(&mut self.turn(call)?, kind, Extra::None)? {
            Outcome::Done(_) => Ok(()),
            _ => Err(self.mismatch()),
        }
    }

    pub(crate) fn ask_device(&self, call: &Call, kind: Kind) -> Result<DeviceAnswer> {
        self.ask_device_on(&mut self.turn(call)?, kind, &[])
    }

    fn ask_device_on(&self, turn: &mut Turn, kind: Kind, data: &[u8]) -> Result<DeviceAnswer> {
        match self.ask_on(turn, kind, Extra::Bytes(data))? {
            Outcome::Device(answer) => Ok(answer),
            _ => Err(self.mismatch()),
        }
    }

    pub(super) fn mismatch(&self) -> Error {
        self.breach("the answer to another kind of call")
    }
}

fn on_tensor(subject: u64, kind: device_call::Kind) -> Kind {
    Kind::Device(DeviceCall { subject, result: 0, kind: Some(kind) })
}

/// An empty transfer is one piece too, since it may fail.
fn starts(len: usize) -> impl Iterator<Item = usize> {
    (0..len.max(1)).step_by(WINDOW)
}

impl Link for Channel {
    fn new_ids(&self, count: u64) -> u64 {
        self.next_id.fetch_add(count, Relaxed)
    }

    fn loss(&self) -> Option<Error> {
        self.route.lanes().map_or_else(Some, |lanes| lanes.peer.loss())
    }

    fn breach(&self, what: &str) -> Error {
        let reason = Code::Internal.because(format!("its worker gave {what}, and was killed"));
        self.route.lanes().map_or_else(|error| error, |lanes| lanes.peer.condemn(reason))
    }

    fn is_distant(&self) -> bool {
        false
    }

    fn ask(&self, call: &Call, request: DeviceCall) -> Result<DeviceAnswer> {
        self.ask_device(call, Kind::Device(request))
    }

    fn tell(&self, call: &Call, request: DeviceCall) -> Result<()> {
        self.ask(call, request).map(drop)
    }

    fn write(&self, call: &Call, tensor: u64, offset: usize, bytes: &[u8]) -> Result<()> {
        let mut turn = self.turn(call)?;
        starts(bytes.len()).try_for_each(|start| {
            let kind = on_tensor(tensor, device_call::Kind::Write((offset + start) as u64));
            self.ask_device_on(&mut turn, kind, &bytes[start..bytes.len().min(start + WINDOW)])
                .map(drop)
        })
    }

    fn read(&self, call: &Call, tensor: u64, offset: usize, buffer: &mut [u8]) -> Result<()> {
        let mut turn = self.turn(call)?;
        starts(buffer.len()).try_for_each(|start| {
            let len = WINDOW.min(buffer.len() - start);
            let range = proto::Range { offset: (offset + start) as u64, len: len as u64 };
            self.ask_device_on(&mut turn, on_tensor(tensor, device_call::Kind::Read(range)), &[])?;
            turn.window().copy_out(0, &mut buffer[start..][..len]);
            Ok(())
        })
    }

    fn release(&self, id: u64, is_urgent: bool) {
        let waiting = {
            let mut released = lock(&self.released);
            released.push(id);
            released.len()
        };
        if is_urgent || waiting >= MAX_RELEASED {
            // If the other side is lost, so is what it held.
            let _ = self.order(&Call::new(), Kind::Nothing(Nothing {}));
        }
    }

    fn lend(&self, call: &Call, tensor: &Tensor, id: u64) -> Result<()> {
        self.order(call, Kind::Borrow(self.route.lend(call, self.instance, tensor, id)?))
    }
}

impl Drop for Channel {
    fn drop(&mut self) {
        self.route.close(self);
    }
}
