//! The plugins and the embedders that were written for 1.1.

use super::programs::run_c_embedder;
use super::{c_plugin, check, frozen_1_1};
use crate::embedding::python::package_in;
use crate::support::*;
use plugdock::sdk::Path;
use plugdock::{Call, Capabilities, Host};

#[test]
fn the_c_plugin_works_when_built_with_its_own_header_or_with_todays() {
    for include in [frozen_1_1("include"), build::root().join("abi/raw/include")] {
        let scratch = Scratch::new();
        let library = c_plugin(&scratch, "cnote", &include);
        let unset = scratch.plugdock("cat cnote://a --plugin").arg(&library).finish();
        unset.expect(1, &["cnote.home"]);

        let host = Host::builder().option("cnote.home", ".").build().unwrap();
        assert_eq!(load(&host, &library).unwrap()[0].manifest.grants[0].key, "read");
        let (files, call, uri) = (host.files(), Call::new(), "cnote://a");
        assert!(files.capabilities(uri).unwrap().contains(Capabilities::IGNORE_CASE));
        assert_eq!(files.stat_properties(uri).unwrap().1["content-type"], "text/plain");
        assert_eq!(files.open(uri).unwrap().properties().unwrap()["content-type"], "text/plain");
        let (all, path) = (host.as_filesystem(), Path::new(uri));
        assert_eq!(all.space(&call, path).unwrap().total, 9);
        all.open_editor(&call, path).unwrap().write_at(&call, 4, b"v").unwrap();
        assert_eq!(files.read(uri).unwrap(), b"a C vote");
    }
}

#[test]
#[cfg_attr(not(has_tree), ignore = "needs the tree that cargo xtask test stages")]
fn the_c_embedder_runs_when_built_with_its_own_headers_or_with_todays() {
    for include in [frozen_1_1("include"), build::tree().join("include")] {
        run_c_embedder("capi_trees", &[&include], &build::tree().join("lib")).expect(0, &[]);
    }
}

#[test]
fn the_rust_plugin_passes() {
    check(&Scratch::new(), &build::library("frozen11")).expect(0, &[]);
}

#[test]
fn the_rust_embedder_runs() {
    let program = build::example("plugdock-frozen11-embedder");
    Scratch::new().command(program).arg(build::library("frozen11")).succeeds();
}

fn run_python_program(more: &[&str]) {
    let scratch = Scratch::new();
    let mut python = package_in(&scratch, &tool("python"));
    python.arg(frozen_1_1("program.py")).arg(build::library("frozen11")).args(more).succeeds();
}

#[test]
#[cfg_attr(not(has_package), ignore = "needs the package that cargo xtask test stages")]
fn the_python_program_runs() {
    run_python_program(&[]);
}

#[test]
#[cfg_attr(not(all(has_package, has_fuse)), ignore = "needs FUSE, and the staged package")]
fn the_python_program_mounts() {
    run_python_program(&["mount"]);
}
