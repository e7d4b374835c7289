//! From our errors to Python's built-in exceptions. Each also gets our `code`.

use plugdock::{Code, Error};
use pyo3::exceptions::*;
use pyo3::prelude::*;

pub(crate) fn of_files(py: Python, error: &Error) -> PyErr {
    let message = error.message().to_owned();
    let errno = error.os_error().or(match error.code() {
        Code::NotFound => Some(libc::ENOENT),
        Code::AlreadyExists => Some(libc::EEXIST),
        Code::PermissionDenied | Code::Unauthenticated => Some(libc::EACCES),
        Code::DeadlineExceeded => Some(libc::ETIMEDOUT),
        _ => None,
    });
    let raised = match (errno, error.code()) {
        // The errno picks the subclass.
        (Some(errno), _) => PyOSError::new_err((errno, message)),
        (_, Code::InvalidArgument) => PyValueError::new_err(message),
        (_, Code::Unimplemented) => PyNotImplementedError::new_err(message),
        (_, Code::Unavailable) => PyConnectionError::new_err(message),
        _ => PyOSError::new_err(message),
    };
    with_code(py, raised, error)
}

#[cold]
pub(crate) fn of_device(py: Python, error: &Error) -> PyErr {
    let message = error.message().to_owned();
    let raised = match error.code() {
        Code::InvalidArgument | Code::NotFound => PyValueError::new_err(message),
        Code::OutOfRange => PyIndexError::new_err(message),
        Code::ResourceExhausted => PyMemoryError::new_err(message),
        Code::Unimplemented => PyNotImplementedError::new_err(message),
        _ => PyRuntimeError::new_err(message),
    };
    with_code(py, raised, error)
}

fn with_code(py: Python, raised: PyErr, error: &Error) -> PyErr {
    let exception = raised.into_value(py).into_bound(py);
    exception
        .setattr("code", format!("{:?}", error.code()))
        .err()
        .unwrap_or_else(|| PyErr::from_value(exception.into_any()))
}
