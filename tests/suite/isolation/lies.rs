//! A worker that has gone mad. See `tests/liar`.

use crate::devices::vector;
use crate::support::*;
use plugdock::eager::Op;
use plugdock::{Code, Host};
use plugdock_wire::Wire;

fn lied_to() -> (Host, Fixture) {
    let wired = Wire::new().worker([build::example("plugdock-liar")]).attach(Host::builder());
    let (host, fixture) =
        (host_from(wired.isolate("fixture").option("isolation.grace", "0")), Fixture::new(&[]));
    load(&host, &fixture.path).unwrap();
    (host, fixture)
}

#[test]
fn impossible_answers_about_files_end_the_worker() {
    let (host, _fixture) = lied_to();
    let (files, uri) = (host.files(), |lie| format!("fixture://{lie}"));
    let recovers = || assert!(files.stat(uri("truth")).unwrap().is_file());
    for lie in [
        "nothing",
        "other-answer",
        "listing",
        "no-metadata",
        "no-kind",
        "nanoseconds",
        "version",
        "identity",
        "oversized",
    ] {
        assert_fails(files.stat(uri(lie)), Code::Internal, &["(plugin fixture)", "was killed"]);
        recovers();
    }
    for lie in ["one-byte-more", "all-bytes", "no-count"] {
        let (file, mut guarded) = (files.open(uri(lie)).unwrap(), [7; 48]);
        assert_fails(file.read_at(0, &mut guarded[16..32]), Code::Internal, &["was killed"]);
        assert_eq!(guarded, [7; 48]);
        recovers();
    }
    assert_fails(files.list(uri("listing-without-kind")), Code::Internal, &["was killed"]);
    recovers();
    assert_fails(
        files.walk(uri("escaping-listing"), |entry| panic!("{entry:?}")),
        Code::InvalidArgument,
        &["../outside"],
    );
    // Its code says success.
    assert_fails(files.stat(uri("code")), Code::Unknown, &["fine"]);
}

#[test]
fn impossible_tensors_are_refused() {
    let (host, _fixture) = lied_to();
    let device = host.device("fixture").unwrap();
    for (op, words) in [
        ("Neg", "f32[1000] instead of f32[1]"),
        ("Exp", "did not give output 0"),
        ("Abs", "more outputs than"),
        ("liar.Huge", "overflows"),
        ("liar.Deep", "at most 64 dimensions"),
        ("liar.Untyped", "not a type"),
    ] {
        assert_fails(
            Op::new(op).run(&[&vector(&device, &[1f32])]),
            Code::Internal,
            &["(plugin fixture)", words],
        );
    }
}

#[test]
fn a_program_that_is_no_worker_is_an_error() {
    for (program, words) in [
        ("/bin/false", "exited with code 1"),
        ("/nowhere/plugdock", "cannot start the worker /nowhere/plugdock"),
    ] {
        let mut command =
            Scratch::new().plugdock(&format!("--isolate -o isolation.worker={program} ls /"));
        command.current_dir("/").fails(&["cannot load posix", words]);
    }
    Scratch::new().plugdock("worker").fails(&["not by hand"]);
}
