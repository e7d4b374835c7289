//! Daemon threads that are inside plugdock when Python ends.
//!
//! Before 3.14, Python ends such a thread by `pthread_exit` as soon as it asks for the GIL. glibc does that by
//! unwinding, which aborts the process at the first frame of Rust's. So the thread is put to sleep first, as later
//! Pythons do themselves.
#![allow(unsafe_code)]

use std::cell::Cell;

/// To be called before anything that may run Python code, or ask for the GIL.
#[inline]
pub(crate) fn guard_this_thread() {
    thread_local!(static IS_GUARDED: Cell<bool> = const { Cell::new(false) });
    if !IS_GUARDED.replace(true) {
        add_exit_handler();
    }
}

/// Only a handler of the old kind runs before any frame is unwound: glibc runs it once the unwinding has passed its
/// buffer's address, and takes an address outside the stack as passed.
#[cfg(target_env = "gnu")]
#[cold]
fn add_exit_handler() {
    use std::ffi::c_void;
    /// `struct _pthread_cleanup_buffer` of `pthread.h`: three pointers and an `int`.
    type Buffer = [usize; 4];
    unsafe extern "C" {
        fn _pthread_cleanup_push(
            buffer: *mut Buffer,
            routine: extern "C" fn(*mut c_void),
            argument: *mut c_void,
        );
    }
    extern "C" fn sleep_if_python_has_ended(_: *mut c_void) {
        // SAFETY: neither needs the GIL.
        while unsafe { pyo3::ffi::Py_IsInitialized() == 0 } {
            // SAFETY: as above.
            unsafe { libc::pause() };
        }
    }
    // It has no destructor, so it lasts as long as the thread. A loaded library's thread-locals are on the heap.
    thread_local!(static BUFFER: Cell<Buffer> = const { Cell::new([0; 4]) });
    // SAFETY: the buffer is used for nothing else, and Python never unloads an extension.
    unsafe {
        _pthread_cleanup_push(
            BUFFER.with(Cell::as_ptr),
            sleep_if_python_has_ended,
            std::ptr::null_mut(),
        )
    };
}

/// Other C libraries end a thread without unwinding.
#[cfg(not(target_env = "gnu"))]
fn add_exit_handler() {}
