//! Servers that redirect, ask for a pause, are slow or freeze. These tests wait for limits, and measure no speed.

use super::*;
use plugdock::Code;
use plugdock_test_servers::{Fault, Head, Response, Server, web_server};
use std::os::unix::process::ExitStatusExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

#[test]
fn a_redirect_is_followed_once_and_again_when_its_target_expires() {
    let scratch = Scratch::new();
    scratch.write("model", noise(24 * MIB));
    let (origin, asked) = (web_server(scratch.root().into()), Arc::<AtomicUsize>::default());
    let (target, count) = (Proxy::new(origin.port), asked.clone());
    let url = target.server.url();
    let hub = Server::answering(move |_, _| {
        let signature = count.fetch_add(1, Relaxed);
        Response::new(302, "").with("location", format!("{url}/good/model?signature={signature}"))
    });
    scratch.plugdock(&format!("cp {}/model copy", hub.url())).succeeds();
    assert!(scratch.read("copy") == noise(24 * MIB) && target.take_requests().len() > 3);
    assert_eq!(asked.swap(0, Relaxed), 1);

    let mut served = 0;
    target.inject(move |head| {
        served += 1;
        (served > 2 && head.query("signature")? == "0")
            .then(|| Fault::Answer(Response::new(403, "expired")))
    });
    scratch.plugdock(&format!("cp {}/model again", hub.url())).succeeds();
    assert!(scratch.read("again") == noise(24 * MIB));
    assert_eq!(asked.load(Relaxed), 2);
}

#[test]
fn a_urls_query_is_in_no_name_and_no_message() {
    let (scratch, served) = (Scratch::with(&["into/"]), Scratch::with(&["m.bin=weights"]));
    let server = web_server(served.root().into());
    let url = |name| format!("{}/good/{name}?signature=hunter2/x#part", server.url());
    scratch.plugdock("cp").args([&url("m.bin"), "into"]).succeeds();
    assert_eq!(scratch.tree("into"), ["m.bin=weights"]);
    assert_eq!(
        scratch.plugdock("stat --json").arg(url("m.bin")).succeeds().json()["name"],
        "m.bin"
    );
    for (line, name, more) in [
        ("cp -vvv", "gone", "."),
        ("mv", "m.bin", "."),
        ("cp", "m.bin", "no/"),
        ("rm", "m.bin", "-r"),
        ("tensors", "m.bin", "--json"),
    ] {
        let stderr = scratch.plugdock(line).args([&url(name), more]).fails(&[name]).stderr;
        assert!(!stderr.contains("hunter2"), "{stderr}");
    }
}

#[test]
fn a_pause_that_is_asked_for_is_kept_and_the_request_is_signed_afresh() {
    for (name, value) in [
        ("retry-after", "1"),
        ("ratelimit", "\"api\";r=0;t=1"),
        ("ratelimit", "limit=5, remaining=0, reset=1"),
    ] {
        let (amazon, mut refused) = (Amazon::holding(&["a=text"]), None);
        amazon.proxy.inject(move |_| {
            let is_early =
                refused.get_or_insert_with(Instant::now).elapsed() < Duration::from_secs(1);
            is_early.then(|| Fault::Answer(Response::new(429, "").with(name, value)))
        });
        assert_eq!(amazon.files().read("s3://b/a").unwrap(), b"text");
        let requests = amazon.proxy.take_requests();
        let [first, second] = &requests[..] else { panic!("{value}: {requests:?}") };
        assert_ne!(first.header("x-amz-date"), second.header("x-amz-date"));
    }
    let amazon = Amazon::holding(&[]);
    amazon
        .proxy
        .inject(|_| Some(Fault::Answer(Response::new(503, "").with("retry-after", "86400"))));
    assert_fails(amazon.files().read("s3://b/a"), Code::Unavailable, &["86400s", "`longest_wait`"]);
    assert_eq!(amazon.proxy.take_requests().len(), 1);
}

fn is_part(head: &Head) -> bool {
    head.query("partNumber").is_some()
}

/// From the first request that `is_due` chooses, it reads and answers nothing more.
fn freeze(amazon: &Amazon, is_due: fn(&Head) -> bool) -> Arc<AtomicUsize> {
    let frozen = Arc::<AtomicUsize>::default();
    let count = frozen.clone();
    amazon.proxy.inject(move |head| {
        (count.load(Relaxed) > 0 || is_due(head))
            .then(|| count.fetch_add(1, Relaxed))
            .map(|_| Fault::Freeze)
    });
    frozen
}

#[test]
fn an_upload_to_a_frozen_server_fails_after_a_few_timeouts() {
    let (amazon, scratch) = (Amazon::holding(&[]), Scratch::new());
    scratch.write("large", noise(20 * MIB));
    freeze(&amazon, is_part);
    // The deadline is 40 timeouts, and far above the 3 that it takes.
    let options = [amazon.options(), vec![("s3.timeout".into(), "500ms".into())]].concat();
    let files = files_with(&options).with_timeout(Duration::from_secs(20));
    assert_fails(
        files.copy(scratch.path("large"), "s3://b/k"),
        Code::Unavailable,
        &["did not answer for 500ms"],
    );
}

#[test]
fn ctrl_c_does_not_wait_for_a_frozen_server() {
    let is_file = |head: &Head| head.method == "PUT" && head.path().ends_with("small");
    for (line, is_due) in
        [("cp tree/large s3://b/k", is_part as fn(&Head) -> bool), ("mv tree s3://b/t", is_file)]
    {
        let (amazon, scratch) = (Amazon::holding(&[]), Scratch::with(&["tree/small=1"]));
        scratch.write("tree/large", noise(20 * MIB));
        let frozen = freeze(&amazon, is_due);
        // If it waited for a timeout, the test would give up first.
        let mut child = amazon.plugdock(&scratch, line).args(["-o", "s3.timeout=1h"]).start();
        eventually("the upload", || frozen.load(Relaxed) > 0);
        signal(&child, libc::SIGINT);
        eventually("the end", || child.try_wait().unwrap().is_some());
        assert_eq!(Outcome::of(child).status.signal(), Some(libc::SIGINT));
        assert_eq!(scratch.tree("tree").len(), 2);
    }
}

#[test]
fn ctrl_c_while_a_move_deletes_says_that_the_target_is_complete() {
    let (amazon, scratch) = (Amazon::holding(&["t/a=1", "t/b=2"]), Scratch::new());
    let frozen = freeze(&amazon, |head| head.method == "DELETE");
    let child = amazon.plugdock(&scratch, "mv s3://b/t here -o s3.timeout=1h").start();
    eventually("the first deletion", || frozen.load(Relaxed) > 0);
    signal(&child, libc::SIGINT);
    assert_mentions(&Outcome::of(child).stderr, &["here is complete, but s3://b/t has not"]);
    assert_eq!(scratch.tree("here"), ["a=1", "b=2"]);
}

#[test]
fn a_slow_link_is_no_stall() {
    let store = S3::start(Manner::default());
    // Sending the body takes three times the timeout.
    let link = Proxy::shaped(store.server.port, Duration::ZERO, 2e6);
    let slow = [("s3.timeout", "1s"), ("s3.retries", "0")]
        .map(|(name, value)| (name.into(), value.into()));
    let files = files_with(&[s3_options(&link.server.url()), slow.into()].concat());
    files.write("s3://b/k", noise(6 * MIB)).unwrap();
    assert!(*store.content("b/k") == noise(6 * MIB));
}
