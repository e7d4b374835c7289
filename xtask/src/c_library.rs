//! `libplugdock` in the staged tree, with what compilers and build systems need of it.

use crate::dist::install;
use crate::shell::{Run, root};
use anyhow::{Context, Result};
use std::fs;
use std::path::Path;
use std::process::Command;

pub(crate) fn stage(built: &Path, staged: &Path) -> Result<()> {
    let (lib, capi) = (staged.join("lib"), root().join("host/capi"));
    install(&capi.join("include/plugdock.h"), &staged.join("include"), 0o644)?;
    install(&built.join("libplugdock_c.so"), &lib, 0o755)?;
    fs::rename(lib.join("libplugdock_c.so"), lib.join("libplugdock.so.1"))?;
    std::os::unix::fs::symlink("libplugdock.so.1", lib.join("libplugdock.so"))?;
    seal_archive(&built.join("libplugdock_c.a"), &lib)?;

    let version = Command::new(staged.join("bin/plugdock")).arg("--version").read()?;
    let version = version.split_whitespace().last().context("the command has no version")?;
    for (name, directory) in [
        ("plugdock.pc", "pkgconfig"),
        ("plugdockConfig.cmake", "cmake/plugdock"),
        ("plugdockConfigVersion.cmake", "cmake/plugdock"),
    ] {
        install(&capi.join("package").join(name), &lib.join(directory), 0o644)?;
        let path = lib.join(directory).join(name);
        fs::write(&path, fs::read_to_string(&path)?.replace("@VERSION@", version))?;
    }
    Ok(())
}

/// Cargo's archive exports all of Rust's runtime, which would clash with another Rust library in the program. This
/// makes one object of what our functions need, and keeps only their names.
fn seal_archive(archive: &Path, lib: &Path) -> Result<()> {
    let exported = Command::new("nm")
        .args(["--dynamic", "--defined-only", "--format=just-symbols"])
        .arg(lib.join("libplugdock.so.1"))
        .read()?;
    let object = lib.join("plugdock.o");
    Command::new("ld")
        .args(["--relocatable", "--gc-sections", "--force-group-allocation", "--strip-debug", "-o"])
        .arg(&object)
        .args(exported.lines().map(|name| format!("--undefined={name}")))
        .arg(archive)
        .run()?;
    Command::new("objcopy")
        .args(["--remove-section=.llvmbc", "--remove-section=.llvmcmd", "--strip-unneeded"])
        .args(exported.lines().map(|name| format!("--keep-global-symbol={name}")))
        .arg(&object)
        .run()?;
    Command::new("ar").arg("crsD").arg(lib.join("libplugdock.a")).arg(&object).run()?;
    Ok(fs::remove_file(object)?)
}
