//! Tapes, graphs and loops.

mod building;
mod digits;
mod loops;
mod rules;
mod tapes;

use crate::support::*;
use plugdock::eager::{AnyTensor, Op, Tensor};
use plugdock::{DType, Device, Host, Result, TensorSpec};
use plugdock_graph::{Graph, Tape, Value};

const SCALAR: TensorSpec = TensorSpec::new(DType::F64, &[]);

fn cpu() -> (Host, Device) {
    let host = host_loading(&["logging", "matmul", "pair"], &[]);
    let device = host.device("cpu").unwrap();
    (host, device)
}

fn number(device: &Device, value: f64) -> Tensor<f64> {
    Tensor::scalar(device, value).unwrap()
}

fn read(tensor: &AnyTensor) -> Vec<f64> {
    Op::new("Cast")
        .with("to", DType::F64)
        .run(&[tensor])
        .unwrap()
        .typed()
        .unwrap()
        .to_vec()
        .unwrap()
}

fn add(graph: &Graph, op: &str, inputs: &[&Value]) -> Value {
    graph.add(&Op::new(op), inputs).unwrap()
}

fn constant(graph: &Graph, value: f64) -> Value {
    graph.constant(&number(&graph.host().device("cpu").unwrap(), value)).unwrap()
}

fn slope(graph: &Graph, y: &Value, x: &Value) -> Value {
    graph.add_gradients(&[y], &[x], None, None).unwrap().remove(0).unwrap()
}

/// All the elements of the fetches, given scalar feeds.
fn evaluate(graph: &Graph, feeds: &[(&Value, f64)], fetches: &[&Value]) -> Result<Vec<f64>> {
    let cpu = graph.host().device("cpu")?;
    let (values, tensors): (Vec<_>, Vec<_>) =
        feeds.iter().map(|(value, fed)| (*value, number(&cpu, *fed))).unzip();
    let results = graph
        .prepare(&values, fetches)?
        .run(&tensors.iter().map(|tensor| &**tensor).collect::<Vec<_>>())?;
    Ok(results.iter().flat_map(read).collect())
}

fn recorded<T>(watched: &[&AnyTensor], work: impl FnOnce() -> Result<T>) -> (Tape, T) {
    let tape = Tape::new();
    watched.iter().for_each(|tensor| tape.watch(tensor));
    let _recording = tape.record();
    (tape, work().unwrap())
}

/// With a stack that recursion over a long chain would overflow.
fn on_a_small_stack(work: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(512 << 10).spawn(work).unwrap().join().unwrap();
}
