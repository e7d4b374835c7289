//! A kill, a full disk or a failed read, at every step.

use crate::support::*;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

const OLD: &[u8] = b"old";

fn injected(scratch: &Scratch, line: &str, absent: &str) -> Command {
    let mut command = scratch.plugdock(line);
    command.env("LD_PRELOAD", build::fault_injector()).env("FAULT_ABSENT", absent);
    command
}

/// Runs `line` once for each call that it makes, with the fault at that call.
fn at_each_call(
    line: &str,
    absent: &str,
    fault: (&str, i32),
    judge: impl Fn(&Scratch, &Outcome, &str),
) {
    let fresh = || {
        let scratch = Scratch::new();
        scratch.write("here/file", noise(300_000));
        scratch.write("there/file", OLD);
        scratch
    };
    let rehearsal = fresh();
    injected(&rehearsal, line, absent).env("FAULT_TRACE", "trace").succeeds();
    let trace = String::from_utf8(rehearsal.read("trace")).unwrap();
    assert!(trace.lines().count() >= 4, "{trace}");
    for (index, call) in trace.lines().enumerate() {
        let scratch = fresh();
        let outcome = injected(&scratch, line, absent)
            .env("FAULT_AT", (index + 1).to_string())
            .env(fault.0, fault.1.to_string())
            .finish();
        judge(&scratch, &outcome, call);
    }
}

const KERNELS: [&str; 4] =
    ["reflink", "reflink,copy_file_range", "reflink,copy_file_range,sendfile", "reflink,tmpfile"];

#[test]
fn a_failed_call_leaves_the_old_target_and_nothing_else() {
    for (errno, cause) in [(libc::ENOSPC, "No space left"), (libc::EIO, "Input/output error")] {
        for absent in KERNELS {
            at_each_call(
                "cp here/file there/file",
                absent,
                ("FAULT_ERRNO", errno),
                |scratch, outcome, call| {
                    assert_eq!(outcome.status.code(), Some(1), "{call}");
                    assert_mentions(
                        &outcome.stderr,
                        &["cannot copy here/file to there/file", cause],
                    );
                    assert_eq!(scratch.tree("there"), ["file=old"], "{call}");
                },
            );
        }
    }
}

#[test]
fn a_kill_leaves_the_old_target() {
    for absent in KERNELS {
        at_each_call(
            "cp here/file there/file",
            absent,
            ("FAULT_SIGNAL", libc::SIGKILL),
            |scratch, outcome, call| {
                assert_eq!(
                    (outcome.status.signal(), &*scratch.read("there/file")),
                    (Some(libc::SIGKILL), OLD),
                    "{call}"
                );
                assert!(absent.contains("tmpfile") || scratch.tree("there").len() == 1, "{call}");
            },
        );
    }
}

#[test]
fn ctrl_c_cleans_up_and_then_ends_the_command() {
    at_each_call(
        "cp here/file there/file",
        "reflink,tmpfile,copy_file_range,sendfile",
        ("FAULT_SIGNAL", libc::SIGINT),
        |scratch, outcome, call| {
            assert_eq!(
                (outcome.status.signal(), &*outcome.stderr),
                (Some(libc::SIGINT), ""),
                "{call}"
            );
            assert_eq!(scratch.tree("there"), ["file=old"], "{call}");
        },
    );
}

#[test]
fn a_move_between_disks_never_loses_the_file() {
    for fault in [("FAULT_ERRNO", libc::EIO), ("FAULT_SIGNAL", libc::SIGKILL)] {
        at_each_call("mv here/file there/file", "reflink", fault, |scratch, outcome, call| {
            let (source, target) =
                (std::fs::read(scratch.path("here/file")), scratch.read("there/file"));
            assert!(!outcome.status.success(), "{call}");
            match source {
                Ok(source) => assert!(
                    source == noise(300_000) && [OLD, &source].contains(&&*target),
                    "{call}"
                ),
                Err(_) => assert!(call == "unlink" && target == noise(300_000), "{call}"),
            }
        });
    }
}

#[test]
fn only_a_move_syncs_and_it_does_so_before_it_deletes() {
    let scratch = Scratch::with(&["here/file=text", "there/"]);
    let calls = |line| {
        scratch.write("trace", "");
        injected(&scratch, line, "").env("FAULT_TRACE", "trace").succeeds();
        let trace = String::from_utf8(scratch.read("trace")).unwrap();
        trace
            .lines()
            .filter(|call| ["fsync", "name", "unlink"].contains(call))
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(calls("cp here/file there/copy"), "name");
    assert_eq!(calls("mv here/file there/moved"), "fsync name fsync fsync unlink");
}

#[test]
fn a_tree_move_that_fails_takes_back_even_its_read_only_directories() {
    let scratch = Scratch::with(&["here/tree/locked/a=1", "there/"]);
    scratch.script("", "mkfifo here/tree/pipe; chmod 555 here/tree/locked").succeeds();
    injected(&scratch, "mv here/tree there/tree", "").unprivileged().fails(&["left as it was"]);
    assert_eq!(scratch.tree(""), ["here/tree/locked/a=1", "here/tree/pipe=special", "there/"]);
}

#[test]
fn a_directory_is_renamed_where_the_no_replace_flag_is_unknown() {
    let scratch = Scratch::with(&["d/a=1"]);
    injected(&scratch, "mv d e", "no_replace").succeeds();
    assert_eq!(scratch.tree(""), ["e/a=1"]);
}

#[test]
#[cfg_attr(not(has_mounts), ignore = "needs `unshare -rm`, to mount a tmpfs")]
fn a_disk_that_is_really_full_and_really_another() {
    let scratch = Scratch::with(&["small/", "tree/d/a=1", "tree/link -> d"]);
    scratch.write("large", noise(2 << 20));
    let script = "mount -t tmpfs -o size=1M none small; echo -n old > small/large; touch -d 2001-02-03 tree/d/a
        plugdock cp large small && exit 9; plugdock mv large small && exit 9
        plugdock mv tree small; plugdock cp -r small back; date -r small/tree/d/a +%F";
    let outcome =
        scratch.script("unshare -rm", script).finish().expect(0, &["No space left on device"]);
    assert_eq!(scratch.tree("back"), ["large=old", "tree/d/a=1", "tree/link -> d"]);
    assert!(
        outcome.text() == "2001-02-03\n"
            && scratch.read("large") == noise(2 << 20)
            && !scratch.path("tree").exists()
    );
}

#[test]
fn a_copy_falls_back_when_a_network_disk_refuses_copy_file_range() {
    for errno in [libc::EACCES, libc::ENOENT] {
        let scratch = Scratch::with(&["a=text"]);
        injected(&scratch, "cp a b", "reflink,copy_file_range")
            .env("FAULT_ERRNO", errno.to_string())
            .succeeds();
        assert_eq!(scratch.tree(""), ["a=text", "b=text"]);
    }
}
