//! The cloud plugin against other S3 clients, on MinIO behind a proxy that makes it feel far away.

use crate::copies::write_blocks;
use crate::measure::{Comparison, median, seconds};
use crate::row::Row;
use crate::{Bench, MIB};
use anyhow::{Context, Result, ensure};
use plugdock::{Host, WriteMode};
use plugdock_test_servers::{Installed, Proxy, S3_KEY, S3_SECRET};
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

/// Set in a child of this program, which then does one job through the library.
pub(crate) const JOB: &str = "PLUGDOCK_BENCH_JOB";
const ROUNDS: usize = 9;
/// A large copy has these rounds too, in which it finds the machine as a user's single run does.
const IDLE_ROUNDS: usize = 3;
/// A virtual machine has given its free memory back by then.
const IDLE: Duration = Duration::from_secs(3);
const HUGE: u64 = 5 << 30;

pub(crate) struct Cloud<'a> {
    pub(crate) bench: &'a Bench,
    pub(crate) endpoint: String,
}

impl Cloud<'_> {
    pub(crate) fn command(&self, program: &Path, line: &str) -> Command {
        let mut command = Command::new(program);
        command
            .args(line.split_whitespace())
            .current_dir(self.bench.path(""))
            .env_clear()
            .env("HOME", self.bench.path(""));
        command.envs([
            ("AWS_ACCESS_KEY_ID", S3_KEY),
            ("AWS_SECRET_ACCESS_KEY", S3_SECRET),
            ("AWS_REGION", "us-east-1"),
        ]);
        command.envs([("AWS_EC2_METADATA_DISABLED", "true"), ("PLUGDOCK_S3_METADATA", "false")]);
        command.envs(["AWS_ENDPOINT_URL", "S3_ENDPOINT_URL"].map(|name| (name, &self.endpoint)));
        command
    }

    /// `line` starts with the client's name. True if the client times itself.
    pub(crate) fn client(&self, line: &str) -> Result<(Command, bool)> {
        let ((name, rest), dist) = (line.split_once(' ').context("no job")?, &self.bench.dist);
        Ok(match name {
            "plugdock" => (self.command(&dist.join("bin/plugdock"), rest), false),
            "s5cmd" => (
                self.command(
                    &dist.join("../servers/s5cmd/bin/s5cmd"),
                    &format!("--log error {rest}"),
                ),
                false,
            ),
            "library" => {
                let mut command = self.command(&std::env::current_exe()?, "");
                command.env(JOB, rest).arg(dist.join("lib/plugdock/libplugdock_cloud_plugin.so"));
                (command, true)
            }
            _ => {
                let mut command = self.command(&dist.join("../peers/bin/python"), "");
                command
                    .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/python/peers.py"))
                    .args(line.split(' '));
                (command, true)
            }
        })
    }

    /// One time, or for random reads two: cold and warm.
    pub(crate) fn time(&self, line: &str) -> Result<Vec<f64>> {
        let out = self.bench.path("out");
        let _ = fs::remove_file(&out)
            .or_else(|_| fs::rename(&out, tempfile::tempdir_in(self.bench.path(""))?.keep()));
        seconds(Command::new("sync").arg("--file-system").arg(self.bench.path("")))?;
        let (mut command, times_itself) = self.client(line)?;
        if !times_itself {
            return Ok(vec![seconds(&mut command)?]);
        }
        let output = command.stderr(Stdio::inherit()).output()?;
        ensure!(output.status.success(), "`{line}` failed");
        String::from_utf8(output.stdout)?.lines().map(|line| Ok(line.parse()?)).collect()
    }
}

pub(crate) fn minio(bench: &Bench) -> Installed {
    Installed::minio(&bench.dist.join("../servers"), &bench.path("minio"))
}

pub(crate) fn far_away(server: &Installed) -> Proxy {
    Proxy::shaped(server.port, Duration::from_millis(30), 50e6)
}

/// Each job's titles, one for each time that it gives, and its clients, ours first.
const ROWS: [(&[&str], &[&str]); 5] = [
    (
        &["Download 512 MiB"],
        &[
            "plugdock cp s3://bucket/large out",
            "s5cmd cp s3://bucket/large out",
            "s5cmd cp -c 16 -p 8 s3://bucket/large out",
            "s3torchconnector download out",
            "s3fs download out",
        ],
    ),
    (
        &["Upload 512 MiB"],
        &[
            "plugdock cp large s3://bucket/uploaded",
            "s5cmd cp large s3://bucket/uploaded",
            "s5cmd cp -c 16 -p 8 large s3://bucket/uploaded",
            "s3torchconnector upload large",
            "s3fs upload large",
        ],
    ),
    (
        &["Read 512 MiB, 256 KiB at a time"],
        &["library stream", "s3torchconnector stream -", "s3fs stream -"],
    ),
    // s3fs with its defaults fetches up to 50 MiB for each of them, which takes minutes.
    (
        &["500 random 4 KiB reads in 64 MiB", "The same again, cached"],
        &["library random", "s3fs-tuned random -"],
    ),
    (
        &["Download 1,000 objects of 4 KiB"],
        &[
            "plugdock cp -r s3://bucket/small out",
            "s5cmd cp s3://bucket/small/* out/",
            "s3fs many out",
        ],
    ),
];

pub(crate) fn speed(bench: &Bench) -> Result<()> {
    let server = minio(bench);
    write_blocks(&bench.path("large"), (0..512 * MIB).step_by(MIB))?;
    write_blocks(&bench.path("medium"), (0..64 * MIB).step_by(MIB))?;
    fs::create_dir(bench.path("small"))?;
    (0..1000).try_for_each(|index| {
        fs::write(bench.path(format!("small/{index}")), [index as u8; 4096])
    })?;
    Cloud { bench, endpoint: server.url() }
        .time("plugdock cp -r large medium small s3://bucket")?;

    let proxy = far_away(&server);
    let cloud = Cloud { bench, endpoint: proxy.server.url() };
    for (titles, clients) in ROWS {
        let (mut runs, mut fetched) = (vec![Vec::<Vec<f64>>::new(); clients.len()], 0);
        let idle_rounds = idle_rounds(titles[0]);
        for (index, line) in (0..idle_rounds + ROUNDS).flat_map(|_| clients.iter().enumerate()) {
            // A client that is several times slower needs no second round to show it.
            let firsts = runs[index].first().zip(runs[0].first());
            if firsts.is_none_or(|(theirs, ours)| theirs[0] < 3.0 * ours[0]) {
                std::thread::sleep(IDLE * u32::from(runs[index].len() < idle_rounds));
                runs[index].push(cloud.time(line)?);
                let (bytes, _) = (proxy.take_bytes_down(), proxy.take_requests());
                fetched = if index == 0 { bytes } else { fetched };
            }
        }
        for (which, title) in titles.iter().enumerate() {
            report(
                bench,
                title,
                clients,
                &runs
                    .iter()
                    .map(|rounds| rounds.iter().map(|times| times[which]).collect())
                    .collect::<Vec<_>>(),
            );
        }
        if titles.len() > 1 {
            bench.report(Row::figure(
                "What those reads fetch",
                fetched as f64 / MIB as f64,
                "MiB",
                None,
            ));
        }
    }
    fs::File::create(bench.path("huge"))?.set_len(HUGE)?;
    Cloud { bench, endpoint: server.url() }.time("plugdock cp huge s3://bucket/huge")?;
    cloud.time("library wide")?;
    let each = proxy.take_bytes_down() as f64 / 500.0 / 1024.0;
    bench.report(Row::figure(
        "What each of 500 such reads in 5 GiB fetches",
        each,
        "KiB",
        Some(256.0),
    ));
    Ok(())
}

fn is_one_copy(title: &str) -> bool {
    title.ends_with("load 512 MiB")
}

fn idle_rounds(title: &str) -> usize {
    if is_one_copy(title) { IDLE_ROUNDS } else { 0 }
}

/// Against the fastest peer with its defaults, and the fastest tuned one.
fn report(bench: &Bench, title: &str, clients: &[&str], times: &[Vec<f64>]) {
    let target = match (is_one_copy(title), title.contains("random")) {
        (true, _) => 0.85,
        (_, true) => 0.4,
        _ => 1.0,
    };
    for is_tuned in [false, true] {
        let peers = clients.iter().zip(times).skip(1);
        let peers = peers
            .filter(|(line, _)| (line.contains("-tuned") || line.contains(" -c ")) == is_tuned);
        let fastest =
            peers.min_by(|one, other| median(one.1.clone()).total_cmp(&median(other.1.clone())));
        let Some((line, theirs)) = fastest else { continue };
        let name = line.split([' ', '-']).next().unwrap_or_default().to_owned()
            + if is_tuned { ", tuned" } else { "" };
        let pairs: Vec<_> = times[0].iter().copied().zip(theirs.iter().copied()).collect();
        let (idle, busy) = pairs.split_at(idle_rounds(title).min(pairs.len()));
        for (work, pairs) in [(title.into(), busy), (format!("{title} on an idle machine"), idle)] {
            if !pairs.is_empty() {
                bench.report(Row::against(&work, &name, Comparison::of(pairs), Some(target)));
            }
        }
    }
}

#[allow(unsafe_code)]
pub(crate) fn job(line: &str) -> Result<()> {
    let (name, factor) = line.split_once(' ').unwrap_or((line, "1"));
    let factor: u64 = factor.parse()?;
    let host = Host::builder().environment().build()?;
    // SAFETY: it is one of our own.
    unsafe { host.load(std::env::args().nth(1).context("no library")?) }?;
    let (files, mut buffer, mut since) = (host.files(), vec![0; 256 << 10], Instant::now());
    let mut lap =
        || println!("{}", std::mem::replace(&mut since, Instant::now()).elapsed().as_secs_f64());
    if name == "stream" {
        let file = files.open("s3://bucket/large")?;
        (0..512 * MIB)
            .step_by(buffer.len())
            .try_for_each(|offset| file.read_at(offset as u64, &mut buffer).map(drop))?;
        lap();
    } else if name == "random" {
        let file = files.open("s3://bucket/medium")?;
        for _ in ["cold", "warm"] {
            (0..500).try_for_each(|index: u64| {
                file.read_at(index * 0x9e37_79b9 % 16384 * 4096, &mut buffer[..4096]).map(drop)
            })?;
            lap();
        }
    } else if name == "wide" {
        let (file, mut rng) = (files.open("s3://bucket/huge")?, fastrand::Rng::with_seed(0));
        (0..500).try_for_each(|_| {
            file.read_at(rng.u64(..HUGE - 4096), &mut buffer[..4096]).map(drop)
        })?;
        lap();
    } else if name == "scattered" {
        let file = files.open(format!("s3://bucket/large{factor}"))?;
        (0..500 * factor).try_for_each(|index| {
            file.read_at(index * 0x9e37_79b9 % (factor << 17) * 4096, &mut buffer[..4096]).map(drop)
        })?;
        lap();
    } else {
        let uris: Vec<_> =
            (0..120 * factor).map(|index| format!("s3://bucket/many/{index}")).collect();
        let mut writers = uris
            .iter()
            .map(|uri| files.open_writer(uri, WriteMode::Replace))
            .collect::<Result<Vec<_>, _>>()?;
        (0..4).try_for_each(|_| {
            writers.iter_mut().try_for_each(|writer| writer.write_all(&buffer))
        })?;
        writers.into_iter().try_for_each(|writer| writer.commit())?;
        let readers = uris.iter().map(|uri| files.open(uri)).collect::<Result<Vec<_>, _>>()?;
        readers.iter().try_for_each(|file| file.read_at(0, &mut buffer).map(drop))?;
        lap();
    }
    Ok(())
}
