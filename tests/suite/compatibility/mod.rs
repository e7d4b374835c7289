//! The two promises: programs keep working, and stored data keeps opening. Each guard is also shown a planted break,
//! which it must notice. What they guard is in `tests/frozen`.

mod facts;
mod growth;
mod headers;
mod interfaces;
mod layouts;
mod mixed;
mod programs;
mod programs_1_1;
mod release;
mod stored;

use crate::support::*;
use std::path::{Path, PathBuf};

fn frozen(name: &str) -> PathBuf {
    build::root().join("tests/frozen/1.0").join(name)
}

fn frozen_1_1(name: &str) -> PathBuf {
    build::root().join("tests/frozen/1.1").join(name)
}

/// The frozen file of this name, from whichever release has it.
fn c_source(name: &str) -> PathBuf {
    let file = format!("c/{name}.c");
    Some(frozen(&file)).filter(|path| path.exists()).unwrap_or(frozen_1_1(&file))
}

/// A copy of a built file, as if its source had said `new` wherever it says `old`.
fn planted(scratch: &Scratch, original: &Path, old: &str, new: &str) -> PathBuf {
    assert_eq!(old.len(), new.len());
    let copy = scratch.path(original.file_name().unwrap());
    // By another process: a file that this one writes stays busy in the children of other tests.
    let script = "cp \"$1\" \"$2\"; LC_ALL=C sed -i \"$3\" \"$2\"; ! cmp -s \"$1\" \"$2\"";
    scratch.script("", script).args([original, &copy]).arg(format!("s,{old},{new},g")).succeeds();
    copy
}

/// One of the frozen C plugins, built with the headers in `include`.
fn c_plugin(scratch: &Scratch, name: &str, include: &Path) -> PathBuf {
    let library = scratch.path(format!("lib{name}.so"));
    let mut cc = scratch.command("cc");
    cc.args(["-std=c99", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", "-pthread", "-I"]);
    cc.arg(include).arg(c_source(name)).arg("-o").arg(&library).succeeds();
    library
}

/// The whole compliance suite on a plugin, by today's command.
fn check(scratch: &Scratch, library: &Path) -> Outcome {
    let mut command = scratch.plugdock("check --timeout 300s");
    if library.to_string_lossy().contains("frozen11") {
        command.args(["--device", "kept_chip", "--root", "kept://"]);
    } else if library.to_string_lossy().contains("frozen") {
        command.args(["--device", "frozen_chip", "--root", &scratch.uri("frozen", "")]);
    }
    command.arg(library).finish()
}
