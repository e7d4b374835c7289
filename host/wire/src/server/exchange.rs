//! One request of a session, and its replies.

use crate::proto::{
    self, DeviceAnswer, DeviceCall, Reply, Request, device_call::Kind, reply::Outcome,
};
use crate::remote::PIECE;
use crate::served::{Bulk, Devices, Offered};
use plugdock::sdk::Call;
use plugdock::{Code, DeviceName, DeviceType, Host, Observer, Result, forward};
use std::ops::Range;
use tokio::sync::mpsc;
use tonic::Status;

pub(crate) type Replies = mpsc::Sender<Result<Reply, Status>>;

/// One request's way back. An op stops when its client is gone.
struct Exchange<'a> {
    replies: &'a Replies,
    request: &'a Request,
}

impl Observer for Exchange<'_> {
    fn is_cancelled(&self) -> bool {
        self.replies.is_closed()
    }
}

impl Exchange<'_> {
    fn reply(&self, outcome: Outcome) -> Result<()> {
        let reply = Reply { number: self.request.number, outcome: Some(outcome) };
        self.replies.blocking_send(Ok(reply)).map_err(|_| Code::Cancelled.into())
    }
}

impl Bulk for &Exchange<'_> {
    fn received(&mut self, work: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        work(&self.request.data)
    }

    fn send(
        &mut self,
        range: Range<usize>,
        fill: &mut dyn FnMut(usize, &mut [u8]) -> Result<()>,
    ) -> Result<()> {
        if self.request.number == 0 {
            return Err(crate::convert::malformed("a read needs a number"));
        }
        // An empty read still waits for its tensor.
        (range.start..range.end.max(range.start + 1)).step_by(PIECE).try_for_each(|start| {
            let mut piece = vec![0; PIECE.min(range.end - start)];
            fill(start, &mut piece)?;
            if piece.is_empty() { Ok(()) } else { self.reply(Outcome::Data(piece.into())) }
        })
    }
}

pub(crate) fn respond(host: &Host, devices: &Devices, request: &Request, replies: &Replies) {
    request.released.iter().for_each(|id| devices.release(*id));
    let exchange = Exchange { replies, request };
    let outcome = request
        .call
        .as_ref()
        .map_or(Ok(DeviceAnswer::default()), |call| answer(host, devices, call, &exchange));
    // If the client is gone, the session ends.
    let _ = match (outcome, &request.call) {
        (Err(error), Some(call)) if request.number == 0 => {
            devices.defer(call, &error);
            Ok(())
        }
        _ if request.number == 0 => Ok(()),
        (Ok(answer), _) => exchange.reply(Outcome::Answer(answer)),
        (Err(error), _) => {
            devices.note_reported(&error);
            exchange.reply(Outcome::Failure((&error).into()))
        }
    };
}

fn answer(
    host: &Host,
    devices: &Devices,
    request: &DeviceCall,
    mut exchange: &Exchange,
) -> Result<DeviceAnswer> {
    if let Some(Kind::ListTypes(_)) = request.kind {
        return Ok(DeviceAnswer {
            types: forward::local_device_types(host).into_iter().map(described).collect(),
            ..DeviceAnswer::default()
        });
    }
    let open = |name: &str| match name.parse::<DeviceName>()?.is_local() {
        true => host.device(name).map(Offered::Own),
        false => Err(Code::PermissionDenied.because("a server offers only its own devices")),
    };
    devices.answer(&Call::new().with_observer(exchange), request, &open, &mut exchange)
}

fn described(DeviceType { name, plugin, devices, .. }: DeviceType) -> proto::DeviceType {
    proto::DeviceType {
        name,
        plugin: plugin.unwrap_or_default(),
        failure: devices.as_ref().err().map(Into::into),
        devices: devices.iter().flatten().map(|(_, info)| info.into()).collect(),
    }
}
