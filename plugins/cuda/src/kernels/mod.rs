//! The host's side of each op: which kernels run, and with what. The host has checked types, shapes and
//! attributes before one runs.

mod cast;
mod elementwise;
mod indexing;
mod layout;
mod lines;
mod movement;
mod normalize;
mod product;
mod reduce;
mod run;

use crate::faults::Doubt;
use crate::gpu::{Gpu, Storage};
use elementwise::{Arithmetic, Function, Sign};
use plugdock_sdk::{Call, Code, DType, Op, OpList, OpRequest, Outputs, Result, Tensor, TensorSpec};
use run::{Array, Run};
use smallvec::{SmallVec, smallvec};
use std::sync::Arc;

type Arrays = SmallVec<[Array; 3]>;
/// Makes an op's outputs, given its inputs and what the host has inferred.
type Kernel = Box<dyn Fn(&mut Run, &[Array], &[TensorSpec]) -> Result<Arrays> + Send + Sync>;
type Prepare = fn(&OpRequest) -> Result<Kernel>;

const OPS: &[(&str, Prepare)] = &[
    ("Add", |_| elementwise::arithmetic(Arithmetic::Add)),
    ("Sub", |_| elementwise::arithmetic(Arithmetic::Subtract)),
    ("Mul", |_| elementwise::arithmetic(Arithmetic::Multiply)),
    ("Div", elementwise::div),
    ("Pow", elementwise::pow),
    ("Less", elementwise::less),
    ("Greater", elementwise::greater),
    ("Equal", elementwise::equal),
    ("Neg", |_| elementwise::sign(Sign::Negate)),
    ("Abs", |_| elementwise::sign(Sign::Absolute)),
    ("Relu", |_| elementwise::sign(Sign::Rectify)),
    ("Conj", |_| elementwise::sign(Sign::Conjugate)),
    ("Exp", |_| elementwise::function(Function::Exp)),
    ("Log", |_| elementwise::function(Function::Log)),
    ("Sqrt", |_| elementwise::function(Function::Sqrt)),
    ("Tanh", |_| elementwise::function(Function::Tanh)),
    ("Erf", |_| elementwise::function(Function::Erf)),
    ("Sigmoid", |_| elementwise::function(Function::Sigmoid)),
    ("Gelu", elementwise::gelu),
    ("IsNaN", elementwise::is_nan),
    ("IsInf", elementwise::is_inf),
    ("Where", elementwise::choose),
    ("Cast", cast::cast),
    ("Reshape", movement::reshape),
    ("Transpose", movement::transpose),
    ("Concat", movement::concat),
    ("Slice", movement::slice),
    ("Expand", movement::expand),
    ("ConstantOfShape", movement::constant),
    ("Gather", indexing::gather),
    ("ScatterND", indexing::scatter),
    ("MatMul", product::matmul),
    ("Gemm", product::gemm),
    ("ReduceSum", reduce::sum),
    ("ReduceMean", reduce::mean),
    ("ReduceMin", reduce::min),
    ("ReduceMax", reduce::max),
    ("ArgMax", reduce::argmax),
    ("Softmax", normalize::softmax),
    ("LogSoftmax", normalize::log_softmax),
    ("LayerNormalization", normalize::layer),
    ("SoftmaxCrossEntropyLoss", normalize::cross_entropy),
];

pub(crate) fn list(ops: &mut OpList) -> Result<()> {
    OPS.iter().try_for_each(|(name, _)| ops(name, DType::ALL))
}

pub(crate) fn prepare(gpu: &Arc<Gpu>, request: &OpRequest) -> Result<Box<dyn Op>> {
    let found = OPS.iter().find(|(name, _)| *name == request.name());
    let (name, prepare) = found.ok_or_else(|| Code::Unimplemented.because("it has no such op"))?;
    Ok(Box::new(Prepared { gpu: gpu.clone(), name, kernel: prepare(request)? }))
}

struct Prepared {
    gpu: Arc<Gpu>,
    name: &'static str,
    kernel: Kernel,
}

impl Op for Prepared {
    fn execute(&self, call: &Call, inputs: &[Tensor], outputs: &mut Outputs) -> Result<()> {
        let (current, mut queue) = self.gpu.enter()?;
        queue.faults.make_room(&current)?;
        let (mut doubt, mut arrays) = (Doubt::default(), Arrays::new());
        for input in inputs {
            let storage = input.storage::<Storage>()?;
            doubt.inherit(&storage.doubt)?;
            arrays.push(Array::new(input.spec(), storage.buffer.clone()));
        }
        let (gpu, op, scratch) = (&*self.gpu, self.name, Vec::new());
        let mut run = Run {
            gpu,
            current: &current,
            queue: &mut queue,
            call,
            op,
            inputs,
            doubt,
            scratch,
            note: None,
        };
        let results = (self.kernel)(&mut run, &arrays, outputs.specs());
        let Run { doubt, note, .. } = run;
        // The embedder's logger may take its time, or use the device.
        drop(queue);
        note.into_iter().for_each(|(level, text)| self.gpu.context.log(level, text));
        results?.into_iter().zip(outputs.specs()).try_for_each(|(result, spec)| {
            outputs.push(self.gpu.tensor(*spec, result.into_buffer(*spec)?, doubt.clone())?)
        })
    }
}

/// A kernel that gives one output, of the given type and shape.
fn giving(
    make: impl Fn(&mut Run, &[Array], TensorSpec) -> Result<Array> + Send + Sync + 'static,
) -> Result<Kernel> {
    Ok(Box::new(move |run, inputs, specs| Ok(smallvec![make(run, inputs, specs[0])?])))
}

fn axis_index(axis: i64, shape: &[usize]) -> usize {
    axis.rem_euclid(shape.len() as i64) as usize
}

/// The type as the kernels spell it.
fn type_name(dtype: DType) -> &'static str {
    if dtype == DType::BOOL { "boolean" } else { dtype.name().unwrap_or_default() }
}

/// For kernels that only move this many bytes.
fn unit_name(size: usize) -> &'static str {
    ["u8", "u16", "u32", "u64", "u128"][size.trailing_zeros() as usize]
}

/// The widest unit that divides all these lengths and addresses, given as the `or` of their bits.
fn unit_dividing(bits: u64) -> usize {
    1 << (bits | 16).trailing_zeros()
}

fn is_integer(dtype: DType) -> bool {
    !dtype.is_float() && dtype != DType::COMPLEX64 && dtype != DType::BOOL
}

/// For kernels that give the same bits whether an integer is signed or not.
fn signless_name(dtype: DType) -> &'static str {
    if is_integer(dtype) { unit_name(dtype.size()) } else { type_name(dtype) }
}
