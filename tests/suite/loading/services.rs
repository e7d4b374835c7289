//! What crosses the boundary besides results: panics, logs, deadlines and calls back into the host.

use crate::support::*;
use plugdock::{Code, Files, Host, Observer};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

fn probe() -> Files {
    let host = Host::builder().option("probe.token", "hunter2").build().unwrap();
    assert_eq!(load(&host, build::library("probe")).unwrap().len(), 2);
    host.files()
}

#[test]
fn a_panic_comes_back_as_an_error() {
    let files = probe();
    assert_fails(
        files.stat("probe://panic"),
        Code::Internal,
        &["cannot stat probe://panic (plugin probe): panicked: the probe gave up"],
    );
    assert_fails(files.stat("probe://panic-oddly"), Code::Internal, &["panicked"]);
    assert_fails(files.stat("stillborn://a"), Code::Internal, &["no instance today"]);
    let logs =
        logs_of(|| assert_fails(files.read("probe://panic"), Code::Internal, &["no bytes at 0"]));
    assert_mentions(&logs, &["not even closing works"]);
    files.stat("probe://fine").unwrap();
}

#[test]
fn the_embedders_panic_in_a_callback_comes_back_to_the_embedder() {
    let (files, scratch) = (host().files(), Scratch::with(&["a="]));
    let listing =
        std::panic::AssertUnwindSafe(|| files.list_each(scratch.root(), |_| panic!("mine")));
    assert_eq!(std::panic::catch_unwind(listing).unwrap_err().downcast_ref(), Some(&"mine"));
    assert_eq!(files.list(scratch.root()).unwrap().len(), 1);
}

#[test]
fn log_lines_reach_tracing_without_secrets_or_escapes() {
    let logs = logs_of(|| drop(probe().stat("probe://log")));
    assert_mentions(
        &logs,
        &[
            "WARN",
            "a line from the log crate",
            r"a line from an instance\u{1b}[2J with ***",
            "plugin=probe",
        ],
    );
}

#[test]
fn an_error_keeps_its_errno_and_loses_its_secrets() {
    assert_fails(probe().stat("probe://leak"), Code::Unauthenticated, &[": *** was rejected"]);
    let error = host().files().stat(Scratch::new().path("missing")).unwrap_err();
    assert_eq!(error.os_error(), Some(libc::ENOENT));
    assert_eq!(std::io::Error::from(error).kind(), std::io::ErrorKind::NotFound);
}

#[test]
fn a_deadline_and_a_cancellation_reach_the_plugin() {
    struct Impatient(AtomicU32);
    impl Observer for Impatient {
        fn is_cancelled(&self) -> bool {
            self.0.fetch_add(1, Ordering::Relaxed) > 100
        }
    }
    assert_fails(
        probe().with_timeout(Duration::from_millis(20)).stat("probe://wait"),
        Code::DeadlineExceeded,
        &[],
    );
    assert_fails(
        probe().with_observer(Arc::new(Impatient(0.into()))).stat("probe://wait"),
        Code::Cancelled,
        &[],
    );
}

#[test]
fn a_plugin_that_wraps_itself_fails_instead_of_overflowing_the_stack() {
    assert_fails(
        probe().stat("probe://itself"),
        Code::ResourceExhausted,
        &["nested more than 32 deep"],
    );
}

#[test]
fn a_long_version_becomes_a_token_that_never_changes() {
    let metadata = plugdock::Metadata::file(0).with_version([b'v'; 65]);
    assert_eq!(metadata.version(), Some(&b"2492cd7824f6423083367529bacc06d9-65"[..]));
}
