//! How a run behaves, and what it says.

use super::{check, check_mutant, failures};
use crate::support::*;
use plugdock_check::Check;
use std::os::unix::process::ExitStatusExt;

#[test]
fn a_failure_gives_its_rule_and_a_command_that_repeats_it_and_the_run_goes_on() {
    let scratch = Scratch::with(&["root/mine=kept"]);
    let text = check_mutant(&scratch, "crash", "--filter read/at- --seed 7").fails(&[]).text();
    assert_mentions(
        &text,
        &[
            "FAILED read/at-the-end\n  rule:     A read at or past",
            "expected: ",
            "my last words",
            "FAIL: 1 passed, 5 failed, 0 skipped (seed 7",
        ],
    );
    let repeat = text.lines().find_map(|line| line.strip_prefix("  repeat:")).unwrap();
    assert_mentions(
        &scratch.script("", repeat).fails(&[]).text(),
        &["FAIL: 0 passed, 1 failed, 0 skipped (seed 7"],
    );
    assert_eq!(scratch.tree(""), ["root/mine=kept"]);
}

#[test]
fn the_repeating_command_holds_no_secret() {
    let text =
        check_mutant(&Scratch::new(), "crash", "--filter read/at-the-end -o mutant.token=hunter2")
            .fails(&[])
            .text();
    assert!(text.contains("mutant.token=***") && !text.contains("hunter2"), "{text}");
}

#[test]
fn junit_is_well_formed_whatever_the_plugin_says() {
    let scratch = Scratch::new();
    let report =
        check_mutant(&scratch, "hostile-message", "--filter status/open --json --junit out.xml")
            .fails(&[])
            .json();
    let parse = "import xml.etree.ElementTree as T; s = T.parse('out.xml').find('testsuite'); \
        print(s.get('tests'), s.get('failures'), len(s.findall('testcase/failure')), s.find('testcase/failure').get('message'))";
    let parsed = scratch.command("python3").args(["-c", parse]).succeeds().text();
    assert_eq!(failures(&report).len(), 5);
    assert_mentions(&parsed, &["7 5 5 ", r#"]]><a b="&\u{1b}[2J"#]);
    check_mutant(&scratch, "none", "--junit missing/out.xml")
        .fails(&["cannot write missing/out.xml"]);
}

#[test]
fn a_run_in_which_nothing_applied_is_no_pass() {
    let scratch = Scratch::new();
    let text = |mut command: std::process::Command| command.fails(&[]).text();
    assert_mentions(
        &text(check(&scratch, &build::library("memfs"), "--filter links/ --junit out.xml")),
        &["NO PASS", "0 passed, 0 failed, 10 skipped"],
    );
    assert_mentions(&String::from_utf8(scratch.read("out.xml")).unwrap(), &["errors=\"1\""]);
    assert_mentions(
        &text(check(&scratch, &build::library("zip"), "")),
        &["NO PASS", "--write-fixture"],
    );
    check(&scratch, &build::library("memfs"), "--filter nonsense")
        .fails(&["no case has \"nonsense\""]);
}

#[test]
fn a_run_that_cannot_start_says_why() {
    let scratch = Scratch::with(&["text.so="]);
    let crashing = Fixture::new(&[("ON_ENTRY", "abort()")]);
    let runs: [(_, _, &[&str]); _] = [
        (scratch.path("text.so"), "", &["FAILED setup/manifest", "not a shared library"]),
        (crashing.path.clone(), "", &["FAILED setup/root", "crashed"]),
        (build::library("posix"), "--root missing", &["FAILED setup/root", "No such file"]),
        (build::library("memfs"), "--root .", &["FAILED setup/root", "another plugin's"]),
        (build::library("memfs"), "-o mem.colour=red", &["mem.colour is not an option"]),
    ];
    for (library, line, words) in runs {
        assert_mentions(&check(&scratch, &library, line).fails(&[]).text(), words);
    }
    check(&scratch, &build::library("posix"), "--root . --replay")
        .arg("delete-tree ../..")
        .fails(&["cannot replay"]);
    scratch.plugdock("check --write-fixture .").fails(&["exists already"]);
    assert_eq!(scratch.tree(""), ["text.so="]);
}

#[test]
fn ctrl_c_ends_a_hanging_case_and_cleans_up() {
    let scratch = Scratch::new();
    let mut child =
        check_mutant(&scratch, "hang", "--filter read/at-the-end --timeout 600s").start();
    let has_begun = || {
        std::fs::read_dir(scratch.path("root"))
            .unwrap()
            .flatten()
            .any(|run| run.path().join("0/sizes").exists())
    };
    while !has_begun() {
        assert_eq!(child.try_wait().unwrap(), None);
        std::thread::yield_now();
    }
    // SAFETY: it is our own child.
    unsafe { libc::kill(child.id() as i32, libc::SIGINT) };
    assert_eq!(
        (Outcome::of(child).status.signal(), scratch.tree("root")),
        (Some(libc::SIGINT), vec![])
    );
}

#[test]
fn in_a_test_a_failure_is_a_panic_that_says_how_to_repeat_it() {
    let scratch = Scratch::new();
    // SAFETY: this fault is only a wrong answer.
    let check = unsafe { Check::library(build::library("mutants")) }
        .root(scratch.uri("mutant", ""))
        .filter("status/delete-file/missing");
    let check = check.host(|| {
        Ok(host_from(plugdock::Host::builder().option("mutant.fault", "deleting-nothing-succeeds")))
    });
    let panic = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| check.assert_passes()))
        .unwrap_err();
    assert_mentions(
        panic.downcast_ref::<String>().unwrap(),
        &["it succeeded", "PLUGDOCK_CHECK_FILTER=status/delete-file/missing cargo test"],
    );
}
