//! Finds out what this machine offers, so that a test which cannot run is reported as skipped, and
//! takes the manual's snippets out of their pages.

use std::process::Command;

fn main() {
    for (flag, variable) in [
        ("has_python", "PLUGDOCK_TEST_PYTHON"),
        ("has_tree", "PLUGDOCK_TEST_TREE"),
        ("has_package", "PLUGDOCK_TEST_PACKAGE"),
        ("has_model", "PLUGDOCK_TEST_MODEL"),
        ("full", "PLUGDOCK_TEST_DIST"),
        ("has_minio", "PLUGDOCK_TEST_MINIO"),
        ("has_azurite", "PLUGDOCK_TEST_AZURITE"),
    ] {
        println!("cargo::rerun-if-env-changed={variable}");
        declare(flag, std::env::var_os(variable).is_some());
    }
    let out = std::env::var("OUT_DIR").expect("cargo sets it");
    extract_snippet("../docs/devices.md", &format!("{out}/devices_snippet.rs"));
    let succeeds = |script| {
        Command::new("sh")
            .args(["-c", script])
            .current_dir(&out)
            .output()
            .is_ok_and(|output| output.status.success())
    };
    declare("has_mounts", succeeds("unshare -rm mount -t tmpfs none ."));
    declare("has_cuda_driver", succeeds("/sbin/ldconfig -p | grep -q libcuda.so"));
    declare("has_valgrind", succeeds("valgrind --version"));
    let tracing =
        "cc \"$CARGO_MANIFEST_DIR/fixtures/tracer.c\" -o tracer && ./tracer count /bin/true";
    declare("has_tracer", succeeds(tracing));
    let xfs = "truncate -s 300M disk && mkfs.xfs -f disk && unshare -m mount -o loop disk .; ok=$?; rm -f disk; exit $ok";
    declare("has_xfs", succeeds(xfs));
}

/// Makes a block of a page's first Rust snippet, for a test to include.
fn extract_snippet(page: &str, target: &str) {
    println!("cargo::rerun-if-changed={page}");
    let text = std::fs::read_to_string(page).expect("the page exists");
    let snippet = text.split("```").find_map(|part| part.strip_prefix("rust"));
    let block = format!("{{{}}}", snippet.expect("the page has a Rust snippet"));
    std::fs::write(target, block).expect("cargo made the directory");
}

fn declare(flag: &str, is_set: bool) {
    println!("cargo::rustc-check-cfg=cfg({flag})");
    if is_set {
        println!("cargo::rustc-cfg={flag}");
    }
}
