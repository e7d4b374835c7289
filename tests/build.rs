//! Finds out what this machine offers, so that a test which cannot run is reported as skipped.

use std::process::Command;

fn main() {
    for (flag, variable) in [
        ("has_python", "PLUGDOCK_TEST_PYTHON"),
        ("has_model", "PLUGDOCK_TEST_MODEL"),
        ("full", "PLUGDOCK_TEST_DIST"),
        ("has_minio", "PLUGDOCK_TEST_MINIO"),
        ("has_azurite", "PLUGDOCK_TEST_AZURITE"),
    ] {
        println!("cargo::rerun-if-env-changed={variable}");
        declare(flag, std::env::var_os(variable).is_some());
    }
    let out = std::env::var("OUT_DIR").expect("cargo sets it");
    let succeeds = |script| {
        Command::new("sh")
            .args(["-c", script])
            .current_dir(&out)
            .output()
            .is_ok_and(|output| output.status.success())
    };
    declare("has_mounts", succeeds("unshare -rm mount -t tmpfs none ."));
    let xfs = "truncate -s 300M disk && mkfs.xfs -f disk && unshare -m mount -o loop disk .; ok=$?; rm -f disk; exit $ok";
    declare("has_xfs", succeeds(xfs));
}

fn declare(flag: &str, is_set: bool) {
    println!("cargo::rustc-check-cfg=cfg({flag})");
    if is_set {
        println!("cargo::rustc-cfg={flag}");
    }
}
