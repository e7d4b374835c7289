//! Walking through an index space whose elements lie at strides in `N` tensors.

use smallvec::SmallVec;
use std::ops::Range;

pub(super) type Strides = SmallVec<[isize; 6]>;

#[derive(Clone, Copy)]
pub(super) struct Axis<const N: usize> {
    pub(super) size: usize,
    pub(super) strides: [isize; N],
}

/// The innermost comes first. Those that follow on from each other are merged, and none has size 1.
#[derive(Default)]
pub(super) struct Axes<const N: usize>(SmallVec<[Axis<N>; 4]>);

/// The strides of a dense tensor, with 0 where a size of 1 would stretch.
pub(super) fn strides_of(shape: &[usize]) -> Strides {
    let (mut strides, mut stride) = (Strides::from_elem(0, shape.len()), 1);
    for (slot, size) in strides.iter_mut().zip(shape).rev().filter(|(_, size)| **size != 1) {
        *slot = stride;
        stride *= *size as isize;
    }
    strides
}

impl<const N: usize> Axes<N> {
    /// Each list of strides lines up with the end of `shape`, and has zeros before its start.
    pub(super) fn new(shape: &[usize], strides: [&[isize]; N]) -> Self {
        let mut axes = Self::default();
        for (depth, size) in shape.iter().rev().enumerate() {
            axes.push_outer(
                *size,
                strides.map(|strides| strides.iter().rev().nth(depth).copied().unwrap_or(0)),
            );
        }
        axes
    }

    /// For dense tensors that are broadcast to `shape`.
    pub(super) fn broadcasting(shape: &[usize], inputs: [&[usize]; N]) -> Self {
        let strides = inputs.map(strides_of);
        Self::new(shape, strides.each_ref().map(|strides| &strides[..]))
    }

    pub(super) fn push_outer(&mut self, size: usize, strides: [isize; N]) {
        match self.0.last_mut() {
            _ if size == 1 => {}
            Some(inner)
                if inner.strides.map(|stride| stride.wrapping_mul(inner.size as isize))
                    == strides =>
            {
                inner.size *= size
            }
            _ => self.0.push(Axis { size, strides }),
        }
    }

    /// Counted from the innermost.
    pub(super) fn axis(&self, depth: usize) -> Axis<N> {
        self.0.get(depth).copied().unwrap_or(Axis { size: 1, strides: [0; N] })
    }

    pub(super) fn len(&self) -> usize {
        self.0.iter().map(|axis| axis.size).product()
    }

    /// Where the element at this position in row-major order lies.
    pub(super) fn offsets(&self, mut position: usize) -> [isize; N] {
        let mut offsets = [0; N];
        for axis in &self.0 {
            let index = (position % axis.size) as isize;
            offsets = std::array::from_fn(|which| offsets[which] + index * axis.strides[which]);
            position /= axis.size;
        }
        offsets
    }

    /// Cuts a range of positions into runs along the innermost axis. Each comes with the offsets of its
    /// first element.
    #[inline(always)]
    pub(super) fn runs(&self, range: Range<usize>) -> Runs<'_, N> {
        Runs { axes: self, range, offsets: [0; N], rows_left: 0 }
    }
}

pub(super) struct Runs<'a, const N: usize> {
    axes: &'a Axes<N>,
    range: Range<usize>,
    offsets: [isize; N],
    /// How many more whole runs are one step of the second axis apart. They need no division.
    rows_left: usize,
}

impl<const N: usize> Iterator for Runs<'_, N> {
    type Item = (Range<usize>, [isize; N]);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        if self.range.is_empty() {
            return None;
        }
        let (inner, second, start) = (self.axes.axis(0), self.axes.axis(1), self.range.start);
        let mut len = inner.size;
        if self.rows_left > 0 {
            self.rows_left -= 1;
            self.offsets = std::array::from_fn(|which| self.offsets[which] + second.strides[which]);
        } else {
            self.offsets = self.axes.offsets(start);
            len -= start % inner.size;
            self.rows_left = if len == inner.size {
                second.size - 1 - start / inner.size % second.size
            } else {
                0
            };
        }
        self.range.start = self.range.end.min(start + len);
        Some((start..self.range.start, self.offsets))
    }
}
