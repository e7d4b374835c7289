//! The last steps of a job, which go on after its call is over.

use crate::{Observer, Result};
use plugdock_sdk::Call;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// So that Ctrl-C returns within 3 s, even if it was pressed because a server has frozen.
const PATIENCE: Duration = Duration::from_millis(2500);

/// Watches a job's call. Once that is over, its last steps may go on for as long as each is answered in time.
pub(super) struct Lingering<'a> {
    call: &'a Call<'a>,
    /// When the call was first seen to be over, or when a step was last answered after that.
    since: Mutex<Option<Instant>>,
}

/// Stands in for the call's own observer, only to learn when it cancels.
pub(super) struct Watch<'a>(&'a Lingering<'a>);

impl<'a> Lingering<'a> {
    pub(super) fn new(call: &'a Call<'a>) -> Self {
        Self { call, since: Mutex::new(None) }
    }

    fn since(&self) -> MutexGuard<'_, Option<Instant>> {
        self.since.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn watch(&self) -> Watch<'_> {
        Watch(self)
    }

    /// The call for the last steps.
    pub(super) fn call(&self) -> Call<'_> {
        Call::new().with_observer(self)
    }

    /// Takes the outcome of one step, which shows that the filesystem still answers.
    pub(super) fn answered<T>(&self, outcome: Result<T>) -> Result<T> {
        if let Some(since) = self.since().as_mut().filter(|since| since.elapsed() < PATIENCE) {
            *since = Instant::now();
        }
        outcome
    }
}

impl Observer for Lingering<'_> {
    fn is_cancelled(&self) -> bool {
        self.call.check().is_err()
            && self.since().get_or_insert_with(Instant::now).elapsed() >= PATIENCE
    }
}

impl Observer for Watch<'_> {
    fn is_cancelled(&self) -> bool {
        let is_cancelled = self.0.call.is_cancelled();
        if is_cancelled {
            self.0.since().get_or_insert_with(Instant::now);
        }
        is_cancelled
    }

    fn progress(&self, bytes: u64) {
        self.0.call.progress(bytes);
    }
}
