//! What the tests share.

pub mod build;
pub mod command;
pub mod fixture;
pub mod footprint;
mod logs;
mod manual;
mod process;
pub mod saved;
pub mod scratch;
pub mod variant;
pub mod veil;

pub use command::{Finish, Outcome};
pub use fixture::Fixture;
pub use logs::logs_of;
pub use manual::{shell, shell_with_cargo, snippets};
pub use process::{in_forked_child, is_alone, is_alone_under, signal};
pub use scratch::Scratch;

use plugdock::{Code, Host, HostBuilder, PluginInfo, Result};
use std::fmt::Debug;
use std::path::Path;

pub const VALGRIND: &str = "valgrind --quiet --error-exitcode=9 --leak-check=full --show-leak-kinds=definite,indirect --errors-for-leak-kinds=definite,indirect";

pub fn load(host: &Host, library: impl AsRef<Path>) -> Result<Vec<PluginInfo>> {
    // SAFETY: the tests built it.
    unsafe { host.load(library) }
}

pub fn discover(host: &Host, places: &[&Path]) {
    // SAFETY: the tests built all that is there.
    unsafe { host.discover(places) }
}

/// A host that has loaded the POSIX and CPU libraries.
pub fn host_from(builder: HostBuilder) -> Host {
    let host = builder.build().unwrap();
    load(&host, build::library("posix")).unwrap();
    load(&host, build::library("cpu")).unwrap();
    host
}

pub fn host() -> Host {
    host_from(Host::builder())
}

/// A host with these options, that has also loaded these of the workspace's libraries.
pub fn host_loading(libraries: &[&str], options: &[(&str, &str)]) -> Host {
    host_adding(Host::builder(), libraries, options)
}

pub fn host_adding(builder: HostBuilder, libraries: &[&str], options: &[(&str, &str)]) -> Host {
    let host = host_from(
        options.iter().fold(builder, |builder, (name, value)| builder.option(*name, value)),
    );
    libraries.iter().for_each(|name| drop(load(&host, build::library(name)).unwrap()));
    host
}

/// For a host that can isolate plugins and reach a cluster.
pub fn wired() -> HostBuilder {
    plugdock_wire::Wire::new().worker([build::program()]).attach(Host::builder())
}

pub fn isolating_all(libraries: &[&str]) -> Host {
    host_adding(wired(), libraries, &[("isolation.all", "true")])
}

/// Waits for what another thread or process is bound to do.
#[track_caller]
pub fn eventually(what: &str, mut has_happened: impl FnMut() -> bool) {
    let started = std::time::Instant::now();
    while !has_happened() {
        assert!(started.elapsed().as_secs() < 60, "gave up waiting for {what}");
        std::thread::sleep(std::time::Duration::from_millis(2));
    }
}

/// The cases of a report of `plugdock check --json` that ended so.
pub fn cases<'a>(report: &'a serde_json::Value, outcome: &str) -> Vec<&'a serde_json::Value> {
    report["cases"].as_array().unwrap().iter().filter(|case| case["outcome"] == outcome).collect()
}

/// The names of those that were skipped.
pub fn skipped_cases(report: &serde_json::Value) -> Vec<&str> {
    cases(report, "skipped").into_iter().map(|case| case["name"].as_str().unwrap()).collect()
}

/// A program of the Python environment.
pub fn tool(name: &str) -> std::path::PathBuf {
    Path::new(option_env!("PLUGDOCK_TEST_PYTHON").unwrap_or_default()).with_file_name(name)
}

/// Each module is then compiled once, and not into the source tree.
pub fn cache_bytecode(python: &mut std::process::Command) -> &mut std::process::Command {
    let cache = build::scratch_space().join("bytecode");
    python.env_remove("PYTHONDONTWRITEBYTECODE").env("PYTHONPYCACHEPREFIX", cache)
}

/// Filters that choose a device's cases, with one op of each family for all ops.
pub const QUICK_DEVICE_CASES: [&str; 13] = [
    "subgraph/outputs",
    "subgraph/error",
    "lifecycle/",
    "transfer/",
    "order/",
    "errors/",
    "memory/counted",
    "op/list",
    "op/Add",
    "op/Slice",
    "op/MatMul",
    "op/ReduceMax",
    "op/LayerNormalization",
];

/// One of the scripts in `tests/python`.
pub fn python(script: &str) -> std::process::Command {
    let mut command = std::process::Command::new(tool("python"));
    cache_bytecode(&mut command).arg(build::root().join("tests/python").join(script));
    command
}

#[track_caller]
pub fn assert_mentions(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "expected {word:?} in: {text}");
    }
}

#[track_caller]
pub fn assert_fails<T: Debug>(result: Result<T>, code: Code, words: &[&str]) {
    let error = result.expect_err("it should have failed");
    assert_eq!(error.code(), code, "{error}");
    assert_mentions(error.message(), words);
}

/// Bytes in which no block repeats, so that one out of place shows.
pub fn noise(len: usize) -> Vec<u8> {
    let words =
        (0..len.div_ceil(8) as u64).map(|index| (index + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let mut bytes = Vec::with_capacity(len + 8);
    words.for_each(|word| bytes.extend_from_slice(&word.to_be_bytes()));
    bytes.truncate(len);
    bytes
}

/// The same cases on every run.
pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(2026);
    proptest::test_runner::Config {
        cases,
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}
