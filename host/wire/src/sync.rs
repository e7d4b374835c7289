//! Locks that outlive a panic, and values that a forked child leaves alone.

use plugdock::sdk::Process;
use plugdock::{Code, Error};
use std::ops::Deref;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// How often a wait looks at its call, and at the other side.
pub(crate) const TICK: Duration = Duration::from_millis(20);

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// In a forked child its threads are gone, its locks may be taken, and its sockets are still the parent's.
/// So it is leaked there.
pub(crate) struct OwnedHere<T> {
    value: Option<T>,
    process: Process,
}

impl<T> OwnedHere<T> {
    pub(crate) fn new(value: T) -> Self {
        Self { value: Some(value), process: Process::current() }
    }

    /// The error for any use in a forked child.
    pub(crate) fn inheritance(&self) -> Option<Error> {
        (!self.process.is_current()).then(|| {
            Code::FailedPrecondition
                .because("it was made before a fork, and belongs to the parent process")
        })
    }
}

impl<T> Deref for OwnedHere<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.value.as_ref().expect("only `drop` takes it")
    }
}

impl<T> Drop for OwnedHere<T> {
    fn drop(&mut self) {
        if !self.process.is_current() {
            std::mem::forget(self.value.take());
        }
    }
}
