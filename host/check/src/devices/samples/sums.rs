//! Samples for products, reductions and normalisations.

use super::{Array, INF, NAN, Sample, Source, T, Value};

type Shape = &'static [usize];

/// Each row has something that trips an op up.
const AWKWARD_ROWS: [[f64; 3]; 8] = [
    [1.0, NAN, 3.0],
    [NAN, 2.0, NAN],
    [INF, 1.0, 2.0],
    [-INF, 1.0, 2.0],
    [-INF, -INF, -INF],
    [INF, -INF, 0.0],
    [1000.0, 1002.0, 996.0],
    [-1000.0, -1200.0, -1000.0],
];

pub(super) fn samples(source: &mut Source, op: &str) -> Option<Vec<Sample>> {
    Some(match op {
        "MatMul" => matmul(source),
        "Gemm" => gemm(source),
        "ReduceSum" | "ReduceMean" | "ReduceMin" | "ReduceMax" => reduce(source, op),
        "ArgMax" => argmax(source),
        "Softmax" | "LogSoftmax" => along_an_axis(source, op),
        "LayerNormalization" => layer(source),
        "SoftmaxCrossEntropyLoss" => cross_entropy(source),
        _ => return None,
    })
}

/// Those rows, short and repeated to be long, if the type has such values.
fn awkward(dtype: T) -> impl Iterator<Item = Array> {
    let lengths = [3, 99].into_iter().filter(move |_| dtype.is_float());
    lengths.map(move |len| {
        Array::new(dtype, &[AWKWARD_ROWS.len(), len], |index| {
            Value::Real(AWKWARD_ROWS[index[0]][index[1] % 3])
        })
    })
}

fn matmul(source: &mut Source) -> Vec<Sample> {
    let table: &[(Shape, Shape)] = &[
        (&[1, 1], &[1, 1]),
        (&[3, 3], &[3, 3]),
        (&[0, 3], &[3, 2]),
        (&[2, 0], &[0, 3]),
        (&[0, 2, 3], &[3, 2]),
        (&[5], &[5]),
        (&[5], &[2, 5, 3]),
        (&[2, 3, 5], &[5]),
        (&[17, 35], &[35, 19]),
        (&[2, 301], &[301, 3]),
        (&[3, 4, 5], &[3, 5, 2]),
        (&[3, 4, 5], &[5, 2]),
        (&[4, 5], &[3, 5, 2]),
        (&[2, 1, 3, 4], &[5, 4, 2]),
    ];
    let mut pairs: Vec<_> = table.iter().map(|(a, b)| [source.any(a), source.any(b)]).collect();
    pairs.extend(
        awkward(source.dtype)
            .take(1)
            .map(|a| [a, Array::of(source.dtype, &[3, 2], &[1.0, 0.0, 2.0, 0.0, -1.0, 0.0])]),
    );
    if let Some(rows) = source.large(67) {
        pairs.extend([
            [source.any(&[rows, 131]), source.any(&[131, 139])],
            [source.any(&[rows, 17, 33]), source.any(&[rows, 33, 19])],
        ]);
    }
    pairs.into_iter().map(|inputs| Sample::new("MatMul", inputs)).collect()
}

fn gemm(source: &mut Source) -> Vec<Sample> {
    let (dtype, mut samples) = (source.dtype, Vec::new());
    let sizes = [[1, 1, 1], [0, 2, 3], [2, 0, 3], [4, 4, 4], [17, 35, 19]]
        .into_iter()
        .chain(source.large(67).map(|rows| [rows, 67, 139]));
    for [rows, depth, columns] in sizes {
        let addends: [Option<&[usize]>; 6] = [
            None,
            Some(&[]),
            Some(&[columns]),
            Some(&[rows, 1]),
            Some(&[rows, columns]),
            Some(&[1, columns]),
        ];
        for (which, addend) in addends.into_iter().enumerate() {
            let (turns, is_scaled) =
                ([which & 1 == 1, which & 2 == 2], which % 3 == 1 || which == 3);
            let stored = |[first, second]: [usize; 2], is_turned| {
                if is_turned { [second, first] } else { [first, second] }
            };
            let (a, b) = (stored([rows, depth], turns[0]), stored([depth, columns], turns[1]));
            // Integers that are scaled as floats must not leave their range.
            let stays_small = is_scaled && !dtype.is_float() && dtype != T::COMPLEX64;
            let input = |shape: &[usize]| {
                if stays_small { source.between(dtype, shape, 0..9) } else { source.any(shape) }
            };
            let inputs: Vec<_> = [&a[..], &b].into_iter().chain(addend).map(input).collect();
            let sample =
                Sample::new("Gemm", inputs).with("transA", turns[0]).with("transB", turns[1]);
            samples.push(if is_scaled {
                sample.with("alpha", 0.75).with("beta", 2.5)
            } else {
                sample
            });
        }
    }
    if dtype.is_float() {
        samples.push(
            Sample::new(
                "Gemm",
                [source.any(&[2, 3]), source.any(&[3, 2]), Array::of(dtype, &[2], &[NAN])],
            )
            .with("beta", 0.0),
        );
    }
    samples
}

fn reduce(source: &mut Source, op: &str) -> Vec<Sample> {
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

fn along_an_axis(source: &mut Source, op: &str) -> Vec<Sample> {
    let table: &[(Shape, i64)] = &[
        (&[1], 0),
        (&[0, 3], 1),
        (&[4, 4], 0),
        (&[4, 4], 1),
        (&[3, 1], -1),
        (&[5, 67], -1),
        (&[3, 19, 35], 1),
        (&[35, 2, 3], -3),
        (&[2, 1031], 1),
    ];
    let mut samples: Vec<_> = table
        .iter()
        .map(|(shape, axis)| Sample::new(op, [source.any(shape)]).with("axis", *axis))
        .collect();
    samples.push(Sample::new(op, [source.any(&[3, 4, 5])]));
    samples.extend(awkward(source.dtype).map(|input| Sample::new(op, [input]).with("axis", 1)));
    samples.extend(source.large(131).into_iter().flat_map(|rows| {
        [0, 1].map(|axis| Sample::new(op, [source.any(&[rows, 523])]).with("axis", axis))
    }));
    samples.extend((op != "ArgMax").then(|| Sample::new(op, [source.any(&[3, 0])])));
    samples
}

fn argmax(source: &mut Source) -> Vec<Sample> {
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

fn layer(source: &mut Source) -> Vec<Sample> {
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

fn cross_entropy(source: &mut Source) -> Vec<Sample> {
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
