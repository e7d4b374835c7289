//! The system calls that the standard library lacks.
#![allow(unsafe_code)]

use rustix::net::{Shutdown, shutdown};
use rustix::process::{Resource, geteuid, getrlimit};
use std::os::fd::{BorrowedFd, RawFd};

pub(crate) fn user() -> u32 {
    geteuid().as_raw()
}

/// How many files and sockets the process may have open.
pub(crate) fn descriptor_limit() -> u64 {
    getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
}

/// How many bytes the process may map.
pub(crate) fn address_space_limit() -> u64 {
    getrlimit(Resource::As).current.unwrap_or(u64::MAX)
}

/// The bytes that were written to a socket and that its other end has not acknowledged.
pub(crate) fn unacknowledged(socket: RawFd) -> u64 {
    let mut count: libc::c_int = 0;
    // SAFETY: this request writes one integer.
    unsafe { libc::ioctl(socket, libc::TIOCOUTQ, &mut count) };
    count as u64
}

/// Fails the reads and writes that wait on a socket.
pub(crate) fn shut_down(socket: RawFd) {
    // SAFETY: the caller keeps the descriptor open.
    let _ = shutdown(unsafe { BorrowedFd::borrow_raw(socket) }, Shutdown::Both);
}
