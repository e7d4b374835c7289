//! Building the programs and libraries that are tested.

use super::Finish;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

pub fn cargo(directory: &Path) -> Command {
    let mut command = Command::new(env!("CARGO"));
    // Build scripts watch some of the variables that cargo gives a test.
    for (name, _) in std::env::vars()
        .filter(|(name, _)| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
    {
        command.env_remove(name);
    }
    command.env_remove("OUT_DIR").current_dir(directory);
    command
}

/// Cargo for a project outside the workspace. They all share their dependencies' builds.
pub fn outside_cargo(directory: &Path) -> Command {
    let mut command = cargo(directory);
    command
        .env("CARGO_TARGET_DIR", outside_target())
        .env("CARGO_PROFILE_DEV_DEBUG", "false")
        .env("CARGO_NET_OFFLINE", "true");
    // CI lints the workspace as it builds it.
    command.env_remove("RUSTC_WORKSPACE_WRAPPER").env_remove("RUSTFLAGS");
    command
}

/// For a test of a way to install, and not of speed. Optimising would take a quarter of an hour each time.
pub fn unoptimised<'a>(command: &'a mut Command, target: &str) -> &'a mut Command {
    let settings = [("OPT_LEVEL", "0"), ("LTO", "off"), ("CODEGEN_UNITS", "16")];
    command
        .envs(settings.map(|(name, value)| (format!("CARGO_PROFILE_RELEASE_{name}"), value)))
        .env("CARGO_TARGET_DIR", outside_target().join(target))
}

pub fn scratch_space() -> &'static Path {
    Path::new(env!("CARGO_TARGET_TMPDIR"))
}

pub fn outside_target() -> PathBuf {
    scratch_space().join("outside")
}

/// Set by a test that runs itself again, to what `directory` gave.
pub const PREBUILT: &str = "PLUGDOCK_TEST_PREBUILT";

/// `cargo test` builds neither a `cdylib` nor another package's program, though `cargo xtask test` does.
pub fn directory() -> &'static Path {
    static DIRECTORY: OnceLock<PathBuf> = OnceLock::new();
    DIRECTORY.get_or_init(|| {
        let given = std::env::var_os(PREBUILT).or(std::env::var_os("PLUGDOCK_TEST_BUILT"));
        given.map(PathBuf::from).unwrap_or_else(|| {
            cargo(root()).args(["build", "--workspace", "--locked"]).succeeds();
            scratch_space().with_file_name("debug")
        })
    })
}

/// What `cargo xtask dist` stages, from the debug build.
pub fn tree() -> &'static Path {
    Path::new(option_env!("PLUGDOCK_TEST_TREE").unwrap_or_default())
}

fn built(name: &str) -> PathBuf {
    directory().join(name)
}

pub fn program() -> PathBuf {
    built("plugdock")
}

pub fn example(name: &str) -> PathBuf {
    built(name)
}

pub fn library(name: &str) -> PathBuf {
    built(&format!("libplugdock_{name}_plugin.so"))
}

/// Compiles against the workspace's own build of these crates, which spares building them again.
pub fn rustc(crates: &[&str]) -> Command {
    let mut command = Command::new(Path::new(env!("CARGO")).with_file_name("rustc"));
    command.args(["--edition=2024", "-L"]).arg(directory().join("deps"));
    for name in crates {
        command.arg(format!("--extern={name}={}", built(&format!("lib{name}.rlib")).display()));
    }
    command
}

/// A compiler with the project's warnings, which finds the header.
pub fn compiler(language: &str) -> Command {
    let (program, standard) =
        if language == "c" { ("cc", "-std=c99") } else { ("c++", "-std=c++17") };
    let mut command = Command::new(program);
    command
        .args([standard, "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", "-x", language, "-I"])
        .arg(root().join("abi/raw/include"));
    command
}

/// See `fixtures/faults.c`.
pub fn fault_injector() -> &'static Path {
    static LIBRARY: OnceLock<PathBuf> = OnceLock::new();
    LIBRARY.get_or_init(|| {
        let library = scratch_space().join("libfaults.so");
        compiler("c")
            .arg(root().join("tests/fixtures/faults.c"))
            .arg("-o")
            .arg(&library)
            .arg("-ldl")
            .succeeds();
        library
    })
}
