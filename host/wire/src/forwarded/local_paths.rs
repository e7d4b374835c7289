//! Keeps local paths meaning in a worker what they mean in its host.

use std::os::unix::ffi::OsStringExt;

/// Each of these names something of the process that opens it.
const OWN: [(&str, &str); 6] = [
    ("/dev/stdin", "/fd/0"),
    ("/dev/stdout", "/fd/1"),
    ("/dev/stderr", "/fd/2"),
    ("/dev/fd", "/fd"),
    ("/proc/self", ""),
    ("/proc/thread-self", ""),
];

fn in_this_process(name: &str, rest: &[u8]) -> Vec<u8> {
    [format!("/proc/{}{name}", std::process::id()).as_bytes(), rest].concat()
}

pub(super) fn as_seen_from_outside(path: &[u8]) -> Vec<u8> {
    let translate = |(own, name): &(&str, &str)| {
        let rest =
            path.strip_prefix(own.as_bytes()).filter(|rest| matches!(rest, [] | [b'/', ..]))?;
        Some(in_this_process(name, rest))
    };
    OWN.iter().find_map(translate).unwrap_or_else(|| path.into())
}

pub(super) fn working_directory() -> Vec<u8> {
    // One that has been deleted has no other name.
    std::env::current_dir()
        .map_or_else(|_| in_this_process("/cwd", &[]), |path| path.into_os_string().into_vec())
}

/// The system call that gives it also changes it, under the other threads.
pub(super) fn umask() -> Option<u32> {
    let status = std::fs::read_to_string("/proc/thread-self/status").ok()?;
    u32::from_str_radix(status.lines().find_map(|line| line.strip_prefix("Umask:"))?.trim(), 8).ok()
}
