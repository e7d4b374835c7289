//! `Where`.

use super::{Kernel, Ops, filling};
use crate::element::{Bool, with_type};
use crate::machine::LIGHT;
use crate::memory::elements;
use bytemuck::Pod;
use plugdock_sdk::layout::Axes;
use plugdock_sdk::{OpRequest, Result};
use std::iter::repeat;

pub(super) const OPS: Ops = &[("Where", select)];

fn select(request: &OpRequest) -> Result<Kernel> {
    with_type!(T = request.dtypes()[1], bits, selecting::<T>())
}

fn selecting<T: Pod + Send + Sync>() -> Result<Kernel> {
    filling(|run, inputs, shape, output: &mut [T]| {
        let (flags, xs, ys) =
            (elements::<Bool>(&inputs[0])?, elements::<T>(&inputs[1])?, elements::<T>(&inputs[2])?);
        let axes = Axes::broadcasting(shape, [0, 1, 2].map(|index| inputs[index].shape()));
        let strides = axes.axis(0).strides;
        run.chunks(output, LIGHT, &|start, output| {
            for (range, offsets) in axes.runs(start..start + output.len()) {
                let part = |which: usize| {
                    offsets[which] as usize
                        ..offsets[which] as usize
                            + if strides[which] == 0 { 1 } else { range.len() }
                };
                let (flags, xs, ys, output) = (
                    &flags[part(0)],
                    &xs[part(1)],
                    &ys[part(2)],
                    &mut output[range.start - start..range.end - start],
                );
                run.vectorised(
                    #[inline(always)]
                    move || match (flags, xs, ys) {
                        ([flag], ..) => match if flag.get() { xs } else { ys } {
                            [value] => output.fill(*value),
                            values => output.copy_from_slice(values),
                        },
                        (_, [x], [y]) => choose(output, flags, repeat(x), repeat(y)),
                        (_, [x], _) => choose(output, flags, repeat(x), ys.iter()),
                        (.., [y]) => choose(output, flags, xs.iter(), repeat(y)),
                        _ => choose(output, flags, xs.iter(), ys.iter()),
                    },
                );
            }
            Ok(())
        })
    })
}

#[inline(always)]
fn choose<'a, T: Copy + 'a>(
    output: &mut [T],
    flags: &[Bool],
    xs: impl Iterator<Item = &'a T>,
    ys: impl Iterator<Item = &'a T>,
) {
    for (((out, flag), &x), &y) in output.iter_mut().zip(flags).zip(xs).zip(ys) {
        *out = std::hint::select_unpredictable(flag.get(), x, y);
    }
}
