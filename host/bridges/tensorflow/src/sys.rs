//! The system calls that the standard library lacks.

use rustix::fs::{MemfdFlags, memfd_create};
use std::io::Write;
use std::os::fd::IntoRawFd;

/// The path of a new file in memory. It is never closed, since the loader would take another file with its number for it.
pub(crate) fn lasting_file(name: &str, content: &[u8]) -> std::io::Result<String> {
    let mut file = std::fs::File::from(memfd_create(name, MemfdFlags::CLOEXEC)?);
    file.write_all(content)?;
    Ok(format!("/proc/self/fd/{}", file.into_raw_fd()))
}
