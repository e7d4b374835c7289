//! Conversions between types.

use super::{Array, Kernel, Ops, Run, giving, type_name};
use crate::modules::{BLOCK, Entry, Module};
use crate::stream::Address;
use bytemuck::{Pod, Zeroable};
use plugdock_sdk::{Code, DType as T, OpRequest, Result, TensorSpec};

pub(super) const OPS: Ops = &[("Cast", cast)];

/// In the order of the kernel's enum.
const TYPES: [T; 13] = [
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

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Cast {
    output: Address,
    input: Address,
    count: usize,
    from: usize,
    to: usize,
}

fn number_of(dtype: T) -> Result<usize> {
    let position = TYPES.iter().position(|other| *other == dtype);
    position.ok_or_else(|| Code::Unimplemented.because(format!("it cannot convert {dtype}")))
}

/// What a half type is computed in.
pub(super) fn wide(dtype: T) -> T {
    if matches!(dtype, T::F16 | T::BF16) { T::F32 } else { dtype }
}

impl Run<'_> {
    /// The input itself, if it has that type.
    pub(super) fn converted(&mut self, input: &Array, dtype: T) -> Result<Array> {
        let family = match (input.dtype, dtype) {
            (from, to) if from == to => return Ok(input.clone()),
            (T::F32, T::F16 | T::BF16) => "cast_f32",
            (T::F16, T::F32) => "cast_f16",
            (T::BF16, T::F32) => "cast_bf16",
            _ => return self.converted_by_switch(input, dtype),
        };
        let spec = TensorSpec::new(dtype, &input.shape);
        self.map(Entry(Module::Cast, family, type_name(dtype)), 0, &[input], spec)
    }

    fn converted_by_switch(&mut self, input: &Array, dtype: T) -> Result<Array> {
        let (output, count) = (self.array(dtype, &input.shape)?, input.count());
        let (from, to) = (number_of(input.dtype)?, number_of(dtype)?);
        let arguments = Cast { output: output.address(), input: input.address(), count, from, to };
        self.launch(Entry(Module::Cast, "cast", "any"), count.div_ceil(BLOCK), &arguments)
            .map(|()| output)
    }
}

fn cast(_: &OpRequest) -> Result<Kernel> {
    giving(|run, inputs, spec| match spec.dtype {
        // Even from a bool, which may be any byte.
        T::BOOL => run.converted_by_switch(&inputs[0], T::BOOL),
        dtype => run.converted(&inputs[0], dtype),
    })
}
