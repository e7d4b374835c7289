//! The rules by which ops get their output types and shapes.

use super::{Shape, invalid};
use crate::devices::MAX_RANK;
use crate::{DType, OpRequest, Result, TensorSpec};

type Output = Result<(DType, Shape)>;

/// Whether the rule with this name keeps any shape that all inputs have, and widens no type.
pub(super) const fn is_elementwise(rule: &str) -> bool {
    matches!(rule.as_bytes(), b"same" | b"tested" | b"broadcast" | b"compared" | b"selected")
}

/// NumPy's broadcasting: shapes line up at their ends, and a size of 1 stretches.
fn stretch(a: &[usize], b: &[usize]) -> Result<Shape> {
    let (longer, shorter) = if a.len() >= b.len() { (a, b) } else { (b, a) };
    let mut shape = Shape::from_slice(longer);
    for (size, theirs) in shape.iter_mut().rev().zip(shorter.iter().rev()) {
        if *size == 1 {
            *size = *theirs;
        } else if *theirs != 1 && theirs != size {
            return Err(invalid(format!(
                "the shapes do not broadcast: {size} is not {theirs}, and neither is 1"
            )));
        }
    }
    Ok(shape)
}

fn check_stretches_to(name: &str, shape: &[usize], target: &[usize]) -> Result<()> {
    match stretch(shape, target) {
        Ok(stretched) if *stretched == *target => Ok(()),
        _ => Err(invalid(format!("{name} does not broadcast to {target:?}"))),
    }
}

fn axis_in(axis: i64, shape: &[usize]) -> Result<usize> {
    let rank = shape.len() as i64;
    if (-rank..rank).contains(&axis) {
        return Ok(axis.rem_euclid(rank) as usize);
    }
    Err(invalid(format!("axis {axis} is out of range for {rank} dimensions")))
}

fn axis_of(request: &OpRequest, input: TensorSpec) -> Result<usize> {
    axis_in(request.int("axis")?, input.shape)
}

/// One bit for each of `axes`. A tensor has at most 64.
fn axis_bits(axes: &[i64], shape: &[usize]) -> Result<u64> {
    axes.iter().try_fold(0, |chosen, axis| match 1 << axis_in(*axis, shape)? {
        bit if chosen & bit == 0 => Ok(chosen | bit),
        _ => Err(invalid(format!("axis {axis} is given twice"))),
    })
}

fn shape_attribute(request: &OpRequest) -> Result<&[i64]> {
    match request.ints("shape")? {
        sizes if sizes.len() <= MAX_RANK => Ok(sizes),
        sizes => {
            Err(invalid(format!("a tensor has at most {MAX_RANK} dimensions, not {}", sizes.len())))
        }
    }
}

fn size(given: i64) -> Result<usize> {
    given.try_into().map_err(|_| invalid(format!("{given} is not a size")))
}

fn given_shape(request: &OpRequest) -> Result<Shape> {
    shape_attribute(request)?.iter().copied().map(size).collect()
}

pub(super) fn same(_: &OpRequest, inputs: &[TensorSpec]) -> Output {
    Ok((inputs[0].dtype, Shape::from_slice(inputs[0].shape)))
}

pub(super) fn same_along_axis(request: &OpRequest, inputs: &[TensorSpec]) -> Output {
    axis_of(request, inputs[0]).and_then(|_| same(request, inputs))
}

pub(super) fn tested(_: &OpRequest, inputs: &[TensorSpec]) -> Output {
    Ok((DType::BOOL, inputs[0].shape.into()))
}

pub(super) fn cast(request: &OpRequest, inputs: &[TensorSpec]) -> Output {
    Ok((request.dtype("to")?, inputs[0].shape.into()))
}

pub(super) fn broadcast(_: &OpRequest, inputs: &[TensorSpec]) -> Output {
    Ok((inputs[0].dtype, stretch(inputs[0].shape, inputs[1].shape)?))
}

pub(super) fn compared(_: &OpRequest, inputs: &[TensorSpec]) -> Output {
    Ok((DType::BOOL, stretch(inputs[0].shape, inputs[1].shape)?))
}

pub(super) fn selected(_: &OpRequest, inputs: &[TensorSpec]) -> Output {
    Ok((inputs[1].dtype, stretch(inputs[0].shape, &stretch(inputs[1].shape, inputs[2].shape)?)?))
}

pub(super) fn expanded(request: &OpRequest, inputs: &[TensorSpec]) -> Output {
    Ok((inputs[0].dtype, stretch(inputs[0].shape, &given_shape(request)?)?))
}

pub(super) fn constant(request: &OpRequest, _: &[TensorSpec]) -> Output {
    Ok((request.dtype("dtype")?, given_shape(request)?))
}

pub(super) fn reshaped(request: &OpRequest, inputs: &[TensorSpec]) -> Output {
    let (old, given, allows_zero) =
        (inputs[0].shape, shape_attribute(request)?, request.int("allowzero")? != 0);
    let (mut shape, mut open) = (Shape::new(), None);
    for (axis, given) in given.iter().enumerate() {
        shape.push(match *given {
            -1 if open.replace(axis).is_some() => return Err(invalid("only one size may be -1")),
            -1 => 1,
            0 if !allows_zero => *old.get(axis).ok_or_else(|| {
                invalid(format!("the input has no axis {axis} whose size a 0 could keep"))
            })?,
            given => size(given)?,
        });
    }
    let (count, known) =
        (old.iter().product::<usize>(), TensorSpec::new(DType::U8, &shape).byte_len()?);
    match open {
        Some(axis) if known != 0 && count.is_multiple_of(known) => shape[axis] = count / known,
        None if known == count => {}
        _ => return Err(invalid(format!("{count} elements do not fit the shape {given:?}"))),
    }
    Ok((inputs[0].dtype, shape))
}

pub(super) fn transposed(request: &OpRequest, inputs: &[TensorSpec]) -> Output {
    let (shape, perm) = (inputs[0].shape, request.ints("perm")?);
    if perm.is_empty() {
        return Ok((inputs[0].dtype, shape.iter().rev().copied().collect()));
    } else if perm.len() != shape.len() || perm.iter().any(|axis| *axis < 0) {
        return Err(invalid(format!(
            "`perm` must hold each of the {} axes, counted from 0",
            shape.len()
        )));
    }
    axis_bits(perm, shape)?;
    Ok((inputs[0].dtype, perm.iter().map(|axis| shape[*axis as usize]).collect()))
}

pub(super) fn concatenated(request: &OpRequest, inputs: &[TensorSpec]) -> Output {
    let (axis, mut shape) = (axis_of(request, inputs[0])?, Shape::from_slice(inputs[0].shape));
    for (index, TensorSpec { shape: other, .. }) in inputs.iter().enumerate().skip(1) {
        if other.len() != shape.len()
            || other[..axis] != shape[..axis]
            || other[axis + 1..] != shape[axis + 1..]
        {
            return Err(invalid(format!("inputs 0 and {index} may differ only along axis {axis}")));
        }
        // A sum that saturates is refused as a size that overflows.
        shape[axis] = shape[axis].saturating_add(other[axis]);
    }
    Ok((inputs[0].dtype, shape))
}

pub(super) fn sliced(request: &OpRequest, inputs: &[TensorSpec]) -> Output {
    let (starts, ends, axes, steps) = (
        request.ints("starts")?,
        request.ints("ends")?,
        request.ints("axes")?,
        request.ints("steps")?,
    );
    if ends.len() != starts.len() {
        return Err(invalid("`starts` and `ends` must be equally long"));
    } else if steps.contains(&0) {
        return Err(invalid("a step must not be 0"));
    }
    let mut shape = Shape::from_slice(inputs[0].shape);
    axis_bits(axes, &shape)?;
    for (index, axis) in axes.iter().enumerate() {
        let axis = axis_in(*axis, &shape)?;
        let (size, step) = (shape[axis] as i64, steps[index]);
        let [start, end] =
            [starts[index], ends[index]].map(|at| if at < 0 { at + size } else { at });
        let span = match size {
            0 => 0,
            _ if step > 0 => end.clamp(0, size) - start.clamp(0, size),
            _ => start.clamp(0, size - 1) - end.clamp(-1, size - 1),
        };
        shape[axis] = (span.max(0) as u64).div_ceil(step.unsigned_abs()) as usize;
    }
    Ok((inputs[0].dtype, shape))
}

pub(super) fn gathered(request: &OpRequest, inputs: &[TensorSpec]) -> Output {
    let (data, axis) = (inputs[0].shape, axis_of(request, inputs[0])?);
    let shape = data[..axis].iter().chain(inputs[1].shape).chain(&data[axis + 1..]);
    Ok((inputs[0].dtype, shape.copied().collect()))
}

pub(super) fn scattered(request: &OpRequest, inputs: &[TensorSpec]) -> Output {
    let (data, updates) = (inputs[0].shape, inputs[2].shape);
    let Some((depth, places)) = inputs[1].shape.split_last().filter(|_| !data.is_empty()) else {
        return Err(invalid("`data` and `indices` must have at least one dimension"));
    };
    let Some(slice) = data.get(*depth..) else {
        return Err(invalid(format!(
            "an index has {depth} parts, but `data` only {} dimensions",
            data.len()
        )));
    };
    if !updates.iter().eq(places.iter().chain(slice)) {
        return Err(invalid(format!(
            "`updates` must have the shape {:?}",
            [places, slice].concat()
        )));
    }
    same(request, inputs)
}

fn check_depths(a: usize, b: usize) -> Result<()> {
    if a == b { Ok(()) } else { Err(invalid(format!("A has {a} columns, but B has {b} rows"))) }
}

pub(super) fn multiplied(_: &OpRequest, inputs: &[TensorSpec]) -> Output {
    let (batch_a, rows, depth_a) = match inputs[0].shape {
        [] => return Err(invalid("A must not be a scalar")),
        [depth] => (&[][..], None, depth),
        [batch @ .., rows, depth] => (batch, Some(*rows), depth),
    };
    let (batch_b, depth_b, columns) = match inputs[1].shape {
        [] => return Err(invalid("B must not be a scalar")),
        [depth] => (&[][..], depth, None),
        [batch @ .., depth, columns] => (batch, depth, Some(*columns)),
    };
    check_depths(*depth_a, *depth_b)?;
    let mut shape = stretch(batch_a, batch_b)?;
    shape.extend(rows.into_iter().chain(columns));
    Ok((inputs[0].dtype, shape))
}

pub(super) fn gemm(request: &OpRequest, inputs: &[TensorSpec]) -> Output {
    let matrix = |input: TensorSpec, flag| match (input.shape, request.int(flag)?) {
        (&[rows, columns], 0) | (&[columns, rows], _) => Ok((rows, columns)),
        _ => Err(invalid("A and B must have two dimensions")),
    };
    let ((rows, depth_a), (depth_b, columns)) =
        (matrix(inputs[0], "transA")?, matrix(inputs[1], "transB")?);
    check_depths(depth_a, depth_b)?;
    inputs[2..].iter().try_for_each(|c| check_stretches_to("C", c.shape, &[rows, columns]))?;
    Ok((inputs[0].dtype, Shape::from_slice(&[rows, columns])))
}

fn without(shape: &[usize], axis_bits: u64, keeps_dimensions: bool) -> Shape {
    let size = |(axis, size): (usize, &usize)| {
        if axis_bits >> axis & 1 == 1 { keeps_dimensions.then_some(1) } else { Some(*size) }
    };
    shape.iter().enumerate().filter_map(size).collect()
}

pub(super) fn reduced(request: &OpRequest, inputs: &[TensorSpec]) -> Output {
    let (shape, axes) = (inputs[0].shape, request.ints("axes")?);
    let reduces_all = axes.is_empty() && request.int("noop_with_empty_axes")? == 0;
    let chosen = if reduces_all { u64::MAX } else { axis_bits(axes, shape)? };
    Ok((inputs[0].dtype, without(shape, chosen, request.int("keepdims")? != 0)))
}

pub(super) fn position(request: &OpRequest, inputs: &[TensorSpec]) -> Output {
    let (shape, axis) = (inputs[0].shape, axis_of(request, inputs[0])?);
    if shape[axis] == 0 {
        return Err(invalid(format!("axis {axis} is empty, so it has no greatest element")));
    }
    Ok((DType::I64, without(shape, 1 << axis, request.int("keepdims")? != 0)))
}

pub(super) fn normalized(request: &OpRequest, inputs: &[TensorSpec]) -> Output {
    let mut operands = ["Scale", "B"].iter().zip(&inputs[1..]);
    operands
        .try_for_each(|(name, input)| check_stretches_to(name, input.shape, inputs[0].shape))?;
    same_along_axis(request, inputs)
}

pub(super) fn statistic(request: &OpRequest, inputs: &[TensorSpec]) -> Output {
    Ok((DType::F32, without(inputs[0].shape, u64::MAX << axis_of(request, inputs[0])?, true)))
}

pub(super) fn loss(request: &OpRequest, inputs: &[TensorSpec]) -> Output {
    let [_, classes, ..] = inputs[0].shape else {
        return Err(invalid("`scores` must have at least two dimensions"));
    };
    let labels = without(inputs[0].shape, 1 << 1, false);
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
