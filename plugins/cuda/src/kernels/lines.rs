//! Sharing out work along the middle axis of [outer, length, inner]: the twin of kernels/team.cuh.

use crate::modules::BLOCK;
use bytemuck::{Pod, Zeroable};
use std::ops::Range;

const WARP: usize = 32;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Lines {
    pub(super) count: usize,
    pub(super) length: usize,
    inner: usize,
    pub(super) members: usize,
}

impl Lines {
    /// The lines along some neighbouring axes of a shape.
    pub(super) fn along(shape: &[usize], axes: Range<usize>) -> Self {
        let [outer, length, inner] =
            [&shape[..axes.start], &shape[axes.clone()], &shape[axes.end..]]
                .map(|sizes| sizes.iter().product::<usize>());
        // Up to a warp of neighbouring lines go side by side, so that their loads are coalesced.
        let most = BLOCK / inner.min(WARP).next_power_of_two();
        let members = (length / 4).min(most).next_power_of_two();
        Self { count: outer * inner, length, inner, members }
    }

    /// With each line cut into `parts`.
    pub(super) fn blocks(self, parts: usize) -> usize {
        (self.count * parts).div_ceil(BLOCK / self.members)
    }
}
