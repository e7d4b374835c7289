//! The system calls that the standard library lacks.

use rustix::fs::{AtFlags, CWD};
use rustix::mount::UnmountFlags;
use rustix::process::{self, Resource, Rlimit};
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::Path;

pub(crate) fn this_thread() -> u32 {
    rustix::thread::gettid().as_raw_pid() as u32
}

pub(crate) fn this_user_and_group() -> (u32, u32) {
    (process::geteuid().as_raw(), process::getegid().as_raw())
}

/// Every file that any program has open in the mount may cost one descriptor here.
pub(crate) fn allow_all_descriptors() {
    let maximum = process::getrlimit(Resource::Nofile).maximum;
    // With fewer, only opening that many files fails.
    let _ = process::setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
}

/// The kernel answers this from no cache, so it fails on a mount whose server has gone.
pub(crate) fn is_on_fuse(path: &Path) -> io::Result<bool> {
    Ok(rustix::fs::statfs(path)?.f_type == libc::FUSE_SUPER_MAGIC)
}

pub(crate) fn detach(mount_point: &Path) -> io::Result<()> {
    Ok(rustix::mount::unmount(mount_point, UnmountFlags::DETACH)?)
}

/// Gives a name to a file that was made without one.
pub(crate) fn name_file(file: &File, name: &Path) -> io::Result<()> {
    let descriptor = format!("/proc/self/fd/{}", file.as_raw_fd());
    Ok(rustix::fs::linkat(CWD, descriptor, CWD, name, AtFlags::SYMLINK_FOLLOW)?)
}
