//! The system calls that the standard library lacks, and work that needs a thread of its own.
#![allow(unsafe_code)]

use std::os::fd::RawFd;
use std::sync::{Arc, Mutex};
use std::thread;

fn limit(resource: libc::__rlimit_resource_t) -> u64 {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
    // SAFETY: the struct is writable, and stays as it is if the call fails.
    unsafe { libc::getrlimit(resource, &mut limit) };
    limit.rlim_cur
}

/// How many files and sockets the process may have open.
pub(crate) fn descriptor_limit() -> u64 {
    limit(libc::RLIMIT_NOFILE)
}

/// How many bytes the process may map.
pub(crate) fn address_space_limit() -> u64 {
    limit(libc::RLIMIT_AS)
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
    // SAFETY: it takes no pointer, and the descriptor stays open.
    unsafe { libc::shutdown(socket, libc::SHUT_RDWR) };
}

/// Runs blocking `work` on a new thread, or on this one if no more may be started. Tokio's own way would then wait
/// for ever.
pub(crate) async fn on_own_thread<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> std::io::Result<T> {
    let (sender, outcome) = tokio::sync::oneshot::channel();
    let job = Arc::new(Mutex::new(Some(move || drop(sender.send(work())))));
    let run = move || crate::cache::lock(&job).take().into_iter().for_each(|job| job());
    if thread::Builder::new().name("plugdock-cloud".into()).spawn(run.clone()).is_err() {
        run();
    }
    outcome.await.map_err(std::io::Error::other)
}

/// Fails unless one more thread can be started.
pub(crate) fn ensure_spare_thread() -> plugdock_sdk::Result<()> {
    let can_start_another =
        || thread::Builder::new().spawn(|| ()).is_ok_and(|it| it.join().is_ok());
    let probe = thread::Builder::new().spawn(can_start_another).map_err(|error| {
        plugdock_sdk::Code::ResourceExhausted.because(format!("cannot start a thread: {error}"))
    })?;
    if !probe.join().unwrap_or(false) {
        // It was the last one, and the kernel counts it for a moment after its end.
        thread::sleep(std::time::Duration::from_millis(20));
    }
    Ok(())
}
