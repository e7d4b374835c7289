//! The work that is scaled through the library. Each job gives its seconds.

use crate::copies::write_blocks;
use crate::devices::{cpu, encoder, random, tokens};
use crate::measure::timed;
use crate::{Bench, MIB, discovery, graphs, wire};
use anyhow::{Context, Result};
use plugdock::eager::Tensor;
use plugdock::{Files, Host};

/// Set in a child of this program, to a job's name and its factor.
pub(crate) const JOB: &str = "PLUGDOCK_BENCH_SCALED";

type Job = fn(&Bench, usize) -> Result<f64>;

/// Each has a name, a title, and the most MiB at ten times the size: for tensors, what they take and a fifth more.
pub(super) const ALL: &[(&str, &str, f64, Job)] = &[
    ("stat", "200,000 `stat` calls", 32.0, |bench, factor| {
        stats(&files(bench, false)?, 200_000 * factor)
    }),
    ("read", "Read 64 MiB, 4 KiB at a time", 32.0, |bench, factor| {
        read(bench, false, 64 * factor, 4096)
    }),
    ("discovery", "Discover 100 plugins", 32.0, |bench, factor| {
        discovery::seconds(bench, 100 * factor)
    }),
    ("add", "A million `Add`s of one element", 32.0, |bench, factor| {
        let one = Tensor::scalar(&cpu(bench, 2)?.1, 1f32)?;
        timed(|| (0..1_000_000 * factor).try_for_each(|_| one.add(&one).map(drop)))
    }),
    ("matmul", "`MatMul` of 1,024 rows", 128.0, |bench, factor| {
        let device = cpu(bench, 2)?.1;
        let (a, b) = (random(&device, &[1024 * factor, 1024], 1)?, random(&device, &[1024; 2], 2)?);
        timed(|| (0..10).try_for_each(|_| a.matmul(&b).map(drop)))
    }),
    ("arrays", "Five array ops on 16 Mi elements", 1536.0, |bench, factor| {
        let a = random(&cpu(bench, 2)?.1, &[4096], 1)?.expand(&[4096 * factor as i64, 4096])?;
        let all = || {
            a.add(&a)
                .map(drop)
                .and(a.exp().map(drop))
                .and(a.transpose(&[]).map(drop))
                .and(a.softmax(-1).map(drop))
        };
        timed(|| all().and(a.sum(&[0], false)))
    }),
    ("minilm", "MiniLM on 32 × 128 tokens", 1024.0, |bench, factor| {
        let (host, device) = cpu(bench, 2)?;
        let encoder = encoder(bench, &host, &device)?;
        timed(|| encoder.embed(&tokens(32 * factor as i64, 128))?.to_vec())
    }),
    ("loop", "A loop of 100,000 iterations", 32.0, |bench, factor| {
        graphs::count_to(bench, 100_000 * factor)
    }),
    ("graph", "Build and differentiate a graph of 100,000 ops", 2048.0, |bench, factor| {
        graphs::chain(bench, 100_000 * factor)
    }),
    ("tape", "The same on a tape", 2048.0, |bench, factor| {
        graphs::taped_chain(bench, 100_000 * factor)
    }),
    ("isolated-stat", "2,000 isolated `stat` calls", 32.0, |bench, factor| {
        stats(&files(bench, true)?, 2000 * factor)
    }),
    ("isolated-read", "Read 512 MiB, isolated", 32.0, |bench, factor| {
        read(bench, true, 512 * factor, MIB)
    }),
    ("remote-chain", "1,000 dependent remote ops", 32.0, |bench, factor| {
        wire::chain(bench, wire::serve(bench).address, true, 1000 * factor)
    }),
];

fn files(bench: &Bench, is_isolated: bool) -> Result<Files> {
    Ok(wire::host(bench, Host::builder().option("isolation.all", is_isolated))?.files())
}

fn stats(files: &Files, count: usize) -> Result<f64> {
    files.stat("/")?;
    timed(|| (0..count).try_for_each(|_| files.stat("/").map(drop)))
}

fn read(bench: &Bench, is_isolated: bool, mebibytes: usize, len: usize) -> Result<f64> {
    write_blocks(&bench.path("data"), (0..mebibytes * MIB).step_by(MIB))?.sync_all()?;
    let (file, mut buffer) = (files(bench, is_isolated)?.open(bench.path("data"))?, vec![0; len]);
    timed(|| {
        (0..mebibytes * MIB)
            .step_by(len)
            .try_for_each(|at| file.read_at(at as u64, &mut buffer).map(drop))
    })
}

pub(crate) fn run(bench: &Bench, line: &str) -> Result<()> {
    let (name, factor) = line.split_once(' ').context("no factor")?;
    let (.., job) = ALL.iter().find(|(other, ..)| *other == name).context("no such job")?;
    println!("{}", job(bench, factor.parse()?)?);
    Ok(())
}
