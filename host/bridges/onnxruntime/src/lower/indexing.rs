//! Ops that move elements by indices. Those that ONNX has beside `Gather` become a `Gather` from the flat data.

use super::site::{Site, axis, one, product, size};
use super::{Lowered, Rule, rule, same};
use crate::invalid;
use crate::trace::Term;
use plugdock::Result;

const FLAT: &[&str] = &["Gather", "Reshape"];

pub(super) const RULES: &[Rule] = &[
    same!("Gather", 1),
    Rule {
        oddity: |node| {
            (!matches!(node.text("reduction"), None | Some("none" | "add")))
                .then_some("this reduction")
        },
        ..same!("ScatterND", 11)
    },
    rule("GatherElements", 11, FLAT, elements),
    rule("GatherND", 11, FLAT, slices),
];

/// The distances that indices along an axis stand for. Looking them up wraps a negative index, and refuses a bad one.
fn distances(indices: Term, len: usize, stride: usize) -> Result<Term> {
    indices.trace.integers(&[len], |index| (index * stride) as i64)?.gather(0, indices)
}

fn elements<'a>(site: &Site<'a>) -> Lowered<'a> {
    let (data, indices) = (site.input(0)?, site.input(1)?);
    let (whole, picked) = (data.shape(), indices.shape());
    let chosen = axis(site.node.int("axis", 0), whole.len())?;
    if picked.len() != whole.len()
        || (0..whole.len()).any(|axis| axis != chosen && picked[axis] > whole[axis])
    {
        return Err(invalid(format!("indices of the shape {picked:?} do not fit in {whole:?}")));
    }
    let stride = |axis: usize| product(&whole[axis + 1..]);
    let others = site.trace.integers(&picked, |position| {
        let index = |axis: usize| position / product(&picked[axis + 1..]) % picked[axis];
        (0..whole.len())
            .filter(|axis| *axis != chosen)
            .map(|axis| index(axis) * stride(axis))
            .sum::<usize>() as i64
    })?;
    let places = distances(indices, whole[chosen], stride(chosen))?.binary("Add", others)?;
    one(data.reshape_weight(&[product(&whole)])?.gather(0, places))
}

fn slices<'a>(site: &Site<'a>) -> Lowered<'a> {
    let (data, indices, batched) =
        (site.input(0)?, site.input(1)?, size(site.node.int("batch_dims", 0))?);
    let (whole, picked) = (data.shape(), indices.shape());
    let fits = |(depth, outer): &(&usize, &[usize])| {
        **depth <= whole.len().saturating_sub(batched)
            && outer.get(..batched).is_some_and(|batch| whole.starts_with(batch))
    };
    let Some((&depth, outer)) = picked.split_last().filter(fits) else {
        return Err(invalid(format!("indices of the shape {picked:?} do not fit in {whole:?}")));
    };
    let (indexed, slice) = whole.split_at(batched + depth);
    let (in_batch, batch_len) = (product(&outer[batched..]), product(&indexed[batched..]));
    let mut places =
        site.trace.integers(outer, |position| (position / in_batch * batch_len) as i64)?;
    for (part, axis) in (batched..indexed.len()).enumerate() {
        let column = indices.slice(outer.len(), part, part + 1)?.reshape(outer)?;
        places =
            places.binary("Add", distances(column, whole[axis], product(&indexed[axis + 1..]))?)?;
    }
    one(data.reshape_weight(&[&[product(indexed)], slice].concat())?.gather(0, places))
}
