//! The suite passes what is correct.

use super::{c_example, check, check_mutant, pack};
use crate::support::*;
use plugdock_check::Check;
use std::process::Command;

/// A command for each of the correct plugins, with the least number of cases that must apply to it.
fn all(scratch: &Scratch, line: &str) -> [(Command, u64); 5] {
    if !scratch.path("fixture").exists() {
        scratch.plugdock("check --write-fixture fixture").succeeds();
        pack(scratch, "fixture");
        c_example(scratch, &[]);
    }
    [
        (check(scratch, &build::library("posix"), &format!("{line} --root root")), 410),
        (check_mutant(scratch, "none", line), 405),
        (check(scratch, &build::library("memfs"), line), 375),
        (check(scratch, &scratch.path("libcfs.so"), line), 280),
        (
            check(scratch, &build::library("zip"), &format!("{line} --root zip://{{fixture.zip}}")),
            170,
        ),
    ]
}

fn assert_all_pass(scratch: &Scratch, seed: u64) {
    for (mut command, least) in all(scratch, &format!("--json --seed {seed}")) {
        let report = command.finish().json();
        assert!(
            report["ok"] == true && report["passed"].as_u64() >= Some(least),
            "{command:?}: {:?}",
            super::failures(&report)
        );
        assert_eq!(scratch.tree("root"), [""; 0]);
    }
}

#[test]
fn posix_and_the_examples_pass() {
    assert_all_pass(&Scratch::new(), 0);
}

#[test]
fn the_writable_ones_agree_with_the_model_on_more_seeds() {
    let scratch = Scratch::new();
    for seed in 1..=4 {
        for (mut command, _) in
            all(&scratch, &format!("--filter model/{} --seed {seed}", seed % 8)).into_iter().take(4)
        {
            command.succeeds();
        }
    }
}

#[test]
#[cfg_attr(not(full), ignore = "takes minutes: cargo xtask test --full")]
fn they_pass_every_case_on_20_seeds() {
    let scratch = Scratch::new();
    (1..=20).for_each(|seed| assert_all_pass(&scratch, seed));
}

#[test]
#[cfg_attr(not(full), ignore = "writes 4 GiB: cargo xtask test --full")]
fn a_really_written_file_above_4_gib_passes() {
    assert_eq!(
        check_mutant(&Scratch::new(), "none", "--json --large --filter read/past-4-gib")
            .succeeds()
            .json()["passed"],
        1
    );
}

#[test]
fn a_linked_plugin_is_checked_in_this_process() {
    let scratch = Scratch::new();
    Check::new(&plugdock_posix::PLUGIN).root(scratch.root()).assert_passes();
    assert_eq!(scratch.tree(""), [""; 0]);
}

#[test]
fn a_store_that_cannot_list_passes() {
    let scratch = Scratch::new();
    let library = c_example(
        &scratch,
        &[
            ("PLUGDOCK_CAN_LIST | ", ""),
            ("path = without_slash(path);", "if (store) return PLUGDOCK_UNIMPLEMENTED;"),
        ],
    );
    assert_mentions(
        &check(&scratch, &library, "").succeeds().text(),
        &["the capability LIST is not declared", "PASS"],
    );
}
