//! One kernel for each op. The host has checked types, shapes and attributes before one runs.

mod binary;
mod cast;
mod fold;
mod indexing;
mod movement;
mod normalize;
mod product;
mod reduce;
mod select;
mod strided;
mod unary;

use crate::machine::{Machine, Run};
use bytemuck::Pod;
use cast::widened;
use plugdock_sdk::{Call, Code, DType, Op, OpList, OpRequest, Outputs, Result, Tensor, TensorSpec};
use std::sync::Arc;

/// Makes an op's outputs, given its inputs.
type Kernel = Box<dyn Fn(Run, &[Tensor], &mut Outputs) -> Result<()> + Send + Sync>;
type Prepare = fn(&OpRequest) -> Result<Kernel>;

/// A `widened` kernel sees `f32` in place of a half type.
const OPS: &[(&str, Prepare)] = &[
    ("Add", |request| widened(request, binary::add)),
    ("Sub", |request| widened(request, binary::sub)),
    ("Mul", |request| widened(request, binary::mul)),
    ("Div", |request| widened(request, binary::div)),
    ("Pow", |request| widened(request, binary::pow)),
    ("Less", |request| widened(request, binary::less)),
    ("Greater", |request| widened(request, binary::greater)),
    ("Equal", |request| widened(request, binary::equal)),
    ("Neg", |request| widened(request, unary::neg)),
    ("Abs", |request| widened(request, unary::abs)),
    ("Conj", unary::conj),
    ("Exp", |request| widened(request, unary::exp)),
    ("Log", |request| widened(request, unary::log)),
    ("Sqrt", |request| widened(request, unary::sqrt)),
    ("Tanh", |request| widened(request, unary::tanh)),
    ("Erf", |request| widened(request, unary::erf)),
    ("Relu", |request| widened(request, unary::relu)),
    ("Sigmoid", |request| widened(request, unary::sigmoid)),
    ("Gelu", |request| widened(request, unary::gelu)),
    ("IsNaN", |request| widened(request, unary::is_nan)),
    ("IsInf", |request| widened(request, unary::is_inf)),
    ("Where", select::select),
    ("Cast", cast::cast),
    ("Reshape", movement::reshape),
    ("Transpose", movement::transpose),
    ("Concat", movement::concat),
    ("Slice", movement::slice),
    ("Expand", movement::expand),
    ("ConstantOfShape", movement::constant),
    ("Gather", indexing::gather),
    ("ScatterND", indexing::scatter),
    ("MatMul", |request| widened(request, product::matmul)),
    ("Gemm", |request| widened(request, product::gemm)),
    ("ReduceSum", |request| widened(request, reduce::sum)),
    ("ReduceMean", |request| widened(request, reduce::mean)),
    ("ReduceMin", |request| widened(request, reduce::min)),
    ("ReduceMax", |request| widened(request, reduce::max)),
    ("ArgMax", |request| widened(request, reduce::argmax)),
    ("Softmax", |request| widened(request, normalize::softmax)),
    ("LogSoftmax", |request| widened(request, normalize::log_softmax)),
    ("LayerNormalization", |request| widened(request, normalize::layer)),
    ("SoftmaxCrossEntropyLoss", |request| widened(request, normalize::cross_entropy)),
];

pub(crate) fn list(ops: &mut OpList) -> Result<()> {
    OPS.iter().try_for_each(|(name, _)| ops(name, DType::ALL))
}

pub(crate) fn prepare(machine: &Arc<Machine>, request: &OpRequest) -> Result<Box<dyn Op>> {
    let found = OPS.iter().find(|(name, _)| *name == request.name());
    let (_, prepare) = found.ok_or_else(|| Code::Unimplemented.because("it has no such op"))?;
    Ok(Box::new(Prepared { machine: machine.clone(), kernel: prepare(request)? }))
}

struct Prepared {
    machine: Arc<Machine>,
    kernel: Kernel,
}

impl Op for Prepared {
    fn execute(&self, call: &Call, inputs: &[Tensor], outputs: &mut Outputs) -> Result<()> {
        (self.kernel)(Run::new(&self.machine, call), inputs, outputs)
    }
}

/// A kernel that gives one output, of the given type and shape.
fn giving(
    make: impl Fn(Run, &[Tensor], TensorSpec) -> Result<Tensor> + Send + Sync + 'static,
) -> Result<Kernel> {
    Ok(Box::new(move |run, inputs, outputs| outputs.push(make(run, inputs, outputs.specs()[0])?)))
}

/// A kernel that fills one new output, of the given shape. It does not run for an empty one.
fn filling<Out: Pod>(
    fill: impl Fn(Run, &[Tensor], &[usize], &mut [Out]) -> Result<()> + Send + Sync + 'static,
) -> Result<Kernel> {
    type Fill<Out> = dyn Fn(Run, &[Tensor], &[usize], &mut [Out]) -> Result<()> + Send + Sync;
    // Compiled once for each type, and not for each kernel.
    fn boxed<Out: Pod>(fill: Box<Fill<Out>>) -> Result<Kernel> {
        giving(move |run, inputs, spec| {
            run.tensor(spec, |output| fill(run, inputs, spec.shape, output))
        })
    }
    boxed(Box::new(fill))
}

fn axis_index(axis: i64, shape: &[usize]) -> usize {
    axis.rem_euclid(shape.len() as i64) as usize
}

fn division_by_zero() -> plugdock_sdk::Error {
    Code::InvalidArgument.because("integer division by zero")
}
