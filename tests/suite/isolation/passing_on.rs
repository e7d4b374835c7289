//! What crosses to a worker and back: options, logs, progress, large data, and the plugins that it wraps.

use super::Workers;
use crate::devices::{counter, vector};
use crate::support::*;
use plugdock::eager::{AnyTensor, Op};
use plugdock::{Code, Observer, ReadRange, Result};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

#[test]
fn options_errors_and_log_lines_are_what_they_are_in_process() {
    let workers = Workers::new();
    let [here, there] = ["false", "true"].map(|isolate| {
        let options = [
            ("plugin.probe.isolate", isolate),
            ("plugin.stillborn.isolate", isolate),
            ("twin.scheme", "probe"),
            ("twin.text", " spaced\n"),
            ("twin.block", "1.5MB"),
            ("twin.timeout", "250ms"),
            ("twin.token", "hunter2"),
        ];
        let mut seen = Vec::new();
        let logs = logs_of(|| {
            let files = workers.host(&["probe"], &options).files();
            seen.extend(
                ["twin://", "probe://"]
                    .map(|uri| format!("{:?}", files.read(uri).map(String::from_utf8))),
            );
            seen.extend(
                ["twin://log", "twin://leak", "twin://panic", "stillborn://"]
                    .map(|uri| format!("{:?}", files.stat(uri))),
            );
            seen.push(format!(
                "{:?}",
                files.with_timeout(Duration::from_millis(50)).stat("twin://wait")
            ));
        });
        // Without the times.
        seen.extend(
            logs.lines()
                .filter(|line| line.contains("a line"))
                .map(|line| line.split_once(' ').unwrap().1.to_owned()),
        );
        seen
    });
    assert_eq!(here, there);
    assert_mentions(
        &there.concat(),
        &[
            "Some(1500000)",
            "*** was rejected",
            "from the log crate",
            "with *** plugin=probe instance=twin",
        ],
    );
    assert_eq!(workers.started().len(), 2);
}

#[test]
fn secrets_are_in_no_log() {
    let scratch = Scratch::with(&["config.toml=[probe]\ntoken = 'hunter2'"]);
    let outcome = scratch
        .plugdock("--isolate -vvv --config config.toml stat probe://log --plugin")
        .arg(build::library("probe"))
        .succeeds();
    assert!(
        outcome.stderr.contains("with ***") && !outcome.stderr.contains("hunter2"),
        "{}",
        outcome.stderr
    );
}

#[test]
fn a_plugin_that_wraps_itself_is_stopped() {
    let files = isolating_all(&["probe"]).files();
    assert_fails(
        files.stat("probe://itself"),
        Code::ResourceExhausted,
        &["nested more than 32 deep"],
    );
    files.stat("probe://").unwrap();
}

#[test]
fn data_larger_than_a_window_and_its_progress_arrive_whole() -> Result<()> {
    #[derive(Default)]
    struct Progress(AtomicU64);
    impl Observer for Progress {
        fn progress(&self, bytes: u64) {
            self.0.fetch_add(bytes, Relaxed);
        }
    }
    let (scratch, content, progress) =
        (Scratch::new(), noise((20 << 20) + 1), Arc::new(Progress::default()));
    let files = isolating_all(&["mutants"]).files().with_observer(progress.clone());
    // The second goes through a wrapper in one worker, the host, and another worker.
    for scheme in ["file", "mutant"] {
        let [first, second] = ["first", "second"].map(|name| scratch.uri(scheme, name));
        files.write(&first, &content)?;
        progress.0.store(0, Relaxed);
        files.copy(&first, &second)?;
        assert_eq!(progress.0.load(Relaxed), content.len() as u64);
        // SAFETY: nobody changes the file.
        assert!(
            unsafe { files.map(&second)?.bytes() == content } && files.read(&second)? == content
        );

        let wanted = [
            (5, 9 << 20),
            (0, 0),
            (1, 5 << 20),
            (2, 5 << 20),
            (20 << 20, 7),
            (30 << 20, 1),
            (3, 1 << 20),
        ];
        let mut buffers = wanted.map(|(_, len)| vec![0; len]);
        let mut ranges: Vec<_> = wanted
            .iter()
            .zip(&mut buffers)
            .map(|((offset, _), buffer)| ReadRange::new(*offset, buffer))
            .collect();
        files.open(&second)?.read_ranges(&mut ranges)?;
        for range in ranges {
            let rest = content.get(range.offset as usize..).unwrap_or_default();
            assert!(range.buffer[..range.filled] == rest[..rest.len().min(range.buffer.len())]);
        }
    }
    Ok(())
}

#[test]
fn local_paths_mean_what_they_do_in_the_host() {
    if !is_alone(|_| ()) {
        return;
    }
    let (scratch, files) =
        (Scratch::with(&["a/name=first", "b/name=second"]), isolating_all(&[]).files());
    for (directory, content) in [("a", "first"), ("b", "second")] {
        std::env::set_current_dir(scratch.path(directory)).unwrap();
        assert_eq!(files.read("name").unwrap(), content.as_bytes());
    }
    // SAFETY: it takes no pointer.
    unsafe { libc::umask(0o077) };
    files.write("private", "").unwrap();
    assert_eq!(scratch.mode("b/private"), 0o600);
    std::os::unix::fs::symlink("/dev/stdin", "input").unwrap();
    files.read("input").expect_err("the worker's own input must not pass for an empty file");
    let open = std::fs::File::open("../a/name").unwrap();
    assert_eq!(
        files.read(format!("/dev/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&open))).unwrap(),
        b"first"
    );
    assert!(
        files
            .read("/proc/self/stat")
            .unwrap()
            .starts_with(format!("{} ", std::process::id()).as_bytes())
    );
    assert_eq!(scratch.plugdock("--isolate cat /dev/stdin").given(b"piped").text(), "piped");
}

#[test]
fn a_wrapper_sees_the_hosts_own_instances() -> Result<()> {
    let (scratch, workers) = (Scratch::with(&["member=content"]), Workers::new());
    scratch.command("python3").args(["-m", "zipfile", "-c", "archive.zip", "member"]).succeeds();
    let files = workers.host(&["zip", "memfs"], &[("plugin.zip.isolate", "true")]).files();
    files.copy(scratch.path("archive.zip"), "mem://archive.zip")?;
    assert_eq!(
        (files.read("zip://{mem://archive.zip}/member")?, workers.started().len()),
        (b"content".into(), 1)
    );
    Ok(())
}

#[test]
fn a_custom_device_packs_and_pins_as_it_does_in_process() -> Result<()> {
    for isolated in ["plugin.pair.isolate", "isolation.all"] {
        let host = host_adding(
            wired(),
            &["pair", "logging"],
            &[(isolated, "true"), ("pair.second", "logging")],
        );
        let (cpu, logging, pair) =
            (host.device("cpu")?, host.device("logging")?, host.device("pair")?);
        let (first, second) = (vector(&cpu, &[1, 2]), vector(&logging, &[10, 20]));
        let packed = AnyTensor::pack(&pair, &[&first, &second])?.typed::<i32>()?;
        assert_eq!(counter(&logging, "arrivals"), 1);

        let _scope = cpu.scope();
        let sum = packed.add(&first)?;
        assert_eq!((sum.device(), sum.to_vec()?, counter(&logging, "ops")), (&pair, vec![2, 4], 1));
        assert_eq!(Op::new("pair.Swap").run(&[&sum])?.typed::<i32>()?.to_vec()?, [11, 22]);
        assert_fails(packed.add(&second), Code::InvalidArgument, &["different custom devices"]);
        assert_fails(AnyTensor::pack(&cpu, &[&second]), Code::Unimplemented, &["cpu:0"]);
    }
    Ok(())
}

#[test]
fn a_wrapper_can_still_write_through_the_host_as_it_ends() -> Result<()> {
    let scratch = Scratch::new();
    let host = host_adding(
        wired(),
        &["logging"],
        &[("isolation.all", "true"), ("logging.trace", &scratch.uri("file", "trace.json"))],
    );
    vector(&host.device("logging")?, &[1f32]).exp()?;
    drop(host);
    assert_mentions(&String::from_utf8(scratch.read("trace.json")).unwrap(), &["\"Exp\""]);
    Ok(())
}
