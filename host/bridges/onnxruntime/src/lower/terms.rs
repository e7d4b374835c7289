//! The standard ops as methods, so that a rule reads as a formula.

use super::site::{product, signed};
use crate::trace::{Term, Trace};
use plugdock::eager::Op;
use plugdock::{Code, DType, Result};

/// The host works out a table of at most this many elements.
const LARGEST_TABLE: usize = 1 << 28;

impl<'a> Trace<'a> {
    /// `element` gets each position, in row-major order.
    pub(super) fn table<T: bytemuck::Pod>(
        &'a self,
        dtype: DType,
        shape: &[usize],
        element: impl FnMut(usize) -> T,
    ) -> Result<Term<'a>> {
        if product(shape) > LARGEST_TABLE {
            return Err(Code::ResourceExhausted
                .because(format!("it needs a table of more than {LARGEST_TABLE} elements")));
        }
        self.literal(
            dtype,
            shape,
            bytemuck::cast_slice(&Vec::from_iter((0..product(shape)).map(element))),
        )
    }

    pub(super) fn integers(
        &'a self,
        shape: &[usize],
        element: impl FnMut(usize) -> i64,
    ) -> Result<Term<'a>> {
        self.table(DType::I64, shape, element)
    }
}

impl<'a> Term<'a> {
    pub(super) fn rank(self) -> usize {
        self.shape().len()
    }

    pub(super) fn through(self, op: Op, others: &[Self]) -> Result<Self> {
        Ok(self.trace.apply(op, &[&[self], others].concat())?[0])
    }

    pub(super) fn unary(self, op: &str) -> Result<Self> {
        self.through(Op::new(op), &[])
    }

    pub(super) fn binary(self, op: &str, other: Self) -> Result<Self> {
        self.through(Op::new(op), &[other])
    }

    /// With a number, which takes its type.
    pub(super) fn scalar(self, op: &str, number: f64) -> Result<Self> {
        self.binary(op, self.number(number)?)
    }

    /// A scalar of its type.
    pub(super) fn number(self, number: f64) -> Result<Self> {
        self.trace.table(DType::F64, &[], |_| number)?.cast(self.dtype())
    }

    /// It is the condition.
    pub(super) fn select(self, if_true: Self, if_false: Self) -> Result<Self> {
        self.through(Op::new("Where"), &[if_true, if_false])
    }

    pub(super) fn cast(self, dtype: DType) -> Result<Self> {
        if self.dtype() == dtype {
            Ok(self)
        } else {
            self.through(Op::new("Cast").with("to", dtype), &[])
        }
    }

    /// Halves overflow in sums and squares.
    pub(super) fn widened(self) -> Result<Self> {
        if self.dtype().size() < 4 { self.cast(DType::F32) } else { Ok(self) }
    }

    pub(super) fn reshape(self, shape: &[usize]) -> Result<Self> {
        self.reshape_as(shape, false)
    }

    /// For a shape that does not depend on those of the model's inputs. A weight then stays on the device.
    pub(super) fn reshape_weight(self, shape: &[usize]) -> Result<Self> {
        self.reshape_as(shape, true)
    }

    fn reshape_as(self, shape: &[usize], is_lasting: bool) -> Result<Self> {
        if self.shape() == shape {
            return Ok(self);
        }
        let op = Op::new("Reshape").with("shape", signed(shape)).with("allowzero", true);
        Ok(self.trace.apply_as(op, &[self], is_lasting)?[0])
    }

    /// Makes a vector of weights broadcast along one axis of a tensor of this rank.
    pub(super) fn along(self, axis: usize, rank: usize) -> Result<Self> {
        let mut shape = vec![1; rank - axis];
        shape[0] = product(&self.shape());
        self.reshape_weight(&shape)
    }

    pub(super) fn expand(self, shape: &[usize]) -> Result<Self> {
        if self.shape() == shape {
            Ok(self)
        } else {
            self.through(Op::new("Expand").with("shape", signed(shape)), &[])
        }
    }

    pub(super) fn slice(self, axis: usize, start: usize, end: usize) -> Result<Self> {
        let op = Op::new("Slice").with("axes", signed(&[axis]));
        self.through(op.with("starts", signed(&[start])).with("ends", signed(&[end])), &[])
    }

    pub(super) fn join(self, axis: usize, after: Self) -> Result<Self> {
        self.through(Op::new("Concat").with("axis", axis as i64), &[after])
    }

    /// Adds `filler`, a scalar, so many times before and after the elements along an axis.
    pub(super) fn pad(
        self,
        axis: usize,
        [before, after]: [usize; 2],
        filler: Self,
    ) -> Result<Self> {
        let block = |size| {
            let mut shape = self.shape();
            shape[axis] = size;
            filler.expand(&shape)
        };
        let longer = if before > 0 { block(before)?.join(axis, self)? } else { self };
        if after > 0 { longer.join(axis, block(after)?) } else { Ok(longer) }
    }

    pub(super) fn gather(self, axis: usize, indices: Self) -> Result<Self> {
        self.through(Op::new("Gather").with("axis", axis as i64), &[indices])
    }

    /// It keeps the axes. With none, it reduces them all.
    pub(super) fn reduce(self, op: &str, axes: &[usize]) -> Result<Self> {
        self.through(Op::new(op).with("axes", signed(axes)), &[])
    }

    /// Takes the limit wherever it is `Less` or `Greater` than that. NaN stays NaN.
    pub(super) fn bound(self, comparison: &str, limit: Self) -> Result<Self> {
        self.binary(comparison, limit)?.select(limit, self)
    }
}
