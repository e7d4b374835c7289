//! The rules by which ops get their output shapes.

use super::{Shape, invalid};
use crate::{DType, OpRequest, Result, Tensor};

/// NumPy's broadcasting: shapes line up at their ends, and a size of 1 stretches.
pub(super) fn broadcast(inputs: &[Tensor]) -> Result<Shape> {
    let rank = inputs.iter().map(|input| input.shape().len()).max().unwrap_or(0);
    let mut shape = Shape::from_elem(1, rank);
    for input in inputs {
        for (size, theirs) in shape.iter_mut().rev().zip(input.shape().iter().rev()) {
            if *size == 1 {
                *size = *theirs;
            } else if *theirs != 1 && theirs != size {
                return Err(invalid(format!(
                    "the shapes do not broadcast: {size} is not {theirs}, and neither is 1"
                )));
            }
        }
    }
    Ok(shape)
}

pub(super) fn reduced(request: &OpRequest, inputs: &[Tensor]) -> Result<(DType, Shape)> {
    let (shape, axes) = (inputs[0].shape(), request.ints("axes")?);
    let (rank, reduce_all) =
        (shape.len() as i64, axes.is_empty() && request.int("noop_with_empty_axes")? == 0);
    // One bit for each axis, of which a tensor has at most 64.
    let mut chosen = if reduce_all { u64::MAX } else { 0 };
    for axis in axes {
        if !(-rank..rank).contains(axis) {
            return Err(invalid(format!("axis {axis} is out of range for {rank} dimensions")));
        }
        let bit = 1 << axis.rem_euclid(rank);
        if chosen & bit != 0 {
            return Err(invalid(format!("axis {axis} is given twice")));
        }
        chosen |= bit;
    }
    let kept_size = (request.int("keepdims")? != 0).then_some(1);
    let sizes = shape
        .iter()
        .enumerate()
        .filter_map(|(axis, size)| if chosen >> axis & 1 == 1 { kept_size } else { Some(*size) });
    Ok((inputs[0].dtype(), sizes.collect()))
}
