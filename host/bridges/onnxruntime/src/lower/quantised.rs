//! The ops of models whose weights are 8-bit integers. They are computed in 32 bits.

use super::site::{Site, axis, one, product};
use super::{Lowered, Rule, rule};
use crate::trace::Term;
use plugdock::{DType, Result};

pub(super) const RULES: &[Rule] = &[
    rule(
        "DynamicQuantizeLinear",
        11,
        &["ReduceMin", "ReduceMax", "Div", "Add", "Where", "Cast"],
        quantise,
    ),
    Rule { dtype: Some(DType::I32), ..rule("MatMulInteger", 10, &["MatMul"], multiply) },
    Rule {
        dtype: Some(DType::F32),
        oddity: |node| (node.int("block_size", 0) != 0).then_some("blocks"),
        ..rule("DequantizeLinear", 10, &["Sub", "Mul"], dequantise)
    },
];

/// Next to this, an `f32` has no bits for a fraction, so adding it rounds a small number to the nearest even integer.
const ROUNDER: f64 = (3 << 22) as f64;

fn rounded(x: Term) -> Result<Term> {
    x.scalar("Add", ROUNDER)?.scalar("Sub", ROUNDER)
}

fn within_a_byte(x: Term) -> Result<Term> {
    x.bound("Less", x.number(0.0)?)?.bound("Greater", x.number(255.0)?)
}

fn quantise<'a>(site: &Site<'a>) -> Lowered<'a> {
    let x = site.input(0)?;
    let extreme =
        |op, comparison| x.reduce(op, &[])?.reshape(&[])?.bound(comparison, x.number(0.0)?);
    let (least, most) = (extreme("ReduceMin", "Greater")?, extreme("ReduceMax", "Less")?);
    let scale = most
        .binary("Equal", least)?
        .select(x.number(1.0)?, most.binary("Sub", least)?.scalar("Div", 255.0)?)?;
    let zero = rounded(within_a_byte(least.binary("Div", scale)?.unary("Neg")?)?)?;
    let levels = within_a_byte(rounded(x.binary("Div", scale)?)?.binary("Add", zero)?)?;
    Ok(vec![levels.cast(DType::U8)?, scale, zero.cast(DType::U8)?])
}

fn multiply<'a>(site: &Site<'a>) -> Lowered<'a> {
    let centred = |index| {
        let x = site.input(index)?.cast(DType::I32)?;
        let Some(zero) = site.optional(index + 2) else { return Ok(x) };
        // A vector has one for each row of A, or for each column of B.
        let is_for_rows = index == 0 && zero.rank() == 1 && x.rank() > 1;
        x.binary("Sub", if is_for_rows { zero.along(0, 2)? } else { zero }.cast(DType::I32)?)
    };
    one(centred(0)?.binary("MatMul", centred(1)?))
}

fn dequantise<'a>(site: &Site<'a>) -> Lowered<'a> {
    let x = site.input(0)?;
    let spread = |given: Term<'a>| match product(&given.shape()) {
        1 => given.cast(DType::F32)?.reshape_weight(&[]),
        _ => given.cast(DType::F32)?.along(axis(site.node.int("axis", 1), x.rank())?, x.rank()),
    };
    let wide = x.cast(DType::F32)?;
    let centred = site.optional(2).map_or(Ok(wide), |zero| wide.binary("Sub", spread(zero)?))?;
    one(centred.binary("Mul", spread(site.input(1)?)?)?.cast(site.output_dtype()?))
}
