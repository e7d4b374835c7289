//! Walking over tensors whose elements are not wanted in the order in which they lie.

use smallvec::SmallVec;

/// A dimension, and how many elements one step along it moves in each of `N` tensors.
#[derive(Clone, Copy)]
pub(super) struct Axis<const N: usize> {
    pub(super) size: usize,
    pub(super) strides: [usize; N],
}

/// Dimensions from the innermost outwards, with neighbours merged where they form one run.
#[derive(Default)]
pub(super) struct Axes<const N: usize>(SmallVec<[Axis<N>; 6]>);

impl<const N: usize> Axes<N> {
    /// The dimensions of `output`, with a stride of 0 wherever an input stretches.
    pub(super) fn broadcast(output: &[usize], inputs: [&[usize]; N]) -> Self {
        let (mut axes, mut spans) = (Self::default(), [1; N]);
        for (depth, size) in output.iter().rev().enumerate() {
            let strides = std::array::from_fn(|input| {
                let (theirs, span) =
                    (inputs[input].iter().rev().nth(depth).unwrap_or(&1), spans[input]);
                spans[input] *= theirs;
                if *theirs == 1 { 0 } else { span }
            });
            axes.push_outer(Axis { size: *size, strides });
        }
        axes
    }

    pub(super) fn push_outer(&mut self, axis: Axis<N>) {
        match self.0.last_mut() {
            _ if axis.size == 1 => {}
            Some(inner) if inner.strides.map(|stride| stride * inner.size) == axis.strides => {
                inner.size *= axis.size
            }
            _ => self.0.push(axis),
        }
    }

    pub(super) fn take_innermost(&mut self) -> Axis<N> {
        if self.0.is_empty() { Axis { size: 1, strides: [1; N] } } else { self.0.remove(0) }
    }

    pub(super) fn len(&self) -> usize {
        self.0.iter().map(|axis| axis.size).product()
    }

    /// Where each position lies in each tensor, in row-major order.
    pub(super) fn offsets(&self) -> impl Iterator<Item = [usize; N]> {
        (0..self.len()).map(|mut position| {
            self.0.iter().fold([0; N], |offsets, axis| {
                let index = position % axis.size;
                position /= axis.size;
                std::array::from_fn(|tensor| offsets[tensor] + index * axis.strides[tensor])
            })
        })
    }
}
