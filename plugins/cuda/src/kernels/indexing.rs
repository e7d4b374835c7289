//! Ops that are told by a tensor which elements to take or to set.

use super::cast::wide;
use super::layout::Layout;
use super::{Array, Kernel, Ops, Run, axis_index, giving, signless_name, unit_dividing, unit_name};
use crate::modules::{BLOCK, Entry, Module};
use crate::stream::Address;
use bytemuck::{Pod, Zeroable};
use plugdock_sdk::layout::Axis;
use plugdock_sdk::{Code, DType, OpRequest, Result};

pub(super) const OPS: Ops = &[("Gather", gather), ("ScatterND", scatter)];

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Indices {
    values: Address,
    count: usize,
    has_64_bits: usize,
    fault: Address,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Gather {
    output: Address,
    input: Address,
    indices: Indices,
    count: usize,
    slice: usize,
    size: usize,
    axis: usize,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Scatter {
    output: Address,
    updates: Address,
    indices: Indices,
    count: usize,
    slice: usize,
    depth: usize,
    axes: Layout,
}

impl Run<'_> {
    pub(super) fn indices(&mut self, indices: &Array) -> Result<Indices> {
        let has_64_bits = (indices.dtype == DType::I64).into();
        Ok(Indices {
            values: indices.address(),
            count: indices.count(),
            has_64_bits,
            fault: self.fault()?,
        })
    }
}

fn bytes_in(dtype: DType, shape: &[usize]) -> usize {
    dtype.size() * shape.iter().product::<usize>()
}

fn gather(request: &OpRequest) -> Result<Kernel> {
    let axis = request.int("axis")?;
    giving(move |run, inputs, spec| {
        let (input, output) = (&inputs[0], run.array(spec.dtype, spec.shape)?);
        let axis = axis_index(axis, &input.shape);
        let slice = bytes_in(spec.dtype, &input.shape[axis + 1..]);
        let unit = unit_dividing(slice as u64);
        let arguments = Gather {
            output: output.address(),
            input: input.address(),
            indices: run.indices(&inputs[1])?,
            count: spec.byte_len()? / unit,
            slice: slice / unit,
            size: input.shape[axis],
            axis,
        };
        let blocks = arguments.count.max(inputs[1].count()).div_ceil(BLOCK);
        run.launch(Entry(Module::Indexing, "gather", unit_name(unit)), blocks, &arguments)
            .map(|()| output)
    })
}

fn scatter(request: &OpRequest) -> Result<Kernel> {
    let is_sum = match request.string("reduction")? {
        "none" => false,
        "add" => true,
        other => return Err(Code::Unimplemented.because(format!("it has no reduction {other:?}"))),
    };
    giving(move |run, inputs, spec| {
        // The GPU adds atomically only in 32 bits or more.
        let dtype = match wide(spec.dtype) {
            _ if !is_sum => spec.dtype,
            narrow if narrow.size() < 4 => DType::U32,
            dtype => dtype,
        };
        let (output, updates) = match dtype == spec.dtype {
            true => (run.duplicated(&inputs[0], spec.shape)?, inputs[2].clone()),
            false => (run.converted(&inputs[0], dtype)?, run.converted(&inputs[2], dtype)?),
        };
        let (indexed, slice) = spec.shape.split_at(inputs[1].shape.last().copied().unwrap_or(0));
        let slice = bytes_in(dtype, slice);
        let (unit, family, variant) = match (unit_dividing(slice as u64), dtype) {
            (unit, _) if !is_sum => (unit, "replace", unit_name(unit)),
            (_, DType::COMPLEX64) => (4, "accumulate", "f32"),
            _ => (dtype.size(), "accumulate", signless_name(dtype)),
        };
        let axes: Vec<_> = indexed.iter().map(|&size| Axis { size, strides: [] }).collect();
        let arguments = Scatter {
            output: output.address(),
            updates: updates.address(),
            indices: run.indices(&inputs[1])?,
            count: bytes_in(dtype, &updates.shape) / unit,
            slice: slice / unit,
            depth: indexed.len(),
            axes: run.layout(&axes)?,
        };
        let blocks = arguments.count.max(inputs[1].count()).div_ceil(BLOCK);
        run.launch(Entry(Module::Indexing, family, variant), blocks, &arguments)?;
        run.converted(&output, spec.dtype)
    })
}
