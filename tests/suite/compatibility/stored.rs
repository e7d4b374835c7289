//! A config file and a disk cache of format 1.

use super::{frozen, planted};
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
