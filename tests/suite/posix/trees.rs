use crate::support::*;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

#[test]
fn names_need_not_be_utf8() {
    let (scratch, name) = (Scratch::new(), OsStr::from_bytes(b"caf\xe9"));
    scratch.write(scratch.path("s").join(name).join(name), "text");
    scratch.plugdock("cp -r s").arg(name).succeeds();
    assert_eq!(scratch.read(scratch.path(name).join(name).join(name)), b"text");
    assert_eq!(scratch.plugdock("ls s").succeeds().stdout, b"caf\xe9\n");
    assert_eq!(scratch.plugdock("ls --json s").succeeds().json()[0]["name_hex"], "636166e9");
    scratch.plugdock("rm -r --glob caf? s").succeeds();
    assert_eq!(scratch.tree(""), [""; 0]);
}

#[test]
fn a_tree_deeper_than_any_path_is_deleted_with_few_descriptors() {
    let scratch = Scratch::new();
    let script = "(step=$(printf 'directory/%.0s' {1..300}); for _ in 1 2 3; do mkdir -p $step; cd $step; touch file; done); ulimit -n 20; plugdock rm -r directory";
    scratch.script("", script).succeeds();
    assert_eq!(scratch.tree(""), [""; 0]);
}

#[test]
fn a_deletion_names_what_is_stuck_and_removes_the_rest() {
    let scratch = Scratch::with(&[
        "t/a=1",
        "t/d/locked/b=2",
        "t/d/c=3",
        "t/unreadable/",
        "t/unsearchable/e/",
    ]);
    [("t/d/locked", 0o555), ("t/unreadable", 0), ("t/unsearchable", 0o600)]
        .iter()
        .for_each(|(name, mode)| scratch.chmod(name, *mode));
    scratch.plugdock("rm -r t").unprivileged().fails(&[
        "cannot delete t/d/locked/b (plugin posix): Permission denied",
        "2 entries failed",
    ]);
    scratch.chmod("t/unsearchable", 0o700);
    assert_eq!(scratch.tree("t"), ["d/locked/b=2", "unsearchable/e/"]);
}
