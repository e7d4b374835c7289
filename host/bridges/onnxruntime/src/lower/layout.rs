//! Ops that give shapes, or move elements by a rule that the shapes settle.

use super::site::{Site, axis, one, only, product, signed, size};
use super::{Lowered, Rule, rule, same};
use crate::invalid;
use crate::trace::Term;
use plugdock::{DType, Result};

const RESHAPE: &[&str] = &["Reshape"];

pub(super) const RULES: &[Rule] = &[
    same!("Transpose", 1),
    same!("Concat", 4),
    rule("Shape", 1, &[], shape),
    rule("Size", 1, &[], |site| {
        let count = product(&site.input(0)?.shape());
        one(site.trace.integers(&[], |_| count as i64))
    }),
    rule("Range", 11, &[], range),
    rule("ConstantOfShape", 9, &[], filled),
    rule("Reshape", 5, RESHAPE, |site| {
        one(site.input(0)?.through(site.namesake(&[]).with("shape", site.ints(1)?), &[]))
    }),
    rule("Expand", 8, &["Expand"], |site| {
        one(site.input(0)?.through(site.namesake(&[]).with("shape", site.ints(1)?), &[]))
    }),
    rule("Flatten", 1, RESHAPE, |site| one(matrix(site.input(0)?, site.node.int("axis", 1)))),
    rule("Squeeze", 1, RESHAPE, squeeze),
    rule("Unsqueeze", 1, RESHAPE, unsqueeze),
    rule("Slice", 10, &["Slice"], slice),
    rule("Split", 2, &["Slice"], split),
    rule("Tile", 6, &["Reshape", "Expand"], tile),
    rule("Pad", 11, &["Concat", "Gather", "Slice"], pad),
    rule("Trilu", 14, &["Where"], triangle),
];

fn shape<'a>(site: &Site<'a>) -> Lowered<'a> {
    let sizes = signed(&site.input(0)?.shape());
    let rank = sizes.len() as i64;
    let [start, end] = [site.node.int("start", 0), site.node.int("end", rank)]
        .map(|at| if at < 0 { at + rank } else { at }.clamp(0, rank) as usize);
    one(site.trace.integers(&[end.saturating_sub(start)], |index| sizes[start + index]))
}

fn range<'a>(site: &Site<'a>) -> Lowered<'a> {
    let dtype = site.input(0)?.dtype();
    let real = |index| site.input(index)?.elements::<f64>(DType::F64).and_then(only);
    let table = if real(2)? == 0.0 {
        return Err(invalid("its step must not be 0"));
    } else if dtype.is_float() {
        let (start, step) = (real(0)?, real(2)?);
        // The difference is rounded to the type, as ONNX Runtime does, or the count could be one more.
        let span = site
            .input(1)?
            .binary("Sub", site.input(0)?)?
            .elements::<f64>(DType::F64)
            .and_then(only)?;
        site.trace.table(DType::F64, &[(span / step).ceil() as usize], |index| {
            start + index as f64 * step
        })
    } else {
        let (start, step) = (i128::from(site.int(0)?), i128::from(site.int(2)?));
        let span = (i128::from(site.int(1)?) - start) * step.signum();
        let count = (span.max(0) as u128).div_ceil(step.unsigned_abs()) as usize;
        site.trace.integers(&[count], |index| (start + index as i128 * step) as i64)
    };
    one(table?.cast(dtype))
}

fn filled<'a>(site: &Site<'a>) -> Lowered<'a> {
    let (dtype, bytes) = site
        .node
        .tensor
        .as_ref()
        .map_or((DType::F32, &[0; 4][..]), |(dtype, bytes)| (*dtype, bytes));
    let shape = site.ints(0)?.into_iter().map(size).collect::<Result<Vec<_>>>()?;
    one(site.trace.literal(dtype, &[], bytes)?.expand(&shape))
}

/// The axes before `cut` become its rows.
pub(super) fn matrix(x: Term, cut: i64) -> Result<Term> {
    let shape = x.shape();
    let (rows, columns) = shape.split_at(axis(cut, shape.len() + usize::from(cut >= 0))?);
    x.reshape(&[product(rows), product(columns)])
}

fn axes(given: &[i64], rank: usize) -> Result<Vec<usize>> {
    given.iter().map(|given| axis(*given, rank)).collect()
}

fn squeeze<'a>(site: &Site<'a>) -> Lowered<'a> {
    let shape = site.input(0)?.shape();
    let chosen = axes(&site.list("axes", 1)?.unwrap_or_default(), shape.len())?;
    let stays =
        |axis: &usize| if chosen.is_empty() { shape[*axis] != 1 } else { !chosen.contains(axis) };
    if let Some(axis) = chosen.iter().find(|axis| shape[**axis] != 1) {
        return Err(invalid(format!("axis {axis} of {shape:?} does not have the size 1")));
    }
    one(site
        .input(0)?
        .reshape(&Vec::from_iter((0..shape.len()).filter(stays).map(|axis| shape[axis]))))
}

fn unsqueeze<'a>(site: &Site<'a>) -> Lowered<'a> {
    let (mut shape, given) = (site.input(0)?.shape(), site.list("axes", 1)?.unwrap_or_default());
    let mut added = axes(&given, shape.len() + given.len())?;
    added.sort_unstable();
    if added.windows(2).any(|pair| pair[0] == pair[1]) {
        return Err(invalid("an axis is given twice"));
    }
    added.into_iter().for_each(|axis| shape.insert(axis, 1));
    one(site.input(0)?.reshape(&shape))
}

fn slice<'a>(site: &Site<'a>) -> Lowered<'a> {
    let mut op = site.namesake(&[]);
    for (name, index) in ["starts", "ends", "axes", "steps"].into_iter().zip(1..) {
        op = site.list(name, index)?.into_iter().fold(op, |op, list| op.with(name, list));
    }
    one(site.input(0)?.through(op, &[]))
}

fn split<'a>(site: &Site<'a>) -> Lowered<'a> {
    let (x, count) = (site.input(0)?, site.node.outputs.len());
    let axis = axis(site.node.int("axis", 0), x.rank())?;
    let whole = x.shape()[axis];
    let sizes = match site.list("split", 1)?.filter(|given| !given.is_empty()) {
        Some(given) => given.into_iter().map(size).collect::<Result<_>>()?,
        None => {
            let each = whole.div_ceil(count.max(1));
            Vec::from_iter((0..count).map(|index| whole.saturating_sub(index * each).min(each)))
        }
    };
    if sizes.len() != count
        || sizes.iter().try_fold(0, |sum: usize, size| sum.checked_add(*size)) != Some(whole)
    {
        return Err(invalid(format!("{sizes:?} is no way to split {whole} in {count}")));
    }
    let starts = sizes.iter().scan(0, |start, size| Some(std::mem::replace(start, *start + size)));
    starts.zip(&sizes).map(|(start, size)| x.slice(axis, start, start + size)).collect()
}

fn tile<'a>(site: &Site<'a>) -> Lowered<'a> {
    let (x, repeats) =
        (site.input(0)?, site.ints(1)?.into_iter().map(size).collect::<Result<Vec<_>>>()?);
    if repeats.len() != x.rank() {
        return Err(invalid("it needs one count for each axis"));
    }
    let pairs =
        Vec::from_iter(repeats.into_iter().zip(x.shape()).map(|(repeat, size)| [repeat, size]));
    let single = Vec::from_iter(pairs.iter().flat_map(|[_, size]| [1, *size]));
    one(x
        .reshape(&single)?
        .expand(pairs.as_flattened())?
        .reshape(&Vec::from_iter(pairs.iter().map(|pair| product(pair)))))
}

fn pad<'a>(site: &Site<'a>) -> Lowered<'a> {
    let (mut x, pads) = (site.input(0)?, site.ints(1)?);
    let chosen = site
        .list("axes", 3)?
        .map_or(Ok(Vec::from_iter(0..x.rank())), |given| axes(&given, x.rank()))?;
    if pads.len() != 2 * chosen.len() {
        return Err(invalid("it needs two counts for each axis"));
    }
    let filler =
        site.optional(2).map_or_else(|| x.number(0.0), |filler| filler.reshape_weight(&[]))?;
    for (index, axis) in chosen.iter().copied().enumerate() {
        let counts = [pads[index], pads[index + chosen.len()]];
        let [cut_before, cut_after] = counts.map(|count| count.min(0).unsigned_abs() as usize);
        // A cut that is longer than the axis goes on into what is added at its other end.
        let excess = cut_before.saturating_add(cut_after).saturating_sub(x.shape()[axis]);
        if excess > counts[0].max(counts[1]).max(0) as usize {
            return Err(invalid(format!("it cuts more from axis {axis} than there is")));
        } else if [cut_before, cut_after] != [0; 2] {
            x = x.slice(axis, cut_before, x.shape()[axis].saturating_sub(cut_after))?;
        }
        let ([before, after], len) =
            (counts.map(|count| (count.max(0) as usize).saturating_sub(excess)), x.shape()[axis]);
        let source: fn(i64, i64) -> i64 = match site.node.text("mode").unwrap_or("constant") {
            _ if [before, after] == [0; 2] => continue,
            "constant" => {
                x = x.pad(axis, [before, after], filler)?;
                continue;
            }
            _ if len == 0 => return Err(invalid(format!("axis {axis} has no elements to repeat"))),
            "edge" => |at, len| at.clamp(0, len - 1),
            "wrap" => i64::rem_euclid,
            "reflect" => {
                |at, len| len - 1 - (at.rem_euclid((2 * len - 2).max(1)) - (len - 1)).abs()
            }
            other => return Err(invalid(format!("{other:?} is not a mode"))),
        };
        let total = len.saturating_add(before).saturating_add(after);
        x = x.gather(
            axis,
            site.trace.integers(&[total], |at| source(at as i64 - before as i64, len as i64))?,
        )?;
    }
    Ok(vec![x])
}

fn triangle<'a>(site: &Site<'a>) -> Lowered<'a> {
    let (x, diagonal) = (site.input(0)?, site.optional(1).map_or(Ok(0), |_| site.int(1))?);
    let [.., rows, columns] = x.shape()[..] else {
        return Err(invalid("it needs at least two dimensions"));
    };
    let is_upper = site.node.int("upper", 1) != 0;
    let kept = site.trace.table(DType::BOOL, &[rows, columns], |at| {
        let offset = (at % columns) as i64 - (at / columns) as i64;
        u8::from(if is_upper { offset >= diagonal } else { offset <= diagonal })
    })?;
    one(kept.select(x, x.number(0.0)?))
}
