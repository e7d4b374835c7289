//! Our schemes in real TensorFlow. Most of the tests are in `host/bridges/tensorflow/tests`.

use super::demo;
use crate::cloud::minio;
use crate::embedding::python::{package_in, with_s3};
use crate::support::*;
use std::path::{Path, PathBuf};

fn bridge() -> PathBuf {
    Path::new(option_env!("PLUGDOCK_TEST_TREE").unwrap_or_default())
        .join("lib/libplugdock_for_tensorflow.so")
}

fn older_python() -> PathBuf {
    std::env::var_os("PLUGDOCK_TEST_OLDER_TENSORFLOW").unwrap().into()
}

/// The directory of its package, found without importing it.
fn home(python: &Path) -> String {
    let script = "import importlib.util as u; print(u.find_spec('tensorflow').submodule_search_locations[0])";
    std::process::Command::new(python).args(["-c", script]).succeeds().text().trim().into()
}

fn linking(home: &str) -> [String; 3] {
    [format!("-L{home}"), format!("-Wl,-rpath,{home}"), "-l:libtensorflow_framework.so.2".into()]
}

fn assert_pytest_passes(python: &Path) {
    let scratch = Scratch::new();
    let [directory, _, library] = linking(&home(python));
    let plugin = demo(&scratch, &["-DONLY_STATUS", &directory, &library]);
    let mut command = package_in(&scratch, python);
    with_s3(&mut command, &minio().url());
    // TensorFlow's own `gs` is never used, and would find nothing here.
    command
        .env("NO_GCE_CHECK", "true")
        .env("PLUGDOCK_TEST_BRIDGE", bridge())
        .env("PLUGDOCK_TEST_DEMO", &plugin);
    let text = command
        .args(["-m", "pytest", "-q"])
        .arg(build::root().join("host/bridges/tensorflow/tests"))
        .succeeds()
        .text();
    assert_mentions(&text, &["35 passed"]);

    // Linked against the real library, it asks for versioned symbols, which the shim must have too.
    let outcome = scratch.plugdock("--tensorflow-plugin libdemo.so cat demo:///file").succeeds();
    assert_eq!((&*outcome.text(), &*outcome.stderr), ("content", "0 blocks are left\n"));
}

fn assert_keeps_the_contract(python: &Path, table: &str) {
    let (scratch, home) = (Scratch::with(&["root/"]), home(python));
    let mut compiler = scratch.command("c++");
    compiler.args([
        "-std=c++17",
        "-Wall",
        "-Wextra",
        "-Werror",
        "-DNDEBUG",
        "-isystem",
        &format!("{home}/include"),
    ]);
    compiler
        .arg(build::root().join("tests/fixtures/tensorflow_contract.cpp"))
        .args(linking(&home))
        .arg("-l:libtensorflow_cc.so.2");
    compiler.args(["-Wl,--allow-shlib-undefined", "-o", "contract"]).succeeds();
    let mut contract = scratch.command(scratch.path("contract"));
    contract
        .arg(bridge())
        .arg("pdfile")
        .arg(scratch.path("root"))
        .env("PLUGDOCK_TF_SCHEMES", "pdfile=file");
    assert_mentions(
        &contract.unprivileged().succeeds().text(),
        &[&format!(" 0 failed, on a table of {table} bytes")],
    );
}

#[test]
#[cfg_attr(
    not(all(has_package, has_minio)),
    ignore = "needs MinIO, and what cargo xtask test installs"
)]
fn files_pipelines_checkpoints_models_and_summaries_work() {
    assert_pytest_passes(&tool("python"));
}

#[test]
#[cfg_attr(not(full), ignore = "slow: cargo xtask test --full")]
fn local_files_keep_tensorflows_contract() {
    assert_keeps_the_contract(&tool("python"), "216");
}

#[test]
#[cfg_attr(
    not(all(full, has_minio)),
    ignore = "installs a second TensorFlow: cargo xtask test --full"
)]
fn the_same_holds_in_2_21() {
    assert_pytest_passes(&older_python());
    assert_keeps_the_contract(&older_python(), "264");
}

#[test]
#[cfg_attr(
    not(all(has_package, has_minio)),
    ignore = "needs MinIO, and what cargo xtask test installs"
)]
fn the_guides_snippet_runs() {
    let scratch = Scratch::new();
    let mut command = package_in(&scratch, &tool("python"));
    with_s3(&mut command, &minio().url());
    command.arg(scratch.write("guide.py", snippets("tensorflow.md", "python").concat())).succeeds();
}

#[test]
fn the_library_imports_nothing_of_tensorflow() {
    let mut symbols = std::process::Command::new("nm");
    let listed = symbols
        .arg("--dynamic")
        .arg(build::example("libplugdock_for_tensorflow.so"))
        .succeeds()
        .text();
    let theirs: Vec<_> =
        listed.lines().filter(|line| line.contains("TF_") || line.contains("tensorflow")).collect();
    assert!(theirs.len() == 1 && theirs[0].ends_with(" T TF_InitPlugin"), "{theirs:?}");
}
