//! Reductions, and the layers that rescale.

use super::layout::matrix;
use super::site::{Site, axis, one};
use super::{Lowered, Rule, rule, same};
use crate::invalid;

pub(super) const RULES: &[Rule] = &[
    rule("ReduceSum", 1, &["ReduceSum"], reduction),
    rule("ReduceMean", 1, &["ReduceMean"], reduction),
    rule("ReduceMin", 1, &["ReduceMin"], reduction),
    rule("ReduceMax", 1, &["ReduceMax"], reduction),
    same!("ArgMax", 1),
    rule("CumSum", 11, &["Add", "Concat", "Slice"], running_sum),
    rule("Softmax", 1, &["Softmax"], softmax),
    rule("LogSoftmax", 1, &["LogSoftmax"], softmax),
    Rule {
        oddity: |node| (node.int("stash_type", 1) != 1).then_some("statistics that are not f32"),
        ..rule("LayerNormalization", 1, &["LayerNormalization"], |site| {
            site.trace.apply(site.namesake(&["stash_type"]), &site.all_inputs())
        })
    },
    Rule {
        oddity: |node| {
            (node.int("training_mode", 0) != 0 || node.has_outputs_after_the_first())
                .then_some("training")
        },
        ..rule("BatchNormalization", 9, &["Sub", "Mul", "Add"], batch)
    },
];

fn reduction<'a>(site: &Site<'a>) -> Lowered<'a> {
    one(site
        .input(0)?
        .through(site.namesake(&[]).with("axes", site.list("axes", 1)?.unwrap_or_default()), &[]))
}

/// Each round adds the sums that end twice as far back as those of the round before.
fn running_sum<'a>(site: &Site<'a>) -> Lowered<'a> {
    let mut sums = site.input(0)?;
    let (axis, zero) = (axis(site.int(1)?, sums.rank())?, sums.number(0.0)?);
    let len = sums.shape()[axis];
    let shifted = |x: crate::trace::Term<'a>, by| match site.node.int("reverse", 0) {
        0 => x.slice(axis, 0, len - by)?.pad(axis, [by, 0], zero),
        _ => x.slice(axis, by, len)?.pad(axis, [0, by], zero),
    };
    if site.node.int("exclusive", 0) != 0 && len > 0 {
        sums = shifted(sums, 1)?;
    }
    let mut distances = (0..usize::BITS).map(|bit| 1 << bit).take_while(|distance| *distance < len);
    one(distances.try_fold(sums, |sums, distance| sums.binary("Add", shifted(sums, distance)?)))
}

/// Before opset 13, it worked on all the axes from `axis` on together.
fn softmax<'a>(site: &Site<'a>) -> Lowered<'a> {
    if site.node.version >= 13 {
        return site.unchanged();
    }
    let x = site.input(0)?;
    one(matrix(x, site.node.int("axis", 1))?.unary(&site.node.op)?.reshape(&x.shape()))
}

fn batch<'a>(site: &Site<'a>) -> Lowered<'a> {
    let x = site.input(0)?.widened()?;
    if x.rank() == 0 {
        return Err(invalid("it needs at least one dimension"));
    }
    let channelwise =
        |index| site.input(index)?.cast(x.dtype())?.along(1.min(x.rank() - 1), x.rank());
    let deviation =
        channelwise(4)?.scalar("Add", site.node.float("epsilon", 1e-5))?.unary("Sqrt")?;
    let factor = channelwise(1)?.binary("Div", deviation)?;
    one(x
        .binary("Sub", channelwise(3)?)?
        .binary("Mul", factor)?
        .binary("Add", channelwise(2)?)?
        .cast(site.output_dtype()?))
}
