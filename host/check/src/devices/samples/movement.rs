//! Samples for the ops that move elements about.

use super::{Array, INF, NAN, Sample, Source, T, Value, integer_range};

type Shape = &'static [usize];
type Ints = &'static [i64];

pub(super) fn samples(source: &mut Source, op: &str) -> Option<Vec<Sample>> {
    let mut samples = match op {
        "Reshape" => reshape(source),
        "Transpose" => transpose(source),
        "Expand" => expand(source),
        "Slice" => slice(source),
        "Concat" => concat(source),
        "Gather" => gather(source),
        "ScatterND" => scatter(source),
        "ConstantOfShape" => return Some(constant(source)),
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

fn reshape(source: &mut Source) -> Vec<Sample> {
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

fn transpose(source: &mut Source) -> Vec<Sample> {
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

fn expand(source: &mut Source) -> Vec<Sample> {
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

fn slice(source: &mut Source) -> Vec<Sample> {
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

fn concat(source: &mut Source) -> Vec<Sample> {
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

fn gather(source: &mut Source) -> Vec<Sample> {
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

fn scatter(source: &mut Source) -> Vec<Sample> {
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

fn constant(source: &mut Source) -> Vec<Sample> {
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
