//! The command of 1.0 and today's, working together.

use super::release::{releases, source_of};
use super::{c_plugin, frozen_1_1};
use crate::support::variant::Variant;
use crate::support::*;
use plugdock_test_servers::{TOKEN, Task};
use std::path::Path;

#[test]
#[cfg_attr(not(full), ignore = "builds the release's command: cargo xtask test --full")]
fn plugins_workers_and_servers_of_the_two_releases_mix() {
    let released = Variant(source_of(releases().next().unwrap()));
    build::cargo(released.0.root()).args(["fetch", "--locked"]).succeeds();
    released.cargo(&["build", "--locked", "-p", "plugdock-cli"], &["plugdock"]).expect(0, &[]);
    let (old, new, scratch) = (released.0.path("plugdock"), build::program(), Scratch::new());
    let run = |program: &Path, line: &str| {
        let mut command = scratch.command(program);
        command.args(line.split_whitespace());
        command
    };
    let sample = std::fs::read(build::root().join("examples/sample.safetensors")).unwrap();
    scratch.write("tree/sample", &sample);
    let summary = run(&new, "tensors tree/sample").succeeds().text();

    for (name, filter) in [("posix", ""), ("memfs", ""), ("cpu", "--filter op/Ma")] {
        run(&old, &format!("check --timeout 300s {filter}")).arg(build::library(name)).succeeds();
    }
    let newer = build::library("frozen11");
    run(&old, "check --timeout 300s --device kept_chip --root kept://").arg(newer).succeeds();
    let cat = |library| run(&old, "cat cnote://a --plugin").arg(library).finish();
    assert_eq!(cat(c_plugin(&scratch, "cnote", &frozen_1_1("include"))).text(), "a C note");
    let header = std::fs::read_to_string(frozen_1_1("include/plugdock_plugin.h")).unwrap();
    scratch.write("plugdock_plugin.h", format!("#define PLUGDOCK_OLDEST_HOST_API 2\n{header}"));
    cat(c_plugin(&scratch, "cnote", scratch.root())).expect(1, &["host"]);

    for (index, (ours, theirs)) in [(&old, &new), (&new, &old)].into_iter().enumerate() {
        let mut isolated = format!("--isolate -o isolation.worker={}", theirs.display());
        if theirs == &old {
            run(ours, &format!("{isolated} ls")).fails(&["load it from a library"]);
            for library in ["posix", "cpu"].map(build::library) {
                isolated += &format!(" --plugin {}", library.display());
            }
        }
        for line in ["cp -r tree copy", "mv copy moved", "sync tree synced"].iter().take(2 + index)
        {
            run(ours, &format!("{isolated} {line}")).succeeds();
        }
        assert_eq!(
            run(ours, &format!("{isolated} tensors moved/sample")).succeeds().text(),
            summary
        );
        run(ours, &format!("{isolated} rm -r moved")).succeeds();

        let task = Task::start(&mut run(theirs, "serve"));
        let remote = format!(
            "-o job.worker.tasks={} -o job.worker.token={TOKEN} --device /job:worker/task:0/cpu:0",
            task.address
        );
        assert_eq!(run(ours, &format!("tensors tree/sample {remote}")).succeeds().text(), summary);
    }
    assert_eq!(scratch.read("synced/sample"), sample);
    let confined =
        format!("--sandbox -o isolation.worker={} -o plugin.posix.read=. ls tree", old.display());
    run(&new, &confined).fails(&["sandbox"]);
}
