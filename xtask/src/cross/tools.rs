//! The compilers and emulators for a platform that this machine is not.

use crate::platform::{Platform, System};
use crate::servers;
use crate::shell::{Run, root, target};
use anyhow::{Context, Result};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

pub(super) struct Tools {
    /// The C compiler, which also links.
    pub(super) compiler: PathBuf,
    pub(super) archiver: PathBuf,
    /// What the names of the other programs for object files start with.
    pub(super) binutils: &'static str,
}

/// Installs those of Debian's packages that are missing. Each comes with a program or a file that it has.
pub(super) fn install_from_debian(packages: &[(&str, &str)]) -> Result<()> {
    let missing = packages.iter().filter(|(_, file)| !Path::new("/usr").join(file).exists());
    let missing = Vec::from_iter(missing.map(|(package, _)| *package));
    let apt = |line: &str| {
        Command::new("apt-get").args(line.split(' ')).env("DEBIAN_FRONTEND", "noninteractive").run()
    };
    if missing.is_empty() {
        return Ok(());
    }
    let names = missing.join(" ");
    apt("update -qq")
        .and_then(|()| apt(&format!("install -qqy --no-install-recommends {names}")))
        .with_context(|| format!("install these as root first: {names}"))
}

fn directory() -> Result<PathBuf> {
    let directory = target()?.join("cross/tools");
    Ok(fs::create_dir_all(&directory).map(|()| directory)?)
}

/// A program that runs a line of shell. Cargo and the `cc` crate take a program, but no arguments for it.
fn script(name: &str, line: &str) -> Result<PathBuf> {
    let path = directory()?.join(name);
    fs::write(&path, format!("#!/bin/sh\n{line}\n"))?;
    Ok(crate::sys::set_mode(&path, 0o755).map(|()| path)?)
}

pub(super) fn for_building(platform: Platform) -> Result<Tools> {
    let binutils = match platform.system {
        System::Linux => {
            install_from_debian(&[
                ("gcc-aarch64-linux-gnu", "bin/aarch64-linux-gnu-gcc"),
                ("libc6-dev-arm64-cross", "aarch64-linux-gnu/include/stdio.h"),
            ])?;
            "aarch64-linux-gnu-"
        }
        System::Windows => {
            install_from_debian(&[("gcc-mingw-w64-x86-64-win32", "bin/x86_64-w64-mingw32-gcc")])?;
            "x86_64-w64-mingw32-"
        }
        System::MacOs => {
            let zig = servers::zig()?.context("micromamba is needed to install zig")?;
            let run = |script_name| {
                format!(
                    "ZIG='{}' exec sh '{}' \"$@\"",
                    zig.display(),
                    root().join("xtask").join(script_name).display()
                )
            };
            return Ok(Tools {
                compiler: script("aarch64-macos-cc", &run("zig-cc.sh"))?,
                archiver: script(
                    "aarch64-macos-ar",
                    &format!("exec '{}' ar \"$@\"", zig.display()),
                )?,
                binutils: "",
            });
        }
    };
    Ok(Tools {
        compiler: format!("{binutils}gcc").into(),
        archiver: format!("{binutils}ar").into(),
        binutils,
    })
}

/// A program that runs one of the platform's, if there is any.
pub(super) fn emulator(platform: Platform, tools: &Tools) -> Result<Option<PathBuf>> {
    match platform.system {
        System::MacOs => Ok(None),
        System::Linux => {
            install_from_debian(&[("qemu-user", "bin/qemu-aarch64")])?;
            script("qemu", "exec qemu-aarch64 -L /usr/aarch64-linux-gnu \"$@\"").map(Some)
        }
        System::Windows => wine(tools).map(Some),
    }
}

fn wine(tools: &Tools) -> Result<PathBuf> {
    install_from_debian(&[("wine", "bin/wine"), ("wine64", "lib/wine/wine64")])?;
    let prefix = directory()?.join("windows");
    // Without these overrides, Wine would offer to download .NET and a browser.
    let settings = "WINEDEBUG=-all WINEDLLOVERRIDES=mscoree,mshtml= LC_ALL=C.UTF-8";
    let wine = script(
        "wine",
        &format!("WINEPREFIX='{}' {settings} exec /usr/lib/wine/wine64 \"$@\"", prefix.display()),
    )?;
    let random = prefix.join("drive_c/windows/system32/bcryptprimitives.dll");
    if !random.exists() {
        Command::new(&wine).arg("wineboot").run()?;
    }
    if !random.exists() {
        let mut compiler = Command::new(&tools.compiler);
        compiler
            .args(["-Wall", "-Wextra", "-Werror", "-shared"])
            .arg(root().join("xtask/bcryptprimitives.c"));
        compiler.args(["-ladvapi32", "-o"]).arg(random).run()?;
    }
    Ok(wine)
}
