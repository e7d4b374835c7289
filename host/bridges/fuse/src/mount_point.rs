//! The directory that is mounted on, and what to tell a user whose machine cannot mount.

use crate::errors::refusal;
use crate::sys;
use plugdock::{Code, Error, Result};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

const DEVICE: &str = "/dev/fuse";
const CONTAINER: &str = "a container needs `--device /dev/fuse --cap-add SYS_ADMIN`, and under AppArmor also \
    `--security-opt apparmor=unconfined`";

/// Gives the directory's real path, once it is free to be mounted on.
pub(crate) fn prepare(directory: &Path) -> Result<PathBuf> {
    // A slash at the end would make the kernel ask a dead mount whether it is a directory.
    let directory = PathBuf::from_iter(directory.components());
    let is_on_fuse = loop {
        match sys::is_on_fuse(&directory) {
            Err(error) if error.raw_os_error() == Some(libc::ENOTCONN) => detach_dead(&directory)?,
            outcome => break outcome?,
        }
    };
    let directory = directory.canonicalize()?;
    let found = directory.metadata()?;
    if !found.is_dir() {
        return Err(refusal(libc::ENOTDIR));
    } else if is_on_fuse && directory.join("..").metadata()?.dev() != found.dev() {
        let reason = "something is mounted there already; unmount it with `fusermount3 -u`";
        return Err(Code::FailedPrecondition.because(reason));
    }
    Ok(directory)
}

/// A mount whose server was killed stays, and fails every call.
fn detach_dead(directory: &Path) -> Result<()> {
    let helper = || Command::new("fusermount3").args(["-uz", "--"]).arg(directory).output();
    match sys::detach(directory).is_ok() || helper().is_ok_and(|ended| ended.status.success()) {
        true => Ok(()),
        false => Err(Code::FailedPrecondition
            .because("it is in a mount whose server has gone; unmount that with `fusermount3 -u`")),
    }
}

/// Says what to install or allow.
pub(crate) fn explain(error: io::Error) -> Error {
    let text = error.to_string().trim().replace('\n', "; ");
    let device = std::fs::File::options().read(true).write(true).open(DEVICE);
    let reason = match device.as_ref().map_err(io::Error::kind) {
        Err(ErrorKind::PermissionDenied) => {
            format!("this user may not open {DEVICE}, whose mode is usually 666; {CONTAINER}")
        }
        Err(_) => format!(
            "there is no FUSE device at {DEVICE}; load it with `modprobe fuse`; {CONTAINER}"
        ),
        Ok(_) if text.contains("user_allow_other") => {
            "to let other users in, add the line `user_allow_other` to /etc/fuse.conf".into()
        }
        Ok(_) if error.kind() == ErrorKind::NotFound => format!(
            "this user may not mount, and fusermount3 is missing; install the package fuse3; {CONTAINER}"
        ),
        Ok(_) if text.contains("not permitted") || text.contains("mount failed") => {
            format!("{text}; {CONTAINER}")
        }
        Ok(_) => text,
    };
    Code::FailedPrecondition.because(reason)
}
