use crate::support::*;
use std::fs::File;
use std::io::Read;
use std::os::fd::FromRawFd;
use std::ptr::{null, null_mut};

#[test]
fn a_progress_bar_is_drawn_on_a_terminal_and_nowhere_else() {
    let scratch = Scratch::new();
    scratch.write("source", noise(1 << 20));
    assert_eq!(scratch.plugdock("cp source piped").env("TERM", "xterm").succeeds().stderr, "");

    let (mut ours, mut theirs) = (0, 0);
    // SAFETY: both results are writable, and the new descriptors are ours.
    let (mut screen, terminal) = unsafe {
        assert_eq!(libc::openpty(&mut ours, &mut theirs, null_mut(), null(), null()), 0);
        libc::fcntl(ours, libc::F_SETFL, libc::O_NONBLOCK);
        (File::from_raw_fd(ours), File::from_raw_fd(theirs))
    };
    assert!(
        scratch
            .plugdock("cp source shown")
            .env("TERM", "xterm")
            .stderr(terminal)
            .status()
            .unwrap()
            .success()
    );
    let mut drawn = Vec::new();
    // The end of a terminal's output reads as an error.
    screen.read_to_end(&mut drawn).unwrap_err();
    assert_mentions(&String::from_utf8_lossy(&drawn), &["of 1.00 MiB"]);
    assert!(drawn.ends_with(b"\x1b[2K"), "the bar was not cleared");
}
