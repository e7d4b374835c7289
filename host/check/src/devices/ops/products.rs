//! Matrix products: their samples, and their reference.

use super::sample::*;
use super::source::*;
use crate::devices::array::{Array, Value};
use plugdock::DType as T;

pub(super) fn samples(source: &mut Source, op: &str) -> Option<Vec<Sample>> {
    Some(match op {
        "MatMul" => matmul_samples(source),
        "Gemm" => gemm_samples(source),
        _ => return None,
    })
}

pub(super) fn compute(sample: &Sample) -> Option<Vec<Array>> {
    Some(vec![match sample.request.name() {
        "MatMul" => matmul(&sample.inputs[0], &sample.inputs[1]),
        "Gemm" => gemm(sample),
        _ => return None,
    }])
}

fn matmul_samples(source: &mut Source) -> Vec<Sample> {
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

fn gemm_samples(source: &mut Source) -> Vec<Sample> {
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
