//! Today's source against that of the releases.

use super::check;
use crate::support::variant::Variant;
use crate::support::*;
use std::path::Path;

const PUBLIC: [&str; 14] = [
    "plugdock",
    "plugdock-abi",
    "plugdock-check",
    "plugdock-checkpoint",
    "plugdock-cloud",
    "plugdock-cpu",
    "plugdock-cuda",
    "plugdock-graph",
    "plugdock-logging",
    "plugdock-object-store",
    "plugdock-posix",
    "plugdock-sdk",
    "plugdock-tensorflow",
    "plugdock-wire",
];

/// The commit of each release, the oldest first.
pub(super) fn releases() -> impl DoubleEndedIterator<Item = &'static str> {
    include_str!("../../frozen/release").lines()
}

pub(super) fn source_of(commit: &str) -> Scratch {
    let scratch = Scratch::new();
    let script = "set -o pipefail; git -C \"$1\" archive $2 | tar -xm";
    scratch.script("", script).arg(build::root()).arg(commit).succeeds();
    scratch
}

/// A method of the SDK gains an argument, and one of the host's is renamed.
const BREAKS: [(&str, &str, &str); 2] = [
    ("abi/sdk/src/option.rs", "pub const fn secret(self)", "pub const fn secret(self, _: bool)"),
    ("host/core/src/host.rs", "pub fn named_device", "pub fn device_named"),
];

fn with_breaks(members: &[&str]) -> Variant {
    let variant = Variant::of(&["abi", "host", "plugins/posix", "tests/frozen"], members);
    variant.replace(&BREAKS);
    variant
}

#[test]
fn the_frozen_files_are_unchanged() {
    let verify = |directory: &Path| {
        let script = "cd \"$1\"; find [0-9]* -type f | LC_ALL=C sort | xargs sha256sum | diff - checksums >&2";
        Scratch::new().script("", script).arg(directory.join("tests/frozen")).finish()
    };
    verify(build::root()).expect(0, &[]);
    let variant = Variant::of(&["tests/frozen"], &[]);
    variant.replace(&[("tests/frozen/1.0/config.toml", "green", "red")]);
    verify(variant.0.root()).expect(1, &["config.toml"]);
}

#[test]
#[cfg_attr(not(full), ignore = "needs the repository's history: cargo xtask test --full")]
fn no_checksum_and_no_fact_is_gone() {
    let mut git = std::process::Command::new("git");
    git.args([
        "diff",
        "--numstat",
        releases().next_back().unwrap(),
        "--",
        "tests/frozen/checksums",
        "tests/frozen/facts",
    ]);
    let changes = git.current_dir(build::root()).succeeds().text();
    assert!(changes.lines().all(|line| line.split('\t').nth(1) == Some("0")), "{changes}");
}

#[test]
#[cfg_attr(not(full), ignore = "needs the repository's history: cargo xtask test --full")]
fn rust_plugins_that_were_built_at_each_release_pass() {
    for (commit, name) in releases().zip(["frozen", "frozen11"]) {
        let (released, library) =
            (Variant(source_of(commit)), format!("libplugdock_{name}_plugin.so"));
        // The release has dependencies that today's source lacks.
        build::cargo(released.0.root()).args(["fetch", "--locked"]).succeeds();
        let package = format!("--package=plugdock-{name}-plugin");
        released.cargo(&["build", "--locked", &package], &[&library]).expect(0, &[]);
        check(&Scratch::new(), &released.0.path(library)).expect(0, &[]);
    }
}

#[test]
#[cfg_attr(not(full), ignore = "slow: cargo xtask test --full")]
fn the_rust_programs_stop_building_after_a_break() {
    let variant = with_breaks(&["tests/frozen/1.0/plugin", "tests/frozen/1.0/embedder"]);
    variant.cargo(&["check", "--keep-going"], &[]).expect(101, &[".secret()", "`named_device`"]);
}

fn semver_checks(source: &Path, baseline: &Scratch, packages: &[&str]) -> Outcome {
    let tools = Path::new(option_env!("PLUGDOCK_TEST_TOOLS").unwrap_or_default());
    let mut command = build::cargo(source);
    let path = format!("{}:{}", tools.display(), std::env::var("PATH").unwrap());
    command.env("PATH", path).env("CARGO_TARGET_DIR", build::outside_target().join("semver"));
    command.args([
        "semver-checks",
        "--release-type=minor",
        "--default-features",
        "--baseline-root",
    ]);
    command
        .arg(baseline.root())
        .args(packages.iter().map(|name| format!("--package={name}")))
        .finish()
}

#[test]
#[cfg_attr(not(full), ignore = "needs cargo-semver-checks: cargo xtask test --full")]
fn cargo_semver_checks_finds_no_break_but_a_planted_one() {
    let baseline = source_of(releases().next_back().unwrap());
    let lock = String::from_utf8(baseline.read("Cargo.lock")).unwrap();
    let released =
        Vec::from_iter(PUBLIC.into_iter().filter(|name| lock.contains(&format!("{name:?}"))));
    let kept = semver_checks(build::root(), &baseline, &released).expect(0, &[]);
    assert_eq!(kept.stderr.matches("no semver update required").count(), released.len());
    let broken = semver_checks(
        with_breaks(&["host/core"]).0.root(),
        &baseline,
        &["plugdock", "plugdock-sdk"],
    );
    assert!(!broken.status.success());
    assert_mentions(&broken.text(), &["OptionSpec::secret", "HostBuilder::named_device"]);
}
