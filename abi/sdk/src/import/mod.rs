//! From C tables to traits. Plugin authors need none of this: it serves hosts, and
//! [`Context`](crate::Context).
#![allow(unsafe_code)]

mod call;
mod device;
mod file;
mod filesystem;
mod instance;
mod sink;
mod tables;

pub use crate::ffi::{bytes, read, set, text, write};
pub use call::invoke;
pub(crate) use device::{ForeignMemory, device, returning_tensor};
pub use device::{create_device, enumerate_devices, guarded_device};
pub use file::ForeignReader;
pub(crate) use filesystem::filesystem;
pub use filesystem::{ForeignFilesystem, create_filesystem, guarded_filesystem};
pub use tables::Tables;

use crate::{Code, Result};
use std::ffi::c_void;

/// What a plugin would make of a context.
///
/// # Safety
///
/// `raw` is a host's, and valid.
#[doc(hidden)]
pub unsafe fn context(raw: &crate::abi::Context) -> Result<crate::Context> {
    // SAFETY: the caller's promise.
    unsafe { crate::Context::from_raw(raw) }
}

/// An entry that is null is not implemented.
#[inline]
pub(crate) fn entry<F>(entry: Option<F>) -> Result<F> {
    entry.ok_or_else(|| Code::Unimplemented.into())
}

/// Something of the other side's, whose own thread rules the adapter around it keeps.
#[derive(Clone, Copy)]
struct Handle(*mut c_void);

// SAFETY: the ABI lets any thread use any handle; writers, which take turns, need `&mut`.
unsafe impl Send for Handle {}
// SAFETY: as for `Send`.
unsafe impl Sync for Handle {}

/// Whatever must outlive a handle.
type KeptAlive = Box<dyn Send + Sync>;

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
use call_entry;

/// An instance that cannot be made must not pass for a file that is missing, or that exists, or for
/// an entry that has a fallback.
fn no_fallback(error: crate::Error) -> crate::Error {
    match error.code() {
        Code::NotFound | Code::AlreadyExists | Code::Unimplemented => {
            error.with_code(Code::FailedPrecondition)
        }
        _ => error,
    }
}
