//! Ops that move elements about: their samples, and their reference.

use super::sample::*;
use super::source::*;
use crate::devices::array::{Array, Value, for_each_index, integer_range};
use plugdock::{Attribute, DType as T};

type Ints = &'static [i64];

pub(super) fn samples(source: &mut Source, op: &str) -> Option<Vec<Sample>> {
    let mut samples = match op {
        "Reshape" => reshape_samples(source),
        "Transpose" => transpose_samples(source),
        "Expand" => expand_samples(source),
        "Slice" => slice_samples(source),
        "Concat" => concat_samples(source),
        "Gather" => gather_samples(source),
        "ScatterND" => scatter_samples(source),
        "ConstantOfShape" => return Some(constant_samples(source)),
        _ => return None,
    };
    if source.dtype.is_float() {
        for data in samples.iter_mut().map(|sample| &mut sample.inputs[0].values) {
            data.iter_mut()
                .step_by(5)
                .zip([NAN, INF, -INF])
                .for_each(|(value, special)| *value = Value::Real(special));
        }
    }
    Some(samples)
}

fn with_list(source: &mut Source, op: &str, name: &str, table: &[(Shape, Ints)]) -> Vec<Sample> {
    table
        .iter()
        .map(|(shape, list)| Sample::new(op, [source.any(shape)]).with(name, *list))
        .collect()
}

fn reshape_samples(source: &mut Source) -> Vec<Sample> {
    let table: &[(Shape, Ints)] = &[
        (&[], &[1, 1]),
        (&[1, 1], &[]),
        (&[2, 3, 4], &[4, 6]),
        (&[2, 3, 4], &[0, -1]),
        (&[77], &[7, -1, 1]),
        (&[0, 3], &[-1, 3, 2]),
    ];
    let mut samples = with_list(source, "Reshape", "shape", table);
    samples.push(
        Sample::new("Reshape", [source.any(&[2, 0, 3])])
            .with("shape", [0, 5])
            .with("allowzero", true),
    );
    samples
}

fn transpose_samples(source: &mut Source) -> Vec<Sample> {
    let table: &[(Shape, Ints)] = &[
        (&[], &[]),
        (&[5], &[0]),
        (&[0, 3], &[]),
        (&[4, 4], &[]),
        (&[37, 53], &[1, 0]),
        (&[2, 3, 5], &[]),
        (&[3, 3, 3], &[1, 2, 0]),
        (&[3, 3, 3], &[2, 0, 1]),
        (&[2, 19, 3, 33], &[0, 2, 1, 3]),
        (&[2, 19, 3, 33], &[0, 2, 3, 1]),
        (&[2, 1, 3, 2, 1, 2, 3, 2, 2], &[8, 1, 6, 3, 4, 0, 2, 7, 5]),
    ];
    let mut samples = with_list(source, "Transpose", "perm", table);
    samples.extend(source.large(131).map(|rows| {
        Sample::new("Transpose", [source.any(&[2, rows, 263])]).with("perm", [0, 2, 1])
    }));
    samples
}

fn expand_samples(source: &mut Source) -> Vec<Sample> {
    let table: &[(Shape, Ints)] = &[
        (&[], &[]),
        (&[], &[3, 35]),
        (&[1], &[0]),
        (&[3, 1], &[2, 1, 7]),
        (&[2, 5], &[1]),
        (&[5], &[1, 1, 5]),
        (&[2, 1, 3], &[2, 4, 3]),
    ];
    let mut samples = with_list(source, "Expand", "shape", table);
    samples.extend(
        source
            .large(131)
            .map(|rows| Sample::new("Expand", [source.any(&[rows, 1, 3])]).with("shape", [175, 1])),
    );
    samples
}

fn slice_samples(source: &mut Source) -> Vec<Sample> {
    const MAX: i64 = i64::MAX;
    const MIN: i64 = i64::MIN;
    // Starts, ends, axes and steps.
    let table: &[(Shape, [Ints; 4])] = &[
        (&[], [&[], &[], &[], &[]]),
        (&[0], [&[-1], &[MIN], &[0], &[-1]]),
        (&[9], [&[2], &[7], &[], &[]]),
        (&[9], [&[5], &[2], &[], &[]]),
        (&[9], [&[-4], &[MAX], &[], &[]]),
        (&[9], [&[-99], &[99], &[], &[2]]),
        (&[9], [&[MAX], &[MIN], &[], &[-1]]),
        (&[9], [&[-99], &[MIN], &[], &[-1]]),
        (&[9], [&[7], &[0], &[], &[-3]]),
        (&[5, 3], [&[1, 2], &[MAX, MIN], &[], &[MAX, MIN]]),
        (&[4, 37], [&[1], &[-1], &[-1], &[]]),
        (&[5, 6, 7], [&[1, -1], &[6, 0], &[2, 0], &[2, -2]]),
    ];
    let sample = |input, lists: [Ints; 4]| {
        let named = ["starts", "ends", "axes", "steps"].into_iter().zip(lists).enumerate();
        named
            .filter(|(index, (_, list))| *index < 2 || !list.is_empty())
            .fold(Sample::new("Slice", [input]), |sample, (_, (name, list))| {
                sample.with(name, list)
            })
    };
    let mut samples: Vec<_> =
        table.iter().map(|(shape, lists)| sample(source.any(shape), *lists)).collect();
    samples.extend(
        source
            .large(133)
            .map(|rows| sample(source.any(&[rows, 531]), [&[-2, 3], &[0, -1], &[], &[-1, 1]])),
    );
    samples
}

fn concat_samples(source: &mut Source) -> Vec<Sample> {
    let table: &[(&[Shape], i64)] = &[
        (&[&[3]], 0),
        (&[&[0], &[0]], 0),
        (&[&[5], &[0], &[33]], -1),
        (&[&[0, 2], &[0, 3]], 1),
        (&[&[2, 3], &[2, 3]], 0),
        (&[&[2, 3], &[2, 1], &[2, 4]], 1),
        (&[&[3, 1, 5], &[3, 2, 5]], -2),
        (&[&[2, 1][..]; 70], 1),
    ];
    let mut joined = |shapes: &[&[usize]], axis: i64| {
        Sample::new("Concat", shapes.iter().map(|shape| source.any(shape)).collect::<Vec<_>>())
            .with("axis", axis)
    };
    let mut samples: Vec<_> = table.iter().map(|(shapes, axis)| joined(shapes, *axis)).collect();
    samples.extend(source.large(131).map(|rows| {
        Sample::new("Concat", [source.any(&[rows, 301]), source.any(&[rows, 222])]).with("axis", 1)
    }));
    samples
}

fn gather_samples(source: &mut Source) -> Vec<Sample> {
    let table: &[(Shape, Shape, i64)] = &[
        (&[5], &[], 0),
        (&[5], &[0], 0),
        (&[5, 0], &[2], 0),
        (&[7], &[41], -1),
        (&[6, 35], &[2, 9], 0),
        (&[4, 4], &[11], 1),
        (&[3, 5, 2], &[2, 7], -2),
    ];
    let large = source.large(131).map(|count| (vec![3, 50, 175], vec![count], 1));
    let mut samples = Vec::new();
    for (shape, count, axis) in table
        .iter()
        .map(|(shape, count, axis)| (shape.to_vec(), count.to_vec(), *axis))
        .chain(large)
    {
        let size = shape[axis.rem_euclid(shape.len() as i64) as usize] as i128;
        samples.extend([T::I64, T::I32].map(|dtype| {
            Sample::new("Gather", [source.any(&shape), source.between(dtype, &count, -size..size)])
                .with("axis", axis)
        }));
    }
    samples
}

fn scatter_samples(source: &mut Source) -> Vec<Sample> {
    // The data's shape, how many places there are, and how many parts each has.
    let table: &[(Shape, Shape, usize)] = &[
        (&[5], &[], 1),
        (&[5], &[0], 1),
        (&[4, 0], &[2], 1),
        (&[3, 2], &[1], 0),
        (&[41], &[29], 1),
        (&[6, 35], &[2, 2], 1),
        (&[3, 4, 2], &[9], 2),
    ];
    let large = source.large(131).map(|rows| (vec![rows, 523], vec![rows / 2], 1));
    let mut samples = Vec::new();
    for (shape, places, depth) in table
        .iter()
        .map(|(shape, places, depth)| (shape.to_vec(), places.to_vec(), *depth))
        .chain(large)
    {
        for (dtype, reduction) in [(T::I64, "none"), (T::I32, "none"), (T::I64, "add")] {
            let mut order: Vec<_> = (0..shape[..depth].iter().product::<usize>()).collect();
            source.rng.shuffle(&mut order);
            // To be added to, each place is named up to three times.
            let (repeats, mut position) = (if reduction == "add" { 3 } else { 1 }, 0);
            let indices = Array::new(dtype, &[&places[..], &[depth]].concat(), |_| {
                let (place, axis) = (order[position / depth / repeats], position % depth);
                position += 1;
                let at = place / shape[axis + 1..depth].iter().product::<usize>() % shape[axis];
                Value::Int(at as i128 - if source.rng.bool() { shape[axis] as i128 } else { 0 })
            });
            let (data, updates) =
                (source.any(&shape), source.any(&[&places[..], &shape[depth..]].concat()));
            samples.push(
                Sample::new("ScatterND", [data, indices, updates]).with("reduction", reduction),
            );
        }
    }
    samples
}

fn constant_samples(source: &mut Source) -> Vec<Sample> {
    let dtype = source.dtype;
    let full = |shape: &[i64]| {
        Sample::new("ConstantOfShape", []).with("shape", shape).with("dtype", dtype)
    };
    let mut samples = vec![
        full(&[]).with("value", 1),
        full(&[2, 0]),
        full(&[3, 35]),
        full(&[3, 35]).with("value", 1),
    ];
    match integer_range(dtype) {
        _ if dtype == T::BOOL => {}
        _ if dtype.is_float() || dtype == T::COMPLEX64 => {
            samples.extend([-0.1, -INF, NAN].map(|value| full(&[7]).with("value", value)))
        }
        (lowest, highest) => {
            samples.extend([lowest, highest].map(|value| full(&[7]).with("value", value as i64)))
        }
    }
    samples.extend(source.large(131).map(|rows| full(&[rows as i64, 523]).with("value", 1)));
    samples
}

pub(super) fn compute(sample: &Sample) -> Option<Vec<Array>> {
    let given_shape = || sample.ints("shape").iter().map(|size| *size as usize).collect::<Vec<_>>();
    let inputs = &sample.inputs;
    Some(vec![match sample.request.name() {
        "ConstantOfShape" => {
            let dtype = sample.request.dtype("dtype").unwrap_or(T::F32);
            let value = match sample.request.attribute("value") {
                Some(Attribute::Int(value)) if dtype != T::COMPLEX64 => Value::Int((*value).into()),
                _ => Value::of(dtype, sample.float("value", sample.int("value", 0) as f64)),
            };
            Array::new(dtype, &given_shape(), |_| value)
        }
        "Expand" => {
            Array::new(inputs[0].dtype, &broadcast(&[&inputs[0].shape, &given_shape()]), |index| {
                inputs[0].at(index)
            })
        }
        "Reshape" => reshape(sample, &inputs[0]),
        "Transpose" => transpose(sample, &inputs[0]),
        "Concat" => concat(inputs, sample.axis(0)),
        "Slice" => slice(sample, &inputs[0]),
        "Gather" => gather(&inputs[0], &inputs[1], sample.axis(0)),
        "ScatterND" => scatter(&inputs[0], &inputs[1], &inputs[2], sample.is("reduction", "add")),
        _ => return None,
    }])
}

fn reshape(sample: &Sample, input: &Array) -> Array {
    let keeps = |size: i64| size == 0 && sample.int("allowzero", 0) == 0;
    let sizes: Vec<_> = sample
        .ints("shape")
        .iter()
        .enumerate()
        .map(|(axis, size)| if keeps(*size) { input.shape[axis] as i64 } else { *size })
        .collect();
    let open = || input.values.len() / sizes.iter().product::<i64>().unsigned_abs() as usize;
    let mut output = input.clone();
    output.shape =
        sizes.iter().map(|size| if *size == -1 { open() } else { *size as usize }).collect();
    output
}

fn transpose(sample: &Sample, input: &Array) -> Array {
    let rank = input.shape.len();
    let source = |axis: usize| {
        sample.ints("perm").get(axis).map_or(rank - 1 - axis, |source| *source as usize)
    };
    let (shape, mut from) =
        ((0..rank).map(|axis| input.shape[source(axis)]).collect::<Vec<_>>(), vec![0; rank]);
    Array::new(input.dtype, &shape, |index| {
        (0..rank).for_each(|axis| from[source(axis)] = index[axis]);
        input.at(&from)
    })
}

fn concat(inputs: &[Array], axis: usize) -> Array {
    let sources: Vec<_> =
        inputs.iter().flat_map(|input| (0..input.shape[axis]).map(move |at| (input, at))).collect();
    let mut shape = inputs[0].shape.clone();
    shape[axis] = sources.len();
    Array::new(inputs[0].dtype, &shape, |index| {
        let (input, at) = sources[index[axis]];
        input.at(&[&index[..axis], &[at], &index[axis + 1..]].concat())
    })
}

fn slice(sample: &Sample, input: &Array) -> Array {
    let mut taken: Vec<Vec<usize>> = input.shape.iter().map(|size| (0..*size).collect()).collect();
    for (which, (start, end)) in sample.ints("starts").iter().zip(sample.ints("ends")).enumerate() {
        let axis = sample
            .ints("axes")
            .get(which)
            .map_or(which, |axis| wrapped((*axis).into(), input.shape.len()));
        let (size, step) = (
            input.shape[axis] as i128,
            i128::from(sample.ints("steps").get(which).copied().unwrap_or(1)),
        );
        let [start, end] = [*start, *end].map(|at| i128::from(at) + if at < 0 { size } else { 0 });
        let first = if step > 0 { start.max(0) } else { start.max(0).min(size - 1) };
        let places = (0..).map(|count| first + count * step);
        taken[axis] = places
            .take_while(|at| (0..size).contains(at) && (end - at) * step.signum() > 0)
            .map(|at| at as usize)
            .collect();
    }
    Array::new(input.dtype, &taken.iter().map(Vec::len).collect::<Vec<_>>(), |index| {
        input.at(&index.iter().zip(&taken).map(|(at, taken)| taken[*at]).collect::<Vec<_>>())
    })
}

fn gather(data: &Array, indices: &Array, axis: usize) -> Array {
    let after = axis + indices.shape.len();
    Array::new(
        data.dtype,
        &[&data.shape[..axis], &indices.shape, &data.shape[axis + 1..]].concat(),
        |index| {
            data.at(&[
                &index[..axis],
                &[wrapped(indices.at(&index[axis..after]).int(), data.shape[axis])],
                &index[after..],
            ]
            .concat())
        },
    )
}

fn scatter(data: &Array, indices: &Array, updates: &Array, adds: bool) -> Array {
    let places = indices.shape.len() - 1;
    let mut results: Vec<_> = data.values.iter().map(|value| (*value, 0.0)).collect();
    for_each_index(&updates.shape, |index| {
        let part = |axis| {
            wrapped(indices.at(&[&index[..places], &[axis]].concat()).int(), data.shape[axis])
        };
        let target: Vec<_> =
            (0..indices.shape[places]).map(part).chain(index[places..].iter().copied()).collect();
        let ((value, scale), update) = (&mut results[data.position(&target)], updates.at(index));
        (*value, *scale) = match adds {
            false => (update, 0.0),
            true if data.dtype == T::BOOL => (truth(value.int() + update.int() != 0), 0.0),
            true => (plus(*value, update), f64::max(*scale, value.size()) + update.size()),
        };
    });
    Array::computed(data.dtype, &data.shape, |index| results[data.position(index)])
}
