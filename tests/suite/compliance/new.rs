//! `plugdock new`, by the commands in each project's README.

use crate::support::*;

#[test]
fn a_rust_project_builds_and_passes_as_it_stands() {
    let scratch = Scratch::new();
    assert_mentions(
        &scratch.plugdock("new filesystem my-store").succeeds().text(),
        &["my-store://", "cargo test"],
    );
    let cargo = |task| build::outside_cargo(&scratch.path("my-store")).arg(task).succeeds();
    assert_mentions(&cargo("test").text(), &["conforms ... ok"]);
    assert!(!cargo("build").stderr.contains("warning"));
    scratch.plugdock("check").arg(build::outside_target().join("debug/libmy_store.so")).succeeds();
    assert!(
        !scratch.tree("my-store").concat().contains(build::root().to_str().unwrap()),
        "it refers to our checkout"
    );
}

#[test]
fn a_c_project_builds_and_passes_as_it_stands() {
    let scratch = Scratch::new();
    scratch.plugdock("new filesystem my_store --lang c").succeeds();
    let output = scratch
        .script(
            "",
            "cd my_store; make test PLUGDOCK=$0; plugdock --plugin libmy_store.so stat my-store://",
        )
        .succeeds();
    assert_mentions(&output.text(), &["PASS", "directory"]);
}

#[test]
fn a_rust_device_builds_and_passes_as_it_stands() {
    let scratch = Scratch::new();
    assert_mentions(
        &scratch.plugdock("new device my-chip").succeeds().text(),
        &["my_chip:0", "cargo test"],
    );
    let cargo = |task| build::outside_cargo(&scratch.path("my-chip")).arg(task).succeeds();
    assert_mentions(&cargo("test").text(), &["conforms ... ok"]);
    assert!(!cargo("build").stderr.contains("warning"));
    let checked = scratch
        .plugdock("check -v")
        .arg(build::outside_target().join("debug/libmy_chip.so"))
        .succeeds();
    assert_mentions(
        &checked.text(),
        &["passed op/MatMul", "passed order/chain", "passed memory/after-ops", "skipped op/Add"],
    );
}

#[test]
fn a_c_device_builds_and_passes_as_it_stands() {
    let scratch = Scratch::new();
    scratch.plugdock("new device chip --lang c").succeeds();
    let script = "cd chip; make test PLUGDOCK=$0; plugdock check -v --filter op/MatMul libchip.so; plugdock --plugin libchip.so devices";
    assert_mentions(
        &scratch.script("", script).succeeds().text(),
        &["PASS", "passed op/MatMul", "chip:0"],
    );
    scratch.plugdock("new device cpu").finish().expect(2, &["`cpu`"]);
}

#[test]
fn a_bad_or_taken_name_changes_nothing() {
    let scratch = Scratch::with(&["taken/"]);
    for name in ["Upper", "../up", "a b", "9", "", "file", "plugdock-sdk", "a\"b"] {
        scratch.plugdock("new filesystem").arg(name).finish().expect(2, &["name"]);
    }
    scratch.plugdock("new filesystem taken").fails(&["./taken", "exists already"]);
    assert_eq!(scratch.tree(""), ["taken/"]);
}
