//! Ops that only move elements about, and so depend on nothing but their size.

use super::layout::{Axes, Axis, Layout, Strides, axes_of, merged, strides_of};
use super::run::Shape;
use super::{Array, Kernel, Run, axis_index, giving, unit_dividing, unit_name};
use crate::modules::{BLOCK, Entry, Module};
use crate::stream::Address;
use bytemuck::{Pod, Zeroable};
use plugdock_sdk::{Attribute, DType, OpRequest, Result};

/// The side of a transposition's tile. With less than half of it, most threads would be idle.
const TILE: usize = 32;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Move {
    output: Address,
    input: Address,
    count: usize,
    layout: Layout,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Transpose {
    output: Address,
    input: Address,
    matrices: usize,
    rows: usize,
    columns: usize,
    input_stride: isize,
    output_stride: isize,
    batch: Layout,
}

fn count_of(axes: &[Axis]) -> usize {
    axes.iter().map(|axis| axis.size).product()
}

/// Restates axes of elements of `size` bytes in the widest unit that can move as one.
fn in_units(size: usize, addresses: Address, axes: &[Axis]) -> (usize, Axes) {
    let in_bytes = axes
        .iter()
        .map(|axis| Axis { strides: axis.strides.map(|stride| stride * size as isize), ..*axis });
    let axes = merged([Axis { size, strides: [1, 1, 0] }].into_iter().chain(in_bytes));
    let (run, outer) = (axes[0], &axes[1..]);
    if run.strides != [1, 1, 0] {
        return (1, axes);
    }
    let strides = outer.iter().flat_map(|axis| axis.strides);
    let unit = unit_dividing(
        strides.fold(addresses | run.size as u64, |bits, stride| bits | stride as u64),
    );
    let outer = outer
        .iter()
        .map(|axis| Axis { strides: axis.strides.map(|stride| stride / unit as isize), ..*axis });
    (unit, merged([Axis { size: run.size / unit, ..run }].into_iter().chain(outer)))
}

impl Run<'_> {
    /// The axes have the input's strides, and then the output's.
    fn copy(&mut self, size: usize, input: Address, output: Address, axes: &[Axis]) -> Result<()> {
        if count_of(axes) == 0 {
            return Ok(());
        }
        let (unit, mut axes) = in_units(size, input | output, axes);
        let (count, columns) = (count_of(&axes), axes[0]);
        if count == 1 || (axes.len() == 1 && columns.strides == [1, 1, 0]) {
            return self.current.copy(input, output, count * unit);
        }
        match axes.iter().position(|axis| axis.strides[0] == 1 && axis.size >= TILE / 2) {
            Some(which @ 1..)
                if unit <= 8 && columns.strides[1] == 1 && columns.size >= TILE / 2 =>
            {
                let rows = axes.remove(which);
                let arguments = Transpose {
                    output,
                    input,
                    matrices: count_of(&axes[1..]),
                    rows: rows.size,
                    columns: columns.size,
                    input_stride: columns.strides[0],
                    output_stride: rows.strides[1],
                    batch: self.layout(&merged(axes[1..].iter().copied()))?,
                };
                let tiles =
                    arguments.matrices * rows.size.div_ceil(TILE) * columns.size.div_ceil(TILE);
                self.launch(
                    Entry(Module::Movement, "transpose", unit_name(unit)),
                    tiles,
                    &arguments,
                )
            }
            _ => {
                let arguments = Move { output, input, count, layout: self.layout(&axes)? };
                self.launch(
                    Entry(Module::Movement, "copy", unit_name(unit)),
                    count.div_ceil(BLOCK),
                    &arguments,
                )
            }
        }
    }

    /// A new array of the elements of `input` that lie at these strides from `first`.
    fn picked(
        &mut self,
        input: &Array,
        shape: &[usize],
        first: isize,
        strides: &[isize],
    ) -> Result<Array> {
        let (output, size) = (self.array(input.dtype, shape)?, input.dtype.size());
        let start = input.address().wrapping_add_signed(first as i64 * size as i64);
        self.copy(size, start, output.address(), &axes_of(shape, &[strides, &strides_of(shape)]))
            .map(|()| output)
    }

    /// As `picked`, but it shares the input's memory where nothing moves.
    fn strided(
        &mut self,
        input: &Array,
        shape: &[usize],
        first: isize,
        strides: &[isize],
    ) -> Result<Array> {
        match axes_of(shape, &[strides])[..] {
            [Axis { size, strides }] if size == input.count() && (strides[0] == 1 || size == 1) => {
                Ok(input.reshaped(shape))
            }
            _ => self.picked(input, shape, first, strides),
        }
    }

    pub(super) fn permuted(
        &mut self,
        input: &Array,
        order: impl Iterator<Item = usize>,
    ) -> Result<Array> {
        let all = strides_of(&input.shape);
        let (shape, strides): (Shape, Strides) =
            order.map(|axis| (input.shape[axis], all[axis])).unzip();
        self.strided(input, &shape, 0, &strides)
    }

    pub(super) fn expanded(&mut self, input: &Array, shape: &[usize]) -> Result<Array> {
        self.strided(input, shape, 0, &strides_of(&input.shape))
    }

    /// As `expanded`, but always into new memory, which may be written to.
    pub(super) fn duplicated(&mut self, input: &Array, shape: &[usize]) -> Result<Array> {
        self.picked(input, shape, 0, &strides_of(&input.shape))
    }
}

pub(super) fn reshape(_: &OpRequest) -> Result<Kernel> {
    giving(|_, inputs, spec| Ok(inputs[0].reshaped(spec.shape)))
}

pub(super) fn expand(_: &OpRequest) -> Result<Kernel> {
    giving(|run, inputs, spec| run.expanded(&inputs[0], spec.shape))
}

pub(super) fn transpose(request: &OpRequest) -> Result<Kernel> {
    let perm = request.ints("perm")?.to_vec();
    giving(move |run, inputs, spec| match perm.is_empty() {
        true => run.permuted(&inputs[0], (0..spec.shape.len()).rev()),
        false => run.permuted(&inputs[0], perm.iter().map(|axis| *axis as usize)),
    })
}

pub(super) fn slice(request: &OpRequest) -> Result<Kernel> {
    let (starts, axes, steps) =
        (request.ints("starts")?, request.ints("axes")?, request.ints("steps")?);
    let cuts: Vec<_> = starts
        .iter()
        .zip(axes)
        .zip(steps)
        .map(|((start, axis), step)| (*start, *axis, *step))
        .collect();
    giving(move |run, inputs, spec| {
        let (shape, mut first) = (&inputs[0].shape, 0);
        let mut strides = strides_of(shape);
        for &(start, axis, step) in &cuts {
            let axis = axis_index(axis, shape);
            let size = shape[axis] as i64;
            let start = if start < 0 { start + size } else { start };
            first += start.min(size - 1).max(0) as isize * strides[axis];
            // A step that is never taken may be large enough to overflow.
            strides[axis] *= if spec.shape[axis] > 1 { step as isize } else { 0 };
        }
        run.strided(&inputs[0], spec.shape, first, &strides)
    })
}

pub(super) fn concat(request: &OpRequest) -> Result<Kernel> {
    let axis = request.int("axis")?;
    giving(move |run, inputs, spec| {
        let (output, size) = (run.array(spec.dtype, spec.shape)?, spec.dtype.size());
        let (axis, strides, mut place) =
            (axis_index(axis, spec.shape), strides_of(spec.shape), output.address());
        for input in inputs {
            run.copy(
                size,
                input.address(),
                place,
                &axes_of(&input.shape, &[&strides_of(&input.shape), &strides]),
            )?;
            place += (input.shape[axis..].iter().product::<usize>() * size) as u64;
        }
        Ok(output)
    })
}

pub(super) fn constant(request: &OpRequest) -> Result<Kernel> {
    let (given, bytes): (_, [u8; 8]) = match (request.dtype("dtype")?, request.attribute("value")) {
        (DType::COMPLEX64, _) => {
            (DType::COMPLEX64, bytemuck::cast([request.float("value")? as f32, 0.0]))
        }
        (_, Some(Attribute::Float(value))) => (DType::F64, value.to_ne_bytes()),
        _ => (DType::I64, request.int("value")?.to_ne_bytes()),
    };
    giving(move |run, _, spec| {
        let scalar = run.upload(given, &[], &bytes)?;
        let scalar = run.converted(&scalar, spec.dtype)?;
        run.expanded(&scalar, spec.shape)
    })
}
