use crate::support::*;
use plugdock::{Code, Files, Host};
use std::fs::{self, File};
use std::os::unix::fs::{FileExt, MetadataExt};

const EVERYWHERE: [&str; 3] = ["copy_file_range", "sendfile", "buffer"];

fn forcing(method: &str) -> Files {
    host_from(Host::builder().option("file.copy_method", method)).files()
}

fn bytes_by(files: &Files, method: &str) -> u64 {
    files
        .counters("/")
        .unwrap()
        .into_iter()
        .find(|(name, _)| *name == format!("bytes_copied_by_{method}"))
        .unwrap()
        .1
}

#[test]
fn each_forced_method_does_all_the_work() {
    let scratch = Scratch::new();
    for method in EVERYWHERE {
        for len in [0, 1, (128 << 10) - 1, 128 << 10, (128 << 10) + 1, (8 << 20) + 1] {
            let files = forcing(method);
            files.copy(scratch.write("source", noise(len)), scratch.path("target")).unwrap();
            assert!(scratch.read("target") == noise(len), "{len} bytes by {method}");
            assert_eq!(bytes_by(&files, method), len as u64);
        }
    }
}

#[test]
fn each_method_stands_in_for_those_before_it() {
    let (scratch, methods) = (Scratch::new(), ["reflink", "copy_file_range", "sendfile", "write"]);
    scratch.write("source", noise(100_000));
    for absent in 1..methods.len() {
        scratch.write("trace", "");
        let mut command = scratch.plugdock("cp source target");
        command
            .env("LD_PRELOAD", build::fault_injector())
            .env("FAULT_TRACE", "trace")
            .env("FAULT_ABSENT", methods[..absent].join(","))
            .succeeds();
        let trace = String::from_utf8(scratch.read("trace")).unwrap();
        assert_eq!(
            trace.lines().filter(|call| methods.contains(call)).collect::<Vec<_>>(),
            methods[..=absent]
        );
        assert!(scratch.read("target") == noise(100_000));
    }
}

#[test]
fn a_forced_method_that_cannot_work_is_an_error() {
    let scratch = Scratch::with(&["source=new", "target=old"]);
    let mut command = scratch.plugdock("-o file.copy_method=reflink cp source target");
    command
        .env("LD_PRELOAD", build::fault_injector())
        .env("FAULT_ABSENT", "reflink")
        .fails(&["`reflink` does not work"]);
    assert_eq!(scratch.tree(""), ["source=new", "target=old"]);
}

#[test]
#[cfg_attr(not(has_xfs), ignore = "needs mkfs.xfs, and the right to mount a loop device")]
fn a_reflink_shares_the_blocks() {
    let scratch = Scratch::with(&["mount/"]);
    scratch.write("source", noise(32 << 20));
    let script = "truncate -s 300M disk; mkfs.xfs -q disk; mount -o loop disk mount; cd mount; cp ../source a; sync -f a
        free=$(stat -f -c %f .); plugdock cp a b; plugdock -o file.copy_method=reflink cp a c; sync -f a
        cmp a b; cmp a c; test $((free - $(stat -f -c %f .))) -lt 100";
    scratch.script("unshare -m", script).succeeds();
}

#[test]
fn holes_stay_holes_past_4_gib() {
    const OFFSETS: [u64; 3] = [1 << 20, (1 << 31) - 2, (1 << 32) - 2];
    let scratch = Scratch::new();
    let source = File::create(scratch.path("source")).unwrap();
    OFFSETS.iter().for_each(|offset| source.write_all_at(b"data", *offset).unwrap());
    source.set_len(5 << 30).unwrap();
    for method in EVERYWHERE.into_iter().chain(["auto"]) {
        forcing(method).copy(scratch.path("source"), scratch.path("target")).unwrap();
        let (target, mut bytes) = (File::open(scratch.path("target")).unwrap(), [1; 6]);
        let stat = target.metadata().unwrap();
        assert!(stat.len() == 5 << 30 && stat.blocks() * 512 < 16 << 20, "{method}: {stat:?}");
        for offset in OFFSETS {
            target.read_exact_at(&mut bytes, offset - 1).unwrap();
            assert_eq!(&bytes, b"\0data\0");
        }
    }
}

#[test]
#[cfg_attr(not(full), ignore = "writes 9 GiB: cargo xtask test --full")]
fn a_dense_file_above_2_gib() {
    let scratch = Scratch::new();
    scratch.script("", "head -c 2200M /dev/urandom > source").succeeds();
    for method in EVERYWHERE {
        forcing(method).copy(scratch.path("source"), scratch.path("target")).unwrap();
        scratch.script("", "cmp source target; rm target").succeeds();
    }
}

#[test]
fn a_file_whose_size_is_wrong_is_read_to_its_real_end() {
    let scratch = Scratch::new();
    // The first claims to be empty, and the second to fill a page.
    for source in ["/proc/version", "/proc/sys/kernel/ostype", "/sys/devices/system/cpu/possible"] {
        let (files, real) = (host().files(), fs::read(source).unwrap());
        assert_ne!(fs::metadata(source).unwrap().len(), real.len() as u64);
        files.copy(source, scratch.path("copy")).unwrap();
        assert_eq!(
            (scratch.read("copy"), files.map(source).unwrap().len()),
            (real.clone(), real.len())
        );
        assert_eq!(files.read(source).unwrap(), real);
        fs::remove_file(scratch.path("copy")).unwrap();
    }
}

#[test]
fn a_target_link_is_followed_and_a_hard_link_is_broken() {
    let (files, scratch) = (
        host().files(),
        Scratch::with(&[
            "new=new",
            "d/real=old",
            "d/hop -> real",
            "link -> d/hop",
            "dangling -> made",
            "loop -> loop",
        ]),
    );
    fs::hard_link(scratch.path("d/real"), scratch.path("hard")).unwrap();
    files.copy(scratch.path("new"), scratch.path("link")).unwrap();
    files.copy(scratch.path("new"), scratch.path("dangling")).unwrap();
    assert_fails(
        files.copy(scratch.path("new"), scratch.path("loop")),
        Code::FailedPrecondition,
        &["symbolic links"],
    );
    assert_eq!(
        scratch.tree(""),
        [
            "d/hop -> real",
            "d/real=new",
            "dangling -> made",
            "hard=old",
            "link -> d/hop",
            "loop -> loop",
            "made=new",
            "new=new"
        ]
    );
}

#[test]
fn a_size_hint_that_was_too_large_leaves_no_blocks_behind() {
    let scratch = Scratch::new();
    for hint in [64 << 20, u64::MAX] {
        let options =
            plugdock::WriteOptions::new(plugdock::WriteMode::Replace).with_size_hint(hint);
        let mut writer = host().files().open_writer(scratch.path("a"), options).unwrap();
        writer.write_all(b"short").unwrap();
        writer.commit().unwrap();
        assert!(
            scratch.read("a") == b"short"
                && fs::metadata(scratch.path("a")).unwrap().blocks() < 1024
        );
    }
}
