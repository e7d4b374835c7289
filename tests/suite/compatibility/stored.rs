//! Config files, a disk cache, a lock file and an interrupted download, each of format 1.

use super::{frozen, frozen_1_1, planted};
use crate::support::*;
use plugdock_test_servers::{Response, Server};
use std::path::Path;

#[test]
fn the_config_file_means_what_it_did() {
    let host = host_adding(wired().config_file(frozen("config.toml")), &["frozen"], &[]);
    host.check_options().unwrap();
    let values = |uri| {
        host.files().counters(uri).unwrap().into_iter().map(|(_, value)| value).collect::<Vec<_>>()
    };
    assert_eq!(values("frozen://"), [5, 0, 7, 25, 65536, 120]);
    assert_eq!(values("backup://"), [3, 1, 9, 50, 4096, 1]);
    assert_eq!(host.device("spare").unwrap().plugin(), "cpu");
    let isolated = host.plugins().into_iter().filter(|plugin| plugin.isolated);
    assert_eq!(isolated.map(|plugin| plugin.manifest.name).collect::<Vec<_>>(), ["posix"]);
    assert_fails(
        host.device("/job:worker/task:2/cpu"),
        plugdock::Code::NotFound,
        &["tasks 0 to 1"],
    );

    let scratch = Scratch::new();
    let read = |program: &Path| {
        scratch.command(program).args(["plugins", "--config"]).arg(frozen("config.toml")).finish()
    };
    read(&build::program()).expect(0, &[]);
    read(&planted(&scratch, &build::program(), "grace", "pause")).expect(1, &["grace"]);
}

#[test]
fn the_disk_cache_still_serves_its_block() {
    // The same version and size as the cached block has, and other bytes.
    let server =
        Server::answering(|_, _| Response::new(200, "on the server").with("etag", "\"v1\""));
    let cat = |library: &Path| {
        let scratch = Scratch::new();
        scratch
            .script("", "cp -r \"$1\" cache; chmod 700 cache cache/v1")
            .arg(frozen("cache"))
            .succeeds();
        // A block's name depends on its URL, which only a proxy lets us keep the same.
        let mut command = scratch.plugdock("cat s3://bucket/key -o s3.endpoint=http://store.test -o s3.anonymous=true -o s3.metadata=false");
        command.env("http_proxy", server.url()).env("PLUGDOCK_S3_CACHE_DIR", scratch.path("cache"));
        command.arg("--plugin").arg(library).succeeds().text()
    };
    let (library, scratch) = (build::library("cloud"), Scratch::new());
    assert_eq!(cat(&library), "from the disk");
    assert_eq!(cat(&planted(&scratch, &library, "PDB1", "PDB2")), "on the server");
}

/// A project with the frozen config and lock files. The library is built today, so its hash is put in.
fn locked_project() -> Scratch {
    let scratch = Scratch::with(&["granted/note=granted", "secret=secret", "vendor/"]);
    let script = "cp \"$1\"/{config.toml,plugdock.lock} .; cp \"$2\" vendor/libfrozen11.so
        sed -i \"s/1\\{64\\}/$(sha256sum < \"$2\" | cut -c-64)/\" plugdock.lock";
    scratch.script("", script).args([frozen_1_1(""), build::library("frozen11")]).succeeds();
    scratch
}

#[test]
fn the_lock_file_still_installs_and_pins() {
    let scratch = locked_project();
    scratch.plugdock("install --lock plugdock.lock").succeeds();
    scratch.plugdock("--lock plugdock.lock ls kept://").succeeds();
    let mut as_frozen = scratch.plugdock("ls kept:// --plugin vendor/libfrozen11.so --lock");
    as_frozen.arg(frozen_1_1("plugdock.lock")).fails(&[&"1".repeat(64)]);
}

#[test]
#[cfg_attr(not(has_landlock), ignore = "needs Landlock")]
fn the_config_file_of_1_1_still_locks_and_grants() {
    let scratch = locked_project();
    let run = |line: &str| scratch.plugdock(&format!("--config config.toml {line}"));
    let cat = "cat one://any --plugin vendor/libfrozen11.so";
    assert_eq!(run(cat).succeeds().text(), "granted");
    run(cat).args(["-o", "one.file=secret"]).fails(&["plugin.frozen11.read"]);
    assert_eq!(run("cat secret").succeeds().text(), "secret");
    run("plugins --plugin").arg(build::library("memfs")).fails(&["plugdock.lock"]);
}

#[test]
fn the_interrupted_download_is_still_resumed() {
    // The same version and size as the part is of, and other bytes.
    let server =
        Server::answering(|_, _| Response::new(200, vec![b'.'; 4 << 20]).with("etag", "\"v1\""));
    let start_of_copy = |program: &Path| {
        let scratch = Scratch::new();
        let script = "cp -r \"$1\"/. .; chmod 700 .plugdock-part-*";
        scratch.script("", script).arg(frozen_1_1("download")).succeeds();
        let line = "cp --resume s3://bucket/key copy -o s3.anonymous=true -o s3.metadata=false -o";
        let endpoint = format!("s3.endpoint={}", server.url());
        scratch.command(program).args(line.split(' ')).arg(endpoint).succeeds();
        let copy = scratch.read("copy");
        assert_eq!(copy.len(), 4 << 20);
        String::from_utf8_lossy(&copy[..14]).into_owned()
    };
    assert_eq!(start_of_copy(&build::program()), "from the disk.");
    let scratch = Scratch::new();
    let other = planted(&scratch, &build::program(), "-part-1-", "-part-2-");
    assert_eq!(start_of_copy(&other), "..............");
}
