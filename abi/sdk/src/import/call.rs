//! Making the call object for an entry.

use crate::{Call, Code, Error, Observer, Result, ffi};
use plugdock_abi::{self as abi, Growable};
use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Runs `entry` with the C form of `call`, and turns what it returns and records into a result.
#[inline(always)]
pub fn invoke(call: &Call, entry: impl FnOnce(*const abi::Call) -> abi::Code) -> Result<()> {
    let mut recorded: Option<Error> = None;
    let mut raw = abi::Call::EMPTY;
    raw.deadline_ns = call.deadline_ns;
    raw.errors = (&raw mut recorded).cast();
    raw.fail = Some(record);
    if let Some(observer) = &call.observer {
        raw.observer = std::ptr::from_ref::<&dyn Observer>(observer).cast_mut().cast();
        raw.cancelled = Some(cancelled);
        raw.progress = Some(progress);
    }
    match entry(&raw) {
        abi::OK if recorded.is_none() => Ok(()),
        code => outcome(code, recorded),
    }
}

#[cold]
fn outcome(code: abi::Code, recorded: Option<Error>) -> Result<()> {
    // A record of another code is left from a failure that the callee got past.
    if code == abi::OK {
        return Ok(());
    }
    let code = Code::from_raw(code);
    Err(recorded.filter(|error| error.code() == code).unwrap_or_else(|| code.into()))
}

/// # Safety
///
/// `message` is valid.
pub(super) unsafe fn error(code: abi::Code, os_error: i32, message: abi::Str) -> Error {
    // SAFETY: the caller's promise.
    let message = String::from_utf8_lossy(unsafe { ffi::bytes(message) }.unwrap_or_default());
    Code::from_raw(code).because(message.into_owned()).with_os_error(os_error)
}

unsafe extern "C" fn record(
    errors: *mut c_void,
    code: abi::Code,
    os_error: i32,
    message: abi::Str,
) {
    // SAFETY: `errors` is the local of `invoke`, on this thread, and the message is borrowed.
    unsafe { *errors.cast::<Option<Error>>() = Some(error(code, os_error, message)) };
}

unsafe extern "C" fn cancelled(observer: *mut c_void) -> u32 {
    // SAFETY: `invoke` borrows the observer until the call returns.
    let observer = unsafe { *observer.cast::<&dyn Observer>() };
    // A panic must not unwind into the callee; stopping the call is the safe answer.
    catch_unwind(AssertUnwindSafe(|| observer.is_cancelled())).unwrap_or(true).into()
}

unsafe extern "C" fn progress(observer: *mut c_void, bytes: u64) {
    // SAFETY: as above.
    let observer = unsafe { *observer.cast::<&dyn Observer>() };
    // The panic hook has reported it, and the copy is none the worse.
    let _ = catch_unwind(AssertUnwindSafe(|| observer.progress(bytes)));
}

/// An entry that is null is not implemented.
#[inline]
pub(crate) fn entry<F>(entry: Option<F>) -> Result<F> {
    entry.ok_or_else(|| Code::Unimplemented.into())
}

/// Something of the other side's, whose own thread rules the adapter around it keeps.
#[derive(Clone, Copy)]
pub(super) struct Handle(pub(super) *mut c_void);

// SAFETY: the ABI lets any thread use any handle; writers, which take turns, need `&mut`.
unsafe impl Send for Handle {}

// SAFETY: as for `Send`.
unsafe impl Sync for Handle {}

/// Whatever must outlive a handle.
pub(super) type KeptAlive = Box<dyn Send + Sync>;

/// An instance that cannot be made must not pass for a file that is missing, or that exists, or for
/// an entry that has a fallback.
pub(super) fn no_fallback(error: crate::Error) -> crate::Error {
    match error.code() {
        Code::NotFound | Code::AlreadyExists | Code::Unimplemented => {
            error.with_code(Code::FailedPrecondition)
        }
        _ => error,
    }
}

/// Calls an entry of `$table` with its handle, the call object and these arguments.
macro_rules! call_entry {
    ($table:expr, $name:ident, $handle:expr, $call:expr $(, $argument:expr)*) => {
        $crate::import::entry($table.$name).and_then(|function| {
            // SAFETY: whoever made the adapter vouched for the table and the handle, and the arguments
            // borrow what outlives the call.
            $crate::import::invoke($call, |call| unsafe { function($handle.0, call $(, $argument)*) })
        })
    };
}
pub(super) use call_entry;
