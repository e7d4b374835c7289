//! Graphs against the same eager ops, and against their own size.

use crate::Bench;
use crate::devices::cpu;
use crate::measure::{Comparison, compare};
use anyhow::{Context, Result};
use plugdock::DType;
use plugdock::eager::{Op, Tensor};
use plugdock_graph::{Graph, Tape};
use std::hint::black_box;
use std::time::Instant;

fn timed<T>(work: impl FnOnce() -> plugdock::Result<T>) -> Result<f64> {
    let start = Instant::now();
    black_box(work()?);
    Ok(start.elapsed().as_secs_f64())
}

pub(crate) fn node(bench: &Bench) -> Result<()> {
    const LEN: usize = 1000;
    let (host, device) = cpu(bench, 2)?;
    let x = Tensor::new(&device, &[1, 1], &[1f32])?;
    for (op, input_count) in
        [(Op::new("Add"), 2), (Op::new("Relu"), 1), (Op::new("Gemm").with("transB", true), 2)]
    {
        let graph = Graph::new(&host);
        let fed = graph.placeholder(x.spec())?;
        let last = (0..LEN)
            .try_fold(fed.clone(), |last, _| graph.add(&op, &[&last, &fed][..input_count]))?;
        let plan = graph.prepare(&[&fed], &[&last])?;
        let eagerly =
            || (0..LEN).try_fold((*x).clone(), |last, _| op.run(&[&last, &x][..input_count]));
        let Comparison { ours, peer, ratio } =
            compare(301, || timed(|| plan.run(&[&x])), || timed(eagerly))?;
        let [ours, peer] = [ours, peer].map(|seconds| seconds * 1e9 / LEN as f64);
        println!("  {}: {ours:.0} ns, eagerly {peer:.0} ns: {ratio:.2} of its time", op.name());
    }
    Ok(())
}

fn resident_kib() -> Result<u64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("no VmHWM")?;
    Ok(line.trim_end_matches("kB").trim().parse()?)
}

pub(crate) fn loop_memory(bench: &Bench) -> Result<()> {
    let (host, device) = cpu(bench, 2)?;
    let (graph, one) = (Graph::new(&host), Tensor::scalar(&device, 1i64)?);
    let (end, one) =
        (graph.placeholder(plugdock::TensorSpec::new(DType::I64, &[]))?, graph.constant(&one)?);
    let last = graph.while_loop(
        &[&one],
        |graph, now| graph.add(&Op::new("Less"), &[&now[0], &end]),
        |graph, now| graph.add_all(&Op::new("Add"), &[&now[0], &one]),
        None,
    )?;
    let plan = graph.prepare(&[&end], &[&last[0]])?;
    // So that an earlier benchmark's peak hides nothing.
    std::fs::write("/proc/self/clear_refs", "5")?;
    for count in [1_000, 1_000_000] {
        let end = Tensor::scalar(&device, count + 1i64)?;
        let micros = timed(|| plan.run(&[&end]))? * 1e6 / count as f64;
        println!(
            "  {count} iterations of {micros:.2} us: at most {} KiB resident, {} bytes of tensors",
            resident_kib()?,
            device.memory_stats()?.peak
        );
    }
    Ok(())
}

pub(crate) fn chain(bench: &Bench) -> Result<()> {
    let (host, device) = cpu(bench, 2)?;
    let x = Tensor::scalar(&device, 1f32)?;
    for len in [10_000, 100_000, 1_000_000] {
        let in_graph = timed(|| {
            let graph = Graph::new(&host);
            let fed = graph.placeholder(x.spec())?;
            let y =
                (0..len).try_fold(fed.clone(), |last, _| graph.add(&Op::new("Neg"), &[&last]))?;
            let gradients = graph.add_gradients(&[&y], &[&fed], None, None)?;
            graph.prepare(&[&fed], &gradients.iter().flatten().collect::<Vec<_>>())?.run(&[&x])
        });
        let on_tape = timed(|| {
            let tape = Tape::new();
            tape.watch(&x);
            let recording = tape.record();
            let y = (0..len).try_fold(x.clone(), |last, _| last.neg())?;
            drop(recording);
            tape.gradient(&y, &[&x])
        });
        let [in_graph, on_tape] =
            [in_graph?, on_tape?].map(|seconds| seconds * 1e6 / f64::from(len));
        println!(
            "  {len} ops built, differentiated and dropped: {in_graph:.1} us each in a graph, {on_tape:.1} on a tape"
        );
    }
    Ok(())
}
