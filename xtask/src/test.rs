//! Setting up and running the tests.

use crate::shell::{self, Run, cargo};
use crate::{dist, gpu_bundle, parts, python, servers, wheel};
use anyhow::Result;
use std::ffi::OsString;
use std::path::PathBuf;

/// The tests' build script turns a variable that is absent into tests that are reported as skipped.
type Found = Vec<(&'static str, PathBuf)>;

pub(crate) fn run(arguments: &[OsString]) -> Result<()> {
    let arguments = arguments.iter().map(|argument| argument.to_string_lossy().into_owned());
    let (full, mut filters): (Vec<_>, Vec<_>) =
        arguments.partition(|argument| argument.split('=').next() == Some("--full"));
    let part = full.iter().find_map(|flag| flag.strip_prefix("--full="));
    filters.extend(part.map(parts::filters).transpose()?.into_iter().flatten());
    let has = |name| !full.is_empty() && part.is_none_or(|part| part == name);

    let ((), mut found) = shell::both(|| cargo("build --workspace --locked").run(), install)?;
    found.extend([("TREE", dist::stage_debug()?), ("PACKAGE", wheel::unpacked_debug()?)]);
    found.push(("BUILT", shell::target()?.join("debug")));
    found.extend(full.first().map(|_| ("FULL", "1".into())));
    if has("tarball") {
        let staged = dist::stage()?;
        gpu_bundle::make(&staged)?;
        found.push(("DIST", staged));
    }
    if has("semver") {
        found.push(("TOOLS", semver_checks()?));
    }
    if has("tensorflow") {
        found.push(("OLDER_TENSORFLOW", python::older_tensorflow()?.join("python")));
    }
    // Many tests wait for a timer or a server.
    let threads = std::thread::available_parallelism()?.get() + 2;
    let mut command = cargo("test --workspace --locked");
    command.envs(found.iter().map(|(name, value)| (format!("PLUGDOCK_TEST_{name}"), value)));
    if std::env::var_os("RUST_TEST_THREADS").is_none() {
        command.env("RUST_TEST_THREADS", threads.to_string());
    }
    // The API docs' examples take a while to collect, even if none is chosen.
    command.args((!filters.is_empty()).then_some("--test=suite")).arg("--").args(filters).run()
}

fn install() -> Result<Found> {
    let python = python::environment()?.join("python");
    let mut found = vec![("THEIR_GCS", python::their_gcs_plugin(&python)?)];
    match python::download_model(&python) {
        Ok(model) => found.push(("MODEL", model)),
        Err(error) => eprintln!("xtask: the tests on the real model are skipped: {error:#}"),
    }
    for (name, is_installed) in [("MINIO", servers::minio()?), ("AZURITE", servers::azurite()?)] {
        found.extend(is_installed.then_some((name, servers::directory()?)));
    }
    found.push(("PYTHON", python));
    Ok(found)
}

/// Gives the directory that has it. It runs for seconds, so it is not worth optimising.
fn semver_checks() -> Result<PathBuf> {
    let tools = shell::target()?.join("tools");
    if !tools.join("bin/cargo-semver-checks").exists() {
        cargo("install --locked --debug cargo-semver-checks@0.49.0 --root").arg(&tools).run()?;
    }
    Ok(tools.join("bin"))
}
