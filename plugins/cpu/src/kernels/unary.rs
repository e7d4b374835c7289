//! Ops that turn each element of one input into one element of the output.

use super::cast::widened;
use super::{Kernel, Ops, filling, giving};
use crate::activations::{exact_gelu, logistic, tanh_gelu};
use crate::element::{Bool, Element, with_type};
use crate::machine::{HEAVY, LIGHT};
use crate::memory::elements;
use crate::number::{Float, Number};
use crate::prefetch::{STEP, prefetch_after};
use bytemuck::Pod;
use num_complex::Complex32;
use plugdock_sdk::{DType, OpRequest, Result};

/// A kernel, given its types, the size of its tasks, and its function of `x`, a `T`.
macro_rules! unary {
    ($request:ident, $group:ident, $task:ident, |$x:ident: $T:ident| $body:expr) => {
        with_type!(
            $T = $request.dtypes()[0],
            $group,
            mapping::<$task, _, _>(
                #[inline(always)]
                move |$x: $T| $body
            )
        )
    };
}

pub(super) const OPS: Ops = &[
    ("Neg", widened!(|request| unary!(request, arithmetic, LIGHT, |x: T| x.negated()))),
    ("Abs", widened!(abs)),
    ("Conj", conj),
    ("Exp", widened!(|request| unary!(request, floats, HEAVY, |x: T| Float::exp(x)))),
    ("Log", widened!(|request| unary!(request, floats, HEAVY, |x: T| Float::log(x)))),
    ("Sqrt", widened!(|request| unary!(request, floats, LIGHT, |x: T| Float::sqrt(x)))),
    ("Sin", widened!(|request| unary!(request, floats, HEAVY, |x: T| Float::sin(x)))),
    ("Cos", widened!(|request| unary!(request, floats, HEAVY, |x: T| Float::cos(x)))),
    ("Tanh", widened!(|request| unary!(request, floats, HEAVY, |x: T| Float::tanh(x)))),
    ("Erf", widened!(|request| unary!(request, floats, HEAVY, |x: T| Float::erf(x)))),
    ("Relu", widened!(relu)),
    ("Sigmoid", widened!(|request| unary!(request, floats, HEAVY, |x: T| logistic(x)))),
    ("Gelu", widened!(gelu)),
    ("IsNaN", widened!(|request| unary!(request, floats, LIGHT, |x: T| Bool::new(x.is_nan())))),
    ("IsInf", widened!(is_inf)),
];

fn mapping<const TASK: usize, In: Pod + Sync, Out: Pod + Send>(
    map: impl Fn(In) -> Out + Copy + Send + Sync + 'static,
) -> Result<Kernel> {
    filling(move |run, inputs, _, output: &mut [Out]| {
        let values = elements::<In>(&inputs[0])?;
        run.chunks(output, TASK, &|start, output| {
            let values = &values[start..];
            run.vectorised_for::<TASK, _>(
                #[inline(always)]
                move || {
                    // A test such as IsNaN writes so little that only its reads count.
                    let is_test = size_of::<Out>() < size_of::<In>();
                    let step = if is_test { STEP } else { usize::MAX };
                    for (output, values) in output.chunks_mut(step).zip(values.chunks(step)) {
                        prefetch_after(if is_test { values } else { &[] });
                        for (out, value) in output.iter_mut().zip(values) {
                            *out = map(*value);
                        }
                    }
                },
            );
            Ok(())
        })
    })
}

fn abs(request: &OpRequest) -> Result<Kernel> {
    match request.dtypes()[0].is_float() {
        true => unary!(request, floats, LIGHT, |x: T| Float::abs(x)),
        false => unary!(request, integers, LIGHT, |x: T| if x > T::ZERO || T::LOWEST == T::ZERO {
            x
        } else {
            x.negated()
        }),
    }
}

fn conj(request: &OpRequest) -> Result<Kernel> {
    match request.dtypes()[0] {
        DType::COMPLEX64 => mapping::<LIGHT, _, _>(|x: Complex32| x.conj()),
        _ => giving(|_, inputs, _| Ok(inputs[0].clone())),
    }
}

fn relu(request: &OpRequest) -> Result<Kernel> {
    unary!(request, numbers, LIGHT, |x: T| crate::number::greater(T::ZERO, x))
}

fn gelu(request: &OpRequest) -> Result<Kernel> {
    match request.string("approximate")? {
        "tanh" => unary!(request, floats, HEAVY, |x: T| tanh_gelu(x)),
        _ => unary!(request, floats, HEAVY, |x: T| exact_gelu(x)),
    }
}

fn is_inf(request: &OpRequest) -> Result<Kernel> {
    let (negative, positive) =
        (request.int("detect_negative")? != 0, request.int("detect_positive")? != 0);
    unary!(request, floats, LIGHT, |x: T| Bool::new(
        (negative & (x == T::LOWEST)) | (positive & (x == T::HIGHEST))
    ))
}
