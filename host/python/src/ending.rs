//! Daemon threads that are inside plugdock when Python ends.
//!
//! Before 3.14, Python ends such a thread by `pthread_exit` as soon as it asks for the GIL. glibc does that by
//! unwinding, which aborts the process at the first frame of Rust's. So the thread is put to sleep first, as later
//! Pythons do themselves.
#![allow(unsafe_code)]

/// To be called before anything that may run Python code, or ask for the GIL.
///
/// Only a handler of the old kind runs before any frame is unwound: glibc runs it once the unwinding has passed its
/// buffer's address, and takes an address outside the stack as passed. Any `longjmp` empties the thread's list of
/// handlers, so each call looks whether it is empty.
#[cfg(target_env = "gnu")]
#[inline]
pub(crate) fn guard_this_thread() {
    use std::ffi::{c_int, c_void};
    use std::ptr::null_mut;
    use std::sync::atomic::AtomicUsize;

    /// `struct _pthread_cleanup_buffer` of `pthread.h`: a routine, its argument, an `int`, and the previous buffer.
    type Buffer = [AtomicUsize; 4];
    unsafe extern "C" {
        fn _pthread_cleanup_push(
            buffer: *const Buffer,
            routine: extern "C" fn(*mut c_void),
            argument: *mut c_void,
        );
        fn _pthread_cleanup_pop(buffer: *const Buffer, execute: c_int);
    }
    extern "C" fn sleep_if_python_has_ended(_: *mut c_void) {
        // SAFETY: it does not need the GIL.
        while unsafe { pyo3::ffi::Py_IsInitialized() == 0 } {
            std::thread::sleep(std::time::Duration::MAX);
        }
    }
    /// Threads share it. It is always the last of a list, so they all write the same into it.
    static LAST: Buffer = [const { AtomicUsize::new(0) }; 4];

    let mut probe = Buffer::default();
    // SAFETY: the probe leaves the list while it lives, and Python never unloads an extension.
    unsafe {
        _pthread_cleanup_push(&probe, sleep_if_python_has_ended, null_mut());
        _pthread_cleanup_pop(&probe, 0);
        if *probe[3].get_mut() == 0 {
            _pthread_cleanup_push(&LAST, sleep_if_python_has_ended, null_mut());
        }
    }
}

/// Other C libraries end a thread without unwinding.
#[cfg(not(target_env = "gnu"))]
pub(crate) fn guard_this_thread() {}
