//! One node with its operands, as a rule sees it.

use super::Lowered;
use crate::invalid;
use crate::model::{Model, Node};
use crate::trace::{Term, Trace};
use plugdock::eager::Op;
use plugdock::{DType, Result};

pub(super) struct Site<'a> {
    pub(super) trace: &'a Trace<'a>,
    pub(super) model: &'a Model,
    pub(super) node: &'a Node,
    pub(super) inputs: Vec<Option<Term<'a>>>,
}

impl<'a> Site<'a> {
    pub(super) fn optional(&self, index: usize) -> Option<Term<'a>> {
        self.inputs.get(index).copied().flatten()
    }

    pub(super) fn input(&self, index: usize) -> Result<Term<'a>> {
        self.optional(index).ok_or_else(|| invalid(format!("input {index} is missing")))
    }

    pub(super) fn all_inputs(&self) -> Vec<Term<'a>> {
        self.inputs.iter().flatten().copied().collect()
    }

    pub(super) fn output_dtype(&self) -> Result<DType> {
        let first = self.node.outputs.first().copied().flatten();
        first
            .and_then(|output| self.model.values[output].dtype)
            .ok_or_else(|| invalid("it has no output"))
    }

    pub(super) fn ints(&self, index: usize) -> Result<Vec<i64>> {
        self.input(index)?.elements(DType::I64)
    }

    /// The one element of an input.
    pub(super) fn int(&self, index: usize) -> Result<i64> {
        only(self.ints(index)?)
    }

    /// A list that earlier opsets give as an attribute, and later ones as an input.
    pub(super) fn list(&self, name: &str, index: usize) -> Result<Option<Vec<i64>>> {
        match self.optional(index) {
            Some(input) => input.elements(DType::I64).map(Some),
            None => Ok(self.node.ints(name).map(Vec::from)),
        }
    }

    /// The standard op of the same name, with the node's attributes but for those that the rule has dealt with.
    pub(super) fn namesake(&self, without: &[&str]) -> Op<'a> {
        let kept = self.node.attributes.iter().filter(|(name, _)| !without.contains(&&**name));
        kept.fold(Op::new(&self.node.op), |op, (name, value)| op.with(name, value.clone()))
    }

    pub(super) fn unchanged(&self) -> Lowered<'a> {
        self.trace.apply(self.namesake(&[]), &self.all_inputs())
    }
}

pub(super) fn only<T: Copy>(elements: Vec<T>) -> Result<T> {
    match elements[..] {
        [only] => Ok(only),
        _ => Err(invalid(format!("an operand has {} elements, and not one", elements.len()))),
    }
}

pub(super) fn one(term: Result<Term>) -> Lowered {
    term.map(|term| vec![term])
}

/// A negative one counts from the end.
pub(super) fn axis(given: i64, rank: usize) -> Result<usize> {
    let index = usize::try_from(if given < 0 { given + rank as i64 } else { given }).ok();
    index
        .filter(|index| *index < rank)
        .ok_or_else(|| invalid(format!("axis {given} is out of range for {rank} dimensions")))
}

pub(super) fn size(given: i64) -> Result<usize> {
    given.try_into().map_err(|_| invalid(format!("{given} is not a size")))
}

/// Saturating, since the host refuses a size that large.
pub(super) fn product(sizes: &[usize]) -> usize {
    sizes.iter().fold(1, |product, size| product.saturating_mul(*size))
}

pub(super) fn signed(sizes: &[usize]) -> Vec<i64> {
    sizes.iter().map(|size| i64::try_from(*size).unwrap_or(i64::MAX)).collect()
}
