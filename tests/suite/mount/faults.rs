//! Servers, workers and mounts that die.

use super::*;
use plugdock_test_servers::{Fault, Objects, Response};
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::sync::mpsc::channel;

#[test]
#[cfg_attr(not(has_fuse), ignore = "needs FUSE")]
fn a_plugins_error_becomes_its_errno() {
    alone(|| {
        let amazon = Amazon::holding(&["a=1", "d/b=2"]);
        let mounted = Mounted::on(&amazon, "--cache-time 0 --timeout 1s -o s3.staleness=0");
        let path = |name| mounted.path(name);
        assert_eq!(errno(fs::read(path("none"))), libc::ENOENT);
        assert_eq!(errno(fs::create_dir(path("d"))), libc::EEXIST);
        assert_eq!(errno(File::create_new(path("a"))), libc::EEXIST);
        assert_eq!(errno(fs::remove_dir(path("d"))), libc::ENOTEMPTY);
        assert_eq!(errno(File::create(mounted.path(&"n".repeat(256)))), libc::ENAMETOOLONG);
        for (status, expected) in [(403, libc::EACCES), (500, libc::EIO)] {
            amazon.proxy.inject(move |_| Some(Fault::Answer(Response::new(status, ""))));
            assert_eq!(errno(fs::read(path("a"))), expected, "{status}");
        }
    });
}

#[test]
#[cfg_attr(not(has_fuse), ignore = "needs FUSE")]
fn a_silent_server_is_eio_and_the_mount_recovers() {
    let amazon = Amazon::holding(&["d/a=1"]);
    let mounted = Mounted::on(&amazon, "--cache-time 0 --timeout 500ms -o s3.staleness=0");
    amazon.proxy.inject(|_| Some(Fault::Stall));
    for script in ["cat d/a", "ls", "echo > new"] {
        assert_mentions(&mounted.shell(script).finish().stderr, &["Input/output error"]);
    }
    amazon.proxy.inject(|_| None);
    assert_eq!(mounted.run("cat d/a; echo > new; ls"), "1d\nnew\n");
}

#[test]
#[cfg_attr(not(has_fuse), ignore = "needs FUSE")]
fn a_program_that_waits_for_a_silent_server_can_be_killed() {
    for (method, script) in [("GET", "exec cat a"), ("PUT", "exec cp /bin/true new")] {
        let (amazon, (stalled, has_stalled)) = (Amazon::holding(&["a=1"]), channel());
        let mounted = Mounted::on(&amazon, "--timeout 1h -o s3.timeout=1h");
        amazon.proxy.inject(move |head| {
            (head.method == method).then(|| stalled.send(())).map(|_| Fault::Stall)
        });
        let mut program = mounted.shell(script).start();
        has_stalled.recv().unwrap();
        signal(&program, libc::SIGTERM);
        eventually(script, || program.try_wait().unwrap().is_some());
    }
}

#[test]
#[cfg_attr(not(has_fuse), ignore = "needs FUSE")]
fn so_can_more_programs_than_the_mount_has_threads() {
    let (amazon, (stalled, has_stalled)) = (Amazon::holding(&[]), channel());
    (0..40).for_each(|name| amazon.store.put(&format!("b/{name}"), "1"));
    let mounted = Mounted::on(&amazon, "--timeout 1h --cache-time 1h -o s3.timeout=1h");
    mounted.run("ls");
    amazon.proxy.inject(move |_| Some(stalled.send(())).map(|_| Fault::Stall));
    let programs =
        Vec::from_iter((0..40).map(|name| mounted.shell(&format!("exec cat {name}")).start()));
    has_stalled.iter().take(32).for_each(drop);
    programs.iter().for_each(|program| signal(program, libc::SIGTERM));
    for mut program in programs {
        eventually("its end", || program.try_wait().unwrap().is_some());
    }
}

#[test]
#[cfg_attr(not(has_fuse), ignore = "needs FUSE")]
fn a_dead_worker_is_eio_and_the_mount_recovers() {
    alone(|| {
        let mounted = Mounted::new(workplace(&["back/a=text"]), "--isolate back m");
        let mut file = File::create(mounted.path("b")).unwrap();
        file.write_all(b"one").unwrap();
        let kill = format!("kill -9 $(cat /proc/{}/task/*/children)", mounted.child.id());
        mounted.scratch.script("", &kill).succeeds();
        assert_eq!(errno(file.write_all(b" lost")), libc::EIO);
        eventually("a new worker", || fs::read(mounted.path("a")).is_ok());
        file.write_all(b" two").unwrap();
        close(file).unwrap();
        assert_eq!(mounted.scratch.tree("back"), ["a=text", "b=one two"]);
    });
}

#[test]
#[cfg_attr(not(has_fuse), ignore = "needs FUSE")]
fn a_signal_finishes_the_uploads() {
    alone(|| {
        let amazon = Amazon::holding(&[]);
        let mut mounted = Mounted::on(&amazon, "");
        let mut idle = File::create(mounted.path("idle")).unwrap();
        idle.write_all(b"so far").unwrap();
        let (sending, is_sending) = channel();
        amazon.before(
            |head| head.method == "PUT",
            move || {
                sending.send(()).unwrap();
                std::thread::sleep(std::time::Duration::from_millis(300));
            },
        );
        let program = mounted.shell("printf whole | cat > closing").start();
        is_sending.recv().unwrap();
        mounted.unmount();
        Outcome::of(program).expect(0, &[]);
        assert_eq!(amazon.entries(), ["closing=whole", "idle=so far"]);
        assert_mentions(&mounted.log(), &["idle is still open for writing"]);
        assert_eq!(errno(idle.write_all(b"late")), libc::ENOTCONN);
    });
}

/// Replaces three files by turns, and says each version whose `close` has returned.
const WRITER: &str = r#"
import itertools, sys
for version in itertools.count(int(sys.argv[1])):
    with open(f"m/{version % 3}", "wb") as file:
        file.write(b"%15d\n" % version * (5, 3000, 700_000)[version % 3])
    print(version, flush=True)
"#;

/// `fetch` reads a file past the mount.
fn kill_during_writes(
    kills: u64,
    command: impl Fn(&Scratch) -> Command,
    fetch: impl Fn(u64) -> Option<Vec<u8>>,
) {
    let (scratch, mut random, mut closed) =
        (workplace(&[]), fastrand::Rng::with_seed(19), [None; 3]);
    let mut first = command(&scratch);
    let mut mounted = Mounted::start(scratch, &mut first);
    for round in 0..kills {
        let mut writer = mounted.scratch.command("python3");
        let mut writer = writer.args(["-c", WRITER, &(round * 1001).to_string()]).start();
        let mut said = std::io::BufReader::new(writer.stdout.take().unwrap());
        let mut versions = String::new();
        std::io::BufRead::read_line(&mut said, &mut versions).unwrap();
        std::thread::sleep(std::time::Duration::from_millis(random.u64(..600)));
        assert_eq!(mounted.end_with(libc::SIGKILL).signal(), Some(libc::SIGKILL));
        versions += &std::io::read_to_string(said).unwrap();
        assert!(!Outcome::of(writer).status.success() && !versions.is_empty());
        for version in versions.lines().map(|line| line.parse::<u64>().unwrap()) {
            closed[version as usize % 3] = Some(version);
        }
        for (name, len) in [(0, 5), (1, 3000), (2, 700_000)] {
            let found = fetch(name).map(|content| {
                assert!(content == content[..16].repeat(len), "{name} is torn in round {round}");
                String::from_utf8_lossy(&content[..16]).trim().parse().unwrap()
            });
            assert!(found >= closed[name as usize], "{name} is {found:?} after {closed:?}");
        }
        mounted.child = Mounted::spawn(&mounted.scratch, &mut command(&mounted.scratch));
    }
    assert_eq!(mounted.scratch.tree("staging"), [""; 0]);
}

#[test]
#[cfg_attr(not(has_fuse), ignore = "needs FUSE")]
fn a_killed_mount_tears_no_file_and_its_place_can_be_used_again() {
    let amazon = Amazon::holding(&[]);
    let fetch = |name| Some(amazon.store.all().get(&format!("b/{name}"))?.content.to_vec());
    kill_during_writes(4, |scratch| amazon.plugdock(scratch, "mount s3://b m"), fetch);
}

#[test]
#[cfg_attr(
    not(all(full, has_fuse, has_minio)),
    ignore = "needs FUSE, MinIO and cargo xtask test --full"
)]
fn a_hundred_kills_tear_no_file_on_minio() {
    let fetch =
        |name| minio().s3("GET", &format!("bucket/mount/kills/{name}")).map(String::into_bytes);
    kill_during_writes(100, |scratch| for_minio(scratch, "mount s3://bucket/mount/kills m"), fetch);
}
