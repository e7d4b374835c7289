//! The suite catches what is subtly wrong.

use super::{c_example, check, check_mutant, failures};
use crate::support::*;

/// Each fault of `tests/mutants`, a case that it fails, and words from what the case then says.
const FAULTS: [(&str, &str, &str); 75] = [
    ("short-read", "read/whole/8388609", "only 4194304"),
    ("offset-in-32-bits", "read/at-4-gib", "the file goes on after them"),
    ("end-is-an-error", "read/at-the-end", "OutOfRange"),
    ("poisoned-by-the-end", "read/past-the-end", "only 0"),
    ("writes-past-the-buffer", "read/stays-in-its-buffer", "1 were overwritten"),
    ("crash", "read/at-the-end", "crashed with signal 6"),
    ("exits", "read/at-the-end", "exit code 0"),
    ("hang", "read/at-the-end", "still running"),
    ("panic", "read/no-bytes", "nothing to read"),
    ("cannot-map-nothing", "map/0", "InvalidArgument"),
    ("declares-map-only", "loading/map-is-implemented", "Unimplemented"),
    ("hides-its-listing", "loading/listing-is-declared", "Ok"),
    ("varies-in-secret", "loading/capabilities-at", "LIST"),
    ("varies-in-a-tree", "loading/capabilities-at", "LIST"),
    ("crash-at-exit", "loading/exit-after-teardown", "crashed"),
    ("leaves-a-tail", "write/truncate/over-a-longer-file", "the file goes on after them"),
    ("loses-the-last-block", "write/truncate/sizes", "only 61440"),
    ("trusts-the-size-hint", "write/replace/wrong-size-hint", "the file goes on after them"),
    ("append-tells-from-zero", "write/append/over-a-longer-file", "it was 0"),
    ("abort-commits", "write/replace/abort-keeps-old", "byte 0"),
    ("replaces-in-place", "write/replace/hidden-until-commit", "byte 0"),
    ("create-new-overwrites", "write/create-new/one-winner", "it succeeded"),
    ("flush-does-nothing", "write/truncate/flush", "only 0"),
    ("one-part-for-each-flush", "write/truncate/many-flushes", "too many parts"),
    ("applies-a-umask", "write/truncate/permissions", "0755"),
    ("stale-size", "write/truncate/over-a-longer-file", "it was 23"),
    ("remembers-a-miss", "write/truncate/after-a-miss", "NotFound"),
    ("directory-is-not-found", "status/open/directory", "NotFound"),
    ("through-a-file-is-not-found", "status/stat/through-a-file", "NotFound"),
    ("deleting-nothing-succeeds", "status/delete-file/missing", "it succeeded"),
    ("existing-directory-succeeds", "status/create-dir/directory", "it succeeded"),
    ("deletes-a-full-directory", "status/delete-dir/directory", "it succeeded"),
    ("copy-onto-itself-empties", "status/copy/onto-itself", "it succeeded"),
    ("ignores-no-replace", "rename/no-replace", "it succeeded"),
    ("no-replace-follows-links", "rename/no-replace-of-a-link", "it succeeded"),
    ("constant-version", "metadata/version-after-delete", "the same"),
    ("deletes-any-version", "move/delete-version", "it succeeded"),
    ("copies-any-version", "move/copy-version", "it succeeded"),
    ("copy-version-replaces", "move/copy-no-replace", "it succeeded"),
    ("describes-another-version", "move/commit-described", "it was"),
    ("inherits-nothing", "move/inherit", "it was"),
    ("inherit-replaces", "move/inherit-no-replace", "it succeeded"),
    ("drops-properties", "move/properties", "it was None"),
    ("invents-a-checksum", "move/checksums", "00000001"),
    ("edit-cuts-the-tail", "edit/in-the-middle", "only 4"),
    ("edit-closes-the-gap", "edit/gap", "byte 2"),
    ("edit-only-shrinks", "edit/gap", "only 5"),
    ("edit-waits-for-a-flush", "edit/flush", "only 3"),
    ("edit-keeps-the-version", "edit/version", "the same"),
    ("edit-by-path", "edit/after-delete", "only 3"),
    ("edit-creates", "edit/open-status", "it succeeded"),
    ("edit-creates-over", "edit/create", "it succeeded"),
    ("edit-applies-a-umask", "edit/permissions", "0444"),
    ("expects-any-version", "mount/expect-version", "it succeeded"),
    ("expects-anything", "mount/expect-nothing", "it succeeded"),
    ("total-in-blocks", "mount/space", "it was Space"),
    ("claims-to-be-in-memory", "mount/in-memory", "take IN_MEMORY out"),
    ("deletes-by-prefix", "tree/delete", "d.txt"),
    ("deletes-through-links", "links/delete-tree", "directory/child"),
    ("stat-link-follows", "links/read", "File"),
    ("drops-entry-1001", "list/large", "is missing"),
    ("repeats-entry-1000", "list/large", "comes twice"),
    ("hides-dot-files", "glob/star", "is missing"),
    ("lists-wrong-sizes", "list/metadata", "Some(0)"),
    ("lists-under-a-lock", "list/sink-reads", "still running"),
    ("percent-decoded", "names/all-distinct", "byte"),
    ("name-trimmed", "names/stray-space", "it reached"),
    ("cut-at-nul", "names/nul", "it reached"),
    ("constant-version", "metadata/version", "the same"),
    ("constant-identity", "metadata/identity", "both are"),
    ("time-in-milliseconds", "metadata/modified", "away"),
    ("size-in-16-bits", "metadata/size", "it was 0"),
    ("mixes-versions", "threads/reader-across-a-replace", "from two"),
    ("worker-lost-in-fork", "fork/inherited-instance", "still running"),
    ("holds-whole-files", "leaks/memory-of-open-files", "MiB in all"),
];

/// These show differently from run to run.
const UNSTEADY: [(&str, &str, &str); 4] = [
    ("shared-position", "threads/one-reader", ""),
    ("renames-in-two-steps", "threads/rename-is-atomic", "NotFound"),
    ("descriptor-leak", "leaks/read", "went from"),
    ("thread-leak", "leaks/instance", "went from"),
];

fn assert_caught(fault: &str, case: &str, words: &str, line: &str) {
    let scratch = Scratch::new();
    let limit = if words == "still running" { "--timeout 2s" } else { "" };
    let report = check_mutant(&scratch, fault, &format!("--json {limit} {line}"))
        .finish()
        .expect(1, &[])
        .json();
    let failed = failures(&report);
    let failure = failed
        .iter()
        .find(|failure| failure["name"] == case)
        .unwrap_or_else(|| panic!("{fault} passed {case}"));
    assert!(failure["happened"].as_str().unwrap().contains(words), "{fault}: {failure}");
}

#[test]
fn every_fault_fails_the_case_that_is_meant_for_it() {
    for (fault, case, words) in FAULTS.into_iter().chain(UNSTEADY) {
        assert_caught(fault, case, words, &format!("--filter {case}"));
    }
}

#[test]
#[cfg_attr(not(full), ignore = "takes minutes: cargo xtask test --full")]
fn every_fault_fails_a_whole_run() {
    // A run ends after a few hangs, which may be other cases'.
    let faults = FAULTS.into_iter().chain(UNSTEADY).filter(|(.., words)| *words != "still running");
    // Much of a run is waiting.
    std::thread::scope(|scope| {
        for share in (0..3).map(|first| faults.clone().skip(first).step_by(3)) {
            scope.spawn(|| {
                share.for_each(|(fault, case, words)| assert_caught(fault, case, words, ""))
            });
        }
    });
}

#[test]
fn faults_that_only_c_can_have() {
    let faults = [
        ("abi/shorter-metadata", "plugdock_write_struct(out, &metadata);", "*out = metadata;"),
        ("abi/sink-stops-listing", "index < count && code == PLUGDOCK_OK", "index < count"),
        ("abi/unknown-read-flag", "if (flags & ~PLUGDOCK_BUFFER_INITIALIZED)", "if (flags == 2)"),
        (
            "abi/unknown-write-option",
            " || plugdock_has_unknown_fields(options, sizeof *options)",
            "",
        ),
        ("abi/unknown-write-mode", "!is_known ||", "is_known > 1 ||"),
        (
            "abi/path-without-nul",
            "  int is_file =",
            "  path.len = strlen((const char *)path.data);\n  int is_file =",
        ),
        (
            "abi/call-without-callbacks",
            "if (!exists) return",
            "if (!exists) return call->fail(call->errors, PLUGDOCK_NOT_FOUND, 0, path),",
        ),
        (
            "loading/capabilities",
            "PLUGDOCK_CAN_LIST |",
            "PLUGDOCK_CAN_LIST | PLUGDOCK_CAN_RENAME_DIRECTORIES |",
        ),
        (
            "status/rename-source/file",
            "PLUGDOCK_CAN_LIST |",
            "PLUGDOCK_CAN_LIST | PLUGDOCK_CAN_RENAME |",
        ),
        ("list/beside-longer-names", "object->name[path.len] - '/'", "0"),
    ];
    for (case, old, new) in faults {
        let scratch = Scratch::new();
        let outcome =
            check(&scratch, &c_example(&scratch, &[(old, new)]), &format!("--filter {case}"))
                .finish()
                .expect(1, &[]);
        assert_mentions(&outcome.text(), &[&format!("FAILED {case}")]);
    }
}

#[test]
fn the_model_shrinks_a_fault_that_takes_several_steps_and_replays_it() {
    let scratch = Scratch::new();
    let report = check_mutant(&scratch, "append-after-rename", "--json --filter model")
        .finish()
        .expect(1, &[])
        .json();
    let steps =
        |failure: &&serde_json::Value| failure["repeat"].as_str().unwrap().split("; ").count();
    let shortest = failures(&report).into_iter().min_by_key(steps).unwrap();
    let repeat = shortest["repeat"].as_str().unwrap();
    assert!(steps(&shortest) <= 4, "{repeat}");
    assert_mentions(repeat, &["--replay", "; append "]);
    assert_mentions(&scratch.script("", repeat).fails(&[]).text(), &["FAILED model/replay"]);
    scratch.script("", &repeat.replace("append-after-rename", "none")).succeeds();
}
