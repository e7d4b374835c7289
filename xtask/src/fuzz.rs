//! Coverage-guided fuzzing of the targets in `tests/fuzz`, on the stable compiler.

use crate::shell::{Run, cargo, target};
use anyhow::{Result, ensure};
use std::ffi::OsString;
use std::process::Command;

const COVERAGE: [&str; 5] = [
    "-Cpasses=sancov-module",
    "-Cllvm-args=-sanitizer-coverage-level=4",
    "-Cllvm-args=-sanitizer-coverage-inline-8bit-counters",
    "-Cllvm-args=-sanitizer-coverage-pc-table",
    "-Cllvm-args=-sanitizer-coverage-trace-compares",
];

pub(crate) fn run(arguments: &[OsString]) -> Result<()> {
    let argument = |index: usize| arguments.get(index).and_then(|text| text.to_str());
    let home = target()?.join("fuzz");
    // Naming the platform keeps the flags from build scripts, which have no libFuzzer.
    let platform = format!("{}-unknown-linux-gnu", std::env::consts::ARCH);
    cargo("build --locked --profile=fuzz -p plugdock-fuzz --features=libfuzzer")
        .args(["--target", &platform, "--target-dir"])
        .arg(&home)
        .env("RUSTFLAGS", COVERAGE.join(" "))
        .run()?;
    let fuzzer = || {
        let mut command = Command::new(home.join(&platform).join("fuzz/plugdock-fuzz"));
        command.current_dir(&home);
        command
    };
    // Without a target it writes each one's seeds to `corpus/NAME`, and prints the names.
    let names = fuzzer().read()?;
    let chosen: Vec<_> =
        names.lines().filter(|name| argument(0).is_none_or(|only| only == *name)).collect();
    ensure!(!chosen.is_empty(), "the targets are:\n{names}");
    chosen.into_iter().try_for_each(|name| {
        fuzzer()
            .env("PLUGDOCK_FUZZ", name)
            .arg(format!("-max_total_time={}", argument(1).unwrap_or("600")))
            .arg(format!("-artifact_prefix={}/{name}-", home.display()))
            .args([
                "-timeout=10",
                "-print_final_stats=1",
                "-verbosity=0",
                &format!("corpus/{name}"),
            ])
            .run()
    })
}
