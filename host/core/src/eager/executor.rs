//! When ops run: at once, or in order on a thread of their own.

use super::AnyTensor;
use super::op::Outputs;
use super::promise::Promise;
use crate::devices::{DeviceInstance, Results};
use crate::ops::Inferred;
use crate::{Code, Device, Error, Result};
use arc_swap::{ArcSwap, ArcSwapOption};
use crossbeam_channel::{Sender, bounded};
use plugdock_sdk::Process;
use smallvec::SmallVec;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::thread::JoinHandle;

const DEFAULT_QUEUE: usize = 1024;
const MAX_QUEUE: usize = 1 << 20;

type Job = Box<dyn FnOnce() + Send>;

/// Runs the ops of the threads that have it in [`scope`](Executor::scope). Clones share one queue.
///
/// Under an asynchronous executor an op returns its handles at once. If it then fails, every result
/// that depends on it holds its error for good, other ops go on, and [`Executor::wait_all`] reports the
/// first error until it is cleared. Dropping the last clone waits for the queue.
#[derive(Clone)]
pub struct Executor(Arc<Inner>);

/// Nothing here is behind a lock, so that a synchronous executor works in a forked child.
#[derive(Default)]
struct Inner {
    worker: Option<Worker>,
    error: Arc<ArcSwapOption<Error>>,
    /// Those that it has given work to, which may be asynchronous themselves.
    devices: ArcSwap<Vec<Weak<DeviceInstance>>>,
    /// One of them, to spare most ops the search. Its `Weak` keeps the address from being reused.
    latest: AtomicPtr<DeviceInstance>,
}

struct Worker {
    jobs: Sender<Job>,
    thread: JoinHandle<()>,
    process: Process,
}

impl Executor {
    /// One that hands each op to its device on the calling thread. Each thread starts with one.
    pub fn synchronous() -> Self {
        Self(Arc::default())
    }

    /// One that queues up to 1,024 ops.
    pub fn asynchronous() -> Result<Self> {
        Self::with_queue(DEFAULT_QUEUE)
    }

    /// An asynchronous one that queues up to `capacity` ops, from 1 to 1,048,576, beside the one that is
    /// running. The next op waits for room.
    pub fn with_queue(capacity: usize) -> Result<Self> {
        if !(1..=MAX_QUEUE).contains(&capacity) {
            return Err(Code::InvalidArgument
                .because(format!("an executor queues from 1 to {MAX_QUEUE} ops, not {capacity}")));
        }
        let (jobs, queue) = bounded::<Job>(capacity);
        let thread = std::thread::Builder::new()
            .name("plugdock-executor".into())
            .spawn(move || queue.into_iter().for_each(|job| job()))
            .map_err(|error| Error::from(error).context("cannot start an executor"))?;
        let mut inner = Inner::default();
        inner.worker = Some(Worker { jobs, thread, process: Process::current() });
        Ok(Self(Arc::new(inner)))
    }

    /// Whether it queues ops.
    pub fn is_asynchronous(&self) -> bool {
        self.0.worker.is_some()
    }

    /// Waits until all its ops so far are done, on their devices too, and reports the first error since
    /// [`Executor::clear_error`].
    pub fn wait_all(&self) -> Result<()> {
        self.drain()?;
        for device in self.0.devices.load_full().iter().filter_map(Device::upgrade) {
            device.wait().unwrap_or_else(|error| record(&self.0.error, &error));
        }
        self.0.error.load_full().map_or(Ok(()), |error| Err((*error).clone()))
    }

    /// Forgets the error, and gives it. An op that is still queued may set it again, so wait first.
    pub fn clear_error(&self) -> Option<Error> {
        self.0.error.swap(None).map(Arc::unwrap_or_clone)
    }

    /// Notes that `device` is about to get work, and tells whether that is to be queued.
    #[inline]
    pub(super) fn begin_on(&self, device: &Device) -> Result<bool> {
        if self.0.latest.load(Relaxed).cast_const() != Arc::as_ptr(device.instance()) {
            self.remember(device.instance());
        }
        Ok(self.worker()?.is_some())
    }

    fn remember(&self, device: &Arc<DeviceInstance>) {
        let is_new =
            !self.0.devices.load().iter().any(|known| known.as_ptr() == Arc::as_ptr(device));
        // The old list holds the address in `latest` until that is replaced.
        let _old = is_new.then(|| {
            self.0.devices.rcu(|known| {
                let alive = known.iter().filter(|known| known.strong_count() > 0).cloned();
                alive.chain([Arc::downgrade(device)]).collect::<Vec<_>>()
            })
        });
        self.0.latest.store(Arc::as_ptr(device).cast_mut(), Relaxed);
    }

    #[inline]
    fn worker(&self) -> Result<Option<&Worker>> {
        match &self.0.worker {
            Some(worker) if !worker.process.is_current() => Err(Code::FailedPrecondition.because(
                "the executor belongs to the process that this one was forked from; make a new one",
            )),
            worker => Ok(worker.as_ref()),
        }
    }

    fn send(&self, job: Job) -> Result<()> {
        match self.worker()? {
            Some(worker) => worker.jobs.send(job).map_err(|_| stopped()),
            None => {
                job();
                Ok(())
            }
        }
    }

    /// Waits for the jobs that are queued now.
    pub(super) fn drain(&self) -> Result<()> {
        let (done, is_done) = bounded(1);
        self.send(Box::new(move || done.send(()).unwrap_or(())))?;
        is_done.recv().map_err(|_| stopped())
    }

    /// Queues `work`, which gives tensors of `device` with these types and shapes.
    pub(super) fn submit(
        &self,
        device: &Device,
        outputs: Inferred,
        work: impl FnOnce() -> Result<Results> + Send + 'static,
    ) -> Result<Outputs> {
        let promise = |(dtype, shape)| Arc::new(Promise::new(dtype, shape, device.clone()));
        let promises: SmallVec<[_; 1]> = outputs.into_iter().map(promise).collect();
        let (handles, error) =
            (promises.iter().cloned().map(AnyTensor::pending).collect(), self.0.error.clone());
        self.send(Box::new(move || {
            // The embedder's log subscriber may panic, and nobody must be left waiting.
            let outcome = catch_unwind(AssertUnwindSafe(work))
                .unwrap_or_else(|_| Err(Code::Internal.because("a queued op panicked")));
            match outcome {
                Ok(results) => promises
                    .iter()
                    .zip(results.into_iter().flatten())
                    .for_each(|(promise, result)| promise.keep(Ok(result))),
                Err(failure) => {
                    record(&error, &failure);
                    promises.iter().for_each(|promise| promise.keep(Err(failure.clone())));
                }
            }
        }))?;
        Ok(handles)
    }
}

fn record(first: &ArcSwapOption<Error>, error: &Error) {
    first.compare_and_swap(&None::<Arc<Error>>, Some(Arc::new(error.clone())));
}

fn stopped() -> Error {
    Code::Internal.because("the executor's thread has stopped")
}

impl Drop for Inner {
    fn drop(&mut self) {
        match self.worker.take() {
            Some(Worker { jobs, thread, process }) if process.is_current() => {
                drop(jobs);
                // A panic there has been reported by its hook.
                let _ = thread.join();
            }
            inherited => std::mem::forget(inherited),
        }
    }
}

impl std::fmt::Debug for Executor {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Executor").field("is_asynchronous", &self.is_asynchronous()).finish()
    }
}
