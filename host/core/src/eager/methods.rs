//! The standard ops as typed methods. Each is shorthand for an [`Op`].

use super::{AnyTensor, Element, Op, Tensor};
use crate::{Code, Device, Result};

/// Each entry is a method, the op that it runs, its inputs after `self`, and its attributes.
macro_rules! methods {
    ($(
        $(#[$doc:meta])*
        fn $name:ident $(<$U:ident>)? ($($argument:ident: $type:ty),*) -> $Out:ty = $op:ident($($input:ident),*) $({ $($key:ident: $value:expr),* })?;
    )*) => {$(
        #[doc = concat!("The op `", stringify!($op), "`.")]
        $(#[$doc])*
        pub fn $name $(<$U: Element>)? (&self, $($argument: $type),*) -> Result<Tensor<$Out>> {
            Op::new(stringify!($op))$($(.with(stringify!($key), $value))*)?.run(&[self, $($input),*]).map(Tensor::assume)
        }
    )*};
}

impl<T: Element> Tensor<T> {
    methods! {
        fn add(other: &Self) -> T = Add(other);
        fn sub(other: &Self) -> T = Sub(other);
        fn mul(other: &Self) -> T = Mul(other);
        fn div(other: &Self) -> T = Div(other);
        fn pow<U>(exponent: &Tensor<U>) -> T = Pow(exponent);
        fn neg() -> T = Neg();
        fn abs() -> T = Abs();
        fn conj() -> T = Conj();
        fn exp() -> T = Exp();
        fn log() -> T = Log();
        fn sqrt() -> T = Sqrt();
        fn tanh() -> T = Tanh();
        fn erf() -> T = Erf();
        fn relu() -> T = Relu();
        fn sigmoid() -> T = Sigmoid();
        /// It is the exact form.
        fn gelu() -> T = Gelu();
        fn less(other: &Self) -> bool = Less(other);
        fn greater(other: &Self) -> bool = Greater(other);
        fn equal(other: &Self) -> bool = Equal(other);
        fn is_nan() -> bool = IsNaN();
        fn is_inf() -> bool = IsInf();
        fn cast<U>() -> U = Cast() { to: U::DTYPE };
        /// One size may be -1, to be worked out. A 0 is a size of 0.
        fn reshape(shape: &[i64]) -> T = Reshape() { shape: shape, allowzero: true };
        /// An empty `perm` reverses the axes.
        fn transpose(perm: &[i64]) -> T = Transpose() { perm: perm };
        /// It takes from `start` up to but not including `end`, along one axis.
        fn slice(axis: i64, start: i64, end: i64) -> T = Slice() { axes: [axis], starts: [start], ends: [end] };
        fn expand(shape: &[i64]) -> T = Expand() { shape: shape };
        fn gather<U>(indices: &Tensor<U>, axis: i64) -> T = Gather(indices) { axis: axis };
        /// It replaces the slices.
        fn scatter_nd<U>(indices: &Tensor<U>, updates: &Self) -> T = ScatterND(indices, updates);
        /// It adds to the slices.
        fn scatter_nd_add<U>(indices: &Tensor<U>, updates: &Self) -> T = ScatterND(indices, updates) { reduction: "add" };
        fn matmul(other: &Self) -> T = MatMul(other);
        /// It gives `self` × `weight` + `bias`.
        fn gemm(weight: &Self, bias: &Self) -> T = Gemm(weight, bias);
        /// Empty `axes` means all.
        fn sum(axes: &[i64], keepdims: bool) -> T = ReduceSum() { axes: axes, keepdims: keepdims };
        /// Empty `axes` means all.
        fn mean(axes: &[i64], keepdims: bool) -> T = ReduceMean() { axes: axes, keepdims: keepdims };
        /// Empty `axes` means all.
        fn min(axes: &[i64], keepdims: bool) -> T = ReduceMin() { axes: axes, keepdims: keepdims };
        /// Empty `axes` means all.
        fn max(axes: &[i64], keepdims: bool) -> T = ReduceMax() { axes: axes, keepdims: keepdims };
        fn argmax(axis: i64, keepdims: bool) -> i64 = ArgMax() { axis: axis, keepdims: keepdims };
        fn softmax(axis: i64) -> T = Softmax() { axis: axis };
        fn log_softmax(axis: i64) -> T = LogSoftmax() { axis: axis };
        /// It works along the last axis.
        fn layer_norm(scale: &Self, bias: &Self, epsilon: f64) -> T = LayerNormalization(scale, bias) { epsilon: epsilon };
        /// It gives the mean loss.
        fn cross_entropy<U>(labels: &Tensor<U>) -> T = SoftmaxCrossEntropyLoss(labels);
    }

    /// The op `Concat`.
    pub fn concat(parts: &[&Self], axis: i64) -> Result<Self> {
        let parts: Vec<&AnyTensor> = parts.iter().map(|part| &***part).collect();
        Op::new("Concat").with("axis", axis).run(&parts).map(Self::assume)
    }

    /// The op `ConstantOfShape`, with zeros.
    pub fn zeros(device: &Device, shape: &[usize]) -> Result<Self> {
        let sizes = shape.iter().map(|size| i64::try_from(*size)).collect::<Result<Vec<_>, _>>();
        let sizes = sizes.map_err(|_| {
            Code::InvalidArgument.because(format!("the size of {shape:?} overflows"))
        })?;
        Op::new("ConstantOfShape")
            .with("shape", sizes)
            .with("dtype", T::DTYPE)
            .on(device)
            .run(&[])
            .map(Self::assume)
    }
}

impl Tensor<bool> {
    methods! {
        fn select<U>(if_true: &Tensor<U>, if_false: &Tensor<U>) -> U = Where(if_true, if_false);
    }
}
