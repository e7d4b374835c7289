//! What the tests share.

pub mod build;
pub mod command;
pub mod fixture;
pub mod saved;
pub mod scratch;
pub mod variant;
pub mod veil;

pub use command::{Finish, Outcome};
pub use fixture::Fixture;
pub use scratch::Scratch;

use plugdock::{Code, Host, HostBuilder, PluginInfo, Result};
use std::fmt::Debug;
use std::io::Write;
use std::path::Path;
use std::sync::{Arc, Mutex};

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

/// Runs the calling test again, alone in a process that `prepare` has set up. Gives true only there.
pub fn is_alone(prepare: impl FnOnce(&mut std::process::Command)) -> bool {
    is_alone_under(&[], prepare)
}

/// The same, started by another program.
pub fn is_alone_under(launcher: &[&str], prepare: impl FnOnce(&mut std::process::Command)) -> bool {
    if std::env::var_os(build::PREBUILT).is_some() {
        return true;
    }
    let mut command = std::process::Command::new("env");
    command.args(launcher).arg(std::env::current_exe().unwrap());
    command.args(["--exact", "--nocapture", std::thread::current().name().unwrap()]);
    prepare(command.env(build::PREBUILT, build::directory()));
    let outcome = command.succeeds();
    assert_mentions(&outcome.text(), &["1 passed"]);
    // Past the test harness's capture, as it was there.
    std::io::stderr().write_all(outcome.stderr.as_bytes()).unwrap();
    false
}

/// The cases of a report of `plugdock check --json` that ended so.
pub fn cases<'a>(report: &'a serde_json::Value, outcome: &str) -> Vec<&'a serde_json::Value> {
    report["cases"].as_array().unwrap().iter().filter(|case| case["outcome"] == outcome).collect()
}

/// A program of the Python environment.
pub fn tool(name: &str) -> std::path::PathBuf {
    Path::new(option_env!("PLUGDOCK_TEST_PYTHON").unwrap_or_default()).with_file_name(name)
}

/// One of the scripts in `tests/python`.
pub fn python(script: &str) -> std::process::Command {
    let mut command = std::process::Command::new(tool("python"));
    command.arg(build::root().join("tests/python").join(script));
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

/// Runs `work` in a forked child, which must neither panic nor hang.
pub fn in_forked_child(work: impl FnOnce()) {
    // SAFETY: the child only runs `work` and exits, and glibc's allocator survives a fork.
    unsafe {
        let (child, mut status) = (libc::fork(), -1);
        assert!(child >= 0, "cannot fork");
        if child == 0 {
            libc::alarm(60);
            libc::_exit(
                std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).is_err().into(),
            );
        }
        libc::waitpid(child, &mut status, 0);
        assert_eq!(status, 0, "the child failed");
    }
}

/// What this thread logs during `work`.
pub fn logs_of(work: impl FnOnce()) -> String {
    #[derive(Clone, Default)]
    struct Lines(Arc<Mutex<Vec<u8>>>);
    impl Write for Lines {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            self.0.lock().unwrap().write(bytes)
        }
        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }
    // With only one subscriber alive, tracing would let another thread decide that a line is unwanted.
    static BYSTANDER: std::sync::OnceLock<tracing::Dispatch> = std::sync::OnceLock::new();
    BYSTANDER.get_or_init(|| {
        tracing::Dispatch::new(tracing_subscriber::fmt().with_writer(std::io::sink).finish())
    });
    let lines = Lines::default();
    let writer = lines.clone();
    tracing::subscriber::with_default(
        tracing_subscriber::fmt().with_writer(move || writer.clone()).finish(),
        work,
    );
    String::from_utf8(lines.0.lock().unwrap().clone()).unwrap()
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
