use crate::support::veil::{self, BASIC};
use crate::support::*;
use plugdock::{Capabilities, Code, Observer};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const ROUTES: [(&str, &str); 4] =
    [("file", "file"), ("file", "veil"), ("veil", "file"), ("veil", "veil")];

#[derive(Default)]
struct Progress {
    bytes: AtomicU64,
    cancel_after: Option<u64>,
}

impl Observer for Progress {
    fn is_cancelled(&self) -> bool {
        self.cancel_after.is_some_and(|limit| self.bytes.load(Relaxed) > limit)
    }

    fn progress(&self, bytes: u64) {
        self.bytes.fetch_add(bytes, Relaxed);
    }
}

#[test]
fn a_file_arrives_whole_with_no_old_tail_and_reports_its_progress() {
    let scratch = Scratch::new();
    for ((from, to), len) in ROUTES
        .into_iter()
        .flat_map(|route| [0, 1, 4096, 1 << 20, (2 << 20) + 1].map(|len| (route, len)))
    {
        let progress = Arc::new(Progress::default());
        scratch.write("source", noise(len));
        scratch.write("target", vec![b'x'; len + 100]);
        veil::files(BASIC, |_, _| Ok(()))
            .with_observer(progress.clone())
            .copy(scratch.uri(from, "source"), scratch.uri(to, "target"))
            .unwrap();
        assert!(scratch.read("target") == noise(len), "{len} bytes from {from} to {to}");
        assert_eq!(progress.bytes.load(Relaxed), len as u64);
    }
}

#[test]
fn a_file_is_never_copied_onto_itself() {
    let (files, scratch) =
        (veil::files(BASIC, |_, _| Ok(())), Scratch::with(&["a=text", "soft -> a", "d/"]));
    std::fs::hard_link(scratch.path("a"), scratch.path("hard")).unwrap();
    for scheme in ["file", "veil"] {
        for alias in ["a", "soft", "hard", "d/../a"] {
            assert_fails(
                files.copy(scratch.uri(scheme, "a"), scratch.uri(scheme, alias)),
                Code::FailedPrecondition,
                &["same file"],
            );
        }
        assert_fails(
            files.copy_tree(scratch.uri(scheme, "soft"), scratch.uri(scheme, "a")),
            Code::FailedPrecondition,
            &["same file"],
        );
    }
    assert_eq!(scratch.tree(""), ["a=text", "d/", "hard=text", "soft -> a"]);
}

#[test]
fn one_file_under_two_plugins_survives_a_copy_onto_itself() {
    for capabilities in [BASIC, BASIC | Capabilities::RENAME] {
        let (files, scratch) =
            (veil::files(capabilities, |_, _| Ok(())), Scratch::with(&["a=text"]));
        for (from, to) in ROUTES {
            let _ = files.copy(scratch.uri(from, "a"), scratch.uri(to, "a"));
            assert_eq!(scratch.tree(""), ["a=text"], "copied from {from} to {to}");
            let _ = files.move_path(scratch.uri(from, "a"), scratch.uri(to, "a"));
            assert_eq!(scratch.tree(""), ["a=text"], "moved from {from} to {to}");
        }
    }
}

#[test]
fn a_tree_arrives_with_its_links_and_empty_directories_and_merges() {
    for (from, to) in ROUTES {
        let scratch = Scratch::with(&[
            "s/a=1",
            "s/d/e/b=2",
            "s/empty/",
            "s/link -> d",
            "s/broken -> nowhere",
            "t/a=old",
            "t/broken=old",
            "t/own=3",
        ]);
        // More than the queue holds.
        (0..1200)
            .for_each(|index| drop(scratch.write(format!("s/many/{index}"), index.to_string())));
        veil::files(BASIC | Capabilities::RENAME, |_, _| Ok(()))
            .copy_tree(scratch.uri(from, "s"), scratch.uri(to, "t"))
            .unwrap();
        assert_eq!(scratch.tree("t"), [scratch.tree("s"), vec!["own=3".into()]].concat());
    }
}

#[test]
fn a_tree_is_not_copied_into_itself_even_through_a_link() {
    let (files, scratch) = (host().files(), Scratch::with(&["s/d/a=1", "door -> s/d"]));
    for target in ["s", "s/d/copy", "door/copy"] {
        assert_fails(
            files.copy_tree(scratch.path("s"), scratch.path(target)),
            Code::FailedPrecondition,
            &["into itself"],
        );
    }
}

#[test]
fn a_tree_copy_goes_on_after_a_failure() {
    let bad = |entry: &str, path: &str| {
        if matches!(entry, "read_at" | "list") && path.ends_with("bad") {
            Err(Code::DataLoss.into())
        } else {
            Ok(())
        }
    };
    let scratch = Scratch::with(&["s/a=1", "s/bad=2", "s/d/bad/b=3", "s/z=4"]);
    assert_fails(
        veil::files(BASIC, bad).copy_tree(scratch.uri("veil", "s"), scratch.path("t")),
        Code::DataLoss,
        &["2 entries failed"],
    );
    assert_eq!(scratch.tree("t"), ["a=1", "d/bad/", "z=4"]);
}

#[test]
fn a_cancelled_copy_leaves_the_old_target() {
    let scratch = Scratch::with(&["t/a=old"]);
    scratch.write("s/a", noise(3 << 20));
    for (from, to) in ROUTES {
        let progress = Arc::new(Progress { cancel_after: Some(0), ..Progress::default() });
        let files =
            veil::files(BASIC | Capabilities::RENAME, |_, _| Ok(())).with_observer(progress);
        assert_fails(
            files.copy_tree(scratch.uri(from, "s"), scratch.uri(to, "t")),
            Code::Cancelled,
            &[],
        );
        assert_eq!(scratch.tree("t"), ["a=old"]);
    }
}
