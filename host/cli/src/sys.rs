//! The system calls for Ctrl-C and its kin, which cancel the work, let it clean up, and then die of the signal.
//! Also those that make a daemon.
#![allow(unsafe_code)]

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{self, Pid, Signal};
use rustix::stdio;
use std::fs::File;
use std::io;
use std::process::Child;
use std::sync::atomic::{AtomicI32, Ordering};

static RECEIVED: AtomicI32 = AtomicI32::new(0);

/// From now on the first signal only cancels; a second one ends the process at once.
pub(crate) fn catch_signals() {
    extern "C" fn note(signal: i32) {
        RECEIVED.store(signal, Ordering::Relaxed);
    }
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
        // SAFETY: all zero is a valid `sigaction`, and the handler only touches an atomic.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &mut action);
            // What `nohup` had ignored stays ignored.
            if action.sa_sigaction != libc::SIG_IGN {
                action.sa_sigaction = note as extern "C" fn(i32) as usize;
                action.sa_flags = libc::SA_RESETHAND;
                libc::sigaction(signal, &action, std::ptr::null_mut());
            }
        }
    }
}

pub(crate) fn is_interrupted() -> bool {
    RECEIVED.load(Ordering::Relaxed) != 0
}

/// For a command whose proper end is a signal.
pub(crate) fn take_signal() -> Option<i32> {
    Some(RECEIVED.swap(0, Ordering::Relaxed)).filter(|signal| *signal != 0)
}

/// Leaves it to a child what becomes of a signal, and of the next one too.
pub(crate) fn pass_on(signal: i32, child: &Child) {
    catch_signals();
    // The terminal has sent its Ctrl-C to the child as well.
    let terminal =
        File::open("/dev/tty").and_then(|terminal| Ok(rustix::termios::tcgetpgrp(terminal)?));
    if signal != libc::SIGINT || terminal.ok() != Some(process::getpgrp()) {
        // It fails only if the child has ended.
        let _ = Signal::from_named_raw(signal)
            .map(|signal| process::kill_process(Pid::from_child(child), signal));
    }
}

/// True in a child that has left its terminal, and writes only to `log`.
pub(crate) fn fork_daemon(log: &File) -> io::Result<bool> {
    let nothing = File::options().read(true).write(true).open("/dev/null")?;
    if std::fs::read_dir("/proc/self/task")?.count() > 1 {
        return Err(io::Error::other("a process that has threads cannot become a daemon"));
    }
    // SAFETY: there is no other thread that could hold a lock.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        0 => {
            process::setsid()?;
            stdio::dup2_stdin(&nothing)
                .and(stdio::dup2_stdout(&nothing))
                .and(stdio::dup2_stderr(log))?;
            Ok(true)
        }
        _ => Ok(false),
    }
}

/// A shell stops its script only if the command died of the signal, not if it merely failed.
pub(crate) fn end_if_interrupted() {
    if is_interrupted() {
        die_of(RECEIVED.load(Ordering::Relaxed));
    }
}

pub(crate) fn die_of(signal: i32) -> ! {
    // SAFETY: neither call takes a pointer.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
    std::process::exit(128 + signal)
}

/// Waits for standard input, unless a signal comes first. Any thread may be the one that gets it.
pub(crate) fn wait_for_input() {
    let (input, patience) = (std::io::stdin(), Timespec { tv_sec: 0, tv_nsec: 50_000_000 });
    let mut request = [PollFd::new(&input, PollFlags::IN)];
    while !is_interrupted() && poll(&mut request, Some(&patience)) == Ok(0) {}
}
