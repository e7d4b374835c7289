//! The manual's snippets, and a shell to run them in.

use super::{Scratch, build, tool};
use std::process::Command;

/// The snippets in one language of a page of the manual.
pub fn snippets(page: &str, language: &str) -> Vec<String> {
    let text = std::fs::read_to_string(build::root().join("docs").join(page)).unwrap();
    let blocks =
        text.split("```").filter_map(|part| part.strip_prefix(language)?.strip_prefix('\n'));
    let blocks: Vec<_> = blocks.map(str::to_owned).collect();
    assert!(!blocks.is_empty(), "{page} has no snippet in {language}");
    blocks
}

/// Runs a script that stops at its first failure, with the command and the environment's tools at hand.
pub fn shell(scratch: &Scratch, script: &str) -> Command {
    let (mut command, path) = (scratch.command("sh"), std::env::var_os("PATH").unwrap());
    let ours = [build::directory().into(), tool("")];
    let path = std::env::join_paths(ours.into_iter().chain(std::env::split_paths(&path)));
    command.args(["-ec", script]).env("PATH", path.unwrap());
    command
}

/// Likewise, with cargo. Its projects have their own `target`, and share their dependencies' builds.
pub fn shell_with_cargo(scratch: &Scratch, script: &str) -> Command {
    let mut command = shell(scratch, script);
    let home = |name: &str, default| {
        std::env::var_os(name).unwrap_or_else(|| std::env::home_dir().unwrap().join(default).into())
    };
    command
        .env("CARGO_HOME", home("CARGO_HOME", ".cargo"))
        .env("RUSTUP_HOME", home("RUSTUP_HOME", ".rustup"));
    command.envs([("CARGO_PROFILE_DEV_DEBUG", "false"), ("CARGO_NET_OFFLINE", "true")]);
    command.env("CARGO_BUILD_BUILD_DIR", build::outside_target());
    command
}
