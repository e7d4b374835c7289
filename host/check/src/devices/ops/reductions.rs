//! Ops that reduce axes: their samples, and their reference.

use super::sample::*;
use super::source::*;
use crate::devices::array::{Array, Value, integer_range};
use plugdock::DType as T;

pub(super) fn samples(source: &mut Source, op: &str) -> Option<Vec<Sample>> {
    Some(match op {
        "ReduceSum" | "ReduceMean" | "ReduceMin" | "ReduceMax" => reduce_samples(source, op),
        "ArgMax" => argmax_samples(source),
        _ => return None,
    })
}

pub(super) fn compute(sample: &Sample) -> Option<Vec<Array>> {
    matches!(
        sample.request.name(),
        "ReduceSum" | "ReduceMean" | "ReduceMin" | "ReduceMax" | "ArgMax"
    )
    .then(|| vec![reduce(sample, &sample.inputs[0])])
}

fn reduce_samples(source: &mut Source, op: &str) -> Vec<Sample> {
    let table: &[(Shape, &[i64])] = &[
        (&[], &[]),
        (&[1], &[0]),
        (&[0], &[]),
        (&[2, 0, 3], &[1]),
        (&[2, 0, 3], &[2]),
        (&[4, 4], &[0]),
        (&[4, 4], &[-1]),
        (&[3, 1, 5], &[1]),
        (&[5, 67], &[1]),
        (&[67, 35], &[0]),
        (&[3, 4, 5], &[]),
        (&[3, 4, 5], &[2, 0]),
        (&[2, 3, 4, 5], &[0, -2]),
        (&[4099], &[0]),
    ];
    let (dtype, rows) = (source.dtype, source.large(257));
    let large = rows
        .into_iter()
        .flat_map(|rows| [vec![], vec![0], vec![1]].map(|axes| (vec![rows, 1031], axes)));
    let mut samples = Vec::new();
    for (which, (shape, axes)) in
        table.iter().map(|(shape, axes)| (shape.to_vec(), axes.to_vec())).chain(large).enumerate()
    {
        // The mean of no integers is an error.
        if !shape.contains(&0) || op != "ReduceMean" || dtype.is_float() {
            samples.push(
                Sample::new(op, [source.loose(dtype, &shape)])
                    .with("axes", axes)
                    .with("keepdims", which % 2 == 0),
            );
        }
    }
    samples.push(Sample::new(op, [source.any(&[2, 3])]).with("noop_with_empty_axes", true));
    // All negative, or all positive; and more ones than a half type can count.
    samples.extend([-3.0, 3.0].map(|number| Sample::new(op, [Array::of(dtype, &[5], &[number])])));
    samples.push(Sample::new(op, [Array::of(dtype, &[5000], &[1.0])]));
    samples.extend(awkward(dtype).flat_map(|input| {
        [0, 1].map(|axis| Sample::new(op, [input.clone()]).with("axes", [axis]))
    }));
    samples
}

fn argmax_samples(source: &mut Source) -> Vec<Sample> {
    let mut samples = along_an_axis(source, "ArgMax");
    let tied = [(vec![9, 7], 0), (vec![9, 7], 1), (vec![3, 2063], 1)]
        .into_iter()
        .chain(source.large(263_000).map(|len| (vec![len], 0)));
    samples.extend(tied.map(|(shape, axis)| {
        Sample::new(
            "ArgMax",
            [source.between(source.dtype, &shape, 0..shape[0].max(3) as i128 % 101)],
        )
        .with("axis", axis)
    }));
    samples
        .into_iter()
        .flat_map(|sample| {
            [sample.clone(), sample.with("select_last_index", true).with("keepdims", false)]
        })
        .collect()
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
