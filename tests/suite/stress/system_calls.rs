//! Each system call fails in turn, or a kill comes at any point. The data is always whole, at the source or the target.

use crate::support::*;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

const OLD: &[u8] = b"old";
const IN_TREE: [&str; 3] = ["tree/a", "tree/d/b", "tree/d/c"];
/// Makes `far://` another instance for `there`, so that the host does the work and not the plugin.
const FAR: &str = "-o far.scheme=file -o far.root=$PWD/there";

#[derive(Clone, Copy, Debug)]
struct Job {
    line: &'static str,
    /// The calls that the kernel is made to lack: see `fixtures/faults.c`.
    absent: &'static str,
}

const JOBS: [Job; 8] = [
    Job { line: "cp here/file there/file", absent: "" },
    Job { line: "cp here/file there/file", absent: "reflink,copy_file_range,sendfile,tmpfile" },
    Job { line: "cp here/file far://file", absent: "" },
    // A replacing write.
    Job { line: "cp - there/file", absent: "" },
    Job { line: "mv here/file there/file", absent: "reflink" },
    Job { line: "mv here/file far://file", absent: "" },
    Job { line: "mv here/tree there/tree", absent: "reflink" },
    Job { line: "mv here/tree far://tree", absent: "tmpfile" },
];

static CONTENT: LazyLock<Vec<u8>> = LazyLock::new(|| noise(600_000));

static TRACER: LazyLock<PathBuf> = LazyLock::new(|| {
    let (program, mut cc) = (build::scratch_space().join("tracer"), Command::new("cc"));
    cc.args(["-Wall", "-Wextra", "-Werror", "-o"])
        .arg(&program)
        .arg(build::root().join("tests/fixtures/tracer.c"))
        .succeeds();
    program
});

impl Job {
    fn files(self) -> &'static [&'static str] {
        if self.line.contains("tree") { &IN_TREE } else { &["file"] }
    }

    /// Gives how it ended, and whether all had arrived.
    fn run(self, interference: &str) -> (Outcome, bool) {
        let scratch = Scratch::new();
        self.files().iter().for_each(|name| drop(scratch.write(format!("here/{name}"), &*CONTENT)));
        scratch.write("there/file", OLD);
        let (input, line) = (self.files()[0], self.line);
        let mut command = scratch
            .script("", &format!("exec \"$1\" {interference} \"$0\" {line} {FAR} < here/{input}"));
        command
            .arg(&*TRACER)
            .env("LD_PRELOAD", build::fault_injector())
            .env("FAULT_ABSENT", self.absent);
        let (outcome, mut has_arrived) = (command.finish(), true);

        let case = format!("{self:?}, {interference}: {}, {}", outcome.status, outcome.stderr);
        assert!(
            outcome.status.code().is_some_and(|code| code != 125),
            "a hang, or no tracing: {case}"
        );
        for name in self.files() {
            let [source, target] =
                ["here", "there"].map(|side| std::fs::read(scratch.path(side).join(name)).ok());
            let is_whole = |file: &Option<Vec<u8>>| file.as_ref() == Some(&CONTENT);
            let is_as_it_was = target.as_deref() == (*name == "file").then_some(OLD);
            assert!(is_whole(&target) || is_as_it_was, "{name} is damaged at the target: {case}");
            let has_moved = line.starts_with("mv") && source.is_none() && is_whole(&target);
            assert!(is_whole(&source) || has_moved, "{name} is lost: {case}");
            has_arrived &= is_whole(&target) && (has_moved || line.starts_with("cp"));
        }
        assert!(has_arrived || !outcome.status.success(), "it claims success: {case}");
        (outcome, has_arrived)
    }

    fn calls(self) -> usize {
        self.run("count").0.expect(0, &[]).text().trim().parse().unwrap()
    }
}

/// How many calls any command starts with. They touch none of the files.
fn starting_calls() -> usize {
    let scratch = Scratch::new();
    let mut count = scratch.script("", "\"$1\" count \"$0\" plugins | tail -1");
    count.arg(&*TRACER).succeeds().text().trim().parse().unwrap()
}

fn fail_calls(errno: i32, step: usize) {
    // Those fail only for the first job. The count includes the few that end a command.
    let firsts = std::iter::once(1).chain(std::iter::repeat(starting_calls() - 15));
    for (job, first) in JOBS.into_iter().zip(firsts) {
        let fail = |call| job.run(&format!("fail {call} {errno}")).0.status.code();
        let codes: Vec<_> = (first..=job.calls()).step_by(step).map(fail).collect();
        let reported = codes.iter().filter(|code| **code == Some(1)).count();
        assert!(reported > 0 && codes.contains(&Some(0)), "{job:?}: {codes:?}");
        println!("{job:?}: {} calls, {reported} failures of which ended in an error", codes.len());
    }
}

#[test]
#[cfg_attr(not(has_tracer), ignore = "needs ptrace on x86-64")]
fn every_ninth_call_fails_in_turn() {
    fail_calls(libc::EIO, 9);
}

#[test]
#[cfg_attr(
    not(all(full, has_tracer)),
    ignore = "slow, and needs ptrace on x86-64: cargo xtask test --full"
)]
fn each_call_fails_in_turn_in_five_ways() {
    for errno in [libc::EIO, libc::ENOSPC, libc::EINTR, libc::ENOMEM, libc::EACCES] {
        fail_calls(errno, 1);
    }
}

#[test]
#[cfg_attr(not(has_tracer), ignore = "needs ptrace on x86-64")]
fn kills_at_random_points_lose_nothing() {
    let count = if cfg!(full) { 200 } else { 48 };
    let (mut random, mut arrivals) = (fastrand::Rng::with_seed(2026), 0);
    let first = starting_calls();
    for job in JOBS {
        let (calls, mut kills) = (job.calls(), 0);
        while kills < count / JOBS.len() {
            let (outcome, has_arrived) =
                job.run(&format!("kill {} {}", random.usize(first..=calls), random.u32(..200)));
            // Threads make the number of calls vary, so a late kill may find nothing.
            if outcome.status.code() == Some(128 + libc::SIGKILL) {
                (kills, arrivals) = (kills + 1, arrivals + usize::from(has_arrived));
            }
        }
    }
    assert!((1..count).contains(&arrivals), "{arrivals} of the kills came after the work");
}
