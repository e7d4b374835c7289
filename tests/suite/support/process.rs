//! Running part of a test in another process.

use super::{Finish, assert_mentions, build};
use std::io::Write;

/// Runs the calling test again, alone in a process that `prepare` has set up. Gives true only there.
pub fn is_alone(prepare: impl FnOnce(&mut std::process::Command)) -> bool {
    is_alone_under(&[], prepare)
}

/// The same, started by another program.
pub fn is_alone_under(launcher: &[&str], prepare: impl FnOnce(&mut std::process::Command)) -> bool {
    if std::env::var_os(build::PREBUILT).is_some() {
        return true;
    }
    let mut command = std::process::Command::new("env");
    command.args(launcher).arg(std::env::current_exe().unwrap());
    command.args(["--exact", "--nocapture", std::thread::current().name().unwrap()]);
    prepare(command.env(build::PREBUILT, build::directory()));
    let outcome = command.succeeds();
    assert_mentions(&outcome.text(), &["1 passed"]);
    // Past the test harness's capture, as it was there.
    std::io::stderr().write_all(outcome.stderr.as_bytes()).unwrap();
    false
}

pub fn signal(child: &std::process::Child, signal: i32) {
    // SAFETY: it is our own child, and has not been waited for.
    unsafe { libc::kill(child.id() as i32, signal) };
}

/// Runs `work` in a forked child, which must neither panic nor hang.
pub fn in_forked_child(work: impl FnOnce()) {
    // SAFETY: the child only runs `work` and exits, and glibc's allocator survives a fork.
    unsafe {
        let (child, mut status) = (libc::fork(), -1);
        assert!(child >= 0, "cannot fork");
        if child == 0 {
            libc::alarm(60);
            libc::_exit(
                std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).is_err().into(),
            );
        }
        libc::waitpid(child, &mut status, 0);
        assert_eq!(status, 0, "the child failed");
    }
}
