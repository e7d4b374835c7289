//! The one budget for cached, in-flight and upload bytes.

use super::sync::{Condvar, Mutex};
use super::{BLOCK, CHECK_EVERY, lock};
use memmap2::MmapMut;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

/// Anything larger gets a slab, which goes back to the system. The allocator's arenas would keep it.
const SMALL: usize = 128 << 10;
/// What the cache's own records of a block take.
const OVERHEAD: usize = 512;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    /// A reader is waiting for it.
    Demand,
    Ahead,
    Upload,
}

pub(super) struct Budget {
    pub(super) limit: usize,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    used: usize,
    peak: usize,
    uploading: usize,
    /// How often room may have been made.
    events: u64,
    /// Slabs that are kept for the next block, to spare it the page faults. They fit in the budget too.
    spares: Vec<MmapMut>,
}

/// At most a block of memory, which counts against the budget until it is dropped.
pub(crate) struct Lease {
    budget: Arc<Budget>,
    is_upload: bool,
    len: usize,
    slab: Option<MmapMut>,
    small: Vec<u8>,
}

fn cost(len: usize) -> usize {
    if len > SMALL { BLOCK } else { len + OVERHEAD }
}

impl Budget {
    pub(super) fn new(limit: usize) -> Self {
        Self { limit, state: Mutex::default(), changed: Condvar::new() }
    }

    /// Now, and the most so far.
    pub(super) fn usage(&self) -> (usize, usize) {
        let state = lock(&self.state);
        (state.used, state.peak)
    }

    /// Writers may hold their bytes for as long as they like, so a quarter is kept for readers.
    fn has_share(&self, state: &State, len: usize, purpose: Purpose) -> bool {
        purpose != Purpose::Upload || state.uploading + cost(len) <= self.limit / 4 * 3
    }

    pub(super) fn allows(&self, len: usize, purpose: Purpose) -> bool {
        self.has_share(&lock(&self.state), len, purpose)
    }

    pub(super) fn lease(self: &Arc<Self>, len: usize, purpose: Purpose) -> Option<Lease> {
        let (mut state, is_upload) = (lock(&self.state), purpose == Purpose::Upload);
        if state.used + cost(len) > self.limit || !self.has_share(&state, len, purpose) {
            return None;
        }
        state.used += cost(len);
        state.peak = state.peak.max(state.used);
        state.uploading += if is_upload { cost(len) } else { 0 };
        let spare = if len > SMALL { state.spares.pop() } else { None };
        let room = (self.limit - state.used) / BLOCK;
        state.spares.truncate(room);
        drop(state);
        let slab = spare.or_else(|| {
            (len > SMALL)
                .then(|| memmap2::MmapOptions::new().len(BLOCK).populate().map_anon().ok())
                .flatten()
        });
        let small = if slab.is_none() { vec![0; len] } else { Vec::new() };
        Some(Lease { budget: self.clone(), is_upload, len, slab, small })
    }

    pub(super) fn free_spares(&self) {
        lock(&self.state).spares.clear();
    }

    pub(super) fn events(&self) -> u64 {
        lock(&self.state).events
    }

    pub(super) fn announce(&self) {
        lock(&self.state).events += 1;
        self.changed.notify_all();
    }

    /// Waits a little, unless there has been an event since `seen`.
    pub(super) fn wait_past(&self, seen: u64) {
        let state = lock(&self.state);
        if state.events == seen {
            drop(self.changed.wait_timeout(state, CHECK_EVERY));
        }
    }
}

impl Lease {
    pub(super) fn cost(&self) -> usize {
        cost(self.len)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut state = lock(&self.budget.state);
        state.used -= self.cost();
        state.uploading -= if self.is_upload { self.cost() } else { 0 };
        state.spares.extend(self.slab.take());
        drop(state);
        self.budget.announce();
    }
}

impl Deref for Lease {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.slab.as_deref().map_or(&self.small, |slab| &slab[..self.len])
    }
}

impl DerefMut for Lease {
    fn deref_mut(&mut self) -> &mut [u8] {
        self.slab.as_deref_mut().map_or(&mut self.small, |slab| &mut slab[..self.len])
    }
}
