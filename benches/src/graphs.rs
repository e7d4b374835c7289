//! Graphs against the same eager ops, and against their own size.

use crate::Bench;
use crate::devices::cpu;
use crate::measure::{compare, timed};
use crate::row::Row;
use anyhow::Result;
use plugdock::DType;
use plugdock::eager::{Op, Tensor};
use plugdock_graph::{Graph, Tape};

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
        let each = |seconds: f64| seconds / LEN as f64;
        let times =
            compare(301, || timed(|| plan.run(&[&x])).map(each), || timed(eagerly).map(each))?;
        let work = format!("`{}` as a node of a graph", op.name());
        bench.report(Row::against(&work, "The eager op", times, Some(1.0)));
    }
    Ok(())
}

pub(crate) fn count_to(bench: &Bench, count: usize) -> Result<f64> {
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
    let end = Tensor::scalar(&device, count as i64 + 1)?;
    timed(|| plan.run(&[&end]))
}

pub(crate) fn chain(bench: &Bench, len: usize) -> Result<f64> {
    let (host, device) = cpu(bench, 2)?;
    let x = Tensor::scalar(&device, 1f32)?;
    timed(|| {
        let graph = Graph::new(&host);
        let fed = graph.placeholder(x.spec())?;
        let y = (0..len).try_fold(fed.clone(), |last, _| graph.add(&Op::new("Neg"), &[&last]))?;
        let gradients = graph.add_gradients(&[&y], &[&fed], None, None)?;
        graph.prepare(&[&fed], &gradients.iter().flatten().collect::<Vec<_>>())?.run(&[&x])
    })
}

pub(crate) fn taped_chain(bench: &Bench, len: usize) -> Result<f64> {
    let (_host, device) = cpu(bench, 2)?;
    let x = Tensor::scalar(&device, 1f32)?;
    timed(|| {
        let tape = Tape::new();
        tape.watch(&x);
        let recording = tape.record();
        let y = (0..len).try_fold(x.clone(), |last, _| last.neg())?;
        drop(recording);
        tape.gradient(&y, &[&x])
    })
}
