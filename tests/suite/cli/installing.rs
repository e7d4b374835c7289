//! The two ways to get the command.

use crate::support::*;

fn assert_works(scratch: &Scratch, program: &str, origin: &str) {
    let run =
        |line: &str| scratch.command(scratch.path(program)).args(line.split(' ')).succeeds().json();
    assert_eq!(run("plugins --json")["plugins"][0]["origin"], origin);
    scratch
        .write("sample", std::fs::read(build::root().join("examples/sample.safetensors")).unwrap());
    assert_eq!(run("tensors --json sample")[3]["mean"], 7.5);
    scratch.command(scratch.path(program)).args(["new", "filesystem", origin]).succeeds();
    build::outside_cargo(&scratch.path(origin)).arg("build").succeeds();
    let library = build::outside_target().join(format!("debug/lib{}.so", origin.replace('-', "_")));
    scratch.command(scratch.path(program)).arg("check").arg(library).succeeds();
}

#[test]
#[cfg_attr(not(full), ignore = "needs a release build: cargo xtask test --full")]
fn the_tarball_works_anywhere_and_only_through_its_libraries() {
    let (scratch, tarball) =
        (Scratch::new(), build::cargo(build::root()).args(["xtask", "dist"]).succeeds().text());
    scratch.command("tar").args(["--strip-components=1", "-xf", tarball.trim()]).succeeds();
    assert_works(&scratch, "bin/plugdock", "discovered");
    assert!(scratch.read("include/plugdock_plugin.h") == plugdock::sdk::abi::C_HEADER.as_bytes());
    std::fs::remove_dir_all(scratch.path("lib")).unwrap();
    scratch
        .command(scratch.path("bin/plugdock"))
        .arg("ls")
        .fails(&["no plugin serves the scheme `file`"]);
}

#[test]
#[cfg_attr(not(full), ignore = "needs a release build: cargo xtask test --full")]
fn cargo_installs_the_latest_commit_from_git() {
    let (scratch, url) = (Scratch::new(), format!("file://{}", build::root().display()));
    let mut install = build::cargo(scratch.root());
    install
        .args(["install", "--locked", "--git", &url, "plugdock-cli", "--root", "."])
        .env("CARGO_TARGET_DIR", build::outside_target().join("install"))
        .succeeds();
    assert_works(&scratch, "bin/plugdock", "built-in");
}
