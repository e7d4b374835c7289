//! The words in which each family describes its ops, and the rules for shapes that several of them share.

pub(super) use crate::ops::attributes::{AttributeRule, Kind, Kind::*};
pub(super) use crate::ops::{Definition, Infer, Input, Input::*, Shape};
pub(super) use crate::ops::{invalid, types::*};
pub(super) use crate::{DType, OpRequest, Result, TensorSpec};

pub(super) type Output = Result<(DType, Shape)>;

pub(super) const ONE: &[(&str, Input)] = &[("X", Main)];
pub(super) const TWO: &[(&str, Input)] = &[("A", Main), ("B", Main)];

pub(super) const fn rule(name: &'static str, kind: Kind) -> AttributeRule {
    AttributeRule { name, kind }
}

/// Each entry is `Name(main types, inputs, attributes) -> outputs: meaning`.
macro_rules! ops {
    ($($name:ident($types:expr, $inputs:expr $(, $attributes:expr)?) -> $($output:ident = $infer:ident),+: $meaning:literal;)*) => {
        &[$(Definition {
            name: stringify!($name),
            meaning: $meaning,
            types: $types,
            inputs: $inputs,
            attributes: [$($attributes as &[AttributeRule],)? &[]][0],
            outputs: &[$((stringify!($output), $infer as Infer)),+],
            is_elementwise: is_elementwise(stringify!($($infer)+)),
        }),*]
    };
}
pub(super) use ops;

/// Whether the rule with this name keeps any shape that all inputs have, and widens no type.
pub(super) const fn is_elementwise(rule: &str) -> bool {
    matches!(rule.as_bytes(), b"same" | b"tested" | b"broadcast" | b"compared" | b"selected")
}

/// NumPy's broadcasting: shapes line up at their ends, and a size of 1 stretches.
pub(super) fn stretch(a: &[usize], b: &[usize]) -> Result<Shape> {
    let (longer, shorter) = if a.len() >= b.len() { (a, b) } else { (b, a) };
    let mut shape = Shape::from_slice(longer);
    for (size, theirs) in shape.iter_mut().rev().zip(shorter.iter().rev()) {
        if *size == 1 {
            *size = *theirs;
        } else if *theirs != 1 && theirs != size {
            return Err(invalid(format!(
                "the shapes do not broadcast: {size} is not {theirs}, and neither is 1"
            )));
        }
    }
    Ok(shape)
}

pub(super) fn check_stretches_to(name: &str, shape: &[usize], target: &[usize]) -> Result<()> {
    match stretch(shape, target) {
        Ok(stretched) if *stretched == *target => Ok(()),
        _ => Err(invalid(format!("{name} does not broadcast to {target:?}"))),
    }
}

fn axis_in(axis: i64, shape: &[usize]) -> Result<usize> {
    let rank = shape.len() as i64;
    if (-rank..rank).contains(&axis) {
        return Ok(plugdock_sdk::layout::axis_index(axis, shape));
    }
    Err(invalid(format!("axis {axis} is out of range for {rank} dimensions")))
}

pub(super) fn axis_of(request: &OpRequest, input: TensorSpec) -> Result<usize> {
    axis_in(request.int("axis")?, input.shape)
}

/// One bit for each of `axes`. A tensor has at most 64.
pub(super) fn axis_bits(axes: &[i64], shape: &[usize]) -> Result<u64> {
    axes.iter().try_fold(0, |chosen, axis| match 1 << axis_in(*axis, shape)? {
        bit if chosen & bit == 0 => Ok(chosen | bit),
        _ => Err(invalid(format!("axis {axis} is given twice"))),
    })
}

pub(super) fn same(_: &OpRequest, inputs: &[TensorSpec]) -> Output {
    Ok((inputs[0].dtype, Shape::from_slice(inputs[0].shape)))
}

pub(super) fn without(
    shape: &[usize],
    is_folded: impl Fn(usize) -> bool,
    keeps_axes: bool,
) -> Shape {
    let size = |axis| if is_folded(axis) { keeps_axes.then_some(1) } else { Some(shape[axis]) };
    (0..shape.len()).filter_map(size).collect()
}
