//! How a dense shape maps onto strided operands: the twin of kernels/layout.cuh.

use super::Run;
use crate::stream::Address;
use bytemuck::{Pod, Zeroable};
use plugdock_sdk::layout::Axis;
use plugdock_sdk::{DType, Result};

const NEAR_AXES: usize = 4;

/// A size, and the stride in each of three operands.
type RawAxis = [isize; 4];

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Layout {
    rank: usize,
    near: [RawAxis; NEAR_AXES],
    far: Address,
}

impl Run<'_> {
    pub(super) fn layout<const N: usize>(&mut self, axes: &[Axis<N>]) -> Result<Layout> {
        let mut raw = axes.iter().map(|axis| {
            let mut raw = [axis.size as isize, 0, 0, 0];
            raw[1..][..N].copy_from_slice(&axis.strides);
            raw
        });
        let near = [(); NEAR_AXES].map(|()| raw.next().unwrap_or([1, 0, 0, 0]));
        let mut layout = Layout { rank: axes.len().max(1), near, far: 0 };
        let far: Vec<RawAxis> = raw.collect();
        if !far.is_empty() {
            let far = self.upload(DType::U8, &[size_of_val(&*far)], bytemuck::cast_slice(&far))?;
            layout.far = far.address();
            self.scratch.push(far);
        }
        Ok(layout)
    }
}
