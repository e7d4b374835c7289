//! The standard ops, with the names, types and meaning that they have in ONNX opset 21.

use super::AttributeKind::{self, Flag, Ints};
use super::Input::{Like, OneOf};
use super::shapes::{broadcast, reduced};
use super::{AttributeRule, Definition};
use crate::DType as T;

const FLOATS: &[T] = &[T::F64, T::F32, T::F16, T::BF16];
const NUMBERS: &[T] = &[
    T::F64,
    T::F32,
    T::F16,
    T::BF16,
    T::I64,
    T::I32,
    T::I16,
    T::I8,
    T::U64,
    T::U32,
    T::U16,
    T::U8,
];
const REALS: &[T] = &[
    T::F64,
    T::F32,
    T::F16,
    T::BF16,
    T::I64,
    T::I32,
    T::I16,
    T::I8,
    T::U64,
    T::U32,
    T::U16,
    T::U8,
    T::BOOL,
];
const SUMMABLE: &[T] = &[T::F64, T::F32, T::F16, T::BF16, T::I64, T::I32, T::U64, T::U32];
const ORDERED: &[T] =
    &[T::F64, T::F32, T::F16, T::BF16, T::I64, T::I32, T::I8, T::U64, T::U32, T::U8, T::BOOL];

const fn rule(name: &'static str, kind: AttributeKind) -> AttributeRule {
    AttributeRule { name, kind }
}

const REDUCTION: &[AttributeRule] =
    &[rule("axes", Ints), rule("keepdims", Flag(true)), rule("noop_with_empty_axes", Flag(false))];

pub(super) static STANDARD: &[Definition] = &[
    Definition {
        name: "Cast",
        inputs: &[OneOf(REALS)],
        attributes: &[rule("to", AttributeKind::DType(REALS))],
        infer: |request, inputs| Ok((request.dtype("to")?, inputs[0].shape().into())),
    },
    Definition {
        name: "IsInf",
        inputs: &[OneOf(FLOATS)],
        attributes: &[rule("detect_negative", Flag(true)), rule("detect_positive", Flag(true))],
        infer: |_, inputs| Ok((T::BOOL, inputs[0].shape().into())),
    },
    Definition {
        name: "IsNaN",
        inputs: &[OneOf(FLOATS)],
        attributes: &[],
        infer: |_, inputs| Ok((T::BOOL, inputs[0].shape().into())),
    },
    Definition {
        name: "Mul",
        inputs: &[OneOf(NUMBERS), Like(0)],
        attributes: &[],
        infer: |_, inputs| Ok((inputs[0].dtype(), broadcast(inputs)?)),
    },
    Definition {
        name: "ReduceMax",
        inputs: &[OneOf(ORDERED)],
        attributes: REDUCTION,
        infer: reduced,
    },
    Definition {
        name: "ReduceMin",
        inputs: &[OneOf(ORDERED)],
        attributes: REDUCTION,
        infer: reduced,
    },
    Definition {
        name: "ReduceSum",
        inputs: &[OneOf(SUMMABLE)],
        attributes: REDUCTION,
        infer: reduced,
    },
    Definition {
        name: "Where",
        inputs: &[OneOf(&[T::BOOL]), OneOf(T::ALL), Like(1)],
        attributes: &[],
        infer: |_, inputs| Ok((inputs[1].dtype(), broadcast(inputs)?)),
    },
];
