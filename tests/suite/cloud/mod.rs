//! The cloud plugin. Whatever needs no real server runs on the Google test server, which stores any key.

mod credentials;
mod disk;
mod faults;
mod interleavings;
mod keys;
mod reading;
mod servers;
mod web;
mod writing;

use crate::support::*;
use plugdock::{Files, Host};
use plugdock_test_servers::{Gcs, Installed, Proxy, S3_KEY, S3_SECRET};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

const MIB: usize = 1 << 20;

type Options = Vec<(String, String)>;

fn options(scheme: &str, endpoint: &str, more: &[(&str, &str)]) -> Options {
    let all =
        [("endpoint", endpoint), ("metadata", "false")].into_iter().chain(more.iter().copied());
    all.map(|(key, value)| (format!("{scheme}.{key}"), value.to_owned())).collect()
}

fn files_with(options: &Options) -> Files {
    let host = host_from(
        options.iter().fold(Host::builder(), |builder, (name, value)| builder.option(name, value)),
    );
    load(&host, build::library("cloud")).unwrap();
    host.files()
}

fn command_with(scratch: &Scratch, options: &Options, line: &str) -> Command {
    let mut command = scratch.plugdock(line);
    command.args(
        options.iter().flat_map(|(name, value)| ["-o".to_owned(), format!("{name}={value}")]),
    );
    command
}

fn counter(files: &Files, name: &str) -> u64 {
    files.counters("gs://bucket").unwrap().into_iter().find(|(other, _)| other == name).unwrap().1
}

/// `gs://bucket` behind a proxy.
struct Rig {
    store: Gcs,
    proxy: Proxy,
}

impl Rig {
    fn new() -> Self {
        let store = Gcs::start(None);
        Self { proxy: Proxy::new(store.server.port), store }
    }

    fn holding(key: &str, len: usize) -> (Self, Vec<u8>) {
        let (rig, content) = (Self::new(), noise(len));
        rig.store.put(key, content.clone());
        (rig, content)
    }

    fn options(&self, more: &[(&str, &str)]) -> Options {
        options("gs", &self.proxy.server.url(), &[&[("anonymous", "true")], more].concat())
    }

    fn files(&self, more: &[(&str, &str)]) -> Files {
        files_with(&self.options(more))
    }

    /// The ranges that were asked for since the last time.
    fn ranges(&self) -> Vec<String> {
        self.proxy
            .take_requests()
            .iter()
            .filter_map(|head| Some(head.header("range")?.strip_prefix("bytes=")?.to_owned()))
            .collect()
    }
}

fn tools(variable: &str) -> PathBuf {
    std::env::var_os(variable).unwrap().into()
}

fn data(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(name)
}

pub fn minio() -> &'static Installed {
    static SERVER: OnceLock<Installed> = OnceLock::new();
    SERVER.get_or_init(|| Installed::minio(&tools("PLUGDOCK_TEST_MINIO"), &data("minio")))
}

fn s3_options(endpoint: &str) -> Options {
    options(
        "s3",
        endpoint,
        &[("access_key_id", S3_KEY), ("secret_access_key", S3_SECRET), ("region", "us-east-1")],
    )
}

#[track_caller]
fn assert_reads(file: &plugdock::File, content: &[u8], offset: usize, len: usize) {
    let mut buffer = vec![0; len];
    assert_eq!(file.read_at(offset as u64, &mut buffer), Ok(len));
    assert!(buffer == content[offset..][..len], "{len} bytes at {offset}");
}
