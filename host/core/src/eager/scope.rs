//! What each thread has asked of its ops.

use super::{Executor, Placement, Recorder};
use crate::devices::CPU;
use crate::{Device, Host, Result};
use smallvec::SmallVec;
use std::cell::{Cell, RefCell};
use std::marker::PhantomData;
use std::sync::Arc;

enum Setting {
    Device(Device),
    Placement(Host, Placement),
    Executor(Executor),
    Recorder(Arc<dyn Recorder>),
}

thread_local! {
    /// The open scopes, the innermost last, each with its number.
    static OPEN: RefCell<Vec<(u64, Setting)>> = const { RefCell::new(Vec::new()) };
    /// Quicker to reach than the list, which has a destructor.
    static OPEN_COUNT: Cell<usize> = const { Cell::new(0) };
    static NEXT_NUMBER: Cell<u64> = const { Cell::new(0) };
    static OWN_EXECUTOR: Executor = Executor::synchronous();
}

/// Keeps a setting in force for this thread's ops until it is dropped. Scopes nest, and the innermost
/// one of each kind counts.
#[must_use = "the scope ends when this is dropped"]
#[derive(Debug)]
pub struct Scope(u64, PhantomData<*const ()>);

impl Scope {
    /// Tells `recorder` of this thread's ops and copies. Unlike other scopes, all such that are open count.
    #[doc(hidden)]
    pub fn recording(recorder: Arc<dyn Recorder>) -> Self {
        Self::open(Setting::Recorder(recorder))
    }

    fn open(setting: Setting) -> Self {
        let number = NEXT_NUMBER.replace(NEXT_NUMBER.get() + 1);
        OPEN_COUNT.set(OPEN_COUNT.get() + 1);
        // A thread that is ending has no scopes any more.
        let _ = OPEN.try_with(|open| open.borrow_mut().push((number, setting)));
        Self(number, PhantomData)
    }
}

impl Drop for Scope {
    fn drop(&mut self) {
        OPEN_COUNT.set(OPEN_COUNT.get() - 1);
        let removed = OPEN.try_with(|open| {
            let mut open = open.borrow_mut();
            open.iter().rposition(|(number, _)| *number == self.0).map(|index| open.remove(index))
        });
        // Only now: dropping a device runs its plugin's code, which may come back here.
        drop(removed);
    }
}

impl Device {
    /// Runs this thread's ops here. It does not affect ops on the tensors of another host.
    pub fn scope(&self) -> Scope {
        Scope::open(Setting::Device(self.clone()))
    }
}

impl Host {
    /// Sets how this thread's ops on this host's tensors are placed.
    pub fn placement_scope(&self, placement: Placement) -> Scope {
        Scope::open(Setting::Placement(self.unowned(), placement))
    }

    /// The device of this thread's innermost scope, or else the CPU.
    pub fn current_device(&self) -> Result<Device> {
        settings(Some(self)).0.map_or_else(|| self.device(CPU), Ok)
    }
}

impl Executor {
    /// Runs this thread's ops through this executor.
    pub fn scope(&self) -> Scope {
        Scope::open(Setting::Executor(self.clone()))
    }

    /// The executor of this thread's innermost scope, or else the thread's own synchronous one.
    pub fn current() -> Self {
        with_executor(Self::clone)
    }
}

#[inline]
pub(super) fn any_is_open() -> bool {
    OPEN_COUNT.get() != 0
}

pub(super) fn recorders() -> SmallVec<[Arc<dyn Recorder>; 2]> {
    let pick = |(_, setting): &(u64, Setting)| match setting {
        Setting::Recorder(recorder) => Some(recorder.clone()),
        _ => None,
    };
    OPEN.try_with(|open| open.borrow().iter().filter_map(pick).collect()).unwrap_or_default()
}

#[inline]
fn innermost<T>(pick: impl Fn(&Setting) -> Option<T>) -> Option<T> {
    if !any_is_open() {
        return None;
    }
    OPEN.try_with(|open| open.borrow().iter().rev().find_map(|(_, setting)| pick(setting)))
        .ok()
        .flatten()
}

/// The device and the placement that are in force for `host` or, without one, for any host.
#[inline]
pub(super) fn settings(host: Option<&Host>) -> (Option<Device>, Placement) {
    let is = |host: Option<&Host>, other: &Host| {
        host.is_none_or(|host| Arc::ptr_eq(&host.shared, &other.shared))
    };
    let device = innermost(|setting| match setting {
        Setting::Device(device) if is(host, device.host()) => Some(device.clone()),
        _ => None,
    });
    let host = host.or(device.as_ref().map(Device::host));
    let placement = innermost(|setting| match setting {
        Setting::Placement(other, placement) if is(host, other) => Some(*placement),
        _ => None,
    });
    (device, placement.unwrap_or_default())
}

/// Tells the current executor that `device` is about to get work, and gives it if that is to be queued.
#[inline]
pub(super) fn queue_for(device: &Device) -> Result<Option<Executor>> {
    with_executor(|executor| Ok(executor.begin_on(device)?.then(|| executor.clone())))
}

#[inline]
fn with_executor<T>(work: impl Fn(&Executor) -> T) -> T {
    let scoped = innermost(|setting| match setting {
        Setting::Executor(executor) => Some(executor.clone()),
        _ => None,
    });
    match scoped {
        Some(executor) => work(&executor),
        None => OWN_EXECUTOR.try_with(&work).unwrap_or_else(|_| work(&Executor::synchronous())),
    }
}
