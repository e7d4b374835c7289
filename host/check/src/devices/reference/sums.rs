//! Ops whose every output element comes from many: products, reductions and normalisations.

use super::{Array, Sample, Value, broadcast, is_less, plus, times, truth, wrapped};
use crate::devices::array::{for_each_index, integer_range};
use plugdock::DType as T;

pub(super) fn compute(sample: &Sample) -> Option<Vec<Array>> {
    let input = &sample.inputs[0];
    Some(match sample.request.name() {
        "MatMul" => vec![matmul(input, &sample.inputs[1])],
        "Gemm" => vec![gemm(sample)],
        "ReduceSum" | "ReduceMean" | "ReduceMin" | "ReduceMax" | "ArgMax" => {
            vec![reduce(sample, input)]
        }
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

/// The sum, and that of the terms' sizes.
fn total(dtype: T, terms: impl IntoIterator<Item = Value>) -> (Value, f64) {
    terms.into_iter().fold((Value::of(dtype, 0.0), 0.0), |(sum, scale), term| {
        (plus(sum, term), scale + term.size())
    })
}

fn matmul(a: &Array, b: &Array) -> Array {
    let (mut a, mut b, has_rows, has_columns) =
        (a.clone(), b.clone(), a.shape.len() > 1, b.shape.len() > 1);
    if !has_rows {
        a.shape.insert(0, 1);
    }
    b.shape.extend((!has_columns).then_some(1));
    let ((batch_a, rows_and_depth), (batch_b, depth_and_columns)) =
        (a.shape.split_at(a.shape.len() - 2), b.shape.split_at(b.shape.len() - 2));
    let (rows, depth, columns, batch) = (
        rows_and_depth[0],
        rows_and_depth[1],
        depth_and_columns[1],
        broadcast(&[batch_a, batch_b]),
    );
    let mut product = Array::computed(a.dtype, &[&batch[..], &[rows, columns]].concat(), |index| {
        let (mut in_a, mut in_b) = (index.to_vec(), index.to_vec());
        total(
            a.dtype,
            (0..depth).map(|step| {
                (in_a[batch.len() + 1], in_b[batch.len()]) = (step, step);
                times(a.at(&in_a), b.at(&in_b))
            }),
        )
    });
    product.shape = batch
        .iter()
        .copied()
        .chain(has_rows.then_some(rows))
        .chain(has_columns.then_some(columns))
        .collect();
    product
}

fn gemm(sample: &Sample) -> Array {
    let (a, b, alpha, beta) = (
        &sample.inputs[0],
        &sample.inputs[1],
        sample.float("alpha", 1.0),
        sample.float("beta", 1.0),
    );
    let turned = |flag, [first, second]: [usize; 2]| {
        if sample.int(flag, 0) == 1 { [second, first] } else { [first, second] }
    };
    let ([rows, depth], [_, columns]) =
        (turned("transA", [a.shape[0], a.shape[1]]), turned("transB", [b.shape[0], b.shape[1]]));
    Array::computed(a.dtype, &[rows, columns], |index| {
        let term = |step| {
            times(
                a.at(&turned("transA", [index[0], step])),
                b.at(&turned("transB", [step, index[1]])),
            )
        };
        let (product, scale) = total(a.dtype, (0..depth).map(term));
        let addend = sample
            .inputs
            .get(2)
            .filter(|_| beta != 0.0)
            .map_or(Value::of(a.dtype, 0.0), |c| c.at(index));
        let result = match product {
            Value::Int(_) if (alpha, beta) != (1.0, 1.0) => {
                Value::Real(alpha * product.real() + beta * addend.real())
            }
            _ => plus(times(product, Value::Real(alpha)), times(addend, Value::Real(beta))),
        };
        (result, alpha.abs() * scale + beta.abs() * addend.size())
    })
}

/// The elements of `input` in groups that differ only along the chosen axes, and an array of the shape
/// that has a size of 1 there, whose positions number the groups.
fn grouped(input: &Array, is_chosen: impl Fn(usize) -> bool) -> (Vec<Vec<Value>>, Array) {
    let shape: Vec<_> = input
        .shape
        .iter()
        .enumerate()
        .map(|(axis, size)| if is_chosen(axis) { 1 } else { *size })
        .collect();
    let kept = Array::of(T::U8, &shape, &[]);
    let mut groups = vec![Vec::new(); kept.values.len()];
    for_each_index(&input.shape, |index| groups[kept.position(index)].push(input.at(index)));
    (groups, kept)
}

fn reduce(sample: &Sample, input: &Array) -> Array {
    let (name, dtype, rank) = (sample.request.name(), input.dtype, input.shape.len());
    let is_chosen = |axis| match sample.ints("axes") {
        _ if name == "ArgMax" => axis == sample.axis(0),
        [] => sample.int("noop_with_empty_axes", 0) == 0,
        axes => axes.iter().any(|given| wrapped((*given).into(), rank) == axis),
    };
    let (groups, kept) = grouped(input, is_chosen);
    let (lowest, highest) = match integer_range(dtype) {
        _ if dtype.is_float() => (Value::Real(f64::NEG_INFINITY), Value::Real(f64::INFINITY)),
        (lowest, highest) => (Value::Int(lowest), Value::Int(highest)),
    };
    let is_nan = |value: Value| value.real().is_nan();
    let exact =
        |value: Value| (if dtype == T::BOOL { truth(value.int() != 0) } else { value }, 0.0);
    let mut output =
        Array::computed(if name == "ArgMax" { T::I64 } else { dtype }, &kept.shape, |index| {
            let (group, count) =
                (groups[kept.position(index)].iter().copied(), groups[kept.position(index)].len());
            let greatest = || {
                group.clone().fold(lowest, |best, value| {
                    if is_less(best, value) || is_nan(value) { value } else { best }
                })
            };
            match name {
                "ReduceSum" => total(dtype, group),
                "ReduceMean" => match total(dtype, group) {
                    (sum @ Value::Int(_), _) => (
                        Value::Int(
                            sum.stored_as(if lowest.int() < 0 { T::I64 } else { T::U64 }).int()
                                / count as i128,
                        ),
                        0.0,
                    ),
                    (sum, scale) => (Value::Real(sum.real() / count as f64), scale / count as f64),
                },
                "ReduceMin" => exact(group.fold(highest, |best, value| {
                    if is_less(value, best) || is_nan(value) { value } else { best }
                })),
                "ReduceMax" => exact(greatest()),
                _ => {
                    let greatest = greatest();
                    let mut places =
                        group.enumerate().filter(|(_, value)| *value == greatest || is_nan(*value));
                    let place = if sample.int("select_last_index", 0) == 1 {
                        places.next_back()
                    } else {
                        places.next()
                    };
                    (Value::Int(place.map_or(0, |(place, _)| place as i128)), 0.0)
                }
            }
        });
    if sample.int("keepdims", 1) == 0 {
        output.shape =
            (0..rank).filter(|axis| !is_chosen(*axis)).map(|axis| input.shape[axis]).collect();
    }
    output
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
