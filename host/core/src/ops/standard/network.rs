//! The layers of neural networks.

use super::schema::*;

const LAST_AXIS: &[AttributeRule] = &[rule("axis", Int(Some(-1)))];

pub(super) const OPS: &[Definition] = ops! {
    Softmax(FLOATS, ONE, LAST_AXIS) -> Y = same_along_axis: "exp(X) over its sum along an axis, with no overflow for a large X";
    LogSoftmax(FLOATS, ONE, LAST_AXIS) -> Y = same_along_axis: "The logarithm of that, with no underflow";
    LayerNormalization(FLOATS, &[("X", Main), ("Scale", Main), ("B", Optional)], &[rule("axis", Int(Some(-1))), rule("epsilon", Float(1e-5))])
        -> Y = normalized, Mean = statistic, InvStdDev = statistic:
        "(X − Mean) × InvStdDev × Scale + B, over the axes from `axis` on, where InvStdDev is 1 / √(variance + \
         epsilon). Scale and B are broadcast to X. The two statistics are f32, with a size of 1 on those axes.";
    SoftmaxCrossEntropyLoss(FLOATS, &[("scores", Main), ("labels", Other(INDICES)), ("weights", Optional)], &[
        rule("reduction", Choice(&["mean", "sum", "none"])),
        rule("ignore_index", Int(Some(i64::MIN))),
    ]) -> loss = loss, log_prob = same:
        "log_prob is the LogSoftmax along axis 1. Each label, from 0 to the number of classes − 1, loses −log_prob × \
         its class's weight, or nothing if it is `ignore_index`. The mean divides by the sum of those weights.";
};

fn same_along_axis(request: &OpRequest, inputs: &[TensorSpec]) -> Output {
    axis_of(request, inputs[0]).and_then(|_| same(request, inputs))
}

fn normalized(request: &OpRequest, inputs: &[TensorSpec]) -> Output {
    let mut operands = ["Scale", "B"].iter().zip(&inputs[1..]);
    operands
        .try_for_each(|(name, input)| check_stretches_to(name, input.shape, inputs[0].shape))?;
    same_along_axis(request, inputs)
}

fn statistic(request: &OpRequest, inputs: &[TensorSpec]) -> Output {
    let first = axis_of(request, inputs[0])?;
    Ok((DType::F32, without(inputs[0].shape, |axis| axis >= first, true)))
}

fn loss(request: &OpRequest, inputs: &[TensorSpec]) -> Output {
    let [_, classes, ..] = inputs[0].shape else {
        return Err(invalid("`scores` must have at least two dimensions"));
    };
    let labels = without(inputs[0].shape, |axis| axis == 1, false);
    if inputs[1].shape != &*labels {
        return Err(invalid(format!("`labels` must have the shape {labels:?}")));
    } else if inputs.get(2).is_some_and(|weights| weights.shape != [*classes]) {
        return Err(invalid(format!("`weights` must have the shape [{classes}]")));
    }
    Ok((
        inputs[0].dtype,
        if request.string("reduction")? == "none" { labels } else { Shape::new() },
    ))
}
