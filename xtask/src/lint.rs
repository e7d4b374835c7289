//! The formatters and linters.

use crate::python;
use crate::shell::{Run, cargo, root};
use anyhow::Result;
use std::process::Command;

pub(crate) fn run() -> Result<()> {
    cargo(["fmt", "--all", "--check"]).run()?;
    cargo(["fmt", "--check", "--manifest-path", "benches/candle/Cargo.toml"]).run()?;
    cargo(["clippy", "--workspace", "--all-targets", "--locked"])
        .args(["--features=plugdock-fuzz/libfuzzer", "--", "-D", "warnings"])
        .run()?;
    let documented = ["", "-abi", "-check", "-graph", "-sdk", "-tensorflow", "-wire"];
    cargo(["doc", "--no-deps", "--locked"])
        .args(documented.map(|name| format!("--package=plugdock{name}")))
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
