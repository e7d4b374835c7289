//! `plugdock mount` against `rclone mount` and s3fs-fuse, on the same distant MinIO as the cloud benchmarks.

use crate::cloud::{Cloud, far_away, minio};
use crate::copies::write_blocks;
use crate::measure::{Comparison, compare, median, seconds};
use crate::row::Row;
use crate::{Bench, MIB};
use anyhow::{Context, Result, ensure};
use plugdock_test_servers::{S3_KEY, S3_SECRET};
use std::fs;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

const ROUNDS: usize = 5;
/// s3fs-fuse sometimes never answers a call.
const PATIENCE: Duration = Duration::from_secs(15);
/// The cloud plugin's default, in MiB.
const BUDGET: f64 = 192.0;

const OURS: &str = "plugdock mount s3://bucket m";
const RCLONE: &str = "rclone mount :s3:bucket m --config= --s3-provider=Minio --s3-no-check-bucket \
    --use-server-modtime --no-checksum --s3-disable-checksum";
const S3FS: &str = "s3fs bucket m -f -o use_path_request_style,endpoint=us-east-1,tmpdir=.";

const FOR_READING: &[(&str, &str)] = &[
    (RCLONE, "--vfs-read-chunk-streams=16 --vfs-read-chunk-size=4M"),
    (RCLONE, "--vfs-read-chunk-streams=16 --vfs-read-chunk-size=4M --vfs-cache-mode=full"),
    (S3FS, "-o max_thread_count=16,multipart_size=10"),
    (S3FS, "-o max_thread_count=32,multipart_size=5"),
];
/// With a cache for writing, rclone would upload only after `close` has returned.
const FOR_WRITING: &[(&str, &str)] = &[
    (RCLONE, "--s3-upload-concurrency=16 --s3-chunk-size=8M"),
    (RCLONE, "--s3-upload-concurrency=16 --s3-chunk-size=16M"),
    (S3FS, "-o max_thread_count=16,multipart_size=16"),
    (S3FS, "-o max_thread_count=16,multipart_size=16,streamupload"),
];
const FOR_NAMES: &[(&str, &str)] = &[(RCLONE, ""), (S3FS, "-o max_thread_count=64")];

/// The title, the script, the peers with their flags, and the target.
type Work = (&'static str, &'static str, &'static [(&'static str, &'static str)], f64);

const LARGE: [Work; 3] = [
    ("Read 512 MiB", "cat m/large", FOR_READING, 0.6),
    ("Write 512 MiB", "cp large m/uploaded", FOR_WRITING, 0.6),
    (
        "Load a mapped safetensors file of 350 MB",
        "$MODEL load m/model.safetensors",
        FOR_READING,
        0.6,
    ),
];

const SMALL: [Work; 2] = [
    ("`ls -lR` of 1,000 files in 50 folders", "ls -lR m/tree", FOR_NAMES, 0.5),
    ("`cat` 200 small files in turn", "cat m/small/*", FOR_NAMES, 1.0),
];

/// It has cached nothing yet, and ends when it is dropped.
struct Mounted<'a> {
    cloud: &'a Cloud<'a>,
    child: Child,
}

impl<'a> Mounted<'a> {
    fn new(cloud: &'a Cloud, line: &str) -> Result<Self> {
        let line = match line.starts_with("s3fs") {
            true => format!("exec {line} -o url=$AWS_ENDPOINT_URL > s3fs.log"),
            false => format!("exec {line}"),
        };
        let mut mounted = Self { cloud, child: shell(cloud, &line).spawn()? };
        let (started, place) = (Instant::now(), cloud.bench.path("m").canonicalize()?);
        let entry = format!(" {} fuse", place.display());
        while !fs::read_to_string("/proc/self/mounts")?.contains(&entry) {
            let is_starting =
                mounted.child.try_wait()?.is_none() && started.elapsed().as_secs() < 30;
            ensure!(is_starting, "`{line}` did not mount");
            std::thread::sleep(Duration::from_millis(10));
        }
        // A virtual machine hands idle memory back, and whoever touches it next waits up to seconds for it.
        std::hint::black_box(vec![1u8; 2048 * MIB]);
        // s3fs-fuse never answers a call that comes while it starts.
        std::thread::sleep(Duration::from_millis(200));
        Ok(mounted)
    }

    /// As `time`, but a mount that hangs is killed, and has taken for ever.
    fn time_unless_hung(&self, script: &str) -> Result<f64> {
        let ((done, is_done), process) = (channel::<()>(), self.child.id().to_string());
        let watchdog = std::thread::spawn(move || {
            is_done.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout)
                && Command::new("kill").args(["-9", &process]).status().is_ok()
        });
        let taken = self.time(script);
        drop(done);
        if watchdog.join().is_ok_and(|has_killed| has_killed) { Ok(f64::INFINITY) } else { taken }
    }

    /// A script that writes to the file `time` has timed itself.
    fn time(&self, script: &str) -> Result<f64> {
        let (taken, own) =
            (seconds(&mut shell(self.cloud, script))?, self.cloud.bench.path("time"));
        let Ok(text) = fs::read_to_string(&own) else { return Ok(taken) };
        fs::remove_file(own)?;
        Ok(text.parse()?)
    }

    fn peak_memory(&self) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id()))?;
        let peak =
            status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("no peak")?;
        Ok(peak.trim().trim_end_matches(" kB").parse::<f64>()? / 1024.0)
    }
}

impl Drop for Mounted<'_> {
    fn drop(&mut self) {
        let _ = shell(self.cloud, "fusermount3 -uz m; rm -rf .cache").status();
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

fn shell(cloud: &Cloud, script: &str) -> Command {
    let (mut command, bench) = (cloud.command("/bin/bash".as_ref(), "-ec"), cloud.bench);
    let [ours, theirs, python] =
        ["dist/bin", "servers/mounts/bin", "venv/bin/python"].map(|name| bench.built(name));
    command.env("PATH", format!("{}:/usr/bin:/bin:{}", ours.display(), theirs.display()));
    command.env(
        "MODEL",
        format!("{} {}/python/mapped.py", python.display(), env!("CARGO_MANIFEST_DIR")),
    );
    command.env("RCLONE_S3_ACCESS_KEY_ID", S3_KEY).env("RCLONE_S3_SECRET_ACCESS_KEY", S3_SECRET);
    command.env("RCLONE_S3_ENDPOINT", &cloud.endpoint).env("RCLONE_LOG_LEVEL", "ERROR");
    command.env("TMPDIR", bench.path("")).arg(script).stdout(Stdio::null());
    command
}

pub(crate) fn large(bench: &Bench) -> Result<()> {
    race(bench, &LARGE, |cloud| {
        let mounted = Mounted::new(cloud, OURS)?;
        let again = compare(15, || mounted.time("cat m/large"), || mounted.time("cat large"))?;
        bench.report(Row::against("Read the 512 MiB again", "a local file", again, Some(1.2)));
        Ok(())
    })
}

pub(crate) fn small(bench: &Bench) -> Result<()> {
    race(bench, &SMALL, |_| Ok(()))
}

fn race(bench: &Bench, rows: &[Work], then: impl FnOnce(&Cloud) -> Result<()>) -> Result<()> {
    let server = minio(bench);
    write_blocks(&bench.path("large"), (0..512 * MIB).step_by(MIB))?;
    let upload = "mkdir -p m small tree/{1..50}; $MODEL make model.safetensors
        for file in small/{1..200} tree/{1..50}/{1..20}; do printf %4096s $file > $file; done
        plugdock cp -r large small tree model.safetensors s3://bucket; sync -f .";
    let near = Cloud { bench, endpoint: server.url() };
    seconds(&mut shell(&near, upload))?;

    let proxy = far_away(&server);
    let cloud = Cloud { bench, endpoint: proxy.server.url() };
    for &(title, script, peers, target) in rows {
        let peers = peers.iter().map(|(line, flags)| format!("{line} {flags}"));
        let clients = Vec::from_iter(std::iter::once(OURS.to_owned()).chain(peers));
        let mut times = vec![Vec::new(); clients.len()];
        for (index, line) in (0..ROUNDS).flat_map(|_| clients.iter().enumerate()) {
            // A peer that is far behind another needs no more rounds to show it.
            let timed = times[1..].iter().filter(|times| !times.is_empty());
            let best = timed.map(|times| median(times.clone())).fold(f64::INFINITY, f64::min);
            let is_behind = times[index].iter().all(|time| *time > 1.3 * best);
            if index == 0 {
                times[0].push(Mounted::new(&cloud, line)?.time(script)?);
            } else if times[index].is_empty() || !is_behind {
                times[index].push(Mounted::new(&cloud, line)?.time_unless_hung(script)?);
            } else {
                continue;
            }
            server.s3("DELETE", "bucket/uploaded");
            seconds(&mut shell(&near, "sync -f ."))?;
            proxy.take_requests();
        }
        clients.iter().zip(&times).for_each(|(line, times)| println!("    {times:.2?} {line}"));
        let peers = clients.iter().zip(&times).skip(1);
        let fastest =
            peers.min_by(|one, other| median(one.1.clone()).total_cmp(&median(other.1.clone())));
        let (line, theirs) = fastest.context("no peer")?;
        let pairs = Vec::from_iter(times[0].iter().copied().zip(theirs.iter().copied()));
        let name = if line.starts_with("s3fs") { "s3fs-fuse" } else { "rclone" };
        bench.report(Row::against(title, name, Comparison::of(&pairs), Some(target)));
    }
    then(&cloud)
}

/// Has all 1,000 files open at once, and reads or writes 2 MiB of each.
const MANY_OPEN: &str = r#"ulimit -n 2000; python3 -c "
files = [open(f'm/{index}', '$0', buffering=0) for index in range(1000)]
for _ in range(4):
    for file in files:
        file.read(512 << 10) if file.readable() else file.write(bytes(512 << 10))
for file in files:
    file.close()""#;

pub(crate) fn memory(bench: &Bench) -> Result<()> {
    let server = minio(bench);
    let cloud = Cloud { bench, endpoint: server.url() };
    fs::create_dir(bench.path("m"))?;
    for (verb, mode) in [("writing", "wb"), ("reading", "rb")] {
        let mounted = Mounted::new(&cloud, OURS)?;
        mounted.time(&MANY_OPEN.replace("$0", mode))?;
        let title = format!("Peak memory with 1,000 files open for {verb}");
        bench.report(Row::figure(&title, mounted.peak_memory()?, "MiB", Some(BUDGET + 64.0)));
    }
    // Links are quicker to make than files.
    let make = "mkdir -p names/1; touch names/1/part-{00001..01000}.parquet
        for copy in {2..1000}; do cp -al names/1 names/$copy; done";
    seconds(&mut shell(&cloud, make))?;
    let mounted = Mounted::new(&cloud, "plugdock mount names m")?;
    mounted.time("[ $(find m -type f -size 0 | wc -l) = 1000000 ]")?;
    let title = "Peak memory in a walk of a million names";
    bench.report(Row::figure(title, mounted.peak_memory()?, "MiB", Some(300.0)));
    Ok(())
}
