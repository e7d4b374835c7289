//! The failures of a job that goes on after them.

use crate::{Error, Result};
use plugdock_sdk::Call;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

pub(super) type FailureHandler = dyn Fn(&Error) + Send + Sync;

pub(super) struct Tally<'a> {
    call: &'a Call<'a>,
    handler: Option<&'a FailureHandler>,
    first: OnceLock<Error>,
    count: AtomicU64,
}

impl<'a> Tally<'a> {
    pub(super) fn new(call: &'a Call, handler: Option<&'a FailureHandler>) -> Self {
        Self { call, handler, first: OnceLock::new(), count: AtomicU64::new(0) }
    }

    /// Counts a failure. Returns it instead if the call is over, since then all the rest would fail too.
    pub(super) fn add(&self, error: Error) -> Result<()> {
        if self.call.check().is_err() {
            return Err(error);
        }
        if let Some(handler) = self.handler {
            handler(&error);
        }
        self.count.fetch_add(1, Ordering::Relaxed);
        let _ = self.first.set(error);
        Ok(())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.first.get().is_none()
    }

    /// `job` completes "cannot ...".
    pub(super) fn finish(&self, job: std::fmt::Arguments) -> Result<()> {
        let Some(first) = self.first.get() else { return Ok(()) };
        let count = self.count.load(Ordering::Relaxed);
        let summary = format!(
            "cannot {job}: {count} {} failed",
            if count == 1 { "entry" } else { "entries" }
        );
        Err(match self.handler {
            Some(_) => first.code().because(summary),
            None => first.clone().context(format_args!("{summary}, starting with")),
        })
    }
}
