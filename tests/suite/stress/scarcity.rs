//! With few descriptors, threads or addresses, a job is slower and never wrong.

use crate::support::*;
use plugdock_test_servers::{Manner, Objects, S3};

/// Copies and moves a tree of 400 files between two local instances and through a store, after `setup` has run.
fn assert_trees_arrive(setup: &str) {
    let (scratch, store) = (Scratch::new(), S3::start(Manner::default()));
    (0..400).for_each(|index| {
        drop(scratch.write(format!("tree/{}/{index}", index % 7), index.to_string()))
    });
    scratch.write("tree/large", noise(20 << 20));
    let script = format!(
        "{setup}; run() {{ plugdock \"$@\" -o far.scheme=file -o far.root=$PWD -o s3.endpoint={} -o s3.anonymous=true -o s3.metadata=false; }}
        run cp -r tree far://one; run mv far://one two; run mv two s3://b/t; run cp -r s3://b/t three; run mv s3://b/t four
        diff -r tree three; diff -r tree four",
        store.server.url()
    );
    scratch.script("", &script).arg(build::fault_injector()).succeeds();
    assert!(store.keys().is_empty() && !scratch.path("two").exists());
}

#[test]
fn with_64_descriptors() {
    assert_trees_arrive("ulimit -n 64");
}

#[test]
fn with_a_gigabyte_of_addresses() {
    assert_trees_arrive("ulimit -v 1000000");
}

#[test]
fn with_three_threads() {
    assert_trees_arrive("export LD_PRELOAD=$1 FAULT_THREADS=3");
}

#[test]
fn with_one_thread_local_work_goes_on_and_a_store_says_why_it_cannot() {
    let scratch = Scratch::with(&["tree/a=1", "tree/b=2", "tree/c=3"]);
    let alone = |line: &str| {
        let mut command = scratch.plugdock(line);
        command.env("LD_PRELOAD", build::fault_injector()).env("FAULT_THREADS", "1");
        command
    };
    alone(&format!(
        "mv tree far://moved -o far.scheme=file -o far.root={}",
        scratch.root().display()
    ))
    .succeeds();
    assert_eq!(scratch.tree("moved"), ["a=1", "b=2", "c=3"]);
    let store = S3::start(Manner::default());
    let line = format!(
        "ls s3://b -o s3.endpoint={} -o s3.anonymous=true -o s3.metadata=false",
        store.server.url()
    );
    alone(&line).fails(&["thread"]);
}

#[test]
#[cfg_attr(not(has_mounts), ignore = "needs `unshare -rm`, to mount a tmpfs")]
fn a_full_disk_fails_each_directory_once_and_all_that_is_below_it_silently() {
    let scratch = Scratch::with(&["small/"]);
    (0..3000).for_each(|index| drop(scratch.write(format!("tree/{index}/d/file"), "")));
    let script = "mount -t tmpfs -o nr_inodes=2 none small; plugdock cp -r tree small";
    let stderr = scratch.script("unshare -rm", script).fails(&["No space left"]).stderr;
    assert!(stderr.lines().count() <= 3001 && !stderr.contains("/d"), "{stderr}");
}
