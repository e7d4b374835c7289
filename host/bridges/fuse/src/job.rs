//! One request while it is served: who made it, and how long it may take.

use crate::errors::refusal;
use crate::tree::Moment;
use crate::{callers, sys};
use parking_lot::Mutex;
use plugdock::{Call, Code, Observer, Result};
use std::time::Duration;

/// How often a waiting request looks whether its caller is being killed.
pub(crate) const CHECK_EVERY: Duration = Duration::from_millis(50);

pub(crate) struct Job {
    /// The thread that waits for the answer, or 0.
    pub(crate) caller: u32,
    timeout: Duration,
    /// When the caller was last known to go on. `None` once it is being killed.
    alive: Mutex<Option<Moment>>,
}

/// Only a signal that ends the caller cancels its request, since programs do not expect EINTR from a file. The kernel's
/// own notice of a signal would not do: no thread reads it while all are busy.
impl Observer for Job {
    fn is_cancelled(&self) -> bool {
        let mut alive = self.alive.lock();
        if self.caller != 0 && alive.is_some_and(|then| then.age() >= CHECK_EVERY) {
            *alive = (!callers::is_being_killed(self.caller)).then(Moment::now);
        }
        alive.is_none()
    }
}

impl Job {
    /// Work that nobody waits for.
    pub(crate) fn background(timeout: Duration) -> Self {
        Self { caller: 0, timeout, alive: Some(Moment::now()).into() }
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

/// The threads that are serving a request.
#[derive(Default)]
pub(crate) struct Jobs(Mutex<Vec<u32>>);

impl Jobs {
    pub(crate) fn run<T>(
        &self,
        caller: u32,
        timeout: Duration,
        work: impl FnOnce(&Job) -> Result<T>,
    ) -> Result<T> {
        thread_local!(static THREAD: u32 = sys::this_thread());
        let (job, server) = (Job { caller, ..Job::background(timeout) }, THREAD.with(|id| *id));
        {
            let mut servers = self.0.lock();
            if servers.contains(&caller) {
                return Err(refusal(libc::EDEADLK).context("the plugin reads from its own mount"));
            }
            servers.push(server);
        }
        // One bad request must not take the mount from everybody.
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| work(&job)));
        self.0.lock().retain(|other| *other != server);
        outcome.unwrap_or_else(|_| Err(Code::Internal.because("the mount has panicked")))
    }

    pub(crate) fn are_done(&self) -> bool {
        self.0.lock().is_empty()
    }
}
