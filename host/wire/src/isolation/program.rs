//! Finding the program that workers run.

use crate::policy::Isolated;
use plugdock::{Code, Result};
use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

const NAME: &str = "plugdock";

/// `given` is what the embedder has said, if anything.
pub(super) fn command(plugin: &Isolated, given: &[OsString]) -> Result<Command> {
    let (program, arguments) = match (&plugin.worker, given) {
        (Some(program), _) => (program.clone(), &[][..]),
        (None, [program, arguments @ ..]) => (program.into(), arguments),
        (None, []) => (installed()?, &[][..]),
    };
    let mut command = Command::new(program);
    command.args(arguments).arg("worker");
    Ok(command)
}

fn installed() -> Result<PathBuf> {
    let beside = env::current_exe().ok().map(|program| program.with_file_name(NAME));
    let path = env::var_os("PATH").unwrap_or_default();
    // Never the working directory.
    let on_path = env::split_paths(&path)
        .filter(|directory| directory.is_absolute())
        .map(|directory| directory.join(NAME));
    beside.into_iter().chain(on_path).find(|program| program.is_file()).ok_or_else(|| {
        Code::FailedPrecondition.because(
            "its worker is the plugdock command, which is neither beside this program nor on PATH; set isolation.worker",
        )
    })
}
