//! Ops that turn each element of one input into one element of the output.

use super::{Kernel, filling};
use crate::element::{Bool, Element, with_type};
use crate::memory::elements;
use half::f16;
use half::slice::HalfFloatSliceExt;
use plugdock_sdk::{DType, OpRequest, Result};

fn mapping<In: Element, Out: Element>(
    map: impl Fn(In) -> Out + Send + Sync + 'static,
) -> Result<Kernel> {
    filling(move |inputs, _, output: &mut [Out]| {
        output
            .iter_mut()
            .zip(elements::<In>(&inputs[0])?)
            .for_each(|(out, value)| *out = map(*value));
        Ok(())
    })
}

pub(super) fn cast(request: &OpRequest) -> Result<Kernel> {
    match (request.dtypes()[0], request.dtype("to")?) {
        // Not for bools, which come out as 0 and 1.
        (from, to) if from == to && to != DType::BOOL => {
            Ok(Box::new(|_, inputs, _| Ok(inputs[0].clone())))
        }
        (DType::F16, to) => with_type!(To = to, reals, widening::<To>()),
        (from, to) => {
            with_type!(From = from, reals, with_type!(To = to, reals, mapping(From::cast::<To>)))
        }
    }
}

/// Half precision converts many times faster in blocks than one by one.
fn widening<To: Element>() -> Result<Kernel> {
    const BLOCK: usize = 256;
    filling(|inputs, _, output: &mut [To]| {
        let mut singles = [0.0; BLOCK];
        for (output, halves) in
            output.chunks_mut(BLOCK).zip(elements::<f16>(&inputs[0])?.chunks(BLOCK))
        {
            halves.convert_to_f32_slice(&mut singles[..halves.len()]);
            output.iter_mut().zip(&singles).for_each(|(out, value)| *out = value.cast());
        }
        Ok(())
    })
}

pub(super) fn is_nan(request: &OpRequest) -> Result<Kernel> {
    with_type!(T = request.dtypes()[0], floats, mapping(|value: T| Bool::new(value.is_nan())))
}

pub(super) fn is_inf(request: &OpRequest) -> Result<Kernel> {
    let (negative, positive) =
        (request.int("detect_negative")? != 0, request.int("detect_positive")? != 0);
    with_type!(T = request.dtypes()[0], floats, {
        mapping(move |value: T| {
            Bool::new((negative && value == T::LOWEST) || (positive && value == T::HIGHEST))
        })
    })
}
