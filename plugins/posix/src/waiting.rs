//! Waiting for pipes and devices in a way that can be cancelled.

use crate::sys;
use plugdock_sdk::{Call, Result};
use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::Path;
use std::time::Duration;

const PATIENCE: Duration = Duration::from_millis(20);

/// Opens without blocking, which makes no difference to a regular file once it is open.
pub(crate) fn open(call: &Call, path: &Path, options: &mut OpenOptions) -> Result<File> {
    options.custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY);
    let is_pipe = || fs::metadata(path).is_ok_and(|stat| stat.file_type().is_fifo());
    loop {
        match options.open(path) {
            // A file server is giving up its lease, or the pipe has no reader yet.
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Err(error) if error.raw_os_error() == Some(libc::ENXIO) && is_pipe() => {}
            opened => return Ok(opened?),
        }
        call.check()?;
        std::thread::sleep(PATIENCE);
    }
}

/// Does `transfer` if the file is soon ready for `events`. Asking first matters: a pipe that has had no writer yet
/// reads as empty.
pub(crate) fn if_ready(
    file: &File,
    events: sys::PollFlags,
    transfer: impl FnOnce() -> io::Result<usize>,
) -> io::Result<usize> {
    sys::poll(file, events, PATIENCE).and_then(|()| transfer())
}

/// Repeats `step` for as long as its file is not ready, or until the call is over.
pub(crate) fn persist<T>(call: &Call, mut step: impl FnMut() -> io::Result<T>) -> Result<T> {
    loop {
        call.check()?;
        match step() {
            Err(error)
                if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
            done => return Ok(done?),
        }
    }
}
