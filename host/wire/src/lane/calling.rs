//! The end of a lane that makes calls, and the pool of those.

use super::driver::Driver;
use super::watch::Watch;
use super::window::Window;
use super::{DEPTH, MAX_MESSAGE, Peer};
use crate::grpc::{Http2, root_cause};
use crate::proto::lane_client::LaneClient;
use crate::proto::{Batch, LaneReply, LaneRequest, lane_reply::Outcome, lane_request::Kind};
use crate::sync::{TICK, lock};
use crate::sys::{Control, stream_pair};
use futures_channel::mpsc::{UnboundedSender, unbounded};
use hyper::rt::Executor;
use plugdock::sdk::Call;
use plugdock::{Code, Result};
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex};
use tonic::Streaming;

const MAX_IDLE: usize = 16;
/// A wrapper in a worker takes two steps for each of the host's 32 levels.
const MAX_DEPTH: u32 = 64;

/// Takes each part of a listing. Its error ends the call.
pub(crate) type Batches<'a> = dyn FnMut(Batch) -> Result<()> + 'a;

/// There are as many lanes as calls at once.
pub(crate) struct Lanes {
    control: Arc<Control>,
    pub(crate) peer: Arc<dyn Peer>,
    idle: Mutex<Vec<Lane>>,
}

struct Lane {
    requests: UnboundedSender<LaneRequest>,
    replies: Streaming<LaneReply>,
    driver: Driver,
    window: Window,
}

impl Lanes {
    pub(crate) fn new(control: Arc<Control>, peer: Arc<dyn Peer>) -> Self {
        Self { control, peer, idle: Mutex::default() }
    }

    pub(crate) fn take<'a>(&'a self, call: &'a Call) -> Result<Turn<'a>> {
        self.peer.loss().map_or(Ok(()), Err)?;
        if DEPTH.get() >= MAX_DEPTH {
            let levels = MAX_DEPTH / 2;
            return Err(Code::ResourceExhausted.because(format!(
                "plugins are nested more than {levels} deep; does one wrap itself?"
            )));
        }
        let idle = lock(&self.idle).pop();
        let lane = idle.map_or_else(|| self.open(call), Ok)?;
        Ok(Turn { lanes: self, call, lane: Some(lane), is_between_calls: true })
    }

    /// Frees their windows at once, while handles may keep the rest for long.
    pub(crate) fn close_idle(&self) {
        drop(std::mem::take(&mut *lock(&self.idle)));
    }

    fn open(&self, call: &Call) -> Result<Lane> {
        let ((ours, theirs), (window, file)) = (stream_pair()?, Window::create()?);
        let mut watch = Watch::new(call, &*self.peer, &window);
        loop {
            match self.control.send([theirs.as_fd(), file.as_fd()]) {
                Ok(true) => break drop((theirs, file)),
                Ok(false) => std::thread::sleep(watch.tick()?.unwrap_or(TICK)),
                Err(error) if error.raw_os_error() == Some(libc::ETOOMANYREFS) => {
                    return Err(error.into());
                }
                Err(error) => return Err(self.peer.explain(&error.to_string())),
            }
        }
        let ((mut driver, io), (requests, queue)) = (Driver::new(ours), unbounded());
        let spawner = driver.spawner.clone();
        let connect = async move {
            let (sender, connection) =
                hyper::client::conn::http2::handshake(spawner.clone(), io).await?;
            spawner.execute(connection);
            let client =
                LaneClient::with_origin(Http2(sender), hyper::Uri::from_static("http://lane"));
            let replies = client.max_decoding_message_size(MAX_MESSAGE).run(queue).await?;
            Ok::<_, Box<dyn std::error::Error>>(replies.into_inner())
        };
        let replies = driver
            .run(connect, || watch.tick())?
            .map_err(|error| {
            let reason = format!("the other process took no further call, and may be out of descriptors or threads: {}", root_cause(&*error));
            self.peer.loss_soon().unwrap_or_else(|| Code::ResourceExhausted.because(reason))
        })?;
        Ok(Lane { requests, replies, driver, window })
    }
}

/// The use of one lane, for one request or several.
pub(crate) struct Turn<'a> {
    lanes: &'a Lanes,
    call: &'a Call<'a>,
    lane: Option<Lane>,
    is_between_calls: bool,
}

impl Turn<'_> {
    fn lane(&mut self) -> &mut Lane {
        self.lane.as_mut().expect("only `drop` takes it")
    }

    pub(crate) fn window(&mut self) -> &Window {
        &self.lane().window
    }

    /// Sends a request, and waits for its end.
    pub(crate) fn ask(&mut self, request: LaneRequest, batches: &mut Batches) -> Result<Outcome> {
        self.begin(request)?;
        self.finish(batches)
    }

    /// As `ask`, for a read. Also gives how much of `buffer` was filled while the other side was still at it.
    pub(crate) fn ask_and_follow(
        &mut self,
        request: LaneRequest,
        buffer: &mut [u8],
        batches: &mut Batches,
    ) -> Result<(Outcome, usize)> {
        self.begin(request)?;
        let _sent = self.lane().driver.advance(std::pin::pin!(std::future::pending::<()>()));
        let copied = self.window().follow(buffer);
        Ok((self.finish(batches)?, copied))
    }

    fn begin(&mut self, mut request: LaneRequest) -> Result<()> {
        if prost::Message::encoded_len(&request) > MAX_MESSAGE - 64 {
            let limit = MAX_MESSAGE >> 20;
            return Err(Code::InvalidArgument
                .because(format!("the request is larger than the limit of {limit} MiB")));
        }
        request.timeout_ns = self
            .call
            .time_left()
            .map_or(0, |left| left.as_nanos().clamp(1, u64::MAX.into()) as u64);
        request.depth = DEPTH.get() + 1;
        self.window().reset();
        // It is sent all the same: a cancelled commit, say, must still end its writer.
        if self.call.is_cancelled() {
            self.window().cancel();
        }
        self.is_between_calls = false;
        // If the lane has broken, the reply says so.
        let _ = self.lane().requests.unbounded_send(request);
        Ok(())
    }

    fn finish(&mut self, batches: &mut Batches) -> Result<Outcome> {
        let (call, peer, mut refusal) = (self.call, &*self.lanes.peer, None);
        let Lane { requests, replies, driver, window } = self.lane();
        let outcome = loop {
            let mut watch = Watch::new(call, peer, window);
            let reply = driver.run(replies.message(), || watch.tick())?;
            watch.pass_progress_on();
            match reply
                .map_err(|status| peer.explain(&root_cause(&status)))?
                .and_then(|reply| reply.outcome)
            {
                Some(Outcome::Batch(batch)) if refusal.is_none() => {
                    refusal = batches(batch).and_then(|()| call.check()).err();
                    let kind = Some(Kind::Proceed(refusal.is_none()));
                    let _ = requests.unbounded_send(LaneRequest { kind, ..LaneRequest::default() });
                }
                Some(Outcome::Batch(_)) => {
                    return Err(peer.explain("it went on with a listing that was stopped"));
                }
                Some(Outcome::Failure(failure)) => break Err(watch.reword(failure.into())),
                Some(outcome) => break Ok(outcome),
                None => return Err(peer.explain("it gave no answer")),
            }
        };
        self.is_between_calls = true;
        refusal.map_or(outcome, Err)
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let mut idle = lock(&self.lanes.idle);
        if self.is_between_calls && idle.len() < MAX_IDLE && self.lanes.peer.loss().is_none() {
            idle.extend(self.lane.take());
        }
    }
}
