//! The standard ops, with the names, types and meaning that they have in ONNX opset 21.

use super::Input::{self, Main, Many, Optional, Other};
use super::attributes::AttributeRule;
use super::attributes::Kind::{self, *};
use super::types::*;
use super::{Definition, Infer, shapes};
use crate::DType;

type Inputs = &'static [(&'static str, Input)];

const ONE: Inputs = &[("X", Main)];
const TWO: Inputs = &[("A", Main), ("B", Main)];

const fn rule(name: &'static str, kind: Kind) -> AttributeRule {
    AttributeRule { name, kind }
}

const REDUCTION: &[AttributeRule] =
    &[rule("axes", Ints), rule("keepdims", Flag(true)), rule("noop_with_empty_axes", Flag(false))];
const LAST_AXIS: &[AttributeRule] = &[rule("axis", Int(Some(-1)))];

/// Each entry is `Name(main types, inputs, attributes) -> outputs: meaning`.
macro_rules! ops {
    ($($name:ident($types:expr, $inputs:expr $(, $attributes:expr)?) -> $($output:ident = $infer:ident),+: $meaning:literal;)*) => {
        &[$(Definition {
            name: stringify!($name),
            meaning: $meaning,
            types: $types,
            inputs: $inputs,
            attributes: [$($attributes as &[AttributeRule],)? &[]][0],
            outputs: &[$((stringify!($output), shapes::$infer as Infer)),+],
            is_elementwise: shapes::is_elementwise(stringify!($($infer)+)),
        }),*]
    };
}

pub(super) static STANDARD: &[Definition] = ops! {
    Add(NUMBERS.and(COMPLEX), TWO) -> C = broadcast: "A + B";
    Sub(NUMBERS.and(COMPLEX), TWO) -> C = broadcast: "A − B";
    Mul(NUMBERS.and(COMPLEX), TWO) -> C = broadcast: "A × B";
    Div(NUMBERS.and(COMPLEX), TWO) -> C = broadcast: "A / B. Integers round towards zero.";
    Pow(FLOATS.and(INDICES), &[("X", Main), ("Y", Other(NUMBERS))]) -> Z = broadcast:
        "X to the power Y. An integer result rounds towards zero, and 0 to a negative integer divides by zero.";
    Neg(SIGNED.and(COMPLEX), ONE) -> Y = same: "−X";
    Abs(NUMBERS, ONE) -> Y = same: "The absolute value";
    Conj(NUMBERS.and(COMPLEX), ONE) -> Y = same: "The complex conjugate; a real tensor is unchanged. It is not in ONNX.";
    Exp(FLOATS, ONE) -> Y = same: "e to the power X";
    Log(FLOATS, ONE) -> Y = same: "The natural logarithm";
    Sqrt(FLOATS, ONE) -> Y = same: "The square root";
    Tanh(FLOATS, ONE) -> Y = same: "The hyperbolic tangent";
    Erf(FLOATS, ONE) -> Y = same: "The error function";
    Relu(SIGNED, ONE) -> Y = same: "The greater of X and 0. NaN stays NaN.";
    Sigmoid(FLOATS, ONE) -> Y = same: "1 / (1 + exp(−X))";
    Gelu(FLOATS, ONE, &[rule("approximate", Choice(&["none", "tanh"]))]) -> Y = same:
        "X (1 + erf(X / √2)) / 2, or X (1 + tanh(√(2/π) (X + 0.044715 X³))) / 2";

    Less(NUMBERS, TWO) -> C = compared: "A < B, as bool";
    Greater(NUMBERS, TWO) -> C = compared: "A > B, as bool";
    Equal(NUMBERS.and(BOOL), TWO) -> C = compared: "A = B, as bool";
    IsNaN(FLOATS, ONE) -> Y = tested: "Whether X is NaN";
    IsInf(FLOATS, ONE, &[rule("detect_negative", Flag(true)), rule("detect_positive", Flag(true))]) -> Y = tested:
        "Whether X is an infinity of a wanted sign";
    Where(ALL, &[("condition", Other(BOOL)), ("X", Main), ("Y", Main)]) -> output = selected:
        "X where the condition holds, and Y elsewhere";
    Cast(NUMBERS.and(BOOL), ONE, &[rule("to", Type(NUMBERS.and(BOOL), None))]) -> Y = cast:
        "To a float, it rounds to the nearest. Between integers, it wraps. From a float to an integer, it rounds \
         towards zero, and a value out of range gives any result. To bool, all but 0 is true.";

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

    ReduceSum(WIDE.and(COMPLEX), ONE, REDUCTION) -> Y = reduced:
        "The sum along `axes`. Empty `axes` means all, or with `noop_with_empty_axes`, none.";
    ReduceMean(WIDE, ONE, REDUCTION) -> Y = reduced:
        "The mean, likewise. Integers are summed in 64 bits and round towards zero. Of no elements it is NaN, or \
         divides by zero.";
    ReduceMin(ORDERED, ONE, REDUCTION) -> Y = reduced: "The least, likewise. NaN wins. Of no elements it is the type's highest value, or ∞.";
    ReduceMax(ORDERED, ONE, REDUCTION) -> Y = reduced: "The greatest, likewise. NaN wins. Of no elements it is the type's lowest value, or −∞.";
    ArgMax(NUMBERS, ONE, &[rule("axis", Int(Some(0))), rule("keepdims", Flag(true)), rule("select_last_index", Flag(false))])
        -> Y = position: "The position of the first or last greatest element, as i64. NaN is the greatest.";

    Softmax(FLOATS, ONE, LAST_AXIS) -> Y = same_along_axis: "exp(X) over its sum along an axis, with no overflow for a large X";
    LogSoftmax(FLOATS, ONE, LAST_AXIS) -> Y = same_along_axis: "The logarithm of that, with no underflow";
    LayerNormalization(FLOATS, &[("X", Main), ("Scale", Main), ("B", Optional)], &[rule("axis", Int(Some(-1))), rule("epsilon", Float(1e-5))])
        -> Y = normalized, Mean = statistic, InvStdDev = statistic:
        "(X − Mean) × InvStdDev × Scale + B, over the axes from `axis` on, where InvStdDev is 1 / √(variance + \
         epsilon). Scale and B are broadcast to X. The two statistics are f32, with a size of 1 on those axes.";
    SoftmaxCrossEntropyLoss(FLOATS, &[("scores", Main), ("labels", Other(INDICES)), ("weights", Optional)], &[
        rule("reduction", Choice(&["mean", "sum", "none"])),
        rule("ignore_index", Int(Some(i64::MIN))),
    ]) -> loss = loss, log_prob = same:
        "log_prob is the LogSoftmax along axis 1. Each label, from 0 to the number of classes − 1, loses −log_prob × \
         its class's weight, or nothing if it is `ignore_index`. The mean divides by the sum of those weights.";
};
