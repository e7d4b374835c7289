//! The end of a lane that answers, on a thread of its own.

use super::driver::Driver;
use super::window::{WINDOW, Window};
use super::{DEPTH, MAX_MESSAGE, Peer};
use crate::convert::malformed;
use crate::proto::lane_server::{Lane, LaneServer};
use crate::proto::{Batch, LaneReply, LaneRequest, lane_reply::Outcome, lane_request::Kind};
use crate::sync::lock;
use futures_channel::mpsc::{UnboundedReceiver, UnboundedSender, unbounded};
use futures_channel::oneshot;
use hyper::rt::Executor;
use plugdock::sdk::Call;
use plugdock::{Code, Observer, Result};
use std::os::fd::OwnedFd;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::time::Duration;
use tonic::codegen::Service;
use tonic::{Request, Response, Status, Streaming};

/// How soon an idle lane notices that its peer is gone, if a third process holds the socket open.
const IDLE_TICK: Duration = Duration::from_secs(1);

type Streams = (Streaming<LaneRequest>, UnboundedSender<Result<LaneReply, Status>>);

/// Hands the streams of the connection's one call to the lane's thread.
struct Entrance(Mutex<Option<oneshot::Sender<Streams>>>);

#[tonic::async_trait]
impl Lane for Entrance {
    type RunStream = UnboundedReceiver<Result<LaneReply, Status>>;

    async fn run(
        &self,
        request: Request<Streaming<LaneRequest>>,
    ) -> Result<Response<Self::RunStream>, Status> {
        let (replies, queue) = unbounded();
        let handed = lock(&self.0)
            .take()
            .and_then(|thread| thread.send((request.into_inner(), replies)).ok());
        handed
            .map(|()| Response::new(queue))
            .ok_or_else(|| Status::failed_precondition("the lane is taken"))
    }
}

struct Caller<'a>(&'a Window, &'a dyn Peer);

impl Observer for Caller<'_> {
    fn is_cancelled(&self) -> bool {
        self.0.is_cancelled() || self.1.loss().is_some()
    }

    fn progress(&self, bytes: u64) {
        self.0.add_progress(bytes);
    }
}

/// What a call that is being answered can do with its lane.
pub(crate) struct Answering<'a> {
    streams: Streams,
    driver: Driver,
    window: &'a Window,
    peer: &'a dyn Peer,
    /// A host's plugins work on this, since a worker might change the window under them.
    private: Option<Vec<u8>>,
    data_len: u64,
}

/// Answers until the lane closes.
pub(crate) fn answer_lane(
    [socket, file]: [OwnedFd; 2],
    peer: &dyn Peer,
    answer: impl Fn(&Call, LaneRequest, &mut Answering) -> Result<Outcome>,
) -> Option<()> {
    let (window, (mut driver, io), (entrance, entered)) =
        (Window::open(&file).ok()?, Driver::new(socket), oneshot::channel());
    drop(file);
    let server = LaneServer::new(Entrance(Mutex::new(Some(entrance))))
        .max_decoding_message_size(MAX_MESSAGE);
    let service = hyper::service::service_fn(move |request| server.clone().call(request));
    let builder = hyper::server::conn::http2::Builder::new(driver.spawner.clone());
    driver.spawner.execute(builder.serve_connection(io, service));
    let streams = driver.run(entered, || idle_patience(peer)).ok()?.ok()?;
    let private = peer.patience().map(|_| Vec::new());
    let mut lane = Answering { streams, driver, window: &window, peer, private, data_len: 0 };
    let caller = Caller(&window, peer);
    loop {
        let request = lane.next()?;
        DEPTH.set(request.depth);
        lane.data_len = request.data_len;
        let mut call = Call::new().with_observer(&caller);
        if request.timeout_ns != 0 {
            call = call.with_timeout(Duration::from_nanos(request.timeout_ns));
        }
        // A log subscriber may panic, and the caller must not be left waiting.
        let outcome = catch_unwind(AssertUnwindSafe(|| answer(&call, request, &mut lane)))
            .unwrap_or_else(|_| Err(Code::Internal.because("the call panicked")));
        lane.reply(outcome.unwrap_or_else(|error| Outcome::Failure((&error).into())));
    }
}

fn idle_patience(peer: &dyn Peer) -> Result<Option<Duration>> {
    peer.loss().map_or(Ok(peer.patience().map(|_| IDLE_TICK)), Err)
}

impl Answering<'_> {
    fn next(&mut self) -> Option<LaneRequest> {
        self.driver.run(self.streams.0.message(), || idle_patience(self.peer)).ok()?.ok()?
    }

    fn reply(&mut self, mut outcome: Outcome) {
        if outcome.encoded_len() > MAX_MESSAGE {
            let reason =
                format!("the answer is larger than the limit of {} MiB", MAX_MESSAGE >> 20);
            outcome = Outcome::Failure((&Code::ResourceExhausted.because(reason)).into());
        }
        // If the lane has broken, `next` says so.
        let _ = self.streams.1.unbounded_send(Ok(LaneReply { outcome: Some(outcome) }));
    }

    /// Sends part of a listing, and fails if the caller wants no more.
    pub(crate) fn batch(&mut self, batch: Batch) -> Result<()> {
        self.reply(Outcome::Batch(batch));
        match self.next().and_then(|request| request.kind) {
            Some(Kind::Proceed(true)) => Ok(()),
            _ => Err(Code::Cancelled.into()),
        }
    }

    /// Lends `work` the bytes that came with the request.
    pub(crate) fn received<T>(&mut self, work: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
        let window = self.window;
        self.with_bytes(0, self.data_len, |bytes, is_copy| {
            if is_copy {
                window.copy_out(0, bytes);
            }
            work(bytes)
        })
    }

    /// See [`Window::announce`].
    pub(crate) fn announce(&self, len: usize, is_last: bool) {
        self.window.announce(len, is_last);
    }

    /// Lets `work` fill part of the window.
    pub(crate) fn fill<T>(
        &mut self,
        offset: usize,
        len: u64,
        work: impl FnOnce(&mut [u8]) -> Result<T>,
    ) -> Result<T> {
        let window = self.window;
        self.with_bytes(offset, len, |bytes, is_copy| {
            work(bytes).inspect(|_| {
                if is_copy {
                    window.copy_in(offset, bytes);
                }
            })
        })
    }

    #[allow(unsafe_code)]
    fn with_bytes<T>(
        &mut self,
        offset: usize,
        len: u64,
        work: impl FnOnce(&mut [u8], bool) -> Result<T>,
    ) -> Result<T> {
        if len.saturating_add(offset as u64) > WINDOW as u64 {
            return Err(malformed("its bytes do not fit in the window"));
        }
        match &mut self.private {
            Some(private) => {
                private.resize(private.len().max(len as usize), 0);
                work(&mut private[..len as usize], true)
            }
            // SAFETY: the peer is our host, which leaves these bytes alone until it is told of them.
            None => unsafe { self.window.lend(offset, len as usize, |bytes| work(bytes, false)) },
        }
    }
}
