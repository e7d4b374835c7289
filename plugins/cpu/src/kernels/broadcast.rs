//! Ops that combine elements of several inputs, which stretch to one shape.

use super::strided::Axes;
use super::{Kernel, filling};
use crate::element::{Bool, Element, with_type};
use crate::memory::elements;
use bytemuck::Pod;
use plugdock_sdk::{OpRequest, Result, Tensor};

/// Sets each output element from the offsets of the input elements that line up with it.
fn combine<T, const N: usize>(
    inputs: &[Tensor],
    shape: &[usize],
    output: &mut [T],
    value_at: impl Fn([usize; N]) -> T,
) {
    let mut axes = Axes::<N>::broadcast(shape, std::array::from_fn(|input| inputs[input].shape()));
    let row = axes.take_innermost();
    for (output, starts) in output.chunks_mut(row.size).zip(axes.offsets()) {
        for (index, out) in output.iter_mut().enumerate() {
            *out =
                value_at(std::array::from_fn(|input| starts[input] + index * row.strides[input]));
        }
    }
}

pub(super) fn mul(request: &OpRequest) -> Result<Kernel> {
    with_type!(T = request.dtypes()[0], reals, {
        filling(|inputs, shape, output| {
            let (left, right) = (elements::<T>(&inputs[0])?, elements::<T>(&inputs[1])?);
            combine(inputs, shape, output, |[l, r]| left[l].times(right[r]));
            Ok(())
        })
    })
}

/// ONNX's Where, which only moves bits and so has one kernel for each size of element.
pub(super) fn select(request: &OpRequest) -> Result<Kernel> {
    fn selecting<T: Pod>(tidy: impl Fn(T) -> T + Send + Sync + 'static) -> Result<Kernel> {
        filling(move |inputs, shape, output| {
            let condition = elements::<Bool>(&inputs[0])?;
            let (yes, no) = (elements::<T>(&inputs[1])?, elements::<T>(&inputs[2])?);
            combine(inputs, shape, output, |[c, y, n]| {
                tidy(if condition[c].get() { yes[y] } else { no[n] })
            });
            Ok(())
        })
    }
    match request.dtypes()[1] {
        plugdock_sdk::DType::BOOL => selecting(Bool::cast),
        dtype => match dtype.size() {
            1 => selecting(|bits: u8| bits),
            2 => selecting(|bits: u16| bits),
            4 => selecting(|bits: u32| bits),
            _ => selecting(|bits: u64| bits),
        },
    }
}
