//! Building for each platform, and running the tests that every platform has.

mod tools;

use crate::platform::{PORTABLE, Platform, System};
use crate::shell::{self, Run, cargo, target};
use crate::{dist, servers, wheel};
use anyhow::{Result, bail};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use tools::Tools;

/// Plugins that the tests load, beside those of the tree.
const FOR_TESTS: [&str; 3] = ["memfs", "meter", "probe"];

struct Build {
    platform: Platform,
    /// Absent if this machine's own will do.
    tools: Option<Tools>,
}

pub(crate) fn run(arguments: &[OsString]) -> Result<()> {
    let words = Vec::from_iter(arguments.iter().map(|word| word.to_str().unwrap_or_default()));
    let platform = Platform::named(words.first().unwrap_or(&""))?;
    match &words[1..] {
        [] => Build::new(platform)?.stage(false).map(|tree| println!("{}", tree.display())),
        ["--test", filters @ ..] => test(platform, filters),
        _ => bail!("only --test, and filters for it, may follow the target"),
    }
}

pub(crate) fn test(platform: Platform, filters: &[&str]) -> Result<()> {
    let build = Build::new(platform)?;
    let tree = build.stage(true)?;
    let emulator =
        build.tools.as_ref().map(|tools| tools::emulator(platform, tools)).transpose()?;
    let compiler = build.tools.as_ref().map_or("gcc".into(), |tools| tools.compiler.clone());
    let mut tests = cargo("test --locked -p plugdock-platform-tests -- --ignored");
    tests
        .env("PLUGDOCK_TEST_TREE", tree)
        .env("PLUGDOCK_TEST_CC", compiler)
        .env("PLUGDOCK_TEST_BUILT", build.built(true)?);
    tests
        .env("PLUGDOCK_TEST_PLATFORM", platform.name)
        .envs(emulator.iter().flatten().map(|path| ("PLUGDOCK_TEST_EMULATOR", path)));
    if emulator == Some(None) {
        eprintln!("xtask: nothing here runs {}, so its files are only read", platform.name);
        tests.arg("files::");
    }
    tests.args(filters).run()
}

/// Has the compiler look at the SDK and the host as each other platform sees them.
pub(crate) fn check_types() -> Result<()> {
    // The standard library for Windows needs it, although nothing is linked.
    tools::install_from_debian(&[("binutils-mingw-w64-x86-64", "bin/x86_64-w64-mingw32-dlltool")])?;
    let mut others = Platform::all().filter(|platform| !platform.is_native());
    others.try_for_each(|platform| {
        Build { platform, tools: None }
            .cargo("clippy --locked -p plugdock -p plugdock-posix")?
            // For MinGW it also fires on those that are `const`.
            .args(["--", "-A", "clippy::missing_const_for_thread_local"])
            .run()
    })
}

impl Build {
    fn new(platform: Platform) -> Result<Self> {
        Ok(Self {
            platform,
            tools: (!platform.is_native()).then(|| tools::for_building(platform)).transpose()?,
        })
    }

    fn cargo(&self, line: &str) -> Result<Command> {
        let Platform { name, system } = self.platform;
        let mut command = if self.platform.is_native() {
            cargo(line)
        } else {
            let rust = servers::rust_for_other_platforms()?;
            let mut command = shell::cargo_at(&rust.join("cargo"), line);
            let path = std::env::var_os("PATH").unwrap_or_default();
            command.env(
                "PATH",
                std::env::join_paths(
                    [rust.clone()].into_iter().chain(std::env::split_paths(&path)),
                )?,
            );
            command.env("RUSTC", rust.join("rustc")).env_remove("LD_LIBRARY_PATH");
            // Nobody but rustup has the standard library for it.
            if system == System::Windows {
                command.env("RUSTC_BOOTSTRAP", "1").arg("-Zbuild-std");
            }
            // zig brings its own, and without one rustc warns that it finds no Xcode.
            if system == System::MacOs {
                command.env("SDKROOT", &rust);
            }
            command
        };
        let flags = if self.platform == PORTABLE {
            "-Dwarnings --cfg=plugdock_portable"
        } else {
            "-Dwarnings"
        };
        command
            .env("RUSTFLAGS", flags)
            .env_remove("RUSTC_WORKSPACE_WRAPPER")
            .env("CARGO_INCREMENTAL", "0");
        command
            .env("CARGO_TARGET_DIR", self.directory()?)
            .args((self.platform != PORTABLE).then(|| format!("--target={name}")));
        if let Some(Tools { compiler, archiver, .. }) = &self.tools {
            let name = name.replace('-', "_");
            command.env(format!("CARGO_TARGET_{}_LINKER", name.to_uppercase()), compiler);
            command.env(format!("CC_{name}"), compiler).env(format!("AR_{name}"), archiver);
        }
        Ok(command)
    }

    fn directory(&self) -> Result<PathBuf> {
        Ok(target()?.join("cross").join(if self.platform == PORTABLE {
            "build-portable"
        } else {
            "build"
        }))
    }

    fn built(&self, is_for_tests: bool) -> Result<PathBuf> {
        let of_target = if self.platform == PORTABLE { "" } else { self.platform.name };
        Ok(self.directory()?.join(of_target).join(if is_for_tests { "debug" } else { "release" }))
    }

    /// The tests cannot wait for a release build, and have a tree of their own.
    fn stage(&self, is_for_tests: bool) -> Result<PathBuf> {
        let (Platform { name, system }, built) = (self.platform, self.built(is_for_tests)?);
        let build = || self.cargo(if is_for_tests { "build" } else { "build --release" });
        let has_python = system != System::Windows && self.platform != PORTABLE;
        // By itself, or the command would get the built-in plugins that this needs.
        if has_python {
            build()?.args(["--locked", "-p", "plugdock-python"]).run()?;
        }
        let more = FOR_TESTS
            .iter()
            .filter(|_| is_for_tests)
            .map(|name| format!("--package=plugdock-{name}-plugin"));
        build()?.args(dist::packages(system)).args(more).run()?;
        let place =
            if is_for_tests { built.join("dist") } else { target()?.join("cross").join(name) };
        let tree = dist::lay_out(
            &built,
            place,
            system,
            self.tools.as_ref().map_or("", |tools| tools.binutils),
        )?;
        if has_python {
            let package = Path::new("lib/python/plugdock");
            wheel::lay_out_package(
                &built.join(system.library("plugdock_python")),
                &tree.join(package),
            )?;
        }
        Ok(tree)
    }
}
