//! Matrix products.

use super::schema::*;

pub(super) const OPS: &[Definition] = ops! {
    MatMul(WIDE.and(COMPLEX), TWO) -> Y = multiplied:
        "The matrix product over the last two axes, with the others broadcast. A vector is a row in A and a column \
         in B, and that axis is left out of the result.";
    Gemm(WIDE.and(COMPLEX), &[("A", Main), ("B", Main), ("C", Optional)], &[
        rule("alpha", Float(1.0)),
        rule("beta", Float(1.0)),
        rule("transA", Flag(false)),
        rule("transB", Flag(false)),
    ]) -> Y = gemm:
        "alpha × A B + beta × C, for matrices A and B that may be transposed first. C is broadcast, and is not read \
         if beta is 0. Integers are scaled in f64, unless both factors are 1.";
};

fn check_depths(a: usize, b: usize) -> Result<()> {
    if a == b { Ok(()) } else { Err(invalid(format!("A has {a} columns, but B has {b} rows"))) }
}

fn multiplied(_: &OpRequest, inputs: &[TensorSpec]) -> Output {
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

fn gemm(request: &OpRequest, inputs: &[TensorSpec]) -> Output {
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
