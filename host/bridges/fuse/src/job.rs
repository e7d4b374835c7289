//! One request while it is served: who made it, and how long it may take.

use crate::errors::refusal;
use crate::{callers, sys};
use parking_lot::Mutex;
use plugdock::{Call, Code, Observer, Result};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

/// How often a waiting request looks whether its caller is being killed.
pub(crate) const CHECK_EVERY: Duration = Duration::from_millis(50);

pub(crate) struct Job {
    /// The thread that waits for the answer, or 0.
    pub(crate) caller: u32,
    timeout: Duration,
    is_signalled: AtomicBool,
}

/// Only a signal that ends the caller cancels its request. Programs do not expect EINTR from a file.
impl Observer for Job {
    fn is_cancelled(&self) -> bool {
        self.is_signalled.load(Relaxed) && callers::is_being_killed(self.caller)
    }
}

impl Job {
    /// Work that nobody waits for.
    pub(crate) fn background(timeout: Duration) -> Self {
        Self { caller: 0, timeout, is_signalled: false.into() }
    }

    /// For one step of the plugin's.
    pub(crate) fn call(&self) -> Call<'_> {
        self.long_call(0)
    }

    /// For a step that may take `extra` more timeouts.
    pub(crate) fn long_call(&self, extra: u64) -> Call<'_> {
        let factor = u32::try_from(extra).unwrap_or(u32::MAX).saturating_add(1);
        Call::new().with_timeout(self.timeout.saturating_mul(factor)).with_observer(self)
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.is_cancelled() { Err(Code::Cancelled.into()) } else { Ok(()) }
    }
}

struct Running {
    request: u64,
    /// The thread that serves it.
    server: u32,
    job: Arc<Job>,
}

/// The requests that are being served.
#[derive(Default)]
pub(crate) struct Jobs(Mutex<Vec<Running>>);

impl Jobs {
    pub(crate) fn run<T>(
        &self,
        (request, caller): (u64, u32),
        timeout: Duration,
        work: impl FnOnce(&Job) -> Result<T>,
    ) -> Result<T> {
        thread_local!(static THREAD: u32 = sys::this_thread());
        let job = Arc::new(Job { caller, ..Job::background(timeout) });
        {
            let mut running = self.0.lock();
            if running.iter().any(|other| other.server == caller) {
                return Err(refusal(libc::EDEADLK).context("the plugin reads from its own mount"));
            }
            running.push(Running { request, server: THREAD.with(|id| *id), job: job.clone() });
        }
        // One bad request must not take the mount from everybody.
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| work(&job)));
        self.0.lock().retain(|running| !Arc::ptr_eq(&running.job, &job));
        outcome.unwrap_or_else(|_| Err(Code::Internal.because("the mount has panicked")))
    }

    /// Says whether the request is being served.
    pub(crate) fn signal(&self, request: u64) -> bool {
        let running = self.0.lock();
        let found = running.iter().find(|running| running.request == request);
        found.inspect(|running| running.job.is_signalled.store(true, Relaxed)).is_some()
    }

    pub(crate) fn are_done(&self) -> bool {
        self.0.lock().is_empty()
    }
}
