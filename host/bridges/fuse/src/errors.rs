//! From our errors to errnos, and back.

use libc::*;
use plugdock::{Code, Error, Result};

/// A failure that the errno says all about.
pub(crate) fn refusal(errno: i32) -> Error {
    std::io::Error::from_raw_os_error(errno).into()
}

/// On this the kernel looks the name up again, and repeats a call that was made by a path.
pub(crate) fn stale() -> Error {
    refusal(ESTALE)
}

/// Whether the plugin could not be reached, or gave no answer in time.
pub(crate) fn is_outage(error: &Error) -> bool {
    matches!(error.code(), Code::Unavailable | Code::DeadlineExceeded | Code::Cancelled)
}

pub(crate) fn errno_of(error: &Error) -> i32 {
    match (error.code(), error.os_error()) {
        // A program that reads a file has no use for a socket's errno, and would repeat the call on EINTR.
        _ if is_outage(error) => EIO,
        // The kernel would never ask again, and would take some calls for done.
        (_, Some(ENOSYS)) => EOPNOTSUPP,
        // The kernel refuses an answer with any other.
        (_, Some(errno @ 1..512)) => errno,
        (Code::NotFound, _) => ENOENT,
        (Code::AlreadyExists, _) => EEXIST,
        (Code::PermissionDenied | Code::Unauthenticated, _) => EACCES,
        (Code::ResourceExhausted, _) => ENOSPC,
        (Code::InvalidArgument | Code::OutOfRange, _) => EINVAL,
        (Code::Aborted, _) => ESTALE,
        (Code::Unimplemented, _) => EOPNOTSUPP,
        _ => EIO,
    }
}

pub(crate) trait Outcome<T> {
    /// `None` in place of an error with this code.
    fn unless(self, code: Code) -> Result<Option<T>>;

    /// Says what the code means for this call, unless the plugin has named an errno itself.
    fn meaning(self, code: Code, errno: i32) -> Self;
}

impl<T> Outcome<T> for Result<T> {
    fn unless(self, code: Code) -> Result<Option<T>> {
        match self {
            Err(error) if error.code() == code => Ok(None),
            result => result.map(Some),
        }
    }

    fn meaning(self, code: Code, errno: i32) -> Self {
        self.map_err(|error| match error.code() == code && error.os_error().is_none() {
            true => error.with_os_error(errno),
            false => error,
        })
    }
}
