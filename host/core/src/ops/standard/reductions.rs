//! Ops that reduce axes.

use super::schema::*;
use plugdock_sdk::layout::folds;

const REDUCTION: &[AttributeRule] =
    &[rule("axes", Ints), rule("keepdims", Flag(true)), rule("noop_with_empty_axes", Flag(false))];

pub(super) const OPS: &[Definition] = ops! {
    ReduceSum(WIDE.and(COMPLEX), ONE, REDUCTION) -> Y = reduced:
        "The sum along `axes`. Empty `axes` means all, or with `noop_with_empty_axes`, none.";
    ReduceMean(WIDE, ONE, REDUCTION) -> Y = reduced:
        "The mean, likewise. Integers are summed in 64 bits and round towards zero. Of no elements it is NaN, or \
         divides by zero.";
    ReduceMin(ORDERED, ONE, REDUCTION) -> Y = reduced: "The least, likewise. NaN wins. Of no elements it is the type's highest value, or ∞.";
    ReduceMax(ORDERED, ONE, REDUCTION) -> Y = reduced: "The greatest, likewise. NaN wins. Of no elements it is the type's lowest value, or −∞.";
    ArgMax(NUMBERS, ONE, &[rule("axis", Int(Some(0))), rule("keepdims", Flag(true)), rule("select_last_index", Flag(false))])
        -> Y = position: "The position of the first or last greatest element, as i64. NaN is the greatest.";
};

fn reduced(request: &OpRequest, inputs: &[TensorSpec]) -> Output {
    let shape = inputs[0].shape;
    axis_bits(request.ints("axes")?, shape)?;
    Ok((inputs[0].dtype, without(shape, folds(request, shape)?, request.int("keepdims")? != 0)))
}

fn position(request: &OpRequest, inputs: &[TensorSpec]) -> Output {
    let (shape, axis) = (inputs[0].shape, axis_of(request, inputs[0])?);
    if shape[axis] == 0 {
        return Err(invalid(format!("axis {axis} is empty, so it has no greatest element")));
    }
    Ok((DType::I64, without(shape, |other| other == axis, request.int("keepdims")? != 0)))
}
