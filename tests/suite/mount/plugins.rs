//! Plugins that know nothing of mounts.

use super::*;

const WORK: &str =
    "mkdir d; printf 0123 > d/a; printf x | dd of=d/a bs=1 seek=1 conv=notrunc; printf 4 >> d/a
    cp d/a b; mv d e; mv b e/c; rm e/a; find . -type f; cat e/c";

#[test]
#[cfg_attr(not(has_fuse), ignore = "needs FUSE")]
fn the_plugins_of_the_first_release_mount_as_they_are() {
    let (frozen, built) = (build::root().join("tests/frozen/1.0"), Scratch::new());
    let mut cc = built.command("cc");
    cc.args(["-shared", "-fPIC", "-pthread", "-o", "libcfs.so", "-I"]);
    cc.args([frozen.join("include"), frozen.join("c/cfs.c")]).succeeds();
    for flag in ["", "--isolate"] {
        let line = format!("cfs:// m {flag} --plugin {}", built.path("libcfs.so").display());
        assert_eq!(Mounted::new(workplace(&[]), &line).run(WORK), "./e/c\n0x234");
    }
}

#[test]
#[cfg_attr(not(has_fuse), ignore = "needs FUSE")]
fn an_isolated_plugin_mounts() {
    assert_eq!(Mounted::new(workplace(&["back/"]), "--isolate back m").run(WORK), "./e/c\n0x234");
    assert_eq!(Mounted::on(&Amazon::holding(&[]), "--isolate").run(WORK), "./e/c\n0x234");
}

#[test]
#[cfg_attr(not(has_fuse), ignore = "needs FUSE")]
fn the_readmes_ten_line_plugin_mounts() {
    let scratch = workplace(&[]);
    let mut rustc = build::rustc(&["plugdock_sdk"]);
    rustc.arg(scratch.write("echo.rs", &snippets(crate::manual::README, "rust")[0]));
    rustc.args(["--crate-type=cdylib", "--out-dir"]).arg(scratch.root()).succeeds();
    assert_eq!(Mounted::new(scratch, "--plugin libecho.so echo:// m").run("cat hello"), "hello");
}

#[test]
#[cfg_attr(not(has_fuse), ignore = "needs FUSE")]
fn a_plugin_that_cannot_write_is_mounted_read_only() {
    let scratch = workplace(&["docs/a=text"]);
    scratch.command("python3").args(["-m", "zipfile", "-c", "data.zip", "docs"]).succeeds();
    let line = format!("zip://{{data.zip}} m --plugin {}", build::library("zip").display());
    let mounted = Mounted::new(scratch, &line);
    assert_eq!(mounted.scratch.tree("m"), ["docs/a=text"]);
    mounted.shell("touch new").fails(&["Read-only"]);
}
