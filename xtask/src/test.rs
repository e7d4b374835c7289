//! Setting up and running the tests.

use crate::shell::{self, Run, cargo};
use crate::{dist, gpu_bundle, python, servers, wheel};
use anyhow::Result;
use std::ffi::OsString;

pub(crate) fn run(arguments: &[OsString]) -> Result<()> {
    let (full, filters): (Vec<_>, Vec<_>) =
        arguments.iter().partition(|argument| *argument == "--full");
    // The tests' build script turns what is absent here into tests that are reported as skipped.
    let mut command = cargo(["test", "--workspace", "--locked", "--"]);
    let python = python::environment()?.join("python");
    match python::download_model(&python) {
        Ok(model) => drop(command.env("PLUGDOCK_TEST_MODEL", model)),
        Err(error) => eprintln!("xtask: the tests on the real model are skipped: {error:#}"),
    }
    for (variable, is_installed) in
        [("PLUGDOCK_TEST_MINIO", servers::minio()?), ("PLUGDOCK_TEST_AZURITE", servers::azurite()?)]
    {
        if is_installed {
            command.env(variable, servers::directory()?);
        }
    }
    command.env("PLUGDOCK_TEST_THEIR_GCS", python::their_gcs_plugin(&python)?);
    cargo(["build", "--workspace", "--locked"]).run()?;
    command.env("PLUGDOCK_TEST_TREE", dist::stage_debug()?);
    command.env("PLUGDOCK_TEST_PACKAGE", wheel::unpacked_debug()?);
    if !full.is_empty() {
        let staged = dist::stage()?;
        gpu_bundle::make(&staged)?;
        command.env("PLUGDOCK_TEST_DIST", staged).env("PLUGDOCK_TEST_TOOLS", semver_checks()?);
        command.env("PLUGDOCK_TEST_OLDER_TENSORFLOW", python::older_tensorflow()?.join("python"));
    }
    command.env("PLUGDOCK_TEST_PYTHON", python).args(filters).run()
}

/// Gives the directory that has it. It runs for seconds, so it is not worth optimising.
fn semver_checks() -> Result<std::path::PathBuf> {
    let tools = shell::target()?.join("tools");
    if !tools.join("bin/cargo-semver-checks").exists() {
        cargo(["install", "--locked", "--debug", "cargo-semver-checks@0.49.0", "--root"])
            .arg(&tools)
            .run()?;
    }
    Ok(tools.join("bin"))
}
