//! A worker or a connection that is started again after its loss, with backoff.

use crate::sync::TICK;
use arc_swap::{ArcSwap, ArcSwapOption};
use plugdock::sdk::{Call, Process};
use plugdock::{Error, Result};
use std::sync::{Arc, Mutex, TryLockError};
use std::time::{Duration, Instant};

const FIRST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

pub(crate) trait Mortal {
    /// Why it can no longer be used.
    fn loss(&self) -> Option<Error>;

    /// Whether it ever did what a user asked, beyond starting.
    fn has_served(&self) -> bool;
}

pub(crate) struct Renewed<T> {
    current: ArcSwapOption<T>,
    /// A forked child makes its own, since it may have inherited the lock taken.
    attempts: ArcSwap<(Process, Mutex<Attempts>)>,
}

#[derive(Default)]
struct Attempts {
    /// How many in a row came to nothing.
    fruitless: u32,
    /// When the last one ended, and its error.
    last: Option<(Instant, Option<Error>)>,
}

impl<T> Default for Renewed<T> {
    fn default() -> Self {
        let attempts = ArcSwap::from_pointee((Process::current(), Mutex::default()));
        Self { current: ArcSwapOption::empty(), attempts }
    }
}

impl<T: Mortal> Renewed<T> {
    fn alive(&self) -> Option<Arc<T>> {
        self.current.load_full().filter(|current| current.loss().is_none())
    }

    pub(crate) fn has_started(&self) -> bool {
        self.current.load().is_some()
    }

    pub(crate) fn get(&self, call: &Call, start: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        self.alive().map_or_else(|| self.renew(call, start), Ok)
    }

    /// Runs `change`, which no start overlaps, and makes `successor` the current one.
    pub(crate) fn set(&self, successor: T, change: impl FnOnce()) {
        let _old = self.in_turn(&Call::new(), |attempts| {
            change();
            *attempts = Attempts::default();
            Ok(self.current.swap(Some(Arc::new(successor))))
        });
    }

    fn in_turn<R>(&self, call: &Call, work: impl FnOnce(&mut Attempts) -> Result<R>) -> Result<R> {
        loop {
            let gate = self.attempts.load_full();
            if !gate.0.is_current() {
                self.attempts
                    .compare_and_swap(&gate, Arc::new((Process::current(), Mutex::default())));
                continue;
            }
            match gate.1.try_lock() {
                Ok(mut attempts) => return work(&mut attempts),
                Err(TryLockError::Poisoned(attempts)) => return work(&mut attempts.into_inner()),
                Err(TryLockError::WouldBlock) => call.check()?,
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    #[cold]
    fn renew(&self, call: &Call, start: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        let asked = Instant::now();
        // Dropped after the turn: that may run a plugin's code.
        let _lost = self.current.load_full();
        self.in_turn(call, |attempts| {
            if let Some(alive) = self.alive() {
                return Ok(alive);
            }
            match &attempts.last {
                // Or each waiting thread would sit through a timeout of its own.
                Some((ended, Some(error))) if *ended > asked => return Err(error.clone()),
                Some((_, None)) if self.current.load().as_deref().is_some_and(T::has_served) => {
                    attempts.fruitless = 0;
                }
                Some((ended, _)) => {
                    let pause = FIRST_PAUSE.saturating_mul(1 << attempts.fruitless.min(16));
                    sleep_until(call, *ended + pause.min(LONGEST_PAUSE))?;
                    attempts.fruitless = attempts.fruitless.saturating_add(1);
                }
                None => {}
            }
            let started = start().map(Arc::new);
            // A caller that gave up says nothing about the other side.
            if started.is_ok() || call.check().is_ok() {
                attempts.last = Some((Instant::now(), started.as_ref().err().cloned()));
            }
            started.inspect(|started| self.current.store(Some(started.clone())))
        })
    }
}

fn sleep_until(call: &Call, end: Instant) -> Result<()> {
    while let Some(left) = end.checked_duration_since(Instant::now()) {
        call.check()?;
        std::thread::sleep(left.min(TICK));
    }
    Ok(())
}
