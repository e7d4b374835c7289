//! Reductions, and the layers that are made of them.

use super::term::{Rule, Term};
use super::{Rules, product, widened};
use plugdock::eager::Op;
use plugdock::sdk::layout::{axis_index, folds};
use plugdock::{DType, Result};

pub(super) const RULES: Rules = &[
    (&["ReduceSum", "ReduceMean", "ReduceMin", "ReduceMax"], reduction),
    (&["Softmax", "LogSoftmax"], softmax),
    (&["LayerNormalization"], layer_normalization),
    (&["SoftmaxCrossEntropyLoss"], cross_entropy),
];

fn reduction<'a>(rule: &'a Rule, _: usize) -> Result<Term<'a>> {
    let (request, whole) = (rule.request(), rule.shape(0));
    let is_folded = folds(request, whole)?;
    let axes: Vec<_> = (0..whole.len()).filter(|axis| is_folded(*axis)).collect();
    let (mut kept, count) =
        (whole.to_vec(), product(&axes.iter().map(|axis| whole[*axis]).collect::<Vec<_>>()));
    axes.iter().for_each(|axis| kept[*axis] = 1);
    let g = rule.gradient().reshape(&kept);
    Ok(match request.name() {
        "ReduceSum" => g.expand(whole),
        "ReduceMean" => (widened(g) / count as f64).cast(g.dtype()).expand(whole),
        _ => {
            // Elements that tie share it equally.
            let (is_chosen, g) =
                (rule.input(0).binary("Equal", rule.output(0).reshape(&kept)), widened(g));
            is_chosen.select(g / is_chosen.cast(g.dtype()).reduce("ReduceSum", &axes), 0.0)
        }
    })
}

fn of_log_softmax<'a>(g: Term<'a>, y: Term<'a>, axis: usize) -> Term<'a> {
    g - y.unary("Exp") * g.reduce("ReduceSum", &[axis])
}

fn softmax<'a>(rule: &'a Rule, _: usize) -> Result<Term<'a>> {
    let (g, y, axis) =
        (rule.gradient(), rule.output(0), axis_index(rule.request().int("axis")?, rule.shape(0)));
    Ok(match rule.request().name() {
        "Softmax" => y * (g - (g * y).reduce("ReduceSum", &[axis])),
        _ => of_log_softmax(g, y, axis),
    })
}

/// The statistics are computed again, since the op gives them only as `f32`.
fn layer_normalization<'a>(rule: &'a Rule, index: usize) -> Result<Term<'a>> {
    let (g, whole) = (widened(rule.gradient()), rule.shape(0));
    if index == 2 {
        return Ok(g);
    }
    let (x, first) = (widened(rule.input(0)), axis_index(rule.request().int("axis")?, whole));
    let (axes, count): (Vec<_>, _) =
        ((first..whole.len()).collect(), product(&whole[first..]) as f64);
    let mean = |term: Term<'a>| term.reduce("ReduceMean", &axes);
    let centred = x - mean(x);
    let inverse = 1.0 / (mean(centred * centred) + rule.request().float("epsilon")?).unary("Sqrt");
    let normal = centred * inverse;
    if index == 1 {
        return Ok(g * normal);
    }
    let scaled = g * widened(rule.input(1));
    let mut sum = inverse * (scaled - mean(scaled) - normal * mean(scaled * normal));
    if let Some(of_mean) = rule.gradient_of(1) {
        sum = sum + of_mean.cast(x.dtype()) / count;
    }
    if let Some(of_inverse) = rule.gradient_of(2) {
        sum = sum - of_inverse.cast(x.dtype()) * inverse * inverse * normal / count;
    }
    Ok(sum)
}

/// The probabilities come from the op's own `log_prob`.
fn cross_entropy<'a>(rule: &'a Rule, index: usize) -> Result<Term<'a>> {
    let (request, whole, log_prob) = (rule.request(), rule.shape(0), widened(rule.output(1)));
    let (reduction, ignored, has_weights) = (
        request.string("reduction")?,
        request.int("ignore_index")?,
        rule.backward.inputs().len() == 3,
    );
    let (mut per_sample, mut per_class) = (whole.to_vec(), vec![1; whole.len()]);
    (per_sample[1], per_class[1]) = (1, whole[1]);
    let labels = rule.input(1).cast(DType::I64).reshape(&per_sample);
    let classes = rule.backward.graph().count(&per_class, &rule.backward.outputs()[1])?;
    let is_label = labels.binary("Equal", rule.term(Ok(classes)));

    let is_ignored = (ignored != i64::MIN).then(|| labels.binary("Equal", labels.scalar(ignored)));
    let unless_ignored = |term: Term<'a>| {
        is_ignored.map_or(term, |is_ignored| is_ignored.select(term.scalar(0), term))
    };
    let weights = match has_weights {
        true => Some(unless_ignored(
            rule.apply(Op::new("Gather"), &[widened(rule.input(2)), unless_ignored(labels)]),
        )),
        false => is_ignored.map(|_| unless_ignored(log_prob.scalar(1))),
    };
    let g = widened(rule.gradient());
    let g = match (reduction, weights) {
        ("none", _) => g.reshape(&per_sample),
        ("sum", _) => g,
        (_, Some(weights)) => g / weights.unary("ReduceSum"),
        (_, None) => g / product(&per_sample) as f64,
    };
    if index == 2 {
        let loss = if reduction == "mean" { log_prob + widened(rule.output(0)) } else { log_prob };
        return Ok(-is_label
            .select(unless_ignored(g * loss), 0.0)
            .sum_to(&per_class)
            .reshape(rule.shape(2)));
    }
    let share = weights.map_or(g, |weights| unless_ignored(g * weights));
    let of_loss = (log_prob.unary("Exp") - is_label.cast(g.dtype())) * share;
    Ok(rule.gradient_of(1).map_or(of_loss, |g| of_loss + of_log_softmax(widened(g), log_prob, 1)))
}
