//! `cargo xtask`: building, testing and measuring plugdock.

mod c_library;
mod dist;
mod fuzz;
mod gpu_bundle;
mod python;
mod servers;
mod shell;
mod wheel;

use anyhow::{Context, Result};
use shell::{Run, cargo, root};
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

const USAGE: &str = "\
cargo xtask run -- ARGUMENTS...     build everything, and run plugdock
cargo xtask test [--full] [FILTER]  set up and run the tests; --full adds the slow ones
cargo xtask lint                    rustfmt, clippy, rustdoc, ruff and mypy
cargo xtask dist                    stage target/dist, and pack it
cargo xtask wheel                   build the Python wheel in target/wheels
cargo xtask bench [FILTER]          measure the staged build against its peers, for docs/performance.md
cargo xtask fuzz [NAME] [SECONDS]   fuzz a parser, or each in turn, for 10 minutes
cargo xtask gpu-bundle              make target/gpu-bundle, to check and measure a real GPU
cargo xtask generate                regenerate the C headers, docs/ops.md and the PTX";

fn main() -> ExitCode {
    let mut arguments = std::env::args_os().skip(1);
    let task = arguments.next().unwrap_or_default();
    let rest: Vec<_> = arguments.collect();
    let outcome = match task.to_str() {
        Some("run") => run(&rest),
        Some("test") => test(&rest),
        Some("lint") => lint(),
        Some("dist") => dist::stage().and_then(|staged| dist::pack(&staged)),
        Some("wheel") => wheel::build().map(|wheel| println!("{}", wheel.display())),
        Some("bench") => bench(&rest),
        Some("fuzz") => fuzz::run(&rest),
        Some("gpu-bundle") => dist::stage().and_then(|staged| gpu_bundle::make(&staged)),
        Some("generate") => generate(),
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    outcome.map_or_else(
        |error| {
            eprintln!("xtask: {error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn run(arguments: &[OsString]) -> Result<()> {
    let arguments = arguments.strip_prefix(&["--".into()]).unwrap_or(arguments);
    Err(Command::new(dist::stage()?.join("bin/plugdock")).args(arguments).exec())
        .context("cannot run plugdock")
}

fn test(arguments: &[OsString]) -> Result<()> {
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

fn lint() -> Result<()> {
    cargo(["fmt", "--all", "--check"]).run()?;
    cargo(["fmt", "--check", "--manifest-path", "benches/candle/Cargo.toml"]).run()?;
    cargo(["clippy", "--workspace", "--all-targets", "--locked"])
        .args(["--features=plugdock-fuzz/libfuzzer", "--", "-D", "warnings"])
        .run()?;
    cargo([
        "doc",
        "--no-deps",
        "--locked",
        "-p",
        "plugdock",
        "-p",
        "plugdock-sdk",
        "-p",
        "plugdock-wire",
        "-p",
        "plugdock-graph",
        "-p",
        "plugdock-tensorflow",
    ])
    .env("RUSTDOCFLAGS", "-D warnings")
    .run()?;
    let tools = python::environment()?;
    let tool = |name, arguments: &[&str]| {
        Command::new(tools.join(name)).args(arguments).current_dir(root()).run()
    };
    tool("ruff", &["check", "--no-cache"])?;
    tool("ruff", &["format", "--check", "--no-cache"])?;
    tool("mypy", &[])
}

fn bench(filters: &[OsString]) -> Result<()> {
    let staged = dist::stage()?;
    cargo(["build", "--release", "--locked", "-p", "plugdock-bench", "-p", "plugdock-null-plugin"])
        .run()?;
    let wants = |group: &str| {
        let filter = filters.first().map(|filter| filter.to_string_lossy()).unwrap_or_default();
        group.starts_with(&*filter) || filter.starts_with(group)
    };
    if wants("device") || wants("wire-minilm") || wants("scale") {
        python::download_model(&python::environment()?.join("python"))?;
    }
    if wants("device-add") {
        cargo([
            "build",
            "--release",
            "--locked",
            "--manifest-path",
            "benches/candle/Cargo.toml",
            "--target-dir",
        ])
        .arg(shell::target()?.join("candle"))
        .run()?;
    }
    if wants("python") || wants("scale-remote") {
        wheel::install_for_benchmarks()?;
        servers::minio()?;
    }
    if wants("tensorflow") || wants("scale-remote") {
        python::environment()?;
        servers::minio()?;
    }
    if wants("cloud") {
        python::peers()?;
        anyhow::ensure!(
            servers::minio()? && servers::s5cmd()?,
            "the cloud benchmarks need micromamba"
        );
    }
    Command::new(shell::target()?.join("release/plugdock-bench")).arg(staged).args(filters).run()
}

fn generate() -> Result<()> {
    Command::new(python::environment()?.join("python"))
        .args(["compile.py", "ptx"])
        .current_dir(root().join("plugins/cuda"))
        .run()?;
    let text = cargo(["run", "--quiet", "-p", "plugdock-header"]).read()?;
    std::fs::write(root().join("abi/raw/include/plugdock_plugin.h"), text)?;
    let text = cargo(["run", "--quiet", "-p", "plugdock-header", "embedding"]).read()?;
    std::fs::write(root().join("host/capi/include/plugdock.h"), text)?;
    let text = cargo(["run", "--quiet", "-p", "plugdock", "--example", "op_reference"]).read()?;
    Ok(std::fs::write(root().join("docs/ops.md"), text)?)
}
