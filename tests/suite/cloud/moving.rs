//! A move never destroys the last copy of any bytes, and keeps what a store has beside them.

use super::*;
use plugdock::{Code, Observer};
use plugdock_test_servers::{Conditions, Fault, Head, Response};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

fn is(method: &'static str, end: &'static str) -> impl Fn(&Head) -> bool + Send {
    move |head| head.method == method && head.path().ends_with(end)
}

#[derive(Default)]
struct Switch(AtomicBool);

impl Observer for Switch {
    fn is_cancelled(&self) -> bool {
        self.0.load(Relaxed)
    }
}

#[test]
fn a_move_that_was_suspended_while_another_did_its_work_deletes_nothing() {
    for (method, end) in [("HEAD", "/t"), ("PUT", "/t/"), ("PUT", "/t/a"), ("PUT", "/d/b")] {
        let (amazon, scratch) = (Amazon::holding(&[]), Scratch::with(&["tree/a=1", "tree/d/b=2"]));
        let mut second =
            command_with(&scratch, &s3_options(&amazon.store.server.url()), "mv tree s3://b/t");
        amazon.before(is(method, end), move || drop(second.finish()));
        amazon.plugdock(&scratch, "mv tree s3://b/t").finish();
        let left = [amazon.entries(), scratch.tree("")].concat();
        for file in ["/a=1", "/d/b=2"] {
            assert!(left.iter().any(|entry| entry.ends_with(file)), "{method} {end}: {left:?}");
        }
    }
}

#[test]
fn an_interrupted_move_takes_back_only_its_own_unchanged_files() {
    let (amazon, scratch) =
        (Amazon::holding(&[]), Scratch::with(&["tree/a=1", "tree/b=2", "tree/c=3"]));
    let (switch, other, source) =
        (Arc::<Switch>::default(), amazon.other(), scratch.path("tree/c"));
    let files = amazon.files().with_observer(switch.clone());
    // The listing by which the move checks that all has arrived.
    let is_check =
        |head: &Head| head.query("prefix").is_some() && head.query("delimiter").is_none();
    amazon.before(is_check, move || {
        other.write("s3://b/t/theirs", "4").and(other.write("s3://b/t/b", "5")).unwrap();
        std::fs::remove_file(source).unwrap();
        switch.0.store(true, Relaxed);
    });
    assert_fails(files.move_path(scratch.path("tree"), "s3://b/t"), Code::Cancelled, &[]);
    assert_eq!(amazon.entries(), ["t/=", "t/b=5", "t/c=3", "t/theirs=4"]);
    assert_eq!(scratch.tree("tree"), ["a=1", "b=2"]);
}

#[test]
fn a_move_takes_the_new_version_of_what_is_cached() {
    for (source, target) in [("s3://b/d", "d"), ("s3://b/d/f", "f")] {
        let (amazon, scratch) = (Amazon::holding(&["d/f=old"]), Scratch::new());
        let files = amazon.files();
        assert_eq!(files.read("s3://b/d/f").unwrap(), b"old");
        amazon.store.put("b/d/f", "new");
        files.move_path(source, scratch.path(target)).unwrap();
        assert!(scratch.tree("")[0].ends_with("f=new") && amazon.entries().is_empty());
    }
}

#[test]
fn an_object_that_is_overwritten_during_a_move_stays() {
    // Without a condition, only a write before the last look is noticed.
    let cases = [
        (Conditions::Honoured, "DELETE"),
        (Conditions::Ignored, "HEAD"),
        (Conditions::Refused, "HEAD"),
    ];
    for (conditions, method) in cases {
        let (amazon, scratch) =
            (Amazon::new(Manner { conditions, ..Manner::default() }), Scratch::new());
        amazon.store.put("b/d/f", "old");
        amazon.store.put("b/d/g", "other");
        let (other, copy) = (amazon.other(), scratch.path("d/f"));
        let is_due = move |head: &Head| copy.exists() && is(method, "/d/f")(head);
        amazon.before(is_due, move || other.write("s3://b/d/f", "new").unwrap());
        amazon.plugdock(&scratch, "mv s3://b/d d").fails(&[
            "s3://b/d/f",
            "changed",
            "left where it was",
        ]);
        assert_eq!(amazon.entries(), ["d/f=new"], "{conditions:?}");
        assert_eq!(scratch.tree("d"), ["f=old", "g=other"]);
    }
}

#[test]
fn a_file_that_takes_the_targets_free_place_is_not_replaced() {
    let (amazon, scratch) = (Amazon::holding(&[]), Scratch::with(&["a=ours"]));
    let other = amazon.other();
    amazon.before(is("PUT", "/a"), move || other.write("s3://b/a", "theirs").unwrap());
    assert_fails(amazon.files().move_path(scratch.path("a"), "s3://b/a"), Code::AlreadyExists, &[]);
    assert_eq!([amazon.entries(), scratch.tree("")], [["a=theirs"], ["a=ours"]]);
}

#[test]
fn what_google_stores_as_gzip_is_moved_as_it_is_stored() {
    let (rig, scratch) = (Rig::new(), Scratch::new());
    let text: String = (0..3000).map(|line| format!("line {line}\n")).collect();
    let object = Object::gzipped(text.as_bytes());
    rig.store.swap("log", Some(object.clone()));
    let run = |line| command_with(&scratch, &rig.options(&[]), line);
    assert_eq!(run("cat --range 5:9 gs://bucket/log").succeeds().stdout, object.content[5..9]);
    run("mv gs://bucket/log log.gz").succeeds();
    assert!(scratch.read("log.gz") == *object.content && rig.store.keys().is_empty());
    assert_eq!(scratch.command("zcat").arg("log.gz").succeeds().text(), text);
}

#[test]
fn a_body_of_another_length_than_the_objects_is_never_accepted() {
    let chunked =
        |status, len| Response::new(status, noise(len)).with("transfer-encoding", "chunked");
    let part = |len| chunked(206, len).with("content-range", "bytes 0-999/1000");
    let answers: [&(dyn Fn() -> Response + Sync); 5] = [
        &|| chunked(200, 999),
        &|| chunked(200, 5000),
        &|| Response::new(200, noise(5000)),
        &|| part(999),
        &|| part(1001),
    ];
    for (index, answer) in answers.into_iter().enumerate() {
        let (rig, scratch) = (Rig::holding("a", 1000).0, Scratch::new());
        let mut answers: Vec<_> = (0..20).map(|_| answer().with("x-goog-generation", 1)).collect();
        rig.proxy
            .inject(move |head| head.query("alt").and_then(|_| answers.pop()).map(Fault::Answer));
        command_with(&scratch, &rig.options(&[]), "mv gs://bucket/a a").fails(&[]);
        assert!(scratch.tree("").is_empty() && rig.store.keys() == ["a"], "{index}");
    }
}

#[test]
fn properties_go_with_a_move_within_and_between_stores_and_through_a_third_party() {
    for len in [10, 9 * MIB] {
        let (amazon, google) = (Amazon::holding(&[]), Rig::new());
        let object =
            Object::new(noise(len)).with("content-type", "text/csv").with("content-encoding", "br");
        let object = object.with("cache-control", "max-age=60").with("meta-owner", "a team");
        amazon.store.swap("b/d/1", Some(object.clone()));
        let options = [amazon.options(), google.options(&[])].concat();
        let options: Vec<_> = options.iter().map(|(name, value)| (&**name, &**value)).collect();
        let files = host_loading(&["cloud", "memfs"], &options).files();
        let places = [
            "s3://b/d",
            "s3://b/e",
            "s3://c/d",
            "gs://bucket/d",
            "gs://bucket/e",
            "mem://d",
            "s3://b/end",
        ];
        places.windows(2).for_each(|pair| files.move_path(pair[0], pair[1]).unwrap());
        let arrived = &amazon.store.all()["b/end/1"];
        assert_eq!(arrived.properties, object.properties);
        assert!(arrived.content == object.content && google.store.keys().is_empty());
    }
}

#[test]
#[cfg_attr(
    not(has_minio),
    ignore = "needs MinIO, which `cargo xtask test` installs with micromamba"
)]
fn a_move_of_300_mib_inside_a_bucket_keeps_its_properties() {
    let (scratch, server) = (Scratch::new(), minio());
    std::fs::File::create(scratch.path("large")).unwrap().set_len(300 << 20).unwrap();
    let file = scratch.path("large").display().to_string();
    let headers = ["content-type: text/csv", "x-amz-meta-owner: team"];
    server
        .s3_with("PUT", "bucket/large/a", &["-T", &file, "-H", headers[0], "-H", headers[1]])
        .unwrap();
    let files = files_with(&s3_options(&server.url()));
    files.move_path("s3://bucket/large/a", "s3://bucket/large/b").unwrap();
    let head = server.s3_with("HEAD", "bucket/large/b", &["--head"]).unwrap().to_lowercase();
    assert_mentions(&head, &[headers[0], headers[1], "content-length: 314572800"]);
    files.delete_tree("s3://bucket/large").unwrap();
}
