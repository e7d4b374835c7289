//! The thread that moves one session's messages, and answers the server's pings while the program does other things.

use super::MAX_MESSAGE;
use super::dial::Plan;
use crate::grpc::root_cause;
use crate::policy::Task;
use crate::proto::{Request, reply::Outcome};
use crate::sync::{TICK, lock};
use futures_util::task::AtomicWaker;
use plugdock::sdk::Call;
use plugdock::{Code, Error, Result};
use std::collections::{HashMap, VecDeque};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};
use std::task::{Context, Poll};
use std::thread::JoinHandle;
use tokio::sync::Notify;

/// How many bytes of requests may wait to be sent. The next one waits for room.
const MAX_QUEUED: usize = 8 << 20;
/// What a request takes in memory beside its content.
const OVERHEAD: usize = 256;
const RELEASES_AT_ONCE: usize = 4096;

#[derive(Default)]
struct Shared {
    outbox: Mutex<Outbox>,
    has_room: Condvar,
    has_requests: AtomicWaker,
    expected: Mutex<HashMap<u64, Sender<Outcome>>>,
    loss: OnceLock<Error>,
    is_abandoned: Notify,
}

#[derive(Default)]
struct Outbox {
    /// Each with what it counts for.
    requests: VecDeque<(Request, usize)>,
    bytes: usize,
}

pub(super) struct Pump {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

impl Pump {
    pub(super) fn start(call: &Call, task: &Task) -> Result<Self> {
        let (plan, shared, (opened, has_opened)) =
            (Plan::new(task)?, Arc::<Shared>::default(), mpsc::channel());
        let theirs = shared.clone();
        let thread = std::thread::Builder::new()
            .name("plugdock-remote".into())
            .spawn(move || theirs.run(&plan, opened))?;
        let pump = Self { shared, thread: Some(thread) };
        pump.receive(call, &has_opened).map(|()| pump)
    }

    pub(super) fn loss(&self) -> Option<Error> {
        self.shared.loss.get().cloned()
    }

    /// Ends the session, and gives its loss.
    pub(super) fn abandon(&self, reason: Error) -> Error {
        self.shared.is_abandoned.notify_one();
        self.shared.loss.get_or_init(|| reason).clone()
    }

    pub(super) fn send(&self, call: &Call, request: Request) -> Result<()> {
        let size = prost::Message::encoded_len(&request);
        if size > MAX_MESSAGE {
            return Err(Code::InvalidArgument.because(format!(
                "the request is larger than the limit of {} MiB",
                MAX_MESSAGE >> 20
            )));
        }
        loop {
            self.loss().map_or_else(|| call.check(), Err)?;
            let mut outbox = lock(&self.shared.outbox);
            if outbox.bytes < MAX_QUEUED {
                outbox.bytes += size + OVERHEAD;
                outbox.requests.push_back((request, size + OVERHEAD));
                break;
            }
            drop(
                self.shared
                    .has_room
                    .wait_timeout(outbox, TICK)
                    .unwrap_or_else(PoisonError::into_inner),
            );
        }
        self.shared.has_requests.wake();
        Ok(())
    }

    /// It never waits: there are no more releases than things that were made.
    pub(super) fn release(&self, id: u64) {
        let mut outbox = lock(&self.shared.outbox);
        match outbox.requests.back_mut() {
            Some((last, _)) if last.call.is_none() && last.released.len() < RELEASES_AT_ONCE => {
                last.released.push(id)
            }
            _ => {
                outbox.requests.push_back((Request { released: vec![id], ..Request::default() }, 0))
            }
        }
        drop(outbox);
        self.shared.has_requests.wake();
    }

    pub(super) fn expect(&self, number: u64) -> Replies<'_> {
        let (sender, receiver) = mpsc::channel();
        lock(&self.shared.expected).insert(number, sender);
        Replies { pump: self, number, receiver }
    }

    fn receive<T>(&self, call: &Call, receiver: &Receiver<T>) -> Result<T> {
        loop {
            match (receiver.recv_timeout(TICK), self.loss()) {
                (Ok(received), _) => return Ok(received),
                (Err(_), Some(loss)) => return Err(loss),
                (Err(RecvTimeoutError::Timeout), None) => call.check()?,
                (Err(RecvTimeoutError::Disconnected), None) => {
                    return Err(
                        self.abandon(Code::Internal.because("the connection's thread panicked"))
                    );
                }
            }
        }
    }
}

impl Drop for Pump {
    fn drop(&mut self) {
        self.abandon(Code::Cancelled.into());
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

/// The replies to one request. Those that come after it is dropped are thrown away.
pub(super) struct Replies<'a> {
    pump: &'a Pump,
    number: u64,
    receiver: Receiver<Outcome>,
}

impl Replies<'_> {
    pub(super) fn next(&self, call: &Call) -> Result<Outcome> {
        self.pump.receive(call, &self.receiver)
    }
}

impl Drop for Replies<'_> {
    fn drop(&mut self) {
        lock(&self.pump.shared.expected).remove(&self.number);
    }
}

struct HangUp(OwnedFd);

impl Drop for HangUp {
    fn drop(&mut self) {
        crate::sys::hang_up(&self.0);
    }
}

impl Shared {
    fn run(self: Arc<Self>, plan: &Plan, opened: Sender<()>) {
        crate::sys::block_sigpipe();
        let ended = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .map_err(Error::from)
            .and_then(|runtime| {
                let ended = runtime.block_on(async {
                    tokio::select! {
                        ended = self.clone().converse(plan, &opened) => ended,
                        () = self.is_abandoned.notified() => Err(Code::Cancelled.into()),
                    }
                });
                // A lookup of the name may be stuck.
                runtime.shutdown_background();
                ended
            });
        let Err(loss) = ended;
        self.loss.get_or_init(|| loss);
        lock(&self.expected).clear();
        *lock(&self.outbox) = Outbox::default();
        self.has_room.notify_all();
    }

    async fn converse(
        self: Arc<Self>,
        plan: &Plan,
        opened: &Sender<()>,
    ) -> Result<std::convert::Infallible> {
        let (Task { address, timeout, .. }, shared) = (&plan.task, self.clone());
        let open = async {
            let socket = plan.connect().await?;
            let hang_up = HangUp(socket.as_fd().try_clone_to_owned()?);
            let requests =
                futures_util::stream::poll_fn(move |context| shared.next_request(context));
            Ok::<_, Error>((plan.open_session(socket, requests).await?, hang_up))
        };
        let silence = |_| plan.unreachable(format_args!("it did not answer within {timeout:?}"));
        let (mut replies, _hang_up) =
            tokio::time::timeout(*timeout, open).await.map_err(silence)??;
        let _ = opened.send(());
        let cause = loop {
            match replies.message().await {
                // A kind of reply from a later version is left for its request to do without.
                Ok(Some(reply)) => {
                    if let Some((outcome, caller)) =
                        reply.outcome.zip(lock(&self.expected).get(&reply.number))
                    {
                        let _ = caller.send(outcome);
                    }
                }
                Ok(None) => break "the server ended the session".into(),
                // It is all that hyper says when it gives up on a ping.
                Err(status) if root_cause(&status).contains("broken pipe") => {
                    break format!("the server closed it, or answered no ping within {timeout:?}");
                }
                Err(status) => break root_cause(&status),
            }
        };
        Err(Code::Unavailable.because(format!("the connection to {address} was lost: {cause}")))
    }

    fn next_request(&self, context: &mut Context) -> Poll<Option<Request>> {
        self.has_requests.register(context.waker());
        let mut outbox = lock(&self.outbox);
        let Some((request, size)) = outbox.requests.pop_front() else { return Poll::Pending };
        if outbox.bytes >= MAX_QUEUED {
            self.has_room.notify_all();
        }
        outbox.bytes -= size;
        Poll::Ready(Some(request))
    }
}
