//! When workers start, end, and hand over to a new build.

use super::{Workers, misbehaving};
use crate::devices::vector;
use crate::support::*;
use plugdock::{Code, Host, PluginInfo, Result};
use std::path::Path;

fn replace(host: &Host, library: &Path) -> Result<Vec<PluginInfo>> {
    // SAFETY: the tests built it.
    unsafe { host.replace(library) }
}

#[test]
fn none_of_the_plugins_code_runs_in_the_host() -> Result<()> {
    let (workers, fixture) = (Workers::new(), Fixture::new(&[]));
    let host = workers.builder().isolate("fixture").mount("twin", "fixture").build()?;
    discover(&host, &[fixture.directory()]);
    assert!(
        workers.started().is_empty() && !host.plugins()[0].loaded && host.plugins()[0].isolated
    );

    let file = host.files().open("fixture://file")?;
    host.files().stat("twin://file")?;
    host.device("fixture")?;
    assert!(workers.started().len() == 1 && host.plugins()[0].loaded);
    assert!(!std::fs::read_to_string("/proc/self/maps")?.contains(fixture.path.to_str().unwrap()));

    drop(host);
    assert_eq!((file.read_at(0, &mut [0; 4])?, workers.left().len()), (4, 1));
    drop(file);
    assert!(workers.left().is_empty());
    assert_eq!(
        fixture.events().join(" "),
        "constructor create create create close destroy destroy destroy"
    );
    Ok(())
}

#[test]
fn a_worker_outlives_the_thread_that_first_used_it() {
    let (workers, fixture) = (Workers::new(), Fixture::new(&[]));
    let open = || workers.isolating(&fixture, &[]).files().open("fixture://file").unwrap();
    let file = std::thread::scope(|scope| scope.spawn(open).join().unwrap());
    std::thread::sleep(std::time::Duration::from_millis(100));
    assert_eq!(file.read_at(0, &mut [0; 4]), Ok(4));
}

#[test]
fn workers_die_with_a_host_that_is_killed() {
    // One hangs, and one has stopped itself, so that it cannot see its socket close.
    for (offset, state) in [(103, "S"), (107, "T")] {
        let fixture =
            misbehaving(&[("ON_READ", "record(\"read\"); return misbehave(offset, call)")]);
        let mut host = fixture
            .scratch
            .plugdock(&format!(
                "--isolate --plugin lib/libfixture.so cat --range {offset}: fixture://file"
            ))
            .start();
        eventually("the read to begin", || fixture.events().contains(&"read".into()));
        let children = std::fs::read_dir(format!("/proc/{}/task", host.id())).unwrap();
        let worker: String = children
            .map(|task| {
                std::fs::read_to_string(task.unwrap().path().join("children")).unwrap_or_default()
            })
            .collect();
        let is_in = |wanted: &str| {
            std::fs::read_to_string(format!("/proc/{}/stat", worker.trim()))
                .ok()
                .map(|stat| stat.contains(&format!(") {wanted} ")))
        };
        eventually("the worker to be stuck", || is_in(state) == Some(true));
        host.kill().unwrap();
        host.wait().unwrap();
        eventually("the worker to die", || is_in("Z") != Some(false));
    }
}

#[test]
fn an_interrupt_of_the_whole_group_leaves_the_worker_to_clean_up() {
    use std::io::Write;
    use std::os::unix::process::{CommandExt, ExitStatusExt};
    let scratch = Scratch::with(&["target=old"]);
    let mut host = scratch.plugdock("--isolate cp - target").process_group(0).start();
    // More than a pipe holds, so the copy has begun.
    host.stdin.as_ref().unwrap().write_all(&noise(1 << 20)).unwrap();
    // SAFETY: it takes no pointer, and the group is our child's.
    unsafe { libc::kill(-(host.id() as i32), libc::SIGINT) };
    let _open = host.stdin.take();
    let outcome = Outcome::of(host);
    assert_eq!((outcome.status.signal(), &*outcome.stderr), (Some(libc::SIGINT), ""));
    assert_eq!(scratch.tree(""), ["target=old"]);
}

#[test]
fn a_new_build_takes_over_while_old_handles_go_on() -> Result<()> {
    let (workers, old, new) =
        (Workers::new(), Fixture::new(&[]), Fixture::new(&[("VERSION", "\"2.0\"")]));
    let host = workers.isolating(&old, &[]);
    let (files, device) = (host.files(), host.device("fixture")?);
    let (file, tensor) = (files.open("fixture://file")?, vector(&device, &[1, 2]));

    // At the same path, which a process that had loaded it could never do.
    std::fs::rename(&new.path, &old.path)?;
    assert_eq!(files.read("fixture://file")?, b"version 1.0");
    assert_eq!(replace(&host, &old.path)?[0].manifest.version, "2.0");
    assert_eq!(
        (files.read("fixture://file")?, &*host.plugins()[2].manifest.version),
        (b"version 2.0".into(), "2.0")
    );
    assert_eq!(vector(&device, &[3]).to_vec()?, [3]);

    let mut buffer = [0; 11];
    file.read_at(0, &mut buffer)?;
    tensor.wait()?;
    assert_eq!((&buffer, tensor.to_vec()?, workers.left().len()), (b"version 1.0", vec![1, 2], 2));
    drop((file, tensor));
    assert_eq!(workers.left(), workers.started()[1..]);

    workers.kill_latest_and_wait();
    assert_eq!(files.read("fixture://file")?, b"version 2.0");
    Ok(())
}

#[test]
fn calls_go_on_through_replacements() {
    let (workers, builds) =
        (Workers::new(), [Fixture::new(&[]), Fixture::new(&[("VERSION", "\"2.0\"")])]);
    let host = workers.isolating(&builds[0], &[]);
    std::thread::scope(|scope| {
        let replacing = scope.spawn(|| {
            (1..=10).for_each(|round| drop(replace(&host, &builds[round % 2].path).unwrap()))
        });
        while !replacing.is_finished() {
            assert!(host.files().read("fixture://file").unwrap().starts_with(b"version "));
        }
    });
    assert_eq!(host.files().read("fixture://file").unwrap(), b"version 1.0");
    assert_eq!(workers.left().len(), 1);
}

#[test]
fn an_old_builds_tensor_is_refused_by_the_new_one() -> Result<()> {
    let workers = Workers::new();
    let host = workers.host(&[], &[("plugin.cpu.isolate", "true")]);
    let cpu = host.device("cpu")?;
    let old = vector(&cpu, &[-1, 2]).abs()?;
    replace(&host, &build::library("cpu"))?;
    assert_fails(old.neg(), Code::FailedPrecondition, &["has been replaced"]);
    assert_eq!(vector(&cpu, &old.to_vec()?).neg()?.to_vec()?, [-1, -2]);

    // Neither a prepared op nor an idle device keeps an old worker.
    let _op = cpu.prepare(&plugdock::OpRequest::new("Neg", [plugdock::DType::I32]))?;
    drop(old);
    replace(&host, &build::library("cpu"))?;
    assert_eq!(workers.left(), workers.started()[2..]);
    Ok(())
}

#[test]
fn a_restart_does_not_take_up_another_version_by_itself() -> Result<()> {
    let (workers, old, new) =
        (Workers::new(), Fixture::new(&[]), Fixture::new(&[("VERSION", "\"2.0\"")]));
    let host = workers.isolating(&old, &[]);
    host.files().stat("fixture://file")?;
    std::fs::rename(&new.path, &old.path)?;
    workers.kill_latest_and_wait();
    assert_fails(
        host.files().stat("fixture://file"),
        Code::FailedPrecondition,
        &["another version"],
    );
    replace(&host, &old.path)?;
    assert_eq!(host.files().read("fixture://file")?, b"version 2.0");
    Ok(())
}

#[test]
fn wrappers_that_have_lent_each_other_tensors_still_end() -> Result<()> {
    let workers = Workers::new();
    let host =
        workers.host(&["logging"], &[("plugin.logging.isolate", "true"), ("twin.type", "logging")]);
    let (one, other) = (host.device("logging")?, host.device("twin")?);
    assert_eq!(vector(&one, &[1]).to(&other)?.to(&one)?.to_vec()?, [1]);
    drop((host, one, other));
    eventually("the worker to end", || workers.left().is_empty());
    Ok(())
}

#[test]
fn a_worker_holds_none_of_the_hosts_descriptors() {
    if !is_alone(|_| ()) {
        return;
    }
    let (mut reader, writer) = std::io::pipe().unwrap();
    // SAFETY: the descriptor is open. This is how C's `pipe` leaves it.
    unsafe { libc::fcntl(std::os::fd::AsRawFd::as_raw_fd(&writer), libc::F_SETFD, 0) };
    let _host = isolating_all(&[]);
    drop(writer);
    let end = std::thread::spawn(move || std::io::Read::read(&mut reader, &mut [0]));
    eventually("the pipe to end", || end.is_finished());
}

#[test]
fn a_build_that_cannot_take_over_changes_nothing() {
    let with_option = "PLUGDOCK_SCHEME(\"fixture\"), PLUGDOCK_OPTION(PLUGDOCK_OPTION_STRING, 0, \"colour\", \"\", \"\")";
    let (workers, old) = (Workers::new(), Fixture::new(&[("RECORDS", with_option)]));
    let host = workers.isolating(&old, &[("fixture.colour", "red")]);
    for (new, code, words) in [
        (
            misbehaving(&[("RECORDS", with_option), ("ON_ENTRY", "misbehave(SEGFAULT, call)")]),
            Code::Unavailable,
            "SIGSEGV",
        ),
        (
            Fixture::named("fixture", "other", "2"),
            Code::FailedPrecondition,
            "lacks the scheme `fixture`",
        ),
        (
            Fixture::named("fixture", "fixture", "2"),
            Code::InvalidArgument,
            "fixture.colour is not an option",
        ),
        (Fixture::named("stranger", "other", "2"), Code::NotFound, "no plugin stranger"),
        (Fixture::named("posix", "file", "2"), Code::FailedPrecondition, "posix is not isolated"),
    ] {
        assert_fails(replace(&host, &new.path), code, &["cannot replace", words]);
        assert_eq!(host.files().read("fixture://file").unwrap(), b"version 1.0");
        assert_eq!(workers.left(), workers.started()[..1]);
    }
}

#[test]
fn a_forked_child_has_a_worker_of_its_own_and_never_reads_another_file() {
    if !is_alone(|_| ()) {
        return;
    }
    let (scratch, host) = (Scratch::with(&["same=kept", "swapped=old"]), isolating_all(&[]));
    let [same, swapped] =
        ["same", "swapped"].map(|name| host.files().open(scratch.path(name)).unwrap());
    let tensor = vector(&host.device("cpu").unwrap(), &[1]);
    host.files().write(scratch.path("swapped"), "new").unwrap();
    in_forked_child(|| {
        assert_eq!(same.read_at(0, &mut [0; 9]), Ok(4));
        assert_fails(
            swapped.read_at(0, &mut [0; 9]),
            Code::Aborted,
            &["before a fork", "another file"],
        );
        assert_fails(tensor.to_vec(), Code::FailedPrecondition, &["before a fork"]);
        assert_eq!(vector(tensor.device(), &[2]).neg().unwrap().to_vec(), Ok(vec![-2]));
    });
    assert_eq!((swapped.read_at(0, &mut [0; 9]), tensor.to_vec()), (Ok(3), Ok(vec![1])));
}

#[test]
fn calls_work_from_inside_an_embedders_async_runtime() {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let task = runtime.spawn(async {
        let (host, (send, mut receive)) =
            (isolating_all(&[]), tokio::sync::mpsc::unbounded_channel());
        (0..1000).for_each(|_| send.send(()).unwrap());
        // Once a task has used up its turn, tokio's channels wait for it to yield.
        while tokio::task::coop::has_budget_remaining() {
            receive.recv().await;
        }
        host.files().list_each("/", |_| host.files().stat("/").map(drop))
    });
    runtime.block_on(task).unwrap().unwrap();
}
