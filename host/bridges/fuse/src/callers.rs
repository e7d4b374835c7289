//! What /proc tells of the threads that make requests. The kernel names one as 0 if it does the work itself.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// The kernel marks each thread with SIGKILL when any signal is about to end the process.
pub(crate) fn is_being_killed(thread: u32) -> bool {
    let status = fs::read(format!("/proc/{thread}/status")).unwrap_or_default();
    let status = String::from_utf8_lossy(&status);
    let pending = status.lines().find_map(|line| line.strip_prefix("SigPnd:"));
    let pending = pending.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
    pending.is_some_and(|mask| mask & 1 << (libc::SIGKILL - 1) != 0)
}

pub(crate) fn is_in_this_process(thread: u32) -> bool {
    Path::new(&format!("/proc/self/task/{thread}")).exists()
}

/// False if that cannot be told.
pub(crate) fn are_in_different_processes(one: u32, other: u32) -> bool {
    let has = |process, thread| Path::new(&format!("/proc/{process}/task/{thread}")).exists();
    one != other && !has(one, other) && has(one, one) && has(other, other)
}

/// Whether any of these threads' processes has a descriptor through which it can write to `file`. False if that
/// cannot be told.
pub(crate) fn can_still_write(threads: [u32; 2], file: PathBuf) -> bool {
    let holds = move |thread: &u32| {
        let descriptors =
            fs::read_dir(format!("/proc/{thread}/fd")).into_iter().flatten().flatten();
        descriptors.map(|descriptor| descriptor.path()).any(|link| {
            fs::read_link(&link).is_ok_and(|target| target == file)
                && link.symlink_metadata().is_ok_and(|link| link.mode() & libc::S_IWUSR != 0)
        })
    };
    // A process that closes the file in `exec` waits for us, while a look at it may wait for the `exec`.
    let (send, answer) = std::sync::mpsc::channel();
    let _ = std::thread::Builder::new().spawn(move || send.send(threads.iter().any(holds)));
    answer.recv_timeout(Duration::from_secs(1)).unwrap_or(false)
}
