//! Locks that no other thread holds at the moment of a `fork`, so that tapes and graphs work in the child.

use plugdock::sdk::sys::watch_forks;
use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicBool;
use std::sync::{Mutex, MutexGuard, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

/// Each holder of a lock shares it, and a thread that forks has it alone.
static FORKING: RwLock<()> = RwLock::new(());

type Alone = ManuallyDrop<RwLockWriteGuard<'static, ()>>;

// Without a destructor, so that it is still there for a thread that forks while it ends.
thread_local!(static ALONE: Cell<Option<Alone>> = const { Cell::new(None) });

pub(crate) struct Locked<'a, T> {
    value: MutexGuard<'a, T>,
    _no_fork: RwLockReadGuard<'static, ()>,
}

extern "C" fn before_fork() {
    let wait = || ManuallyDrop::new(FORKING.write().unwrap_or_else(PoisonError::into_inner));
    ALONE.set(Some(ALONE.take().unwrap_or_else(wait)));
}

extern "C" fn after_fork() {
    drop(ALONE.take().map(ManuallyDrop::into_inner));
}

/// A thread holds one at a time, and calls no plugin meanwhile. No code of ours leaves shared data half changed when
/// it panics.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> Locked<'_, T> {
    static WATCHING: AtomicBool = AtomicBool::new(false);
    watch_forks(&WATCHING, [Some(before_fork), Some(after_fork), Some(after_fork)]);
    let _no_fork = FORKING.read().unwrap_or_else(PoisonError::into_inner);
    Locked { value: mutex.lock().unwrap_or_else(PoisonError::into_inner), _no_fork }
}

impl<T> Deref for Locked<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for Locked<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}
