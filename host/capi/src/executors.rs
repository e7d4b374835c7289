//! Executors and scopes. A scope keeps a setting in force for its thread's ops. They nest, and the innermost of each
//! kind counts.

use crate::arguments::*;
use crate::devices::NamedDevice;
use crate::errors::guarded;
use plugdock::eager::{self, Executor, Placement};
use plugdock::sdk::abi;
use plugdock::{Code, Host, Result};
use std::sync::atomic::{AtomicU64, Ordering};

/// Makes an executor that queues up to `capacity` ops, and runs them on a thread of its own. With 0, it runs each at
/// once, as a thread does outside any scope.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugdock_executor_new(
    capacity: usize,
    executor: *mut *mut Executor,
) -> abi::Code {
    let make =
        || if capacity == 0 { Ok(Executor::synchronous()) } else { Executor::with_queue(capacity) };
    // SAFETY: the header's rules.
    guarded(|| unsafe { give_new(executor, "executor", make) })
}

/// Waits until all its ops so far are done, and reports the first error since it was cleared.
#[unsafe(no_mangle)]
pub extern "C" fn plugdock_executor_wait_all(executor: Option<&Executor>) -> abi::Code {
    guarded(|| required(executor, "executor")?.wait_all())
}

/// Forgets that error. The tensors that depend on the op keep it.
#[unsafe(no_mangle)]
pub extern "C" fn plugdock_executor_clear_error(executor: Option<&Executor>) -> abi::Code {
    guarded(|| required(executor, "executor").map(|executor| drop(executor.clear_error())))
}

/// It waits for the queue, unless a scope still has the executor.
#[unsafe(no_mangle)]
pub extern "C" fn plugdock_executor_free(executor: Option<Box<Executor>>) {
    dispose(executor);
}

pub struct OpenScope {
    thread: u64,
    _scope: eager::Scope,
}

/// Not `pthread_self`, which a later thread may share, nor `ThreadId`, whose handle outlives the main thread.
fn this_thread() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    thread_local!(static NUMBER: u64 = NEXT.fetch_add(1, Ordering::Relaxed));
    NUMBER.with(|number| *number)
}

/// # Safety
///
/// The header's rules.
pub(crate) unsafe fn open(
    scope: *mut *mut OpenScope,
    open: impl FnOnce() -> Result<eager::Scope>,
) -> abi::Code {
    // SAFETY: the caller's promise.
    guarded(|| unsafe {
        give_new(scope, "scope", || Ok(OpenScope { thread: this_thread(), _scope: open()? }))
    })
}

/// Runs this thread's ops through an executor.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugdock_scope_executor(
    executor: Option<&Executor>,
    scope: *mut *mut OpenScope,
) -> abi::Code {
    // SAFETY: the header's rules.
    unsafe { open(scope, || required(executor, "executor").map(Executor::scope)) }
}

/// Runs this thread's ops on a device.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugdock_scope_device(
    device: Option<&NamedDevice>,
    scope: *mut *mut OpenScope,
) -> abi::Code {
    // SAFETY: the header's rules.
    unsafe { open(scope, || Ok(required(device, "device")?.device.scope())) }
}

/// An input on another device is copied, and an op that the device lacks runs on the CPU. The default.
pub const PLACEMENT_SOFT: u32 = 1;
/// Both are errors.
pub const PLACEMENT_STRICT: u32 = 2;

/// Places this thread's ops on the host's devices by a `PLUGDOCK_PLACEMENT_` rule.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugdock_scope_placement(
    host: Option<&Host>,
    placement: u32,
    scope: *mut *mut OpenScope,
) -> abi::Code {
    let placement = match placement {
        PLACEMENT_SOFT => Ok(Placement::Soft),
        PLACEMENT_STRICT => Ok(Placement::Strict),
        _ => Err(invalid(format_args!("there is no placement {placement}"))),
    };
    // SAFETY: the header's rules.
    unsafe { open(scope, || Ok(required(host, "host")?.placement_scope(placement?))) }
}

/// Ends a scope, and frees it. Only the thread that opened it can.
#[unsafe(no_mangle)]
pub extern "C" fn plugdock_scope_end(scope: Option<Box<OpenScope>>) -> abi::Code {
    guarded(|| {
        require!(scope);
        if scope.thread == this_thread() {
            return Ok(());
        }
        Box::leak(scope);
        Err(Code::FailedPrecondition.because("a scope must end on the thread that opened it"))
    })
}
