//! Telling a forked child from its parent, without a system call.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

static FORKS: AtomicU64 = AtomicU64::new(0);

/// Remembers which process made something. Threads, connections and unfinished files that came
/// through a `fork` are the parent's: a child makes its own, and leaks the inherited ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Process(u64);

impl Process {
    /// The process that is running now.
    pub fn current() -> Self {
        extern "C" fn count_fork() {
            FORKS.fetch_add(1, Ordering::Relaxed);
        }
        static WATCHING: AtomicBool = AtomicBool::new(false);
        crate::sys::watch_forks(&WATCHING, [None, None, Some(count_fork)]);
        Self(FORKS.load(Ordering::Relaxed))
    }

    /// False in a child that was forked since.
    #[inline]
    pub fn is_current(self) -> bool {
        self.0 == FORKS.load(Ordering::Relaxed)
    }
}
