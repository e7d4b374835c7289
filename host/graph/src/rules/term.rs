//! Formulas that read as such: each operator adds a node, and the first error is kept until the end.

use super::signed;
use crate::{Backward, Value};
use plugdock::eager::Op;
use plugdock::{Attribute, DType, Error, OpRequest, Result, TensorSpec};
use smallvec::SmallVec;
use std::cell::{OnceCell, RefCell};

pub(super) struct Rule<'a> {
    pub(super) backward: &'a Backward,
    values: RefCell<Vec<Value>>,
    error: OnceCell<Error>,
    /// Where each input of a `Concat` ends, which is worked out once for all of them.
    pub(super) ends: OnceCell<Vec<usize>>,
}

#[derive(Clone, Copy)]
pub(super) struct Term<'a> {
    rule: &'a Rule<'a>,
    index: usize,
}

impl<'a> Rule<'a> {
    pub(super) fn new(backward: &'a Backward) -> Self {
        Self {
            backward,
            values: Vec::with_capacity(8).into(),
            error: OnceCell::new(),
            ends: OnceCell::new(),
        }
    }

    pub(super) fn term(&self, value: Result<Value>) -> Term<'_> {
        let value = value.unwrap_or_else(|error| {
            let _ = self.error.set(error);
            self.backward.outputs()[0].clone()
        });
        let mut values = self.values.borrow_mut();
        values.push(value);
        Term { rule: self, index: values.len() - 1 }
    }

    pub(super) fn apply(&self, op: Op, inputs: &[Term]) -> Term<'_> {
        let values = self.values.borrow();
        let added = self.backward.graph().add(
            &op,
            &inputs.iter().map(|input| &values[input.index]).collect::<SmallVec<[_; 4]>>(),
        );
        drop(values);
        self.term(added)
    }

    pub(super) fn request(&self) -> &OpRequest {
        self.backward.request()
    }

    pub(super) fn input(&self, index: usize) -> Term<'_> {
        self.term(Ok(self.backward.inputs()[index].clone()))
    }

    /// That of an input.
    pub(super) fn shape(&self, index: usize) -> &[usize] {
        self.backward.inputs()[index].spec().shape
    }

    pub(super) fn output(&self, index: usize) -> Term<'_> {
        self.term(Ok(self.backward.outputs()[index].clone()))
    }

    pub(super) fn gradient_of(&self, output: usize) -> Option<Term<'_>> {
        self.backward.gradients()[output].clone().map(|gradient| self.term(Ok(gradient)))
    }

    /// That of the first output.
    pub(super) fn gradient(&self) -> Term<'_> {
        self.gradient_of(0)
            .unwrap_or_else(|| self.output(0).zeros(self.backward.outputs()[0].spec().shape))
    }
}

impl<'a> Term<'a> {
    pub(super) fn value(self) -> Result<Value> {
        self.rule.error.get().map_or_else(
            || Ok(self.rule.values.borrow()[self.index].clone()),
            |error| Err(error.clone()),
        )
    }

    pub(super) fn dtype(self) -> DType {
        self.rule.values.borrow()[self.index].spec().dtype
    }

    pub(super) fn shape(self) -> SmallVec<[usize; 6]> {
        self.rule.values.borrow()[self.index].spec().shape.into()
    }

    pub(super) fn through(self, op: Op) -> Self {
        self.rule.apply(op, &[self])
    }

    pub(super) fn unary(self, op: &str) -> Self {
        self.through(Op::new(op))
    }

    pub(super) fn binary(self, op: &str, other: impl Operand<'a>) -> Self {
        self.rule.apply(Op::new(op), &[self, other.beside(self)])
    }

    /// It is the condition.
    pub(super) fn select(self, if_true: Self, if_false: impl Operand<'a>) -> Self {
        self.rule.apply(Op::new("Where"), &[self, if_true, if_false.beside(if_true)])
    }

    /// A number of its type.
    pub(super) fn scalar(self, value: impl Into<Attribute>) -> Self {
        self.fill(&[], value)
    }

    /// Zeros of its type.
    pub(super) fn zeros(self, shape: &[usize]) -> Self {
        self.fill(shape, 0)
    }

    fn fill(self, shape: &[usize], value: impl Into<Attribute>) -> Self {
        let near = self.rule.values.borrow()[self.index].clone();
        self.rule.term(self.rule.backward.graph().fill(
            TensorSpec::new(self.dtype(), shape),
            value,
            &near,
        ))
    }

    pub(super) fn conj(self) -> Self {
        if self.dtype() == DType::COMPLEX64 { self.unary("Conj") } else { self }
    }

    pub(super) fn cast(self, dtype: DType) -> Self {
        if self.dtype() == dtype { self } else { self.through(Op::new("Cast").with("to", dtype)) }
    }

    pub(super) fn reshape(self, shape: &[usize]) -> Self {
        if *self.shape() == *shape {
            self
        } else {
            self.through(Op::new("Reshape").with("shape", signed(shape)).with("allowzero", true))
        }
    }

    pub(super) fn expand(self, shape: &[usize]) -> Self {
        if *self.shape() == *shape {
            self
        } else {
            self.through(Op::new("Expand").with("shape", signed(shape)))
        }
    }

    pub(super) fn transpose(self, perm: &[usize]) -> Self {
        self.through(Op::new("Transpose").with("perm", signed(perm)))
    }

    pub(super) fn slice(self, axis: usize, start: usize, end: usize) -> Self {
        self.through(
            Op::new("Slice")
                .with("axes", signed(&[axis]))
                .with("starts", signed(&[start]))
                .with("ends", signed(&[end])),
        )
    }

    /// It keeps the axes, and with none it does nothing.
    pub(super) fn reduce(self, op: &str, axes: &[usize]) -> Self {
        if axes.is_empty() { self } else { self.through(Op::new(op).with("axes", signed(axes))) }
    }

    /// Undoes broadcasting from `shape`.
    pub(super) fn sum_to(self, shape: &[usize]) -> Self {
        let own = self.shape();
        let added = own.len().saturating_sub(shape.len());
        let axes: SmallVec<[_; 6]> = (0..own.len())
            .filter(|axis| *axis < added || own[*axis] != shape[*axis - added])
            .collect();
        match axes.len() {
            0 => self,
            count if count == added => self
                .through(Op::new("ReduceSum").with("axes", signed(&axes)).with("keepdims", false)),
            _ => self.reduce("ReduceSum", &axes).reshape(shape),
        }
    }
}

/// A term, or a number that takes the type of the term beside it.
pub(super) trait Operand<'a> {
    fn beside(self, other: Term<'a>) -> Term<'a>;
}

impl<'a> Operand<'a> for Term<'a> {
    fn beside(self, _: Self) -> Self {
        self
    }
}

impl<'a> Operand<'a> for f64 {
    fn beside(self, other: Term<'a>) -> Term<'a> {
        other.scalar(self)
    }
}

macro_rules! operators {
    ($($op:ident::$method:ident),*) => {$(
        impl<'a, T: Operand<'a>> std::ops::$op<T> for Term<'a> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.binary(stringify!($op), other)
            }
        }

        impl<'a> std::ops::$op<Term<'a>> for f64 {
            type Output = Term<'a>;

            fn $method(self, other: Term<'a>) -> Term<'a> {
                other.scalar(self).binary(stringify!($op), other)
            }
        }
    )*};
}

operators!(Add::add, Sub::sub, Mul::mul, Div::div);

impl std::ops::Neg for Term<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.unary("Neg")
    }
}
