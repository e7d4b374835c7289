//! Bytes that cross to and from Python without a copy.
#![allow(unsafe_code)]

use plugdock::eager::AnyTensor;
use plugdock::sdk::{Call, HostMemory};
use plugdock::{Code, Result};
use pyo3::buffer::PyUntypedBuffer;
use pyo3::exceptions::{PyBufferError, PyMemoryError};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use std::ffi::c_int;

/// Python's memory, which cannot be resized or freed meanwhile. As with `os.read` and `os.write`, it is up to the
/// program that no other thread, and no signal handler, touches it.
pub(crate) struct Borrowed(PyUntypedBuffer);

impl Borrowed {
    pub(crate) fn new(object: &Bound<PyAny>) -> PyResult<Self> {
        match PyUntypedBuffer::get(object)? {
            buffer if buffer.is_c_contiguous() => Ok(Self(buffer)),
            _ => Err(PyBufferError::new_err("the buffer is not contiguous")),
        }
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        match self.0.len_bytes() {
            0 => &[],
            // SAFETY: it is contiguous, and is held for as long as `self`.
            len => unsafe { std::slice::from_raw_parts(self.0.buf_ptr().cast(), len) },
        }
    }

    pub(crate) fn bytes_mut(&mut self) -> PyResult<&mut [u8]> {
        match self.0.len_bytes() {
            _ if self.0.readonly() => Err(PyBufferError::new_err("the buffer is read-only")),
            0 => Ok(&mut []),
            // SAFETY: as above, and it is writable. To Python any buffer is initialised: `bytes(buffer)` reads it.
            len => Ok(unsafe { std::slice::from_raw_parts_mut(self.0.buf_ptr().cast(), len) }),
        }
    }
}

/// A new `bytes` that nobody else has seen yet.
pub(crate) struct Blank {
    object: Py<PyBytes>,
    start: *mut u8,
    len: usize,
}

// SAFETY: it owns the object, and so its content.
unsafe impl Send for Blank {}

impl Blank {
    pub(crate) fn new(py: Python, len: usize) -> PyResult<Self> {
        let size = isize::try_from(len)
            .map_err(|_| PyMemoryError::new_err(format!("no room for {len} bytes")))?;
        // SAFETY: given null, it makes a `bytes` of that size for us to fill.
        unsafe {
            let object = Bound::from_owned_ptr_or_err(
                py,
                ffi::PyBytes_FromStringAndSize(std::ptr::null(), size),
            )?;
            let start = ffi::PyBytes_AsString(object.as_ptr()).cast();
            Ok(Self { object: object.cast_into_unchecked().unbind(), start, len })
        }
    }

    /// It needs no GIL, and must come before `finish`.
    pub(crate) fn cleared(&mut self) -> &mut [u8] {
        // As NumPy does.
        if self.len >= 4 << 20 {
            plugdock::sys::ask_for_huge_pages(self.start, self.len);
        }
        // SAFETY: the content is ours, and is initialised before the slice is made.
        unsafe {
            self.start.write_bytes(0, self.len);
            std::slice::from_raw_parts_mut(self.start, self.len)
        }
    }

    pub(crate) fn finish(self, py: Python<'_>, filled: usize) -> Bound<'_, PyBytes> {
        let object = self.object.into_bound(py);
        if filled == self.len { object } else { PyBytes::new(py, &object.as_bytes()[..filled]) }
    }
}

/// A tensor's bytes, as a read-only buffer.
#[pyclass(frozen, module = "plugdock._native")]
pub(crate) struct Memory(pub(crate) HostMemory);

#[pymethods]
impl Memory {
    unsafe fn __getbuffer__(
        this: Bound<Self>,
        view: *mut ffi::Py_buffer,
        flags: c_int,
    ) -> PyResult<()> {
        let bytes = (*this.get().0).as_ref();
        let (start, len) = (bytes.as_ptr().cast_mut().cast(), bytes.len() as isize);
        // SAFETY: Python gave the view, which now holds this object, and so the bytes. It refuses writers.
        match unsafe { ffi::PyBuffer_FillInfo(view, this.as_ptr(), start, len, 1, flags) } {
            0 => Ok(()),
            _ => Err(PyErr::fetch(this.py())),
        }
    }
}

/// The tensor's own memory, if its device keeps that in the host's.
pub(crate) fn lent(tensor: &AnyTensor) -> Result<Option<HostMemory>> {
    match tensor.device().interface().lend(&Call::new(), tensor.handle()?) {
        Err(error) if error.code() == Code::Unimplemented => Ok(None),
        memory => memory.map(Some),
    }
}
