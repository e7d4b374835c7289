//! TensorFlow both ways.

mod gcs;
mod inside;
mod loading;

use crate::support::*;
use std::path::PathBuf;

/// `fixtures/tensorflow_plugin.c`, as `libdemo.so` in the scratch directory.
pub fn demo(scratch: &Scratch, flags: &[&str]) -> PathBuf {
    let source = build::root().join("tests/fixtures/tensorflow_plugin.c");
    build::compiler("c")
        .arg(source)
        .args(["-x", "none"])
        .args(flags)
        .arg("-o")
        .arg(scratch.path("libdemo.so"))
        .succeeds();
    scratch.path("libdemo.so")
}
