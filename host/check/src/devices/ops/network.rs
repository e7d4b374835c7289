//! The layers of neural networks: their samples, and their reference.

use super::sample::*;
use super::source::*;
use crate::devices::array::{Array, Value, for_each_index};
use plugdock::DType as T;

pub(super) fn samples(source: &mut Source, op: &str) -> Option<Vec<Sample>> {
    Some(match op {
        "Softmax" | "LogSoftmax" => along_an_axis(source, op),
        "LayerNormalization" => layer_samples(source),
        "SoftmaxCrossEntropyLoss" => cross_entropy_samples(source),
        _ => return None,
    })
}

pub(super) fn compute(sample: &Sample) -> Option<Vec<Array>> {
    let input = &sample.inputs[0];
    Some(match sample.request.name() {
        name @ ("Softmax" | "LogSoftmax") => {
            let log = log_softmax(input, sample.axis(-1));
            vec![Array::computed(input.dtype, &input.shape, |index| match log(index) {
                log if name == "Softmax" => {
                    (Value::Real(log.exp()), log.exp() * (1.0 + log.abs().min(1e3)))
                }
                log => (Value::Real(log), 1.0 + log.abs()),
            })]
        }
        "LayerNormalization" => layer(sample, input),
        "SoftmaxCrossEntropyLoss" => cross_entropy(sample, input),
        _ => return None,
    })
}

fn log_softmax(input: &Array, axis: usize) -> impl Fn(&[usize]) -> f64 {
    let (groups, kept) = grouped(input, |other| other == axis);
    let shift_and_log = |group: &Vec<Value>| {
        let shift = group.iter().map(|value| value.real()).fold(f64::NEG_INFINITY, f64::max);
        (shift, group.iter().map(|value| (value.real() - shift).exp()).sum::<f64>().ln())
    };
    let statistics: Vec<_> = groups.iter().map(shift_and_log).collect();
    move |index| {
        let (shift, log) = statistics[kept.position(index)];
        input.at(index).real() - shift - log
    }
}

fn layer_samples(source: &mut Source) -> Vec<Sample> {
    // The shapes of X and of Scale and B, and the axis.
    let table: &[(Shape, Shape, i64)] = &[
        (&[1], &[1], 0),
        (&[0, 3], &[3], 1),
        (&[4, 4], &[4], 1),
        (&[5, 67], &[67], -1),
        (&[2, 3, 5], &[3, 5], 1),
        (&[2, 3, 5], &[5], -3),
        (&[2, 3, 5], &[], -1),
        (&[2, 3, 5], &[1, 1, 5], -1),
        (&[2, 3, 5], &[3, 1], -1),
    ];
    let large = source.large(131).map(|rows| (vec![rows, 523], vec![523], 1));
    let mut samples = Vec::new();
    for (shape, factors, axis) in table
        .iter()
        .map(|(shape, factors, axis)| (shape.to_vec(), factors.to_vec(), *axis))
        .chain(large)
    {
        let inputs = [source.any(&shape), source.any(&factors), source.any(&factors)];
        samples.push(
            Sample::new("LayerNormalization", &inputs[..2]).with("axis", axis).with("epsilon", 0.5),
        );
        samples.push(Sample::new("LayerNormalization", inputs).with("axis", axis));
    }
    // Far from 0, the mean of the squares less the square of the mean loses the variance.
    let distant = source.picked(source.dtype, &[4, 33], &[20_001.0, 20_002.0, 20_004.0]);
    samples.extend(
        awkward(source.dtype)
            .chain([distant])
            .map(|input| Sample::new("LayerNormalization", [input, source.any(&[])])),
    );
    samples
}

fn layer(sample: &Sample, input: &Array) -> Vec<Array> {
    let (groups, kept) = grouped(input, |axis| axis >= sample.axis(-1));
    let describe = |group: &Vec<Value>| {
        let mean_of = |term: &dyn Fn(f64) -> f64| {
            group.iter().map(|value| term(value.real())).sum::<f64>() / group.len() as f64
        };
        let mean = mean_of(&|value| value);
        (
            mean,
            1.0 / (mean_of(&|value| (value - mean).powi(2)) + sample.float("epsilon", 1e-5)).sqrt(),
            mean_of(&f64::abs),
        )
    };
    let statistics: Vec<_> = groups.iter().map(describe).collect();
    let at = |index: &[usize]| statistics[kept.position(index)];
    let normalized = Array::computed(input.dtype, &input.shape, |index| {
        let ((mean, inverse, size), value) = (at(index), input.at(index).real());
        let (factor, bias) = (
            inverse * sample.inputs[1].at(index).real(),
            sample.inputs.get(2).map_or(0.0, |bias| bias.at(index).real()),
        );
        (
            Value::Real((value - mean) * factor + bias),
            (value.abs() + size) * factor.abs() + bias.abs(),
        )
    });
    let means =
        Array::computed(T::F32, &kept.shape, |index| (Value::Real(at(index).0), at(index).2));
    let inverses = Array::computed(T::F32, &kept.shape, |index| {
        let (_, inverse, size) = at(index);
        (Value::Real(inverse), inverse * (1.0 + size * inverse))
    });
    vec![normalized, means, inverses]
}

fn cross_entropy_samples(source: &mut Source) -> Vec<Sample> {
    const OP: &str = "SoftmaxCrossEntropyLoss";
    let (dtype, mut samples) = (source.dtype, Vec::new());
    let shapes = [vec![1, 1], vec![0, 3], vec![5, 5], vec![9, 67], vec![3, 4, 2, 5]]
        .into_iter()
        .chain(source.large(131).map(|rows| vec![rows, 523]));
    for shape in shapes {
        let (places, classes) = ([&shape[..1], &shape[2..]].concat(), shape[1] as i128);
        for (reduction, labels) in [("mean", T::I64), ("sum", T::I32), ("none", T::I64)] {
            let (scores, weights) =
                (source.any(&shape), source.picked(dtype, &shape[1..2], &[0.25, 1.0, 3.0]));
            samples.push(
                Sample::new(OP, [scores.clone(), source.between(labels, &places, 0..classes)])
                    .with("reduction", reduction),
            );
            let weighted = Sample::new(
                OP,
                [scores, source.between(labels, &places, -1..classes.min(3)), weights],
            );
            samples.push(weighted.with("reduction", reduction).with("ignore_index", -1));
        }
    }
    samples.push(
        Sample::new(OP, [source.any(&[9, 3]), Array::of(T::I64, &[9], &[0.0, 1.0, 2.0])])
            .with("ignore_index", 1),
    );
    samples.extend(awkward(dtype).map(|scores| {
        Sample::new(OP, [scores, Array::of(T::I64, &[AWKWARD_ROWS.len()], &[1.0])])
            .with("reduction", "none")
    }));
    samples
}

fn cross_entropy(sample: &Sample, scores: &Array) -> Vec<Array> {
    let (labels, log, dtype) = (&sample.inputs[1], log_softmax(scores, 1), scores.dtype);
    // The loss, its scale and its weight.
    let term = |index: &[usize]| match labels.at(index).int() {
        label if label == sample.int("ignore_index", i64::MIN).into() => [0.0; 3],
        label => {
            let weight =
                sample.inputs.get(2).map_or(1.0, |weights| weights.at(&[label as usize]).real());
            let log = log(&[&index[..1], &[label as usize], &index[1..]].concat());
            [-log * weight, (1.0 + log.abs()) * weight, weight]
        }
    };
    let loss = if sample.is("reduction", "none") {
        Array::computed(dtype, &labels.shape, |index| (Value::Real(term(index)[0]), term(index)[1]))
    } else {
        let mut sums = [0.0; 3];
        for_each_index(&labels.shape, |index| {
            sums.iter_mut().zip(term(index)).for_each(|(sum, part)| *sum += part)
        });
        let divisor = if sample.is("reduction", "sum") { 1.0 } else { sums[2] };
        Array::computed(dtype, &[], |_| (Value::Real(sums[0] / divisor), sums[1] / divisor))
    };
    vec![
        loss,
        Array::computed(dtype, &scores.shape, |index| {
            (Value::Real(log(index)), 1.0 + log(index).abs())
        }),
    ]
}
