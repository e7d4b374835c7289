//! How a dense shape maps onto strided operands: the twin of kernels/layout.cuh.

use super::Run;
use crate::stream::Address;
use bytemuck::{Pod, Zeroable};
use plugdock_sdk::{DType, Result};
use smallvec::SmallVec;

const NEAR_AXES: usize = 4;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Axis {
    pub(super) size: usize,
    pub(super) strides: [isize; 3],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Layout {
    rank: usize,
    near: [Axis; NEAR_AXES],
    far: Address,
}

pub(super) type Axes = SmallVec<[Axis; NEAR_AXES]>;
pub(super) type Strides = SmallVec<[isize; 6]>;

/// Those of a dense shape, with 0 for an axis of size 1, so that it broadcasts.
pub(super) fn strides_of(shape: &[usize]) -> Strides {
    let (mut strides, mut stride) = (Strides::from_elem(0, shape.len()), 1);
    for (slot, size) in strides.iter_mut().zip(shape).rev() {
        *slot = if *size == 1 { 0 } else { stride };
        stride *= (*size).max(1) as isize;
    }
    strides
}

/// Drops axes of size 1, and joins those that continue each other. The innermost is first, and one is left.
pub(super) fn merged(axes: impl IntoIterator<Item = Axis>) -> Axes {
    let mut result = Axes::new();
    for axis in axes.into_iter().filter(|axis| axis.size != 1) {
        match result.last_mut() {
            Some(inner)
                if inner.strides.map(|stride| stride.wrapping_mul(inner.size as isize))
                    == axis.strides =>
            {
                inner.size *= axis.size;
            }
            _ => result.push(axis),
        }
    }
    if result.is_empty() {
        result.push(Axis { size: 1, strides: [0; 3] });
    }
    result
}

/// The axes of `shape`. Each operand's strides are lined up at the end, and are 0 where it has too few.
pub(super) fn axes_of(shape: &[usize], operands: &[impl AsRef<[isize]>]) -> Axes {
    merged(shape.iter().rev().enumerate().map(|(from_end, size)| {
        let stride =
            |which: usize| operands.get(which)?.as_ref().iter().nth_back(from_end).copied();
        Axis { size: *size, strides: [0, 1, 2].map(|which| stride(which).unwrap_or(0)) }
    }))
}

impl Run<'_> {
    pub(super) fn layout(&mut self, axes: &[Axis]) -> Result<Layout> {
        let (near, far) = axes.split_at(axes.len().min(NEAR_AXES));
        let mut layout = Layout { rank: axes.len(), ..Layout::zeroed() };
        layout.near[..near.len()].copy_from_slice(near);
        if !far.is_empty() {
            let far = self.upload(DType::U8, &[size_of_val(far)], bytemuck::cast_slice(far))?;
            layout.far = far.address();
            self.scratch.push(far);
        }
        Ok(layout)
    }
}
