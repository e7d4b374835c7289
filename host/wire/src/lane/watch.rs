//! Watching over a call that another process is working on.

use super::window::Window;
use crate::sync::TICK;
use plugdock::sdk::Call;
use plugdock::{Code, Error, Result};
use std::time::{Duration, Instant};

/// The process at the other end of the lanes.
pub(crate) trait Peer: Send + Sync {
    /// Why it is gone.
    fn loss(&self) -> Option<Error>;

    /// Ends it, and gives its loss: `reason`, unless it was gone already.
    fn condemn(&self, reason: Error) -> Error;

    /// Its loss, if it is about to die.
    fn loss_soon(&self) -> Option<Error>;

    /// A lane has broken. Gives the loss, once it is known whether the process died.
    fn explain(&self, symptom: &str) -> Error;

    /// Absent if it is waited for without end.
    fn patience(&self) -> Option<Patience>;
}

#[derive(Clone, Copy)]
pub(crate) struct Patience {
    /// How long a call may go with no answer and no progress, before it is cancelled.
    pub(crate) timeout: Option<Duration>,
    /// How long a call may go on once it should have stopped.
    pub(crate) grace: Duration,
}

#[derive(Clone, Copy, PartialEq)]
enum Stop {
    Cancelled,
    Deadline,
    Silence(Duration),
}

/// One wait for a reply.
pub(super) struct Watch<'a> {
    call: &'a Call<'a>,
    peer: &'a dyn Peer,
    window: &'a Window,
    last_tick: Instant,
    silent_for: Duration,
    /// Why the call should have stopped, and for how long.
    overdue: Option<(Stop, Duration)>,
}

impl<'a> Watch<'a> {
    pub(super) fn new(call: &'a Call, peer: &'a dyn Peer, window: &'a Window) -> Self {
        Self {
            call,
            peer,
            window,
            last_tick: Instant::now(),
            silent_for: Duration::ZERO,
            overdue: None,
        }
    }

    pub(super) fn pass_progress_on(&mut self) {
        if let bytes @ 1.. = self.window.take_progress() {
            self.call.progress(bytes);
            self.silent_for = Duration::ZERO;
        }
    }

    /// Gives how long to wait until the next.
    pub(super) fn tick(&mut self) -> Result<Option<Duration>> {
        self.peer.loss().map_or(Ok(()), Err)?;
        // Time that this process spent suspended is not the worker's fault.
        let now = Instant::now();
        let passed = (now - std::mem::replace(&mut self.last_tick, now)).min(10 * TICK);
        self.silent_for += passed;
        self.pass_progress_on();
        let patience = self.peer.patience();
        let Some((stop, overdue)) = &mut self.overdue else {
            let timeout = patience
                .and_then(|patience| patience.timeout)
                .filter(|timeout| self.silent_for >= *timeout);
            let stop = match self.call.check().map_err(|error| error.code()) {
                Err(Code::Cancelled) => Some(Stop::Cancelled),
                Err(_) => Some(Stop::Deadline),
                Ok(()) => timeout.map(Stop::Silence),
            };
            // The other side knows the deadline itself.
            if stop.is_some_and(|stop| stop != Stop::Deadline) {
                self.window.cancel();
            }
            self.overdue = stop.map(|stop| (stop, Duration::ZERO));
            return Ok(Some(TICK));
        };
        *overdue += passed;
        let Some(Patience { grace, .. }) = patience.filter(|patience| *overdue >= patience.grace)
        else {
            return Ok(Some(TICK));
        };
        let (code, event) = match stop {
            Stop::Cancelled => (Code::Cancelled, "it was cancelled".into()),
            Stop::Deadline => (Code::DeadlineExceeded, "its deadline".into()),
            Stop::Silence(timeout) => {
                (Code::DeadlineExceeded, format!("the timeout of {timeout:?}"))
            }
        };
        let reason = format!(
            "its worker hung, and was killed: a call was still running {grace:?} after {event}"
        );
        // To the other calls that were in that worker, it is only unavailable.
        let reason = Code::Unavailable.because(reason);
        let loss = self.peer.condemn(reason.clone());
        Err(if loss == reason { loss.with_code(code) } else { loss })
    }

    /// A cancellation that was ours is not the caller's.
    pub(super) fn reword(&self, error: Error) -> Error {
        match self.overdue {
            Some((Stop::Silence(timeout), _)) if error.code() == Code::Cancelled => {
                Code::DeadlineExceeded.because(format!(
                    "its worker made no progress within the timeout of {timeout:?}"
                ))
            }
            _ => error,
        }
    }
}
