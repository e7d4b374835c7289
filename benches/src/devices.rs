//! The loaded CPU device against candle, NumPy with its OpenBLAS, and onnxruntime.

use crate::Bench;
use crate::measure::{Comparison, compare, on};
use crate::row::Row;
use anyhow::{Context, Result};
use plugdock::eager::{AnyTensor, Element, Tensor, f16};
use plugdock::{Device, Host, Uri};
use std::hint::black_box;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

/// A process that answers each line with a time in seconds.
struct Peer(Child, BufReader<ChildStdout>);

impl Peer {
    fn start(command: &mut Command) -> Result<Self> {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let answers = BufReader::new(child.stdout.take().context("no pipe")?);
        Ok(Self(child, answers))
    }

    fn python(bench: &Bench, threads: usize) -> Result<Self> {
        let mut command = Command::new(bench.built("venv/bin/python"));
        command
            .arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("python/compute.py"))
            .arg(bench.built("models/all-MiniLM-L6-v2/onnx/model.onnx"));
        Self::start(command.env("OPENBLAS_NUM_THREADS", threads.to_string()))
    }

    /// Each does its work once unmeasured, and then `repeats` times.
    fn against<T>(
        &mut self,
        rounds: usize,
        repeats: u32,
        work: &str,
        ours: impl Fn() -> plugdock::Result<T>,
    ) -> Result<Comparison> {
        let ours = || {
            ours()?;
            let start = Instant::now();
            (0..repeats).try_for_each(|_| ours().map(|result| drop(black_box(result))))?;
            Ok(start.elapsed().as_secs_f64() / f64::from(repeats))
        };
        compare(rounds, ours, || {
            writeln!(self.0.stdin.as_ref().context("no pipe")?, "{repeats} {work}")?;
            let mut answer = String::new();
            self.1.read_line(&mut answer)?;
            // OpenBLAS's and onnxruntime's threads spin for a while, on the cores that we need.
            if !work.starts_with("array") {
                std::thread::sleep(Duration::from_millis(300));
            }
            answer.trim().parse().context("the peer failed")
        })
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        let _ = self.0.wait();
    }
}

#[allow(unsafe_code)]
pub(crate) fn cpu(bench: &Bench, threads: usize) -> Result<(Host, Device)> {
    let host = Host::builder().option("cpu.threads", threads).build()?;
    // SAFETY: they were just built.
    unsafe { host.discover([bench.dist.join("lib/plugdock")]) };
    let device = host.device("cpu")?;
    Ok((host, device))
}

/// From 0.5 to 1.5.
pub(crate) fn random(device: &Device, shape: &[usize], seed: u64) -> Result<Tensor<f32>> {
    let mut rng = fastrand::Rng::with_seed(seed);
    Ok(Tensor::new(
        device,
        shape,
        &(0..shape.iter().product()).map(|_| rng.f32() + 0.5).collect::<Vec<_>>(),
    )?)
}

pub(crate) fn tiny_add(bench: &Bench) -> Result<()> {
    let (_host, device) = cpu(bench, 2)?;
    let (a, b) = (random(&device, &[1], 1)?, random(&device, &[1], 2)?);
    let mut candle =
        Peer::start(&mut Command::new(bench.built("candle/release/plugdock-bench-candle")))?;
    let times = candle.against(31, 1_000_000, "", || black_box(&a).add(black_box(&b)))?;
    bench.report(Row::against("`Add` of one element", "candle", times, Some(1.0)));
    Ok(())
}

pub(crate) fn matmul(bench: &Bench) -> Result<()> {
    const SIDE: usize = 1024;
    for threads in [1, 2] {
        let (_host, device) = cpu(bench, threads)?;
        let (a, b) = (random(&device, &[SIDE; 2], 1)?, random(&device, &[SIDE; 2], 2)?);
        let times =
            Peer::python(bench, threads)?
                .against(11, 10, &format!("matmul {SIDE}"), || a.matmul(&b))?;
        let work = format!("1024³ `f32` `MatMul`, {}", on(threads));
        bench.report(Row::against(&work, "OpenBLAS", times, Some(1.11)));
    }
    Ok(())
}

pub(crate) fn arrays(bench: &Bench) -> Result<()> {
    arrays_of::<f32>(bench, "float32", 2, Some(1.0))?;
    arrays_of::<f64>(bench, "float64", 2, Some(1.0))?;
    arrays_of::<f32>(bench, "float32", 1, Some(1.0))
}

fn arrays_of<T: Element>(
    bench: &Bench,
    dtype: &str,
    threads: usize,
    target: Option<f64>,
) -> Result<()> {
    const SIDE: usize = 4096;
    let ((_host, device), mut numpy) = (cpu(bench, threads)?, Peer::python(bench, 1)?);
    let make =
        |shape: &[usize], seed| -> Result<Tensor<T>> { Ok(random(&device, shape, seed)?.cast()?) };
    let (a, b, row, column, scalar) = (
        make(&[SIDE; 2], 1)?,
        make(&[SIDE; 2], 2)?,
        make(&[SIDE], 3)?,
        make(&[SIDE, 1], 4)?,
        make(&[], 5)?,
    );
    let flags = a.less(&b)?;
    macro_rules! table {
        ($($name:literal $work:expr,)*) => { [$(($name, &(|| $work.map(AnyTensor::from)) as &dyn Fn() -> _)),*] };
    }
    let table = table! {
        "add" a.add(&b), "add-row" a.add(&row), "mul-column" a.mul(&column), "mul-scalar" a.mul(&scalar),
        "div" a.div(&b), "pow" a.pow(&b), "neg" a.neg(), "abs" a.abs(), "sqrt" a.sqrt(), "exp" a.exp(), "log" a.log(),
        "tanh" a.tanh(), "relu" a.relu(), "sigmoid" a.sigmoid(), "less" a.less(&b), "is-nan" a.is_nan(),
        "where" flags.select(&a, &b), "cast-f16" a.cast::<f16>(), "cast-i32" a.cast::<i32>(), "transpose" a.transpose(&[]),
        "sum" a.sum(&[], false), "sum-rows" a.sum(&[1], false), "sum-columns" a.sum(&[0], false), "mean" a.mean(&[], false),
        "max" a.max(&[], false), "max-rows" a.max(&[1], false), "min-columns" a.min(&[0], false),
        "argmax-rows" a.argmax(1, false), "argmax-columns" a.argmax(0, false), "softmax" a.softmax(-1),
    };
    let mut all = Vec::new();
    for (name, work) in table {
        all.push((name, numpy.against(3, 2, &format!("array {name} {dtype}"), work)?));
    }
    all.sort_by(|one, other| one.1.ratio.total_cmp(&other.1.ratio));
    println!("  {:.2?}", all.iter().map(|(name, times)| (name, times.ratio)).collect::<Vec<_>>());
    let threads = if threads == 1 { ", 1 thread" } else { "" };
    for (which, (name, times)) in [("median", all[all.len() / 2]), ("worst", all[all.len() - 1])] {
        let work = format!("The {which} `{}` array op{threads} ({name})", T::DTYPE);
        bench.report(Row::against(&work, "NumPy", times, target));
    }
    Ok(())
}

pub(crate) fn encoder(bench: &Bench, host: &Host, device: &Device) -> Result<minilm::Encoder> {
    let weights = Uri::new(bench.built("models/all-MiniLM-L6-v2/model.safetensors"));
    Ok(minilm::Encoder::load(&host.files(), &weights, device)?)
}

pub(crate) fn tokens(sentences: i64, len: i64) -> Vec<Vec<i64>> {
    (0..sentences)
        .map(|row| (0..len).map(|at| 1000 + (row * len + at) % 20_000).collect())
        .collect()
}

pub(crate) fn minilm(bench: &Bench) -> Result<()> {
    const THREADS: usize = 2;
    let ((host, device), mut peer) = (cpu(bench, THREADS)?, Peer::python(bench, 1)?);
    let encoder = encoder(bench, &host, &device)?;
    for (sentences, len, repeats) in [(1, 16, 100), (32, 128, 1)] {
        let (tokens, line) =
            (tokens(sentences, len), format!("minilm {sentences} {len} {THREADS}"));
        let times = peer.against(7, repeats, &line, || encoder.embed(&tokens)?.to_vec())?;
        let work = format!("MiniLM on {sentences} × {len} tokens");
        bench.report(Row::against(&work, "onnxruntime", times, Some(1.3)));
    }
    Ok(())
}
