//! Runs one HTTP/2 connection on the thread that uses it.
//!
//! A tokio runtime would panic on a thread of an embedder's own runtime, and cost each lane three more
//! descriptors.

use crate::sync::lock;
use crate::sys;
use futures_util::future::BoxFuture;
use futures_util::stream::{FuturesUnordered, StreamExt};
use futures_util::task::AtomicWaker;
use plugdock::Result;
use std::io;
use std::os::fd::OwnedFd;
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

const READ_AT_ONCE: usize = 32 << 10;

struct Shared {
    socket: OwnedFd,
    /// What `poll` last said. It spares the reads that would find nothing.
    is_readable: AtomicBool,
    is_full: AtomicBool,
    reader: AtomicWaker,
    writer: AtomicWaker,
}

#[derive(Default)]
struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Relaxed);
    }
}

#[derive(Clone, Default)]
pub(super) struct Spawner {
    new: Arc<Mutex<Vec<BoxFuture<'static, ()>>>>,
    woken: Arc<Woken>,
}

impl<F: Future + Send + 'static> hyper::rt::Executor<F> for Spawner {
    fn execute(&self, task: F) {
        lock(&self.new).push(Box::pin(async move { drop(task.await) }));
        self.woken.0.store(true, Relaxed);
    }
}

pub(super) struct Driver {
    shared: Arc<Shared>,
    tasks: FuturesUnordered<BoxFuture<'static, ()>>,
    pub(super) spawner: Spawner,
    waker: Waker,
}

impl Driver {
    pub(super) fn new(socket: OwnedFd) -> (Self, Io) {
        let (reader, writer, spawner) =
            (AtomicWaker::new(), AtomicWaker::new(), Spawner::default());
        let shared = Arc::new(Shared {
            socket,
            is_readable: false.into(),
            is_full: false.into(),
            reader,
            writer,
        });
        let io = Io { shared: shared.clone(), buffer: vec![0; READ_AT_ONCE] };
        (
            Self {
                shared,
                tasks: FuturesUnordered::new(),
                waker: spawner.woken.clone().into(),
                spawner,
            },
            io,
        )
    }

    /// Does all that needs no waiting.
    pub(super) fn advance<F: Future>(&mut self, mut future: Pin<&mut F>) -> Poll<F::Output> {
        let steps = std::future::poll_fn(|context| {
            loop {
                self.spawner.woken.0.store(false, Relaxed);
                self.tasks.extend(std::mem::take(&mut *lock(&self.spawner.new)));
                while let Poll::Ready(Some(())) = self.tasks.poll_next_unpin(context) {}
                let outcome = future.as_mut().poll(context);
                if outcome.is_ready() || !self.spawner.woken.0.load(Relaxed) {
                    return outcome;
                }
            }
        });
        // Inside an embedder's task, tokio's channels would stall once that task has used up its turn.
        pin!(tokio::task::coop::unconstrained(steps)).poll(&mut Context::from_waker(&self.waker))
    }

    /// Before each wait, `patience` says how long that may be, or ends the run.
    pub(super) fn run<F: Future>(
        &mut self,
        future: F,
        mut patience: impl FnMut() -> Result<Option<Duration>>,
    ) -> Result<F::Output> {
        let mut future = pin!(future);
        loop {
            match self.advance(future.as_mut()) {
                Poll::Ready(output) => return Ok(output),
                Poll::Pending => self.shared.wait(patience()?),
            }
        }
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        // The tasks hold the spawner.
        drop(std::mem::take(&mut *lock(&self.spawner.new)));
        sys::hang_up(&self.shared.socket);
    }
}

impl Shared {
    fn wait(&self, patience: Option<Duration>) {
        let [can_read, can_write] = sys::wait(&self.socket, self.is_full.load(Relaxed), patience);
        if can_read {
            self.is_readable.store(true, Relaxed);
            self.reader.wake();
        }
        if can_write && self.is_full.swap(false, Relaxed) {
            self.writer.wake();
        }
    }
}

pub(super) struct Io {
    shared: Arc<Shared>,
    buffer: Vec<u8>,
}

impl hyper::rt::Read for Io {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context,
        mut out: hyper::rt::ReadBufCursor,
    ) -> Poll<io::Result<()>> {
        let Self { shared, buffer } = self.get_mut();
        // One read to a wait, so that a peer which never stops talking cannot outlast a deadline.
        if shared.is_readable.swap(false, Relaxed) {
            let buffer = &mut buffer[..out.remaining().min(READ_AT_ONCE)];
            match sys::receive(&shared.socket, buffer) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                received => {
                    out.put_slice(&buffer[..received?]);
                    return Poll::Ready(Ok(()));
                }
            }
        }
        shared.reader.register(context.waker());
        Poll::Pending
    }
}

impl hyper::rt::Write for Io {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        match sys::send(&self.shared.socket, bytes) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                self.shared.is_full.store(true, Relaxed);
                self.shared.writer.register(context.waker());
                Poll::Pending
            }
            sent => Poll::Ready(sent),
        }
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(sys::stop_sending(&self.shared.socket))
    }
}
