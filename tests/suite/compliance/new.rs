//! `plugdock new`, by the commands in the manual and in each project's README.

use crate::support::*;

#[test]
fn a_rust_project_has_only_the_sdk_and_its_manifests_resolve() {
    let scratch = Scratch::new();
    scratch.plugdock("new filesystem my-store").succeeds();
    assert!(scratch.tree("my-store").concat().lines().count() < 12_000);
    let crates = shell_with_cargo(&scratch, "cd my-store; cargo tree").succeeds().text();
    assert_mentions(&crates, &["vendor/plugdock/abi/raw"]);
    assert!(!scratch.path("my-store/vendor/plugdock/host").exists());
    let mut rustc = build::rustc(&[]);
    rustc.args(["-Dwarnings", "--test", "my-store/tests/conforms.rs"]).env("CARGO", env!("CARGO"));
    rustc.current_dir(scratch.root()).succeeds();
}

#[test]
fn with_the_suite_a_rust_projects_test_needs_no_command() {
    let scratch = Scratch::new();
    scratch.plugdock("new filesystem my-store --with-suite").succeeds();
    let crates = shell_with_cargo(&scratch, "cd my-store; cargo tree --depth 2").succeeds().text();
    assert_mentions(&crates, &["vendor/plugdock/abi/raw", "vendor/plugdock/host/core"]);
    let mut rustc = build::rustc(&["plugdock_sdk", "plugdock_check"]);
    rustc
        .args(["-Dwarnings", "--test", "my-store/src/lib.rs"])
        .current_dir(scratch.root())
        .succeeds();
    assert_mentions(&scratch.command(scratch.path("lib")).succeeds().text(), &["conforms ... ok"]);
}

/// Gives the names of the files in them.
fn package_the_sdk(flags: &[&str]) -> String {
    let variant = variant::Variant::of(&["abi", "LICENSE"], &["abi/raw", "abi/sdk"]);
    let mut cargo = build::outside_cargo(variant.0.root());
    cargo.env_remove("CARGO_NET_OFFLINE").env("CARGO_TARGET_DIR", variant.0.path("target"));
    cargo.args(["package", "-p", "plugdock-abi", "-p", "plugdock-sdk"]).args(flags).succeeds();
    variant
        .0
        .script("", "for crate in target/package/*.crate; do tar -tf $crate; done")
        .succeeds()
        .text()
}

#[test]
fn the_sdks_crates_can_be_packed_for_a_registry() {
    let files = [
        concat!("plugdock-abi-", env!("CARGO_PKG_VERSION"), "/include/plugdock_plugin.h"),
        concat!("plugdock-sdk-", env!("CARGO_PKG_VERSION"), "/LICENSE"),
        concat!("plugdock-sdk-", env!("CARGO_PKG_VERSION"), "/README.md"),
    ];
    assert_mentions(&package_the_sdk(&["--no-verify"]), &files);
}

#[test]
#[cfg_attr(not(full), ignore = "slow: cargo xtask test --full")]
fn the_sdks_crates_build_from_their_packages() {
    assert_mentions(
        &package_the_sdk(&[]),
        &[concat!("plugdock-sdk-", env!("CARGO_PKG_VERSION"), "/src/lib.rs")],
    );
}

#[test]
#[cfg_attr(not(full), ignore = "slow: cargo xtask test --full")]
fn a_rust_project_builds_and_passes_as_it_stands() {
    let scratch = Scratch::new();
    let outcome = shell_with_cargo(&scratch, &snippets("plugins.md", "sh")[0]).succeeds();
    assert_mentions(&outcome.text(), &["my-store://", "cargo test", "conforms ... ok", "PASS"]);
    assert!(!outcome.stderr.contains("warning"));
    std::fs::remove_dir_all(scratch.path("my-store/target")).unwrap();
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
fn a_rust_devices_source_passes() {
    let scratch = Scratch::new();
    scratch.plugdock("new device my-chip").succeeds();
    let mut rustc = build::rustc(&["plugdock_sdk"]);
    rustc
        .args(["-Dwarnings", "--crate-type=cdylib", "my-chip/src/lib.rs"])
        .current_dir(scratch.root())
        .succeeds();
    let text = scratch.plugdock("check -v liblib.so").succeeds().text();
    assert_mentions(&text, &["PASS", "passed op/MatMul", "skipped op/Add"]);
}

#[test]
#[cfg_attr(not(full), ignore = "slow: cargo xtask test --full")]
fn a_rust_device_builds_and_passes_as_it_stands() {
    let scratch = Scratch::new();
    let checked = shell_with_cargo(&scratch, &snippets("plugins.md", "sh")[2]).succeeds();
    assert_mentions(&checked.text(), &["my_chip:0", "cargo test", "conforms ... ok"]);
    assert!(!checked.stderr.contains("warning"));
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
