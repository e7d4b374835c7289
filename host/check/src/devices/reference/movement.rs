//! Ops that move elements about.

use super::{Array, Sample, Value, broadcast, plus, truth, wrapped};
use crate::devices::array::for_each_index;
use plugdock::{Attribute, DType as T};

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
