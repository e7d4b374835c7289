//! The plugins and the embedders that were written for 1.0.

use super::{c_plugin, c_source, check, frozen, planted};
use crate::embedding::python::package_in;
use crate::support::*;
use std::path::Path;

#[test]
fn the_c_plugins_pass_when_built_with_their_own_header_or_with_todays() {
    for include in [frozen("include"), build::root().join("abi/raw/include")] {
        for name in ["cfs", "cmatmul"] {
            let scratch = Scratch::new();
            check(&scratch, &c_plugin(&scratch, name, &include)).expect(0, &[]);
        }
    }
}

#[test]
fn a_c_plugin_fails_if_its_header_and_the_host_disagree() {
    let (scratch, header) =
        (Scratch::new(), std::fs::read_to_string(frozen("include/plugdock_plugin.h")).unwrap());
    // As in TensorFlow 2.22: two entries change places, and no number changes.
    let swapped = header.replace("(*delete_file)", "(*swap)");
    let swapped =
        swapped.replace("(*create_dirs)", "(*delete_file)").replace("(*swap)", "(*create_dirs)");
    scratch.write("plugdock_plugin.h", swapped);
    let outcome = check(&scratch, &c_plugin(&scratch, "cfs", scratch.root()));
    assert_mentions(&outcome.expect(1, &[]).text(), &["FAILED"]);
}

/// Builds it with the headers in `include`, and runs it with the `libplugdock.so.1` in `lib`.
pub(super) fn run_c_embedder(name: &str, include: &[&Path], lib: &Path) -> Outcome {
    let (scratch, tree) = (Scratch::new(), build::tree());
    let mut cc = scratch.command("cc");
    cc.args(["-std=c99", "-Wall", "-Wextra", "-Werror", "-pthread"]);
    cc.args(include.iter().map(|directory| format!("-I{}", directory.display())));
    cc.arg(c_source(name)).arg(tree.join("lib/libplugdock.so")).succeeds();
    let argument = match name {
        "capi" => tree.join("lib/plugdock"),
        "capi_graphs" => build::library("pair"),
        _ => build::library("frozen11"),
    };
    let mut program = scratch.command(scratch.path("a.out"));
    program.env("LD_LIBRARY_PATH", lib).env("PLUGDOCK_PATH", tree.join("lib/plugdock"));
    program.arg(argument).finish()
}

#[test]
#[cfg_attr(not(has_tree), ignore = "needs the tree that cargo xtask test stages")]
fn the_c_embedders_run_when_built_with_their_own_headers_or_with_todays() {
    let (lib, scratch) = (build::tree().join("lib"), Scratch::new());
    for include in [frozen("include"), build::tree().join("include")] {
        for name in ["capi", "capi_graphs"] {
            run_c_embedder(name, &[&include], &lib).expect(0, &[]);
        }
    }
    planted(&scratch, &lib.join("libplugdock.so.1"), "plugdock_files_move", "plugdock_files_push");
    run_c_embedder("capi", &[&frozen("include")], scratch.root())
        .expect(127, &["plugdock_files_move"]);
}

/// That it builds is the other half, which `release` shows a break.
#[test]
fn the_rust_plugin_passes() {
    check(&Scratch::new(), &build::library("frozen")).expect(0, &[]);
}

#[test]
fn the_rust_embedder_runs() {
    let libraries = ["cpu", "frozen"].map(build::library);
    Scratch::new().command(build::example("plugdock-frozen-embedder")).args(libraries).succeeds();
}

#[test]
#[cfg_attr(not(has_package), ignore = "needs the package that cargo xtask test stages")]
fn the_python_program_runs() {
    let program = |scratch: &Scratch| {
        let mut python = package_in(scratch, &tool("python"));
        python.arg(frozen("program.py")).arg(build::library("frozen"));
        python
    };
    program(&Scratch::new()).succeeds();

    let scratch = Scratch::new();
    let script = "cp -rL \"$1\" package; sed -i 's/def read_ranges/def read_many/' package/plugdock/_host.py";
    scratch
        .script("", script)
        .arg(option_env!("PLUGDOCK_TEST_PACKAGE").unwrap_or_default())
        .succeeds();
    program(&scratch).env("PYTHONPATH", scratch.path("package")).fails(&["read_ranges"]);
}
