//! The worker process: a host for one plugin, which takes its orders from another host.

mod instances;
mod parent;

use crate::lane::{Arrival, Control, answer_lane};
use instances::Instances;
use plugdock::{Code, Host, Result};
use std::sync::Arc;

/// As much as a program's main thread has, since that is what many plugins are tested on.
const STACK: usize = 8 << 20;

/// Makes this process a worker, until its host dismisses it. `host` has no options, and the plugins that
/// are linked into this program. Call it on the main thread, when the last argument is `worker`, before
/// anything sets a `tracing` subscriber or reads standard input. Exit when it returns.
///
/// # Safety
///
/// It loads the library that the process which started this one names: see [`Host::load`]. It closes every
/// descriptor above 2 that lacks `FD_CLOEXEC`, so nothing may own such a one.
#[allow(unsafe_code)]
pub unsafe fn run_worker(host: Host) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe { run_worker_with(host, &[]) }
}

/// As [`run_worker`], also for libraries of these formats.
///
/// # Safety
///
/// As for that.
#[doc(hidden)]
#[allow(unsafe_code)]
pub unsafe fn run_worker_with(
    host: Host,
    formats: &'static [plugdock::foreign::Format],
) -> Result<()> {
    let control = Control::from_standard_input().map_err(|_| {
        Code::FailedPrecondition.because("a worker is started by its host, and not by hand")
    })?;
    let control = Arc::new(control);
    follow_the_host()?;
    close_inherited_descriptors();
    let (instances, parent) =
        (Arc::new(Instances::new(host, formats)), parent::connect(control.clone())?);
    loop {
        match control.receive(None) {
            Arrival::Nothing => {}
            Arrival::End => return Ok(()),
            Arrival::Lane(lane) => {
                let (instances, parent) = (instances.clone(), parent.clone());
                let answer = move || {
                    answer_lane(lane, &parent::Trusted, |call, request, lane| {
                        instances.answer(call, request, &parent, lane)
                    })
                };
                // Without a thread the lane closes, which the host takes for a fault.
                let _ = std::thread::Builder::new()
                    .name("plugdock-lane".into())
                    .stack_size(STACK)
                    .spawn(answer);
            }
        }
    }
}

/// A worker dies with its host, and not before: the signals that go to a whole terminal or service are for
/// the host, which cleans up through its workers. If the host is gone already, its socket says so.
#[allow(unsafe_code)]
fn follow_the_host() -> std::io::Result<()> {
    // Not `SIG_IGN`, which the programs that a plugin starts would inherit.
    extern "C" fn ignore(_: i32) {}
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT] {
        // SAFETY: the handler does nothing.
        unsafe { libc::signal(signal, ignore as extern "C" fn(i32) as libc::sighandler_t) };
    }
    Ok(rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL))?)
}

/// A copy of one of the host's pipes or locks would keep it open after the host has closed it.
#[allow(unsafe_code)]
fn close_inherited_descriptors() {
    let listed = std::fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    let open: Vec<i32> =
        listed.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    for descriptor in open.into_iter().filter(|descriptor| *descriptor > libc::STDERR_FILENO) {
        // SAFETY: the caller of `run_worker` vouches that nothing owns one without FD_CLOEXEC.
        unsafe {
            if libc::fcntl(descriptor, libc::F_GETFD) == 0 {
                libc::close(descriptor);
            }
        }
    }
}
