//! What the host makes of a filesystem that has only the basic entries.

use crate::support::veil::{self, BASIC};
use crate::support::*;
use plugdock::{Capabilities, Code, Kind, ReadRange, WriteMode};

#[test]
fn mapping_and_reading_ranges() {
    let (files, scratch) = (veil::files(BASIC, |_, _| Ok(())), Scratch::with(&["a=0123456789"]));
    let region = files.map(scratch.uri("veil", "a")).unwrap();
    // SAFETY: nothing changes the file.
    assert_eq!(unsafe { region.bytes() }, b"0123456789");
    let (mut first, mut second) = ([0; 4], [0; 4]);
    let mut ranges = [ReadRange::new(8, &mut first), ReadRange::new(1, &mut second)];
    files.open(scratch.uri("veil", "a")).unwrap().read_ranges(&mut ranges).unwrap();
    assert_eq!(
        ranges.map(|range| range.buffer[..range.filled].to_vec()),
        [b"89".to_vec(), b"1234".to_vec()]
    );
}

#[test]
fn walking_and_deleting_follow_no_link() {
    let (files, scratch) = (
        veil::files(BASIC, |_, _| Ok(())),
        Scratch::with(&["kept/a=1", "tree/d/e/b=2", "tree/link -> ../kept"]),
    );
    let mut seen = Vec::new();
    files
        .walk(scratch.uri("veil", "tree"), |entry| {
            seen.push((String::from_utf8(entry.name).unwrap(), entry.metadata.kind()));
            Ok(())
        })
        .unwrap();
    assert!(seen.contains(&("link".into(), Kind::Link)));
    seen.retain(|(name, _)| name != "link");
    assert_eq!(
        seen,
        [
            ("d".into(), Kind::Directory),
            ("d/e".into(), Kind::Directory),
            ("d/e/b".into(), Kind::File)
        ]
    );
    assert!(files.delete_tree(scratch.uri("veil", "tree/link/")).is_err());
    files.delete_tree(scratch.uri("veil", "tree")).unwrap();
    assert_eq!(scratch.tree(""), ["kept/a=1"]);
}

#[test]
fn a_deletion_goes_on_after_a_failure_and_counts_it() {
    let stuck = |entry: &str, path: &str| {
        if entry == "delete_file" && path.ends_with("stuck") {
            Err(Code::PermissionDenied.into())
        } else {
            Ok(())
        }
    };
    let (files, scratch) =
        (veil::files(BASIC, stuck), Scratch::with(&["t/a=1", "t/d/stuck=2", "t/e/b=3"]));
    assert_fails(
        files.delete_tree(scratch.uri("veil", "t")),
        Code::PermissionDenied,
        &["1 entry failed", "t/d/stuck"],
    );
    assert_eq!(scratch.tree(""), ["t/d/stuck=2"]);
}

#[test]
fn replacing_by_way_of_a_rename() {
    let (files, scratch) =
        (veil::files(BASIC | Capabilities::RENAME, |_, _| Ok(())), Scratch::with(&["a=old"]));
    let mut writers =
        [(); 2].map(|()| files.open_writer(scratch.uri("veil", "a"), WriteMode::Replace).unwrap());
    writers.iter_mut().for_each(|writer| writer.write_all(b"new").unwrap());
    let [dropped, committed] = writers;
    drop(dropped);
    assert_eq!(scratch.read("a"), b"old");
    committed.commit().unwrap();
    assert_eq!(scratch.tree(""), ["a=new"]);
}

#[test]
fn what_is_not_declared_is_not_tried() {
    let ((files, journal), scratch) = (veil::journalled(BASIC), Scratch::with(&["a=old"]));
    for mode in [WriteMode::Append, WriteMode::CreateNew, WriteMode::Replace] {
        assert_fails(
            files.open_writer(scratch.uri("veil", "a"), mode),
            Code::Unimplemented,
            &["the filesystem cannot"],
        );
    }
    assert_eq!(journal(), []);
    let read_only = veil::files(Capabilities::LIST, |_, _| Ok(()));
    assert_fails(
        read_only.write(scratch.uri("veil", "a"), "new"),
        Code::Unimplemented,
        &["read-only"],
    );
    assert_fails(
        read_only.move_path(scratch.uri("veil", "a"), scratch.path("b")),
        Code::Unimplemented,
        &["read-only"],
    );
    assert_eq!(scratch.tree(""), ["a=old"]);
}

#[test]
fn a_writer_that_has_failed_cannot_be_committed() {
    let full = |entry: &str, _: &str| {
        if entry == "write" { Err(Code::ResourceExhausted.into()) } else { Ok(()) }
    };
    let (files, scratch) =
        (veil::files(BASIC | Capabilities::REPLACE, full), Scratch::with(&["a=old"]));
    let mut writer = files.overwrite(scratch.uri("veil", "a")).unwrap();
    assert_fails(writer.write_all(b"new"), Code::ResourceExhausted, &[]);
    assert_fails(writer.commit(), Code::ResourceExhausted, &["an earlier write failed"]);
    assert_eq!(scratch.tree(""), ["a=old"]);
}

#[test]
fn a_filesystem_that_does_not_declare_writing_is_never_changed() {
    let (files, journal) = veil::journalled(BASIC - Capabilities::WRITE);
    let scratch = Scratch::with(&["a=1", "d/b=2", "empty/"]);
    let at = |name| scratch.uri("veil", name);
    for outcome in [
        files.delete_file(at("a")),
        files.delete_dir(at("empty")),
        files.delete_tree(at("d")),
        files.delete_tree(at("a")),
        files.move_path(at("a"), scratch.path("moved")),
        files.rename(at("a"), at("b"), plugdock::OnExisting::Replace),
        files.create_dirs(at("new/dir")),
        files.copy(at("a"), at("copy")),
    ] {
        assert_fails(outcome, Code::Unimplemented, &[]);
    }
    assert_eq!(scratch.tree(""), ["a=1", "d/b=2", "empty/"]);
    assert!(journal().iter().all(|(entry, _)| !entry.starts_with("delete")));
}
