//! The gradients of the standard ops. The others give no float, or take no input.

mod elementwise;
mod layout;
mod network;
mod products;
mod term;

use crate::{Backward, Value};
use plugdock::eager::Op;
use plugdock::{DType, Result, TensorSpec};
use term::{Rule, Term};

/// `None` for an op that has no rule here.
pub(crate) fn standard(backward: &Backward) -> Option<Result<Vec<Option<Value>>>> {
    let name = backward.request().name();
    let of_input: for<'a> fn(&'a Rule, usize) -> Result<Term<'a>> = match name {
        "Add" | "Sub" | "Mul" | "Div" | "Pow" | "Where" => elementwise::of_several,
        "Neg" | "Abs" | "Conj" | "Exp" | "Log" | "Sqrt" | "Tanh" | "Erf" | "Relu" | "Sigmoid"
        | "Gelu" => elementwise::of_one,
        // Each rule's result is summed to its input's shape, and cast to its type.
        "Cast" | "Expand" => |rule, _| Ok(rule.gradient()),
        "Reshape" => |rule, _| Ok(rule.gradient().reshape(rule.shape(0))),
        "Transpose" => layout::transpose,
        "Concat" => layout::concat,
        "Slice" => layout::slice,
        "Gather" => layout::gather,
        "ScatterND" => layout::scatter,
        "MatMul" => products::matmul,
        "Gemm" => products::gemm,
        "ReduceSum" | "ReduceMean" | "ReduceMin" | "ReduceMax" => network::reduction,
        "Softmax" | "LogSoftmax" => network::softmax,
        "LayerNormalization" => network::layer_normalization,
        "SoftmaxCrossEntropyLoss" => network::cross_entropy,
        _ => return None,
    };
    let rule = Rule::new(backward);
    let of = |(index, input): (usize, &Value)| {
        let TensorSpec { dtype, shape, .. } = input.spec();
        backward
            .wants(index)
            .then(|| of_input(&rule, index)?.sum_to(shape).cast(dtype).value())
            .transpose()
    };
    Some(backward.inputs().iter().enumerate().map(of).collect())
}

pub(crate) fn filled(spec: TensorSpec, value: impl Into<plugdock::Attribute>) -> Op<'static> {
    Op::new("ConstantOfShape")
        .with("shape", signed(spec.shape))
        .with("dtype", spec.dtype)
        .with("value", value)
}

/// Halves overflow in sums and counts.
fn widened(term: Term) -> Term {
    if term.dtype().size() < 4 { term.cast(DType::F32) } else { term }
}

/// The host has checked that every size fits.
fn signed(sizes: &[usize]) -> Vec<i64> {
    sizes.iter().map(|size| *size as i64).collect()
}

/// The host has checked that it is in range.
fn axis_in(axis: i64, rank: usize) -> usize {
    if axis < 0 { rank - axis.unsigned_abs() as usize } else { axis as usize }
}

/// Saturating, since an empty tensor's other sizes may be anything.
fn product(sizes: &[usize]) -> usize {
    sizes.iter().fold(1, |product, size| product.saturating_mul(*size))
}
