//! The standard ops as their definitions read, one element at a time, in double precision. It works out
//! its own shapes and defaults, and shares no code with the host's registry or with any kernel.

mod elementwise;
mod movement;
mod sums;

use super::array::{Array, Value};
use plugdock::OpRequest;

/// An op on particular values.
#[derive(Clone)]
pub(super) struct Sample {
    pub(super) request: OpRequest,
    pub(super) inputs: Vec<Array>,
}

impl Sample {
    pub(super) fn new(op: &str, inputs: impl Into<Vec<Array>>) -> Self {
        let inputs = inputs.into();
        Self {
            request: OpRequest::new(op, inputs.iter().map(|input| input.dtype).collect::<Vec<_>>()),
            inputs,
        }
    }

    pub(super) fn with(self, name: &str, value: impl Into<plugdock::Attribute>) -> Self {
        Self { request: self.request.with(name, value), ..self }
    }

    pub(super) fn expected(&self) -> Vec<Array> {
        let groups = [elementwise::compute, movement::compute, sums::compute];
        let outputs = groups.iter().find_map(|compute| compute(self));
        outputs.unwrap_or_else(|| panic!("the suite has no reference for {}", self.request.name()))
    }

    fn int(&self, name: &str, default: i64) -> i64 {
        self.request.int(name).unwrap_or(default)
    }

    fn ints(&self, name: &str) -> &[i64] {
        self.request.ints(name).unwrap_or_default()
    }

    fn float(&self, name: &str, default: f64) -> f64 {
        self.request.float(name).unwrap_or(default)
    }

    fn is(&self, name: &str, text: &str) -> bool {
        self.request.string(name) == Ok(text)
    }

    fn axis(&self, default: i64) -> usize {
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
fn wrapped(index: i128, size: usize) -> usize {
    (if index < 0 { index + size as i128 } else { index }) as usize
}

fn broadcast(shapes: &[&[usize]]) -> Vec<usize> {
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

fn plus(a: Value, b: Value) -> Value {
    match a {
        Value::Int(a) => Value::Int(a.wrapping_add(b.int())),
        Value::Real(a) => Value::Real(a + b.real()),
        Value::Complex(re, im) => Value::Complex(re + b.real(), im + b.imaginary()),
    }
}

fn times(a: Value, b: Value) -> Value {
    match a {
        Value::Int(a) => Value::Int(a.wrapping_mul(b.int())),
        Value::Real(a) => Value::Real(a * b.real()),
        Value::Complex(re, im) => {
            Value::Complex(re * b.real() - im * b.imaginary(), re * b.imaginary() + im * b.real())
        }
    }
}

fn is_less(a: Value, b: Value) -> bool {
    if let Value::Int(a) = a { a < b.int() } else { a.real() < b.real() }
}

fn truth(holds: bool) -> Value {
    Value::Int(holds.into())
}
