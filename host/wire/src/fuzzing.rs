//! The handling of messages, with no connection, for a fuzzer to drive. It promises nothing to others.

use crate::proto::{self, Reply, Request, lane_reply};
use crate::served::Devices;
use plugdock::{Error, Host};

/// What a server replies to a client that may take `memory`, and sends `requests`.
pub fn session(host: &Host, memory: u64, requests: impl Iterator<Item = Request>) -> Vec<Reply> {
    let (devices, (replies, mut queue)) =
        (Devices::new(Some(memory)), tokio::sync::mpsc::channel(1 << 20));
    requests
        .for_each(|request| crate::server::exchange::respond(host, &devices, &request, &replies));
    std::iter::from_fn(|| queue.try_recv().ok()?.ok()).collect()
}

/// Converts all in a worker's reply as its host does, and describes the results.
pub fn reply(reply: proto::LaneReply) -> String {
    let item = |item: proto::batch::Item| match item.outcome? {
        proto::batch::item::Outcome::Metadata(metadata) => Some(Ok(metadata.checked()?)),
        proto::batch::item::Outcome::Failure(failure) => Some(Err(Error::from(failure))),
    };
    match reply.outcome {
        Some(lane_reply::Outcome::File(answer)) => {
            format!("{:?}", answer.metadata.map(|metadata| metadata.checked()))
        }
        Some(lane_reply::Outcome::Device(answer)) => {
            let lens = answer.specs.iter().map(|spec| spec.with(|spec| spec.byte_len()));
            let types = answer.types.into_iter().map(proto::DeviceType::listed);
            format!("{:?} {:?}", lens.collect::<Vec<_>>(), types.collect::<Vec<_>>())
        }
        Some(lane_reply::Outcome::Failure(failure)) => Error::from(failure).to_string(),
        Some(lane_reply::Outcome::Batch(batch)) => {
            format!("{:?}", batch.items.into_iter().map(item).collect::<Vec<_>>())
        }
        _ => String::new(),
    }
}
