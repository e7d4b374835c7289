//! `plugdock mount`. Whatever needs no real server runs on the S3 test server.
//!
//! A test that opens a mount's files itself does so alone in a process. Another test's child would inherit them, and
//! its `close` would reach the mount.

mod command;
mod faults;
mod judges;
mod names;
mod plugins;
mod programs;
mod reading;
mod soak;
mod writing;

use crate::cloud::{Amazon, minio};
use crate::embedding::python::with_s3;
use crate::support::*;
use std::fs::{self, File};
use std::os::fd::IntoRawFd;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};

const MIB: usize = 1 << 20;

fn alone(test: impl FnOnce()) {
    if is_alone(|_| ()) {
        test()
    }
}

/// With the directories `m` to mount on and `staging`, and these entries.
fn workplace(entries: &[&str]) -> Scratch {
    Scratch::with(&[&["m/", "staging/"], entries].concat())
}

fn is_mounted(scratch: &Scratch) -> bool {
    let table = String::from_utf8_lossy(&fs::read("/proc/self/mounts").unwrap()).into_owned();
    table.contains(&format!(" {} fuse", scratch.path("m").display()))
}

/// A running command that has mounted something on `m`.
struct Mounted {
    child: Child,
    scratch: Scratch,
}

impl Mounted {
    /// Returns once the mount answers, which a dead one in its place does not.
    fn start(scratch: Scratch, command: &mut Command) -> Self {
        let child = Self::spawn(&scratch, command);
        Self { child, scratch }
    }

    fn spawn(scratch: &Scratch, command: &mut Command) -> Child {
        let log = File::options().append(true).create(true).open(scratch.path("log")).unwrap();
        // SAFETY: the closure only makes system calls.
        unsafe {
            command.pre_exec(|| {
                // The tests may run under `nohup`, and a mount leaves alone what is ignored.
                libc::signal(libc::SIGHUP, libc::SIG_DFL);
                libc::signal(libc::SIGINT, libc::SIG_DFL);
                Ok(_ = libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGTERM))
            })
        };
        let mut child = command.env("TMPDIR", scratch.path("staging")).stderr(log).spawn().unwrap();
        eventually("the mount", || {
            let log = || String::from_utf8_lossy(&scratch.read("log")).into_owned();
            assert!(child.try_wait().unwrap().is_none(), "it has ended: {}", log());
            is_mounted(scratch)
                && scratch.command("stat").args(["-f", "m"]).finish().status.success()
        });
        child
    }

    /// `line` is what follows `plugdock mount`.
    fn new(scratch: Scratch, line: &str) -> Self {
        let mut command = scratch.plugdock(&format!("mount {line}"));
        Self::start(scratch, &mut command)
    }

    /// The bucket `b`.
    fn on(amazon: &Amazon, flags: &str) -> Self {
        let scratch = workplace(&[]);
        let mut command = amazon.plugdock(&scratch, &format!("mount s3://b m {flags}"));
        Self::start(scratch, &mut command)
    }

    /// A new directory of the bucket.
    fn on_minio(name: &str, flags: &str) -> Self {
        let scratch = workplace(&[]);
        let mut command = for_minio(&scratch, &format!("mount s3://bucket/mount/{name} m {flags}"));
        Self::start(scratch, &mut command)
    }

    fn on_memfs() -> Self {
        let library = build::library("memfs");
        Self::new(workplace(&[]), &format!("mem:// m --plugin {}", library.display()))
    }

    fn path(&self, name: &str) -> PathBuf {
        self.scratch.path("m").join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// A script that runs in the mount.
    fn shell(&self, script: &str) -> Command {
        self.scratch.script("", &format!("cd m; {script}"))
    }

    #[track_caller]
    fn run(&self, script: &str) -> String {
        let outcome = self.shell(script).finish();
        assert!(outcome.status.success(), "{}{}{}", outcome.text(), outcome.stderr, self.log());
        outcome.text()
    }

    fn log(&self) -> String {
        String::from_utf8_lossy(&self.scratch.read("log")).into()
    }

    fn end_with(&mut self, number: i32) -> ExitStatus {
        signal(&self.child, number);
        self.child.wait().unwrap()
    }

    #[track_caller]
    fn unmount(&mut self) {
        assert!(self.end_with(libc::SIGTERM).success(), "{}", self.log());
        assert!(!is_mounted(&self.scratch));
    }
}

impl Drop for Mounted {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
        if is_mounted(&self.scratch) {
            self.scratch.script("", "umount -l m || fusermount3 -uz m").finish();
        }
    }
}

fn for_minio(scratch: &Scratch, line: &str) -> Command {
    let mut command = scratch.plugdock(line);
    with_s3(command.env("PLUGDOCK_S3_METADATA", "false"), &minio().url());
    command
}

/// Dropping a `File` would hide the errno.
fn close(file: File) -> Result<(), i32> {
    // SAFETY: the descriptor is ours, and is not used again.
    match unsafe { libc::close(file.into_raw_fd()) } {
        0 => Ok(()),
        _ => Err(errno::<()>(Err(std::io::Error::last_os_error()))),
    }
}

#[track_caller]
fn errno<T>(outcome: std::io::Result<T>) -> i32 {
    outcome.err().expect("it should have failed").raw_os_error().unwrap()
}
