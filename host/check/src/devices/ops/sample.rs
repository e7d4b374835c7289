//! An op on particular values, and the arithmetic that the references share.

use crate::devices::array::{Array, Value, for_each_index};
use plugdock::{DType as T, OpRequest};

/// An op on particular values.
#[derive(Clone)]
pub(crate) struct Sample {
    pub(crate) request: OpRequest,
    pub(crate) inputs: Vec<Array>,
}

impl Sample {
    pub(crate) fn new(op: &str, inputs: impl Into<Vec<Array>>) -> Self {
        let inputs = inputs.into();
        Self {
            request: OpRequest::new(op, inputs.iter().map(|input| input.dtype).collect::<Vec<_>>()),
            inputs,
        }
    }

    pub(crate) fn with(self, name: &str, value: impl Into<plugdock::Attribute>) -> Self {
        Self { request: self.request.with(name, value), ..self }
    }

    pub(super) fn int(&self, name: &str, default: i64) -> i64 {
        self.request.int(name).unwrap_or(default)
    }

    pub(super) fn ints(&self, name: &str) -> &[i64] {
        self.request.ints(name).unwrap_or_default()
    }

    pub(super) fn float(&self, name: &str, default: f64) -> f64 {
        self.request.float(name).unwrap_or(default)
    }

    pub(super) fn is(&self, name: &str, text: &str) -> bool {
        self.request.string(name) == Ok(text)
    }

    pub(super) fn axis(&self, default: i64) -> usize {
        wrapped(self.int("axis", default).into(), self.inputs[0].shape.len())
    }
}

impl std::fmt::Display for Sample {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let inputs = self.inputs.iter().map(|input| match &input.values[..] {
            values @ [_, ..] if values.len() <= 4 => {
                format!(
                    "{} = {}",
                    input.spec(),
                    values.iter().map(Value::to_string).collect::<Vec<_>>().join(" ")
                )
            }
            _ => input.spec().to_string(),
        });
        let attributes =
            self.request.attributes().map(|(name, value)| format!("{name}: {value:?}"));
        write!(
            f,
            "{}({})",
            self.request.name(),
            inputs.chain(attributes).collect::<Vec<_>>().join(", ")
        )
    }
}

/// A negative index counts from the end.
pub(super) fn wrapped(index: i128, size: usize) -> usize {
    (if index < 0 { index + size as i128 } else { index }) as usize
}

pub(super) fn broadcast(shapes: &[&[usize]]) -> Vec<usize> {
    let rank = shapes.iter().map(|shape| shape.len()).max().unwrap_or(0);
    let size = |depth: usize| {
        shapes
            .iter()
            .filter_map(|shape| shape.iter().rev().nth(depth))
            .find(|size| **size != 1)
            .copied()
            .unwrap_or(1)
    };
    (0..rank).rev().map(size).collect()
}

pub(super) fn plus(a: Value, b: Value) -> Value {
    match a {
        Value::Int(a) => Value::Int(a.wrapping_add(b.int())),
        Value::Real(a) => Value::Real(a + b.real()),
        Value::Complex(re, im) => Value::Complex(re + b.real(), im + b.imaginary()),
    }
}

pub(super) fn times(a: Value, b: Value) -> Value {
    match a {
        Value::Int(a) => Value::Int(a.wrapping_mul(b.int())),
        Value::Real(a) => Value::Real(a * b.real()),
        Value::Complex(re, im) => {
            Value::Complex(re * b.real() - im * b.imaginary(), re * b.imaginary() + im * b.real())
        }
    }
}

pub(super) fn is_less(a: Value, b: Value) -> bool {
    if let Value::Int(a) = a { a < b.int() } else { a.real() < b.real() }
}

pub(super) fn truth(holds: bool) -> Value {
    Value::Int(holds.into())
}

/// The sum, and that of the terms' sizes.
pub(super) fn total(dtype: T, terms: impl IntoIterator<Item = Value>) -> (Value, f64) {
    terms.into_iter().fold((Value::of(dtype, 0.0), 0.0), |(sum, scale), term| {
        (plus(sum, term), scale + term.size())
    })
}

/// The elements of `input` in groups that differ only along the chosen axes, and an array of the shape
/// that has a size of 1 there, whose positions number the groups.
pub(super) fn grouped(
    input: &Array,
    is_chosen: impl Fn(usize) -> bool,
) -> (Vec<Vec<Value>>, Array) {
    let shape: Vec<_> = input
        .shape
        .iter()
        .enumerate()
        .map(|(axis, size)| if is_chosen(axis) { 1 } else { *size })
        .collect();
    let kept = Array::of(T::U8, &shape, &[]);
    let mut groups = vec![Vec::new(); kept.values.len()];
    for_each_index(&input.shape, |index| groups[kept.position(index)].push(input.at(index)));
    (groups, kept)
}
