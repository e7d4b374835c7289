//! Telling a forked child from its parent, without a system call.
#![allow(unsafe_code)]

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
        // Not a `Once`, which a fork can leave locked. Counting a fork twice does no harm.
        static WATCHING: AtomicBool = AtomicBool::new(false);
        if !WATCHING.load(Ordering::Acquire) {
            // SAFETY: the handler only touches an atomic, and its library is never unloaded.
            unsafe { libc::pthread_atfork(None, None, Some(count_fork)) };
            WATCHING.store(true, Ordering::Release);
        }
        Self(FORKS.load(Ordering::Relaxed))
    }

    /// False in a child that was forked since.
    #[inline]
    pub fn is_current(self) -> bool {
        self.0 == FORKS.load(Ordering::Relaxed)
    }
}
