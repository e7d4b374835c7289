//! Errors and the version.

use super::arguments::{answered, c_message};
use plugdock::sdk::abi;
use plugdock::{Code, Result};
use std::cell::{Cell, RefCell};
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

thread_local! {
    static LAST: RefCell<Option<(CString, i32)>> = const { RefCell::new(None) };
    static FAILURES: Cell<u64> = const { Cell::new(0) };
}

/// Runs the body of a function, and keeps its error or its panic for this thread.
pub(crate) fn guarded(body: impl FnOnce() -> Result<()>) -> abi::Code {
    let error = match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => return abi::OK,
        Ok(Err(error)) => error,
        Err(payload) => {
            let text = plugdock::sdk::export::panic_text(&*payload).unwrap_or("no message");
            Code::Internal.because(format!("plugdock panicked: {text}"))
        }
    };
    FAILURES.set(FAILURES.get() + 1);
    // A thread that is ending keeps none.
    let _ = LAST.try_with(|last| {
        last.replace(Some((c_message(error.message()), error.os_error().unwrap_or(0))))
    });
    error.code().to_raw()
}

/// Runs a callback that calls us in turn. If it fails, the error of its own last call says why.
pub(crate) fn passing_on(callback: impl FnOnce() -> abi::Code) -> Result<()> {
    let (before, code) = (FAILURES.get(), callback());
    let message =
        LAST.try_with(|last| Some(last.borrow().as_ref()?.0.to_string_lossy().into_owned()));
    match message.ok().flatten() {
        Some(message) if code != abi::OK && FAILURES.get() != before => {
            Err(Code::from_raw(code).because(message))
        }
        _ => answered(code),
    }
}

/// What went wrong in this thread's last call that failed, or "". It lasts until the next one fails.
#[unsafe(no_mangle)]
pub extern "C" fn plugdock_error_message() -> *const c_char {
    let message = LAST.try_with(|last| last.borrow().as_ref().map(|(message, _)| message.as_ptr()));
    message.ok().flatten().unwrap_or(c"".as_ptr())
}

/// The errno behind that failure, or 0.
#[unsafe(no_mangle)]
pub extern "C" fn plugdock_error_errno() -> i32 {
    LAST.try_with(|last| last.borrow().as_ref().map_or(0, |(_, errno)| *errno)).unwrap_or(0)
}

/// The library's version, such as "1.0.0".
#[unsafe(no_mangle)]
pub extern "C" fn plugdock_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
