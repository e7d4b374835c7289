//! A worker as its callers see it. They hear of its loss only once nothing more is being done in its name, or a
//! caller that starts over could meet the old write.

use super::life::{DYING, Life};
use crate::lane::{Patience, Peer};
use plugdock::Error;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

pub(super) struct Settled {
    life: Arc<Life>,
    keeper: ThreadId,
    is_cleared_up: AtomicBool,
    first_asked: OnceLock<Instant>,
}

impl Settled {
    /// On the keeper's thread.
    pub(super) fn new(life: Arc<Life>) -> Self {
        Self {
            life,
            keeper: thread::current().id(),
            is_cleared_up: false.into(),
            first_asked: OnceLock::new(),
        }
    }

    /// The process has ended, and what it had open in the host is closed.
    pub(super) fn note_cleared_up(&self) {
        self.is_cleared_up.store(true, Ordering::Release);
    }

    fn settle(&self, loss: Error) -> Error {
        // Not for ever: what is being closed may be stuck too.
        while !self.is_cleared_up.load(Ordering::Acquire)
            && thread::current().id() != self.keeper
            && self.first_asked.get_or_init(Instant::now).elapsed() < 2 * DYING
        {
            thread::sleep(Duration::from_micros(200));
        }
        loss
    }
}

impl Peer for Settled {
    fn loss(&self) -> Option<Error> {
        self.life.loss().map(|loss| self.settle(loss))
    }

    fn condemn(&self, reason: Error) -> Error {
        self.settle(self.life.condemn(reason))
    }

    fn loss_soon(&self) -> Option<Error> {
        self.life.loss_soon().map(|loss| self.settle(loss))
    }

    fn explain(&self, symptom: &str) -> Error {
        self.settle(self.life.explain(symptom))
    }

    fn patience(&self) -> Option<Patience> {
        self.life.patience()
    }
}
