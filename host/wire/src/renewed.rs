//! A worker or a connection that is started again after its loss, with backoff.

use crate::sync::lock;
use arc_swap::{ArcSwap, ArcSwapOption};
use plugdock::sdk::{Call, Process};
use plugdock::{Error, Observer, Result};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

const FIRST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// How long a turn is kept for a thread that is away in its observer.
const ABSENCE: Duration = Duration::from_millis(250);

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
    turn: Weak<Turn>,
}

/// The right to start one, which makes the other threads wait. It is no lock: a call's observer may run a signal
/// handler, which may need this very worker, or wait for a thread that does. So it lapses while its holder is away there.
#[derive(Default)]
struct Turn {
    away_since: Mutex<Option<Instant>>,
}

struct Attended<'a>(&'a Call<'a>, &'a Turn);

impl Observer for Attended<'_> {
    fn is_cancelled(&self) -> bool {
        *lock(&self.1.away_since) = Some(Instant::now());
        let is_cancelled = self.0.is_cancelled();
        *lock(&self.1.away_since) = None;
        is_cancelled
    }
}

impl Attempts {
    fn take_turn(&mut self) -> Option<Arc<Turn>> {
        let pause = FIRST_PAUSE.saturating_mul(1 << self.fruitless.min(16)).min(LONGEST_PAUSE);
        let is_held =
            |turn: Arc<Turn>| lock(&turn.away_since).is_none_or(|since| since.elapsed() < ABSENCE);
        if self.turn.upgrade().is_some_and(is_held)
            || self.last.as_ref().is_some_and(|(ended, _)| ended.elapsed() < pause)
        {
            return None;
        }
        let turn = Arc::default();
        self.turn = Arc::downgrade(&turn);
        self.fruitless = self.fruitless.saturating_add(self.last.is_some().into());
        Some(turn)
    }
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

    pub(crate) fn get(&self, call: &Call, start: impl Fn(&Call) -> Result<T>) -> Result<Arc<T>> {
        self.alive().map_or_else(|| self.renew(call, start), Ok)
    }

    /// Runs `change`, and makes `successor` the current one. What is being started meanwhile is dropped.
    pub(crate) fn set(&self, successor: T, change: impl FnOnce()) {
        let _old = self.locked(|attempts| {
            change();
            *attempts = Attempts::default();
            self.current.swap(Some(Arc::new(successor)))
        });
    }

    /// `work` neither waits nor drops a `T`, which may run a plugin's code.
    fn locked<R>(&self, work: impl FnOnce(&mut Attempts) -> R) -> R {
        loop {
            let gate = self.attempts.load_full();
            if gate.0.is_current() {
                return work(&mut lock(&gate.1));
            }
            self.attempts.compare_and_swap(&gate, Arc::new((Process::current(), Mutex::default())));
        }
    }

    #[cold]
    fn renew(&self, call: &Call, start: impl Fn(&Call) -> Result<T>) -> Result<Arc<T>> {
        let asked = Instant::now();
        loop {
            let lost = self.current.load_full();
            if let Some(alive) = lost.as_ref().filter(|current| current.loss().is_none()) {
                return Ok(alive.clone());
            }
            let is_unchanged =
                || self.current.load().as_ref().map(Arc::as_ptr) == lost.as_ref().map(Arc::as_ptr);
            let turn = self.locked(|attempts| {
                match &attempts.last {
                    _ if !is_unchanged() => return Ok(None),
                    // Or each waiting thread would sit through a timeout of its own.
                    Some((ended, Some(error))) if *ended > asked => return Err(error.clone()),
                    Some((_, None)) if lost.as_deref().is_some_and(T::has_served) => {
                        (attempts.fruitless, attempts.last) = (0, None);
                    }
                    _ => {}
                }
                Ok(attempts.take_turn())
            })?;
            let Some(turn) = turn else {
                call.check()?;
                std::thread::sleep(Duration::from_millis(1));
                continue;
            };
            let attended = Attended(call, &turn);
            let call = call.with_observer(&attended);
            let started = start(&call).map(Arc::new);
            // A caller that gave up says nothing about the other side.
            let is_telling = started.is_ok() || call.check().is_ok();
            let is_wanted = self.locked(|attempts| {
                let is_wanted = is_unchanged();
                if is_wanted && is_telling {
                    attempts.last = Some((Instant::now(), started.as_ref().err().cloned()));
                    started.iter().for_each(|started| self.current.store(Some(started.clone())));
                }
                is_wanted
            });
            if is_wanted || !is_telling {
                return started;
            }
        }
    }
}
