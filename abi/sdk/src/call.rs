//! What comes with every call: a deadline, cancellation and progress.

use crate::sys::monotonic_ns;
use crate::{Code, Result};
use std::time::Duration;

/// Watches calls, and may cancel them. Any thread may ask or tell it.
pub trait Observer: Send + Sync {
    /// Whether the call should stop.
    fn is_cancelled(&self) -> bool {
        false
    }

    /// A copy or a move has done `bytes` more.
    fn progress(&self, bytes: u64) {
        let _ = bytes;
    }
}

/// The circumstances of one call. Pass it on to whatever you call in turn; for background work, use
/// [`Call::new`].
#[derive(Clone, Copy, Default)]
pub struct Call<'a> {
    pub(crate) deadline_ns: u64,
    pub(crate) observer: Option<&'a dyn Observer>,
}

impl<'a> Call<'a> {
    /// A call with no deadline, which nobody watches or cancels.
    pub const fn new() -> Self {
        Self { deadline_ns: 0, observer: None }
    }

    /// The same call, ending `timeout` from now unless its deadline is earlier.
    pub fn with_timeout(self, timeout: Duration) -> Self {
        let timeout = u64::try_from(timeout.as_nanos()).unwrap_or(u64::MAX);
        let deadline = monotonic_ns().saturating_add(timeout);
        let earlier = self.deadline_ns != 0 && self.deadline_ns < deadline;
        if earlier { self } else { Self { deadline_ns: deadline, ..self } }
    }

    /// The same call, watched by `observer` instead.
    pub fn with_observer(self, observer: &'a dyn Observer) -> Self {
        Self { observer: Some(observer), ..self }
    }

    /// How long until the deadline, if there is one.
    pub fn time_left(&self) -> Option<Duration> {
        (self.deadline_ns != 0)
            .then(|| Duration::from_nanos(self.deadline_ns.saturating_sub(monotonic_ns())))
    }

    /// Fails if the call was cancelled or its deadline has passed. Long calls ask several times a
    /// second.
    #[inline]
    pub fn check(&self) -> Result<()> {
        if self.is_cancelled() {
            Err(Code::Cancelled.into())
        } else if self.deadline_ns != 0 && monotonic_ns() >= self.deadline_ns {
            Err(Code::DeadlineExceeded.into())
        } else {
            Ok(())
        }
    }

    /// Whether the caller wants the call to stop.
    #[inline]
    pub fn is_cancelled(&self) -> bool {
        self.observer.is_some_and(|observer| observer.is_cancelled())
    }

    /// Reports that a copy or a move has done `bytes` more.
    pub fn progress(&self, bytes: u64) {
        if let Some(observer) = self.observer {
            observer.progress(bytes);
        }
    }
}
