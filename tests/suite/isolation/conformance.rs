//! The whole compliance suite, through workers. The cloud plugin's turn is in `cloud::servers`.

use crate::support::*;
use std::collections::BTreeSet;

/// The names of the cases that pass.
fn passing(scratch: &Scratch, library: &str, line: &str) -> BTreeSet<String> {
    // Some cases make tens of thousands of calls, and this build is not optimised.
    let report = scratch
        .plugdock(&format!("check --json --timeout 300s {line}"))
        .arg(build::library(library))
        .finish()
        .json();
    assert!(report["ok"] == true, "{:#?}", cases(&report, "failed"));
    cases(&report, "passed").iter().map(|case| case["name"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn posix_passes_the_quick_groups() {
    let groups = "read/at write/replace/ list/metadata copy/1 rename/ links/ metadata/ move/ edit/ mount/ read/ranges map/ tree/ glob/ fork/";
    for group in groups.split(' ') {
        let line = format!("--isolate --root root --filter {group}");
        assert!(!passing(&Scratch::with(&["root/"]), "posix", &line).is_empty(), "{group}");
    }
}

#[test]
#[cfg_attr(not(full), ignore = "slow: cargo xtask test --full")]
fn posix_passes_every_case_that_it_does_in_process() {
    let scratch = Scratch::with(&["root/"]);
    // A relative root, which the workers must find too.
    let isolated = passing(&scratch, "posix", "--isolate --root root");
    assert_eq!(isolated, passing(&scratch, "posix", "--root root"));
    assert!(isolated.len() > 410 && scratch.tree("root").is_empty());
}

#[test]
fn the_cpu_passes_the_quick_cases() {
    for filter in QUICK_DEVICE_CASES {
        assert!(
            !passing(&Scratch::new(), "cpu", &format!("--isolate --filter {filter}")).is_empty()
        );
    }
}

#[test]
#[cfg_attr(not(full), ignore = "takes a minute: cargo xtask test --full")]
fn the_cpu_passes() {
    assert!(passing(&Scratch::new(), "cpu", "--isolate").len() >= 83);
}

/// How many cases pass when the worker calls back into the host for each call.
fn passing_as_a_wrapper(filter: &str) -> usize {
    let scratch = Scratch::with(&["root/"]);
    let root = scratch.uri("mutant", "root");
    let line = format!("-o plugin.mutants.isolate=true --root {root} {filter}");
    passing(&scratch, "mutants", &line).len()
}

#[test]
fn a_filesystem_that_wraps_another_passes_the_quick_groups() {
    for group in ["read/at", "list/metadata", "copy/1", "metadata/", "edit/"] {
        assert!(passing_as_a_wrapper(&format!("--filter {group}")) > 0, "{group}");
    }
}

#[test]
#[cfg_attr(not(full), ignore = "takes a minute: cargo xtask test --full")]
fn a_filesystem_that_wraps_another_passes_every_case() {
    assert!(passing_as_a_wrapper("") >= 405);
}

#[test]
fn a_device_that_wraps_another_passes_all_but_the_ops() {
    for group in ["lifecycle/", "transfer/", "order/", "errors/", "memory/counted"] {
        assert!(
            !passing(
                &Scratch::new(),
                "logging",
                &format!("-o plugin.logging.isolate=true --filter {group}")
            )
            .is_empty()
        );
    }
}

#[test]
#[cfg_attr(not(full), ignore = "takes minutes: cargo xtask test --full")]
fn wrappers_pass_with_what_they_wrap_in_a_second_worker() {
    for library in ["logging", "pair"] {
        assert!(passing(&Scratch::new(), library, "--isolate").len() >= 80);
    }
}

#[test]
#[cfg_attr(not(full), ignore = "makes 4 GiB: cargo xtask test --full")]
fn offsets_have_64_bits() {
    assert_eq!(
        passing(&Scratch::new(), "cpu", "--isolate --large --filter past-4-gib --device cpu").len(),
        1
    );
}

#[test]
fn files_in_a_workers_memory_are_not_held_against_a_forked_child() {
    let text = Scratch::new()
        .plugdock("check --isolate --filter fork/")
        .arg(build::library("memfs"))
        .succeeds()
        .text();
    assert_mentions(&text, &["skipped 3: its files are in its worker's memory", "PASS"]);
}
