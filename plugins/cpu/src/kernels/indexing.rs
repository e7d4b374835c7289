//! Ops that are told by a tensor which elements to take or to set.

use super::cast::{converted, widen};
use super::{Kernel, Ops, axis_index, giving};
use crate::element::with_type;
use crate::machine::{LIGHT, whole_rows};
use crate::memory::elements;
use crate::number::{Number, either};
use bytemuck::Pod;
use plugdock_sdk::{Code, DType, OpRequest, Result};

pub(super) const OPS: Ops = &[("Gather", gather), ("ScatterND", scatter)];

fn check_index(index: i64, axis: usize, size: usize) -> Result<()> {
    if (-(size as i64)..size as i64).contains(&index) {
        return Ok(());
    }
    Err(Code::OutOfRange
        .because(format!("index {index} is out of range for axis {axis}, whose size is {size}")))
}

#[inline(always)]
fn from_start(index: i64, size: usize) -> usize {
    (if index < 0 { index + size as i64 } else { index }) as usize
}

fn gather(request: &OpRequest) -> Result<Kernel> {
    let axis = request.int("axis")?;
    with_type!(T = request.dtypes()[0], bits, gathering::<T>(axis))
}

fn gathering<T: Pod + Send + Sync>(axis: i64) -> Result<Kernel> {
    giving(move |run, inputs, spec| {
        let (shape, indices) = (inputs[0].shape(), converted(run, &inputs[1], DType::I64)?);
        let (values, indices, axis) =
            (elements::<T>(&inputs[0])?, elements::<i64>(&indices)?, axis_index(axis, shape));
        let (size, slice) = (shape[axis], shape[axis + 1..].iter().product::<usize>());
        indices.iter().try_for_each(|index| check_index(*index, axis, size))?;
        run.tensor(spec, |output: &mut [T]| {
            run.chunks(output, whole_rows(LIGHT, slice), &|start, output| {
                let (mut outer, mut which) =
                    (start / slice / indices.len(), start / slice % indices.len());
                for output in output.chunks_exact_mut(slice) {
                    let from = (outer * size + from_start(indices[which], size)) * slice;
                    match output {
                        [only] => *only = values[from],
                        _ => output.copy_from_slice(&values[from..][..slice]),
                    }
                    (outer, which) = if which + 1 == indices.len() {
                        (outer + 1, 0)
                    } else {
                        (outer, which + 1)
                    };
                }
                Ok(())
            })
        })
    })
}

fn scatter(request: &OpRequest) -> Result<Kernel> {
    match (request.string("reduction")?, request.dtypes()[0]) {
        ("none", dtype) => with_type!(T = dtype, bits, scattering(|_, update: T| update)),
        ("add", DType::BOOL) => scattering(either),
        ("add", _) => widen(request, |request| {
            with_type!(T = request.dtypes()[0], signless, scattering(T::plus))
        }),
        (other, _) => Err(Code::Unimplemented.because(format!("it has no reduction {other:?}"))),
    }
}

fn scattering<T: Pod>(combine: impl Fn(T, T) -> T + Send + Sync + 'static) -> Result<Kernel> {
    giving(move |run, inputs, spec| {
        let depth = inputs[1].shape().last().copied().unwrap_or(0);
        let ((sizes, slice), indices) =
            (spec.shape.split_at(depth), converted(run, &inputs[1], DType::I64)?);
        let (indices, updates) = (elements::<i64>(&indices)?, elements::<T>(&inputs[2])?);
        indices
            .iter()
            .zip(sizes.iter().enumerate().cycle())
            .try_for_each(|(index, (axis, size))| check_index(*index, axis, *size))?;
        run.tensor(spec, |output: &mut [T]| {
            run.copy(elements(&inputs[0])?, bytemuck::cast_slice_mut(output))?;
            // On one thread, so that a place which is named twice is added to in order.
            for (which, updates) in updates.chunks_exact(slice.iter().product()).enumerate() {
                let parts = indices[which * depth..].iter().zip(sizes);
                let place =
                    parts.fold(0, |place, (index, size)| place * size + from_start(*index, *size));
                output[place * updates.len()..]
                    .iter_mut()
                    .zip(updates)
                    .for_each(|(out, update)| *out = combine(*out, *update));
            }
            Ok(())
        })
    })
}
