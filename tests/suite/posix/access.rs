//! Who may read and write a copy.

use crate::support::*;
use std::ffi::CString;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;

#[test]
fn a_new_file_gets_the_sources_bits_whatever_the_umask_but_not_setuid() {
    let scratch = Scratch::with(&["s/run=1", "s/private=2", "s/locked/a=3"]);
    [("s/run", 0o4775), ("s/private", 0o600), ("s/locked", 0o555), ("s", 0o751)]
        .iter()
        .for_each(|(name, mode)| scratch.chmod(name, *mode));
    scratch.script("", "umask 077; plugdock cp -r s t").unprivileged().succeeds();
    assert_eq!(
        ["t/run", "t/private", "t/locked", "t"].map(|name| scratch.mode(name)),
        [0o775, 0o600, 0o555, 0o751]
    );
    assert_eq!(scratch.tree("t"), scratch.tree("s"));
}

#[test]
fn an_existing_target_keeps_its_bits_and_its_owner() {
    let scratch = Scratch::with(&["source=new", "target=old"]);
    scratch.chmod("target", 0o640);
    // Only root can give it away. For anybody else, it stays theirs.
    let _ = std::os::unix::fs::chown(scratch.path("target"), Some(1234), Some(5678));
    let owner = || scratch.path("target").metadata().map(|stat| (stat.uid(), stat.gid())).unwrap();
    let before = owner();
    scratch.plugdock("cp source target").succeeds();
    assert_eq!(
        (scratch.read("target"), scratch.mode("target"), owner()),
        (b"new".into(), 0o640, before)
    );
}

#[test]
fn an_existing_target_keeps_its_access_control_list() {
    let scratch = Scratch::with(&["source=new", "target=old"]);
    // SAFETY: it has no arguments.
    let (none, me) = (u32::MAX, unsafe { libc::getuid() });
    // The kernel's format: a version, then a tag, rights and an id for each entry.
    let entries =
        [(0x01u16, 6u16, none), (0x02, 4, me), (0x04, 0, none), (0x10, 4, none), (0x20, 0, none)];
    let entries = entries.map(|(tag, rights, id)| {
        [&tag.to_le_bytes()[..], &rights.to_le_bytes(), &id.to_le_bytes()].concat()
    });
    let list = [2u32.to_le_bytes().to_vec(), entries.concat()].concat();
    let (path, name) = (
        CString::new(scratch.path("target").into_os_string().into_vec()).unwrap(),
        c"system.posix_acl_access",
    );
    // SAFETY: both are C strings, and the list has this length.
    assert_eq!(
        unsafe {
            libc::setxattr(path.as_ptr(), name.as_ptr(), list.as_ptr().cast(), list.len(), 0)
        },
        0
    );
    scratch.plugdock("cp source target").succeeds();
    let mut kept = vec![0u8; list.len()];
    // SAFETY: as above.
    unsafe { libc::getxattr(path.as_ptr(), name.as_ptr(), kept.as_mut_ptr().cast(), kept.len()) };
    assert_eq!((kept, scratch.read("target")), (list, b"new".into()));
}

#[test]
fn a_target_that_may_not_be_written_is_not_replaced() {
    let scratch = Scratch::with(&["source=new", "protected=old", "locked/open=old"]);
    scratch.chmod("protected", 0o444);
    scratch.chmod("locked", 0o555);
    scratch.plugdock("cp source protected").unprivileged().fails(&["Permission denied"]);
    scratch
        .plugdock("cp source locked/open")
        .unprivileged()
        .fails(&["cannot be made in the same directory"]);
    assert_eq!(scratch.tree(""), ["locked/open=old", "protected=old", "source=new"]);
}
