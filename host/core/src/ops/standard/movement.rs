//! Ops that move elements about.

use super::schema::*;
use crate::devices::MAX_RANK;
use plugdock_sdk::layout::cuts;

pub(super) const OPS: &[Definition] = ops! {
    Reshape(ALL, ONE, &[rule("shape", RequiredInts), rule("allowzero", Flag(false))]) -> Y = reshaped:
        "The same elements in another shape. One size may be -1, to be worked out. Without `allowzero`, 0 keeps \
         the input's size.";
    Transpose(ALL, ONE, &[rule("perm", Ints)]) -> Y = transposed:
        "Axis i of the output is axis `perm[i]` of the input. An empty `perm` reverses the axes.";
    Concat(ALL, &[("X", Many)], &[rule("axis", Int(None))]) -> Y = concatenated: "Joins the inputs along an axis";
    Slice(ALL, ONE, &[
        rule("starts", RequiredInts),
        rule("ends", RequiredInts),
        rule("axes", ForEachStart(|position| position, "[0, 1, …]")),
        rule("steps", ForEachStart(|_| 1, "[1, 1, …]")),
    ]) -> Y = sliced:
        "Part of each named axis. A negative start or end has the size added. Going forwards, both are then \
         clamped to 0…size; going backwards, the start to 0…size−1 and the end to −1…size−1.";
    Expand(ALL, ONE, &[rule("shape", RequiredInts)]) -> Y = expanded: "Broadcasts X with `shape`";
    Gather(ALL, &[("data", Main), ("indices", Other(INDICES))], &[rule("axis", Int(Some(0)))]) -> output = gathered:
        "Replaces an axis by the slices at `indices`. A negative index counts from the end.";
    ScatterND(ALL, &[("data", Main), ("indices", Other(INDICES)), ("updates", Main)], &[rule("reduction", Choice(&["none", "add"]))])
        -> output = scattered:
        "A copy of `data` in which the slices that the last axis of `indices` names are replaced, or added to. Only \
         with `add` may one be named twice. Adding bools is or.";
    ConstantOfShape(ALL, &[], &[rule("shape", RequiredInts), rule("dtype", Type(ALL, Some(DType::F32))), rule("value", Element)])
        -> output = constant:
        "A tensor full of `value`. A device gets it as a float for a float or complex type, and otherwise as an int \
         (a u64 by its bits).";
};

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

fn expanded(request: &OpRequest, inputs: &[TensorSpec]) -> Output {
    Ok((inputs[0].dtype, stretch(inputs[0].shape, &given_shape(request)?)?))
}

fn constant(request: &OpRequest, _: &[TensorSpec]) -> Output {
    Ok((request.dtype("dtype")?, given_shape(request)?))
}

fn reshaped(request: &OpRequest, inputs: &[TensorSpec]) -> Output {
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

fn transposed(request: &OpRequest, inputs: &[TensorSpec]) -> Output {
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

fn concatenated(request: &OpRequest, inputs: &[TensorSpec]) -> Output {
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

fn sliced(request: &OpRequest, inputs: &[TensorSpec]) -> Output {
    if request.ints("ends")?.len() != request.ints("starts")?.len() {
        return Err(invalid("`starts` and `ends` must be equally long"));
    } else if request.ints("steps")?.contains(&0) {
        return Err(invalid("a step must not be 0"));
    }
    let mut shape = Shape::from_slice(inputs[0].shape);
    axis_bits(request.ints("axes")?, &shape)?;
    cuts(request, inputs[0].shape)?.for_each(|cut| shape[cut.axis] = cut.count);
    Ok((inputs[0].dtype, shape))
}

fn gathered(request: &OpRequest, inputs: &[TensorSpec]) -> Output {
    let (data, axis) = (inputs[0].shape, axis_of(request, inputs[0])?);
    let shape = data[..axis].iter().chain(inputs[1].shape).chain(&data[axis + 1..]);
    Ok((inputs[0].dtype, shape.copied().collect()))
}

fn scattered(request: &OpRequest, inputs: &[TensorSpec]) -> Output {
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
