//! The device's own threads.
//!
//! The ops of a small model take microseconds, less than waking a thread does. So the caller starts on
//! the work itself and never waits for a helper to turn up, and helpers spin for a moment before they
//! sleep. A general pool does neither, and its threads are gone in a forked child.
#![allow(unsafe_code)]

use arc_swap::ArcSwapOption;
use plugdock_sdk::Process;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::null_mut;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

/// How long a helper looks out for the next op.
const VIGIL: Duration = Duration::from_micros(200);

type Work<'a> = &'a (dyn Fn() + Sync);

pub(crate) struct Pool {
    threads: usize,
    /// Started by the first op that needs it, in each process.
    crew: ArcSwapOption<Crew>,
}

struct Crew {
    board: Arc<Board>,
    helpers: Vec<JoinHandle<()>>,
    process: Process,
}

#[derive(Default)]
struct Board {
    /// Held by the one caller whose work is on offer.
    is_taken: AtomicBool,
    /// Null, or points to that caller's `Work`.
    work: AtomicPtr<()>,
    /// Goes up with each offer.
    round: AtomicU64,
    /// How many helpers may be using `work`.
    inside: AtomicUsize,
    has_panicked: AtomicBool,
    is_closed: AtomicBool,
}

impl Pool {
    pub(crate) fn new(threads: usize) -> Self {
        Self { threads, crew: ArcSwapOption::empty() }
    }

    pub(crate) fn threads(&self) -> usize {
        self.threads
    }

    /// Runs `work` on this thread, and on the helpers that are free in time. Returns when all have
    /// finished. It wakes no more than makes `wanted` threads in all.
    pub(crate) fn broadcast(&self, wanted: usize, work: Work) {
        if self.threads == 1 {
            return work();
        }
        let crew = self.crew();
        let board = &*crew.board;
        if board.is_taken.swap(true, Acquire) {
            return work();
        }
        board.work.store((&raw const work).cast_mut().cast(), SeqCst);
        let offer = Offer(board);
        board.round.fetch_add(1, Release);
        crew.helpers
            .iter()
            .take(wanted.saturating_sub(1))
            .for_each(|helper| helper.thread().unpark());
        work();
        drop(offer);
    }

    fn crew(&self) -> Arc<Crew> {
        loop {
            match self.crew.load_full() {
                Some(crew) if crew.process.is_current() => return crew,
                // If another thread gets there first, this crew is dismissed again.
                stale => drop(
                    self.crew
                        .compare_and_swap(&stale, Some(Arc::new(Crew::start(self.threads - 1)))),
                ),
            }
        }
    }
}

/// Withdraws the work, also when the caller's own share panics.
struct Offer<'a>(&'a Board);

impl Drop for Offer<'_> {
    fn drop(&mut self) {
        self.0.work.store(null_mut(), SeqCst);
        spin_until(|| self.0.inside.load(SeqCst) == 0, Duration::MAX);
        let has_panicked = self.0.has_panicked.swap(false, Relaxed);
        self.0.is_taken.store(false, Release);
        assert!(!has_panicked || thread::panicking(), "a kernel panicked on a helper thread");
    }
}

/// Yields now and then, since whoever it waits for may need this very core.
fn spin_until(is_done: impl Fn() -> bool, limit: Duration) -> bool {
    let start = Instant::now();
    loop {
        for _ in 0..64 {
            if is_done() {
                return true;
            }
            std::hint::spin_loop();
        }
        match start.elapsed() {
            waited if waited > limit => return false,
            waited if waited > 10 * VIGIL => thread::sleep(VIGIL / 4),
            _ => thread::yield_now(),
        }
    }
}

impl Crew {
    fn start(count: usize) -> Self {
        let board = Arc::new(Board::default());
        let spawn = |_| {
            let board = board.clone();
            thread::Builder::new().name("plugdock-cpu".into()).spawn(move || help(&board)).ok()
        };
        // With fewer helpers than wanted, the work only takes longer.
        let helpers = (0..count).map_while(spawn).collect();
        Self { board, helpers, process: Process::current() }
    }
}

fn help(board: &Board) {
    let mut seen = 0;
    loop {
        while !spin_until(|| board.round.load(Acquire) != seen, VIGIL) {
            thread::park();
        }
        seen = board.round.load(Acquire);
        if board.is_closed.load(Relaxed) {
            return;
        }
        board.inside.fetch_add(1, SeqCst);
        // SAFETY: the caller clears the pointer, and then keeps what it pointed to alive until nobody is
        // inside. We counted ourselves in before reading it, and all four accesses are `SeqCst`.
        let work = unsafe { board.work.load(SeqCst).cast::<Work>().as_ref() };
        if work.is_some_and(|work| catch_unwind(AssertUnwindSafe(work)).is_err()) {
            board.has_panicked.store(true, Relaxed);
        }
        board.inside.fetch_sub(1, SeqCst);
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        let helpers = std::mem::take(&mut self.helpers);
        if !self.process.is_current() {
            return std::mem::forget(helpers);
        }
        self.board.is_closed.store(true, Relaxed);
        self.board.round.fetch_add(1, Release);
        helpers.iter().for_each(|helper| helper.thread().unpark());
        // They catch every panic.
        helpers.into_iter().for_each(|helper| drop(helper.join()));
    }
}
