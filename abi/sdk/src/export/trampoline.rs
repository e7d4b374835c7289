//! The one wrapper that every entry goes through.

use crate::{Call, Code, Error, Observer, Result, ffi};
use plugdock_abi as abi;
use std::any::Any;
use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// The caller's side of a call, as an observer. Most calls never ask it, so it is read only then.
struct Caller(*const abi::Call);

// SAFETY: any thread may call `cancelled` and `progress`, and nothing else is reached through it.
unsafe impl Sync for Caller {}
// SAFETY: as for `Sync`.
unsafe impl Send for Caller {}

impl Observer for Caller {
    fn is_cancelled(&self) -> bool {
        // SAFETY: a `Caller` lives no longer than its call.
        unsafe {
            ffi::read(self.0).is_ok_and(|call| {
                call.cancelled.is_some_and(|cancelled| cancelled(call.observer) != 0)
            })
        }
    }

    fn progress(&self, bytes: u64) {
        // SAFETY: as above.
        unsafe {
            if let Ok(abi::Call { progress: Some(progress), observer, .. }) = ffi::read(self.0) {
                progress(observer, bytes);
            }
        }
    }
}

/// Runs the body of an entry, and reports its error or its panic through the call object.
///
/// # Safety
///
/// `call` is null, or the call object of the entry that is running.
#[inline(always)]
pub unsafe fn guarded(call: *const abi::Call, body: impl FnOnce(&Call) -> Result<()>) -> abi::Code {
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        // SAFETY: the caller's promise.
        let (deadline_ns, watched) = match unsafe { ffi::whole(call) } {
            Some(call) => circumstances(call),
            // SAFETY: as above.
            None => circumstances(&unsafe { ffi::read_shorter(call) }?),
        };
        let caller = Caller(call);
        body(&Call { deadline_ns, observer: watched.then_some(&caller as &dyn Observer) })
    }));
    let error = match outcome {
        Ok(Ok(())) => return abi::OK,
        Ok(Err(error)) => error,
        Err(payload) => panicked(payload),
    };
    // SAFETY: the caller's promise.
    unsafe { report(call, error) }
}

#[inline(always)]
fn circumstances(call: &abi::Call) -> (u64, bool) {
    (call.deadline_ns, call.cancelled.is_some() || call.progress.is_some())
}

#[cold]
unsafe fn report(call: *const abi::Call, error: Error) -> abi::Code {
    let (code, message) = (error.code().to_raw(), error.given_message());
    // SAFETY: `call` is null or valid, and this is the calling thread.
    unsafe {
        if let Ok(abi::Call { fail: Some(fail), errors, .. }) = ffi::read(call)
            && error != error.code().into()
        {
            fail(errors, code, error.os_error().unwrap_or(0), abi::Str::new(message.as_bytes()));
        }
    }
    code
}

/// What a panic said.
pub fn panic_text(payload: &(dyn Any + Send)) -> Option<&str> {
    payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied())
}

#[cold]
fn panicked(payload: Box<dyn Any + Send>) -> Error {
    let text = panic_text(&*payload);
    let error = Code::Internal.because(format!("panicked: {}", text.unwrap_or("no message")));
    // Dropping a payload of another type runs its author's code, which may panic again.
    if text.is_none() {
        std::mem::forget(payload);
    }
    error
}

/// Runs the body of an entry that cannot report a failure. A panic is logged, and gives `None`.
pub(crate) fn quietly<T>(body: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(body))
        .map_err(|payload| log::error!("{}", panicked(payload)))
        .ok()
}

/// The entry that frees a boxed `T`.
pub(crate) unsafe extern "C" fn drop_boxed<T>(handle: *mut c_void) {
    // SAFETY: the handle came from a `Box<T>`, and its owner gives it up.
    quietly(|| drop(unsafe { Box::from_raw(handle.cast::<T>()) }));
}

/// What a sink's answer means for the call that feeds it. The sink's owner knows the reason.
pub(super) fn sunk(code: abi::Code) -> Result<()> {
    if code == abi::OK { Ok(()) } else { Err(Code::from_raw(code).into()) }
}

/// Hands `text` to a text sink.
pub(super) unsafe fn emit_text(sink: *const abi::TextSink, text: &[u8]) -> Result<()> {
    // SAFETY: the sink is valid during the call.
    unsafe {
        let sink = ffi::read(sink)?;
        sunk(required(sink.emit)?(sink.context, abi::Str::new(text)))
    }
}

/// # Safety
///
/// The sink is valid for as long as the result is used.
pub(super) unsafe fn counter_receiver(
    sink: *const abi::CounterSink,
) -> Result<impl FnMut(&str, u64) -> Result<()>> {
    // SAFETY: the caller's promise.
    let sink = unsafe { ffi::read(sink) }?;
    let emit = required(sink.emit)?;
    Ok(move |name: &str, value| {
        // SAFETY: as above.
        sunk(unsafe { emit(sink.context, abi::Str::new(name.as_bytes()), value) })
    })
}

pub(super) fn required<F>(callback: Option<F>) -> Result<F> {
    callback.ok_or_else(|| ffi::breach("a sink has no function"))
}

/// Declares a table's fallible entries. Each body runs inside [`guarded`], with `$this` bound to the
/// `$target` behind the entry's handle.
macro_rules! entries {
    ($this:ident: $target:ty, $call:ident; $(fn $name:ident($($argument:ident: $type:ty),* $(,)?) $body:block)*) => {$(
        #[allow(clippy::borrowed_box)]
        unsafe extern "C" fn $name(
            handle: *mut std::ffi::c_void,
            call: *const abi::Call,
            $($argument: $type),*
        ) -> abi::Code {
            // SAFETY: the caller keeps the contract stated at this entry of the table: the handle is
            // one of ours, and each pointer is null or valid until the call returns.
            unsafe {
                guarded(call, |$call| {
                    let $this: $target = std::mem::transmute::<*mut std::ffi::c_void, Option<$target>>(handle)
                        .ok_or_else(|| ffi::breach("a null handle crossed the ABI"))?;
                    $body
                })
            }
        }
    )*};
}
pub(super) use entries;

pub(super) fn handle<T>(value: T) -> *mut c_void {
    Box::into_raw(Box::new(value)).cast()
}
