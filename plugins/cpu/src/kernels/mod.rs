//! One kernel for each op. The host has checked types, shapes and attributes before one runs.

mod broadcast;
mod elementwise;
mod reduce;
mod strided;

use crate::memory::Memory;
use bytemuck::Pod;
use plugdock_sdk::{
    Call, Code, DType as T, Op, OpList, OpRequest, Outputs, Result, Tensor, TensorSpec,
};

/// Makes an op's one output, given its inputs and what the host inferred.
type Kernel = Box<dyn Fn(&Memory, &[Tensor], TensorSpec) -> Result<Tensor> + Send + Sync>;
type Prepare = fn(&OpRequest) -> Result<Kernel>;

const FLOATS: &[T] = &[T::F64, T::F32, T::F16, T::BF16];
const NUMBERS: &[T] = &[
    T::F64,
    T::F32,
    T::F16,
    T::BF16,
    T::I64,
    T::I32,
    T::I16,
    T::I8,
    T::U64,
    T::U32,
    T::U16,
    T::U8,
];
const REALS: &[T] = &[
    T::F64,
    T::F32,
    T::F16,
    T::BF16,
    T::I64,
    T::I32,
    T::I16,
    T::I8,
    T::U64,
    T::U32,
    T::U16,
    T::U8,
    T::BOOL,
];
const SUMMABLE: &[T] = &[T::F64, T::F32, T::F16, T::BF16, T::I64, T::I32, T::U64, T::U32];
const ORDERED: &[T] =
    &[T::F64, T::F32, T::F16, T::BF16, T::I64, T::I32, T::I8, T::U64, T::U32, T::U8, T::BOOL];

const OPS: &[(&str, &[T], Prepare)] = &[
    ("Cast", REALS, elementwise::cast),
    ("IsInf", FLOATS, elementwise::is_inf),
    ("IsNaN", FLOATS, elementwise::is_nan),
    ("Mul", NUMBERS, broadcast::mul),
    ("ReduceMax", ORDERED, reduce::max),
    ("ReduceMin", ORDERED, reduce::min),
    ("ReduceSum", SUMMABLE, reduce::sum),
    ("Where", T::ALL, broadcast::select),
];

pub(crate) fn list(ops: &mut OpList) -> Result<()> {
    OPS.iter().try_for_each(|(name, dtypes, _)| ops(name, dtypes))
}

pub(crate) fn prepare(memory: &Memory, request: &OpRequest) -> Result<Box<dyn Op>> {
    let found = OPS.iter().find(|(name, ..)| *name == request.name());
    let (_, _, prepare) = found.ok_or_else(|| Code::Unimplemented.because("it has no such op"))?;
    Ok(Box::new(Prepared { memory: memory.clone(), kernel: prepare(request)? }))
}

struct Prepared {
    memory: Memory,
    kernel: Kernel,
}

impl Op for Prepared {
    fn execute(&self, _: &Call, inputs: &[Tensor], outputs: &mut Outputs) -> Result<()> {
        outputs.push((self.kernel)(&self.memory, inputs, outputs.specs()[0])?)
    }
}

/// A kernel that fills a new output, of the given shape. It does not run for an empty one.
fn filling<Out: Pod>(
    fill: impl Fn(&[Tensor], &[usize], &mut [Out]) -> Result<()> + Send + Sync + 'static,
) -> Result<Kernel> {
    Ok(Box::new(move |memory, inputs, spec| {
        memory.tensor(spec, |output| fill(inputs, spec.shape, output))
    }))
}
