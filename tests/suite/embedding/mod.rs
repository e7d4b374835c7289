//! The host inside other programs.

mod c;
mod installing;
pub mod python;

use crate::support::*;

/// The snippets in one language of a page of the manual.
pub fn snippets(page: &str, language: &str) -> Vec<String> {
    let text = std::fs::read_to_string(build::root().join("docs").join(page)).unwrap();
    let blocks =
        text.split("```").filter_map(|part| part.strip_prefix(language)?.strip_prefix('\n'));
    let blocks: Vec<_> = blocks.map(str::to_owned).collect();
    assert!(!blocks.is_empty(), "{page} has no snippet in {language}");
    blocks
}

/// Runs a script that stops at its first failure, with the environment's tools at hand.
fn shell(scratch: &Scratch, script: &str) -> std::process::Command {
    let mut command = scratch.command("sh");
    let path = std::env::var_os("PATH").unwrap();
    let path = std::env::join_paths([tool("")].into_iter().chain(std::env::split_paths(&path)));
    command.args(["-ec", script]).env("PATH", path.unwrap());
    command
}
