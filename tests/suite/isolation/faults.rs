//! Each way for a worker to die becomes an error, and the next call works.

use super::{Workers, misbehaving};
use crate::devices::vector;
use crate::support::*;
use plugdock::{Code, Files, Observer, Result, WriteMode};
use std::sync::Arc;
use std::time::{Duration, Instant};

const HANG: u64 = 103;
const WAIT_FOR_CANCEL: u64 = 109;
const QUICK: (&str, &str) = ("isolation.grace", "200ms");

fn read_at(files: &Files, offset: u64) -> Result<usize> {
    files.open("fixture://file")?.read_at(offset, &mut [0; 16])
}

struct CancelAt(Instant);

impl Observer for CancelAt {
    fn is_cancelled(&self) -> bool {
        Instant::now() >= self.0
    }
}

fn cancelling_soon(files: &Files) -> Files {
    files.clone().with_observer(Arc::new(CancelAt(Instant::now() + Duration::from_millis(500))))
}

#[test]
fn a_fault_is_an_error_that_names_the_plugin_and_the_cause() {
    let (workers, fixture) = (Workers::new(), misbehaving(&[]));
    let files = workers.isolating(&fixture, &[("plugin.fixture.memory", "128MiB")]).files();
    for (round, (offset, code, cause)) in [
        (100, Code::Unavailable, "died of SIGSEGV"),
        (101, Code::Unavailable, "died of SIGABRT"),
        (102, Code::Unavailable, "exited with code 3"),
        (104, Code::ResourceExhausted, "over its cap of 128 MiB"),
        (105, Code::Internal, "broke the protocol"),
        (106, Code::Internal, "broke the protocol"),
        (108, Code::Unavailable, "died of SIG"),
    ]
    .into_iter()
    .enumerate()
    {
        let bystander = files.open("fixture://file").unwrap();
        assert_fails(
            read_at(&files, offset),
            code,
            &["cannot read fixture://file (plugin fixture)", cause],
        );
        assert_fails(bystander.read_at(0, &mut [0]), Code::Unavailable, &["lost earlier", cause]);
        assert_eq!(files.read("fixture://file").unwrap(), b"version 1.0");
        assert_fails(bystander.stat(), Code::Unavailable, &["lost earlier"]);
        assert_eq!((workers.started().len(), workers.left().len()), (round + 2, 1));
    }
}

#[test]
fn a_hang_ends_with_the_deadline_the_timeout_or_a_cancellation() {
    let (workers, fixture) = (Workers::new(), misbehaving(&[]));
    let files = workers.isolating(&fixture, &[QUICK]).files();
    // The second stops the whole process.
    for offset in [HANG, 107] {
        let hurried = files.clone().with_timeout(Duration::from_millis(500));
        assert_fails(
            read_at(&hurried, offset),
            Code::DeadlineExceeded,
            &["(plugin fixture)", "hung", "its deadline"],
        );
        assert_eq!(read_at(&files, 0), Ok(11));
    }
    std::thread::scope(|scope| {
        let bystander = scope.spawn(|| read_at(&files, WAIT_FOR_CANCEL));
        assert_fails(
            read_at(&cancelling_soon(&files), HANG),
            Code::Cancelled,
            &["hung", "cancelled"],
        );
        assert_fails(bystander.join().unwrap(), Code::Unavailable, &["hung"]);
    });
    assert!(workers.left().is_empty());

    let files = workers.isolating(&fixture, &[QUICK, ("plugin.fixture.timeout", "2s")]).files();
    assert_fails(read_at(&files, HANG), Code::DeadlineExceeded, &["hung", "the timeout of 2s"]);
}

#[test]
fn a_call_that_stops_when_it_is_told_keeps_its_worker() {
    let (workers, fixture) = (Workers::new(), misbehaving(&[]));
    let files = workers
        .isolating(&fixture, &[("isolation.timeout", "2s"), ("isolation.grace", "1m")])
        .files();
    let bystander = files.open("fixture://file").unwrap();
    assert_fails(read_at(&cancelling_soon(&files), WAIT_FOR_CANCEL), Code::Cancelled, &[]);
    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| read_at(&files, WAIT_FOR_CANCEL));
        // Meanwhile, others go on.
        while !waiting.is_finished() {
            assert_eq!(bystander.read_at(0, &mut [0; 4]), Ok(4));
            std::thread::sleep(Duration::from_millis(10));
        }
        assert_fails(
            waiting.join().unwrap(),
            Code::DeadlineExceeded,
            &["no progress within the timeout of 2s"],
        );
    });
    assert_eq!(workers.started().len(), 1);
}

#[test]
fn a_library_that_crashes_or_hangs_as_it_loads_is_refused() {
    for (statement, code, cause) in [
        ("misbehave(SEGFAULT, call)", Code::Unavailable, "SIGSEGV"),
        ("misbehave(HANG, call)", Code::DeadlineExceeded, "hung"),
    ] {
        let (workers, fixture) = (Workers::new(), misbehaving(&[("ON_ENTRY", statement)]));
        let host = workers
            .host(&[], &[QUICK, ("plugin.fixture.isolate", "true"), ("isolation.timeout", "2s")]);
        assert_fails(load(&host, &fixture.path), code, &["cannot load", "libfixture.so", cause]);
        assert!(host.plugins().len() == 2 && workers.left().is_empty());
        // The name is still free for a build that works.
        let sound = Fixture::new(&[]);
        load(&host, &sound.path).unwrap();
        assert_eq!(read_at(&host.files(), 0), Ok(11));
    }
}

#[test]
fn a_worker_that_keeps_dying_is_started_ever_more_slowly() {
    let (workers, fixture) =
        (Workers::new(), misbehaving(&[("ON_STAT", "misbehave(SEGFAULT, call)")]));
    let (files, started) = (workers.isolating(&fixture, &[]).files(), Instant::now());
    for _ in 0..7 {
        assert_fails(files.stat("fixture://file"), Code::Unavailable, &["SIGSEGV"]);
    }
    // The pauses from the second start on, less the first, which began before the clock did.
    assert!(started.elapsed() >= Duration::from_millis(50 + 100 + 200 + 400 + 800));
    assert_eq!(workers.started().len(), 7);
}

#[test]
fn a_write_that_was_cut_off_is_neither_repeated_nor_reported_as_done() -> Result<()> {
    let (workers, scratch) = (Workers::new(), Scratch::with(&["kept=old", "log=first"]));
    let files = workers.host(&[], &[("plugin.posix.isolate", "true")]).files();
    let (mut replacing, mut appending) = (
        files.open_writer(scratch.path("kept"), WriteMode::Replace)?,
        files.open_writer(scratch.path("log"), WriteMode::Append)?,
    );
    replacing.write_all(b"new")?;
    appending.write_all(b" second")?;
    appending.sync()?;
    workers.kill_latest_and_wait();

    assert_fails(replacing.commit(), Code::Unavailable, &["(plugin posix)", "SIGKILL"]);
    assert_fails(appending.write_all(b" third"), Code::Unavailable, &["SIGKILL"]);
    assert_fails(appending.commit(), Code::Unavailable, &[]);
    assert_eq!(scratch.tree(""), ["kept=old", "log=first second"]);
    assert_eq!(workers.started().len(), 1);
    Ok(())
}

#[test]
fn a_device_goes_on_without_its_lost_tensors() -> Result<()> {
    let workers = Workers::new();
    let cpu = workers.host(&[], &[("plugin.cpu.isolate", "true")]).device("cpu")?;
    let old = vector(&cpu, &[1, 2]).neg()?;
    workers.kill_latest_and_wait();

    // The op was prepared in the old worker.
    let new = vector(&cpu, &[3, 4]).neg()?;
    assert_fails(cpu.wait(), Code::Unavailable, &["work may have been lost", "SIGKILL"]);
    cpu.wait()?;
    assert_fails(old.to_vec(), Code::Unavailable, &["cpu:0 (plugin cpu)", "SIGKILL"]);
    assert_fails(new.add(&old), Code::Unavailable, &["lost earlier"]);
    assert_eq!(new.add(&new)?.to_vec()?, [-6, -8]);
    Ok(())
}

#[test]
fn what_a_dead_wrapper_had_open_in_the_host_is_closed() -> Result<()> {
    let (workers, scratch) = (Workers::new(), Scratch::new());
    let host = workers.host(
        &["logging", "mutants"],
        &[("plugin.logging.isolate", "true"), ("plugin.mutants.isolate", "true")],
    );
    let mut writer =
        host.files().open_writer(scratch.uri("mutant", "new"), WriteMode::CreateNew)?;
    writer.write_all(b"unfinished")?;
    assert!(scratch.path("new").exists());
    workers.kill_latest_and_wait();
    // By the time that its caller hears, who may want to start over.
    assert_fails(writer.write_all(b"more"), Code::Unavailable, &["SIGKILL"]);
    assert!(scratch.tree("").is_empty());

    let (cpu, _tensor) = (host.device("cpu")?, vector(&host.device("logging")?, &[0u8; 1 << 20]));
    assert!(cpu.memory_stats()?.in_use >= 1 << 20);
    Workers::kill(workers.started()[0]);
    eventually("the tensor to be freed", || cpu.memory_stats().unwrap().in_use == 0);
    Ok(())
}

#[test]
fn the_command_survives_what_would_have_ended_it() {
    let fixture = misbehaving(&[]);
    let run = |flag| {
        fixture
            .scratch
            .plugdock(&format!("{flag} --plugin lib/libfixture.so cat --range 100: fixture://file"))
            .finish()
    };
    assert_eq!(run("").status.code(), None);
    run("--isolate")
        .expect(1, &["cannot read fixture://file (plugin fixture): its worker died of SIGSEGV"]);
}
