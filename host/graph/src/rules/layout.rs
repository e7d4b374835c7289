//! Ops that only move elements.

use super::term::{Rule, Term};
use super::{Rules, product};
use plugdock::eager::Op;
use plugdock::sdk::layout::{Cut, axis_index, cuts};
use plugdock::{DType, Result};

pub(super) const RULES: Rules = &[
    (&["Expand"], |rule, _| Ok(rule.gradient())),
    (&["Reshape"], |rule, _| Ok(rule.gradient().reshape(rule.shape(0)))),
    (&["Transpose"], transpose),
    (&["Concat"], concat),
    (&["Slice"], slice),
    (&["Gather"], gather),
    (&["ScatterND"], scatter),
];

fn joined<'a>(rule: &'a Rule, parts: &[Term], axis: i64) -> Term<'a> {
    rule.apply(Op::new("Concat").with("axis", axis), parts)
}

fn transpose<'a>(rule: &'a Rule, _: usize) -> Result<Term<'a>> {
    let perm = rule.request().ints("perm")?;
    let mut inverse = vec![0; perm.len()];
    perm.iter().enumerate().for_each(|(to, from)| inverse[*from as usize] = to);
    Ok(rule.gradient().transpose(&inverse))
}

fn concat<'a>(rule: &'a Rule, index: usize) -> Result<Term<'a>> {
    let axis = axis_index(rule.request().int("axis")?, rule.shape(0));
    let ends = rule.ends.get_or_init(|| {
        let sizes = rule.backward.inputs().iter().map(|input| input.spec().shape[axis]);
        sizes.scan(0, |end, size| Some(std::mem::replace(end, *end + size) + size)).collect()
    });
    Ok(rule.gradient().slice(axis, ends[index] - rule.shape(index)[axis], ends[index]))
}

/// There is no op that pads, so zeros are joined on, one axis at a time.
fn slice<'a>(rule: &'a Rule, _: usize) -> Result<Term<'a>> {
    let (request, whole, mut g) = (rule.request(), rule.shape(0), rule.gradient());
    let mut shape = g.shape();
    if shape.contains(&0) {
        return Ok(g.zeros(whole));
    }
    for Cut { axis, start: mut before, count, step, .. } in cuts(request, whole)? {
        let (size, stride) = (whole[axis], step.unsigned_abs() as usize);
        let (outer, inner, span) =
            (product(&shape[..axis]), product(&shape[axis + 1..]), (count - 1) * stride + 1);
        if step < 0 {
            g = g.through(
                Op::new("Slice")
                    .with("axes", [axis as i64])
                    .with("starts", [-1])
                    .with("ends", [i64::MIN])
                    .with("steps", [-1]),
            );
            before -= span - 1;
        }
        if span > count {
            let gaps = g.zeros(&[outer, count, stride - 1, inner]);
            g = joined(rule, &[g.reshape(&[outer, count, 1, inner]), gaps], 2)
                .reshape(&[outer, count * stride, inner])
                .slice(1, 0, span);
        }
        if span < size {
            let [before, after] =
                [before, size - before - span].map(|len| g.zeros(&[outer, len, inner]));
            g = joined(rule, &[before, g.reshape(&[outer, span, inner]), after], 1);
        }
        shape[axis] = size;
        g = g.reshape(&shape);
    }
    Ok(g)
}

fn gather<'a>(rule: &'a Rule, _: usize) -> Result<Term<'a>> {
    let (whole, count, g) = (rule.shape(0), product(rule.shape(1)), rule.gradient());
    let axis = axis_index(rule.request().int("axis")?, whole);
    let (outer, size, inner) = (product(&whole[..axis]), whole[axis], product(&whole[axis + 1..]));
    // `ScatterND` indexes the first axis.
    let swapped = |term: Term<'a>, a, b| {
        if outer == 1 {
            term.reshape(&[b, a, inner])
        } else {
            term.reshape(&[a, b, inner]).transpose(&[1, 0, 2])
        }
    };
    let inputs = [
        g.zeros(&[size, outer, inner]),
        rule.input(1).reshape(&[count, 1]),
        swapped(g, outer, count),
    ];
    Ok(swapped(rule.apply(Op::new("ScatterND").with("reduction", "add"), &inputs), size, outer)
        .reshape(whole))
}

fn scatter<'a>(rule: &'a Rule, index: usize) -> Result<Term<'a>> {
    let (g, indices) = (rule.gradient(), rule.input(1));
    if index == 0 {
        let adds = rule.request().string("reduction")? == "add";
        return Ok(if adds {
            g
        } else {
            rule.apply(Op::new("ScatterND"), &[g, indices, g.zeros(rule.shape(2))])
        });
    }
    // There is no `GatherND`, so the parts of each index are made into one number.
    let (places, depth) = rule.shape(1).split_at(rule.shape(1).len() - 1);
    let ((named, rest), count) = (rule.shape(0).split_at(depth[0]), product(places));
    let indices = indices.cast(DType::I64).reshape(&[count, named.len()]);
    let flat = named.iter().enumerate().fold(indices.zeros(&[count, 1]), |flat, (axis, size)| {
        let (part, size) = (indices.slice(1, axis, axis + 1), indices.scalar(*size as i64));
        flat * size + part.binary("Less", 0.0).select(part + size, part)
    });
    Ok(rule
        .apply(Op::new("Gather"), &[g.reshape(&[product(named), product(rest)]), flat])
        .reshape(rule.shape(2)))
}
