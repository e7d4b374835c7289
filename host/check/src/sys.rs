//! The system calls that the standard library lacks.
#![allow(unsafe_code)]

use rustix::process::{self, Pid, Resource, Rlimit, Signal, WaitOptions};
use std::fs::File;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

/// A forked child, until it has been waited for. Dropping it ends the child.
pub(crate) struct Forked(Option<Pid>);

impl Forked {
    /// The child writes its output to a file, dumps no core, and ends with the code that `work` gives, or soon after
    /// `limit`. `work` must not panic.
    pub(crate) fn start(
        output: &File,
        limit: Duration,
        runs_destructors: bool,
        work: impl FnOnce() -> i32,
    ) -> io::Result<Self> {
        // SAFETY: the child never returns from here. It may use the allocator, which the C library
        // keeps usable across a fork; if it meets another thread's lock, the time limit ends it. It uses nothing on
        // another thread's stack.
        unsafe {
            match libc::fork() {
                -1 => Err(io::Error::last_os_error()),
                0 => {
                    let _ =
                        (rustix::stdio::dup2_stdout(output), rustix::stdio::dup2_stderr(output));
                    let _ = process::setrlimit(
                        Resource::Core,
                        Rlimit { current: Some(0), maximum: Some(0) },
                    );
                    let _ = process::set_parent_process_death_signal(Some(Signal::KILL));
                    // Ctrl-C is for the parent, which may want this child to finish cleaning up.
                    libc::signal(libc::SIGINT, libc::SIG_IGN);
                    libc::alarm(limit.as_secs().saturating_add(5).try_into().unwrap_or(0));
                    if runs_destructors { libc::exit(work()) } else { libc::_exit(work()) }
                }
                pid => Ok(Self(Pid::from_raw(pid))),
            }
        }
    }

    /// How it has ended, if it has. Where the program ignores `SIGCHLD`, that cannot be known, and counts as well.
    pub(crate) fn try_wait(&mut self) -> Option<ExitStatus> {
        let found = process::waitpid(Some(self.0?), WaitOptions::NOHANG).transpose()?;
        self.0 = None;
        Some(ExitStatus::from_raw(found.map_or(0, |(_, status)| status.as_raw())))
    }
}

impl Drop for Forked {
    fn drop(&mut self) {
        if let Some(pid) = self.0 {
            let _ = process::kill_process(pid, Signal::KILL);
            let _ = process::waitpid(Some(pid), WaitOptions::empty());
        }
    }
}

pub(crate) fn signal_name(signal: i32) -> String {
    // SAFETY: it gives a C string for any number.
    unsafe { std::ffi::CStr::from_ptr(libc::strsignal(signal)) }.to_string_lossy().into()
}
