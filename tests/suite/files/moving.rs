use crate::support::veil::{self, BASIC};
use crate::support::*;
use plugdock::{Capabilities, Code};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const TREE: [&str; 5] = ["s/a=1", "s/d/b=2", "s/d/c=3", "s/empty/", "s/link -> a"];

#[test]
fn nothing_is_deleted_before_all_is_durable() {
    let ((files, journal), scratch) = (veil::journalled(BASIC), Scratch::with(&TREE));
    let before = scratch.tree("s");
    files.move_path(scratch.uri("veil", "s"), scratch.uri("veil", "t")).unwrap();
    assert_eq!((scratch.tree("t"), scratch.path("s").exists()), (before, false));
    let journal = journal();
    let early =
        &journal[..journal.iter().position(|(entry, _)| entry.starts_with("delete")).unwrap()];
    let wanted = ["t/a", "t/d/b", "t/d/c"]
        .map(|name| ("commit durably", name))
        .into_iter()
        .chain(["t/d", "t/empty", "t", ""].map(|name| ("sync_dir", name)));
    for (entry, name) in wanted {
        assert!(
            early.iter().any(|call| call.0 == entry && scratch.path(name) == call.1),
            "no {entry} of {name:?} in {early:?}"
        );
    }
}

#[test]
fn whichever_call_fails_every_file_is_whole_somewhere() {
    let ways = [
        (BASIC, "veil", "veil"),
        (BASIC, "veil", "file"),
        (BASIC | Capabilities::RENAME, "file", "veil"),
    ];
    for ((capabilities, from, to), name) in
        ways.into_iter().flat_map(|way| [(way, ""), (way, "/a")])
    {
        for failing in 0.. {
            let (scratch, calls) = (Scratch::with(&TREE), Arc::new(AtomicUsize::new(0)));
            let (before, counted) = (scratch.tree("s"), calls.clone());
            let hook = move |_: &str, _: &str| {
                if counted.fetch_add(1, Relaxed) == failing {
                    Err(Code::Unavailable.into())
                } else {
                    Ok(())
                }
            };
            let target = if name.is_empty() {
                "t"
            } else {
                scratch.write("t/other", "");
                "t/a"
            };
            let moved = veil::files(capabilities, hook)
                .move_path(scratch.uri(from, &format!("s{name}")), scratch.uri(to, target));
            let after = scratch.tree("");
            for line in &before {
                assert!(
                    ["s", "t"].iter().any(|side| after.contains(&format!("{side}/{line}"))),
                    "call {failing} lost {line}: {after:?}"
                );
            }
            assert!(moved.is_err() || !scratch.path(format!("s{name}")).exists(), "call {failing}");
            if calls.load(Relaxed) <= failing {
                assert!(moved.is_ok() && failing > 3);
                break;
            }
        }
    }
}

#[test]
fn what_changes_during_a_move_is_left_where_it_is() {
    let scratch = Arc::new(Scratch::with(&["s/kept=1", "s/grows=2", "single=3"]));
    let meddler = scratch.clone();
    let files = veil::files(BASIC, move |entry, path| {
        if entry == "commit durably" && !path.ends_with("kept") {
            meddler.write(if path.ends_with("grows") { "s/grows" } else { "single" }, "longer");
        }
        Ok(())
    });
    assert_fails(
        files.move_path(scratch.path("s"), scratch.uri("veil", "t")),
        Code::Aborted,
        &["s/grows", "changed"],
    );
    assert_fails(
        files.move_path(scratch.path("single"), scratch.uri("veil", "u")),
        Code::Aborted,
        &["changed"],
    );
    assert_eq!(
        scratch.tree(""),
        ["s/grows=longer", "single=longer", "t/grows=2", "t/kept=1", "u=3"]
    );
}

#[test]
fn a_target_that_keeps_fewer_files_than_it_was_given_costs_no_source() {
    let scratch = Arc::new(Scratch::with(&["s/Makefile=1", "s/makefile=2"]));
    let folding = scratch.clone();
    let files = veil::files(BASIC, move |entry, _| {
        if entry == "sync_dir" {
            let _ = std::fs::rename(folding.path("t/Makefile"), folding.path("t/makefile"));
        }
        Ok(())
    });
    assert_fails(
        files.move_path(scratch.path("s"), scratch.uri("veil", "t")),
        Code::FailedPrecondition,
        &["fewer files arrived"],
    );
    assert_eq!(scratch.tree(""), ["s/Makefile=1", "s/makefile=2"]);
}

#[test]
fn a_move_that_would_lose_something_is_refused() {
    let (files, scratch) = (
        veil::files(BASIC, |_, _| Ok(())),
        Scratch::with(&["a=1", "d/b=2", "e/c=3", "to-a -> a", "to-d -> d"]),
    );
    let before = scratch.tree("");
    let refused = [
        ("a", "a"),
        ("to-a", "a"),
        ("a", "d"),
        ("d", "a"),
        ("d", "e"),
        ("d", "d/inside"),
        ("to-d/", "x"),
        ("d/.", "x"),
    ];
    for scheme in ["file", "veil"] {
        for (from, to) in refused {
            assert_fails(
                files.move_path(scratch.uri(scheme, from), scratch.uri(scheme, to)),
                Code::FailedPrecondition,
                &[],
            );
            assert_eq!(scratch.tree(""), before, "{from} to {to}");
        }
    }
}
