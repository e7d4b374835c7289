//! A network and a server that misbehave.

use super::*;
use plugdock::{Code, WriteMode};
use plugdock_test_servers::{Fault, Response};

fn status(code: u16) -> Fault {
    Fault::Answer(Response::new(code, ""))
}

const PASSING: [fn() -> Fault; 8] = [
    || status(429),
    || status(500),
    || status(503),
    || Fault::Reset,
    || Fault::Stall,
    || Fault::Cut(10),
    || Fault::StallAfter(10),
    || Fault::LoseAnswer,
];

#[test]
fn each_passing_fault_at_each_request_is_ridden_out() {
    let content = noise(MIB + 100);
    std::thread::scope(|scope| {
        for fault in PASSING {
            let content = &content;
            scope.spawn(move || {
                let (rig, mut seen) = (Rig::new(), std::collections::HashSet::new());
                rig.proxy.inject(move |head| {
                    seen.insert((
                        head.method.clone(),
                        head.target.clone(),
                        head.header("range")
                            .map(|range| range.split('-').next_back().map(str::to_owned)),
                    ))
                    .then(fault)
                });
                let files = rig.files(&[("timeout", "500ms")]);
                files.write("gs://bucket/d/a", content).unwrap();
                assert!(files.read("gs://bucket/d/a").unwrap() == *content);
                assert_eq!(files.list("gs://bucket/d").unwrap().len(), 1);
                files.delete_file("gs://bucket/d/a").unwrap();
                assert!(rig.store.keys().is_empty() && counter(&files, "retries") >= 5);
            });
        }
    });
}

#[test]
fn a_cut_body_goes_on_where_it_stopped() {
    let (rig, content) = Rig::holding("a", MIB);
    rig.proxy.inject(|_| Some(Fault::Cut(400_000)));
    assert!(rig.files(&[("retries", "1")]).read("gs://bucket/a").unwrap() == content);
    assert_eq!(rig.ranges(), ["0-1048575", "400000-1048575", "800000-1048575"]);
}

#[test]
fn a_part_is_sent_again_by_itself() {
    let (rig, content, mut seen) = (Rig::new(), noise(17 * MIB), std::collections::HashSet::new());
    rig.proxy.inject(move |head| {
        head.query("partNumber").filter(|number| seen.insert(number.clone())).map(|_| Fault::Reset)
    });
    rig.files(&[]).write("gs://bucket/a", &content).unwrap();
    assert!(*rig.store.content("a") == content);
    assert_eq!(rig.proxy.take_requests().iter().filter(|head| head.method == "PUT").count(), 6);
}

#[test]
fn a_403_is_not_retried_and_no_failure_is_cached() {
    let (rig, content) = Rig::holding("a", 3 * MIB);
    let file = rig.files(&[("retries", "2")]).open("gs://bucket/a").unwrap();
    assert_reads(&file, &content, 0, 1);
    for (code, attempts, expected) in
        [(403, 1, Code::PermissionDenied), (503, 3, Code::Unavailable)]
    {
        rig.ranges();
        rig.proxy.inject(move |_| {
            Some(Fault::Answer(Response::new(code, r#"{"error": {"message": "Go away"}}"#)))
        });
        assert_fails(
            file.read_at(2 * MIB as u64, &mut [0]),
            expected,
            &["cannot read gs://bucket/a", &code.to_string(), "Go away"],
        );
        assert_eq!(rig.ranges().len(), attempts);
    }
    rig.proxy.inject(|_| None);
    assert_reads(&file, &content, 2 * MIB, 1);
}

#[test]
fn a_server_that_ignores_ranges_gives_the_right_bytes_from_the_start_or_later() {
    let (rig, content) = Rig::holding("a", 5 * MIB);
    let early = rig.files(&[]).open("gs://bucket/a").unwrap();
    rig.proxy.inject(|_| Some(Fault::IgnoreRange));
    for file in [early, rig.files(&[]).open("gs://bucket/a").unwrap()] {
        [4 * MIB + 7, 100, 2 * MIB - 5]
            .iter()
            .for_each(|offset| assert_reads(&file, &content, *offset, 1000));
    }
}

#[test]
fn a_dead_or_silent_endpoint_is_a_clear_error() {
    let rig = Rig::new();
    rig.proxy.inject(|_| Some(Fault::Stall));
    assert_fails(
        rig.files(&[("timeout", "100ms")]).stat("gs://bucket/a"),
        Code::Unavailable,
        &["gave up after 3 attempts", "did not answer"],
    );
    let impatient = rig.files(&[]).with_timeout(std::time::Duration::from_millis(100));
    assert_fails(impatient.read("gs://bucket/a"), Code::DeadlineExceeded, &[]);
    rig.proxy.inject(|_| Some(Fault::Reset));
    assert_fails(
        rig.files(&[("retries", "1")]).read("gs://bucket/a"),
        Code::Unavailable,
        &["cannot reach 127.0.0.1:"],
    );
}

#[test]
fn a_silent_copy_is_waited_for_by_its_size() {
    for (len, patience) in [(10, "did not answer for 600ms"), (MIB, "did not answer for 900ms")] {
        let (rig, _) = Rig::holding("a", len);
        rig.proxy.inject(|head| (head.method == "POST").then_some(Fault::Stall));
        let copied = rig.files(&[("timeout", "300ms")]).copy("gs://bucket/a", "gs://bucket/b");
        assert_fails(copied, Code::Unavailable, &[patience]);
    }
}

#[test]
fn a_creation_whose_answer_was_lost_is_not_reported_as_somebody_elses() {
    let (rig, mut is_first) = (Rig::new(), true);
    rig.proxy.inject(move |head| {
        (head.method == "PUT" && std::mem::take(&mut is_first)).then_some(Fault::LoseAnswer)
    });
    let mut writer = rig.files(&[]).open_writer("gs://bucket/a", WriteMode::CreateNew).unwrap();
    writer.write_all(b"ours").unwrap();
    assert_ne!(writer.commit().err().map(|error| error.code()), Some(Code::AlreadyExists));
    assert_eq!(*rig.store.content("a"), b"ours");
}

#[test]
fn a_move_whose_upload_is_in_doubt_says_so_and_keeps_its_source() {
    let (rig, scratch, content, mut is_first) = (Rig::new(), Scratch::new(), noise(6 * MIB), true);
    rig.proxy.inject(move |head| {
        let is_completion = head.method == "POST" && head.query("uploadId").is_some();
        (is_completion && std::mem::take(&mut is_first)).then_some(Fault::LoseAnswer)
    });
    scratch.write("a", &content);
    let files = rig.files(&[("part_size", "5MiB")]);
    let error = files.move_path(scratch.path("a"), "gs://bucket/a").unwrap_err();
    assert_eq!(error.code(), Code::Unavailable, "{error}");
    assert_mentions(&error.to_string(), &["may have been written"]);
    assert!(scratch.read("a") == content && *rig.store.content("a") == content);
}
