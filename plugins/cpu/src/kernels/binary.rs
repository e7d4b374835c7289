//! Ops that combine the elements of two inputs, with broadcasting.

use super::cast::{converted, widened};
use super::{Kernel, Ops, division_by_zero, filling};
use crate::element::{Bool, Element, with_type};
use crate::machine::{LIGHT, Run};
use crate::math::double::TILE;
use crate::memory::elements;
use crate::number::{Float, Number};
use crate::prefetch::{STEP, prefetch_after};
use bytemuck::Pod;
use plugdock_sdk::layout::Axes;
use plugdock_sdk::{DType, OpRequest, Result, Tensor};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub(super) const OPS: Ops = &[
    ("Add", widened!(|request| with_type!(T = request.dtypes()[0], signless, combining(T::plus)))),
    ("Sub", widened!(|request| with_type!(T = request.dtypes()[0], signless, combining(T::minus)))),
    ("Mul", widened!(|request| with_type!(T = request.dtypes()[0], signless, combining(T::times)))),
    ("Div", widened!(div)),
    ("Pow", widened!(pow)),
    ("Less", widened!(|request| ordering(request.dtypes()[0], [0, 1]))),
    ("Greater", widened!(|request| ordering(request.dtypes()[0], [1, 0]))),
    ("Equal", widened!(equal)),
];

/// Fills a run of the output. Each input has as many elements, or just one.
type Combine<'a, A, B, Out> = &'a (dyn Fn(&[A], &[B], &mut [Out]) + Sync);

fn by_runs<A: Pod + Sync, B: Pod + Sync, Out: Send>(
    run: Run,
    [a, b]: [&Tensor; 2],
    shape: &[usize],
    output: &mut [Out],
    combine: Combine<A, B, Out>,
) -> Result<()> {
    let (left, right) = (elements::<A>(a)?, elements::<B>(b)?);
    if output.len() <= LIGHT
        && [left.len(), right.len()].iter().all(|len| *len == 1 || *len == output.len())
    {
        combine(left, right, output);
        return Ok(());
    }
    let axes = Axes::broadcasting(shape, [a.shape(), b.shape()]);
    let strides = axes.axis(0).strides;
    run.chunks(output, LIGHT, &|start, output| {
        for (range, offsets) in axes.runs(start..start + output.len()) {
            let [a, b] = [0, 1].map(|which| {
                offsets[which] as usize
                    ..offsets[which] as usize + if strides[which] == 0 { 1 } else { range.len() }
            });
            combine(&left[a], &right[b], &mut output[range.start - start..range.end - start]);
        }
        Ok(())
    })
}

#[inline(always)]
pub(super) fn broadcast<A: Pod + Sync, B: Pod + Sync, Out: Send>(
    run: Run,
    inputs: [&Tensor; 2],
    shape: &[usize],
    output: &mut [Out],
    combine: impl Fn(A, B) -> Out + Copy + Sync,
) -> Result<()> {
    by_runs(run, inputs, shape, output, &|a, b, output| {
        run.vectorised(
            #[inline(always)]
            move || {
                let (mut a, mut b, mut output) = (a, b, output);
                // A comparison writes so little that only its reads count.
                while size_of::<Out>() < size_of::<A>() && a.len().min(b.len()) > STEP {
                    prefetch_after(&a[..STEP]);
                    prefetch_after(&b[..STEP]);
                    combine_run(&a[..STEP], &b[..STEP], &mut output[..STEP], combine);
                    (a, b, output) = (&a[STEP..], &b[STEP..], &mut output[STEP..]);
                }
                combine_run(a, b, output, combine)
            },
        );
    })
}

#[inline(always)]
pub(crate) fn combine_run<A: Pod, B: Pod, Out>(
    a: &[A],
    b: &[B],
    output: &mut [Out],
    combine: impl Fn(A, B) -> Out,
) {
    match (a, b) {
        (a, &[b]) => {
            for (out, a) in output.iter_mut().zip(a) {
                *out = combine(*a, b);
            }
        }
        (&[a], b) => {
            for (out, b) in output.iter_mut().zip(b) {
                *out = combine(a, *b);
            }
        }
        (a, b) => {
            for ((out, a), b) in output.iter_mut().zip(a).zip(b) {
                *out = combine(*a, *b);
            }
        }
    }
}

fn combining<T: Pod + Sync, Out: Pod + Send>(
    combine: impl Fn(T, T) -> Out + Copy + Send + Sync + 'static,
) -> Result<Kernel> {
    filling(move |run, inputs, shape, output| {
        broadcast(run, [&inputs[0], &inputs[1]], shape, output, combine)
    })
}

fn div(request: &OpRequest) -> Result<Kernel> {
    let is_integer = !request.dtypes()[0].is_float() && request.dtypes()[0] != DType::COMPLEX64;
    with_type!(T = request.dtypes()[0], arithmetic, {
        filling(move |run, inputs, shape, output| {
            if is_integer && elements::<T>(&inputs[1])?.contains(&T::ZERO) {
                return Err(division_by_zero());
            }
            broadcast(run, [&inputs[0], &inputs[1]], shape, output, T::over)
        })
    })
}

fn ordering(dtype: DType, [lesser, greater]: [usize; 2]) -> Result<Kernel> {
    with_type!(T = dtype, numbers, {
        filling(move |run, inputs, shape, output| {
            broadcast(run, [&inputs[lesser], &inputs[greater]], shape, output, |a: T, b: T| {
                Bool::new(a < b)
            })
        })
    })
}

fn equal(request: &OpRequest) -> Result<Kernel> {
    match request.dtypes()[0] {
        DType::BOOL => combining(|a: Bool, b: Bool| Bool::new(a.get() == b.get())),
        dtype => with_type!(T = dtype, signless, combining(|a: T, b: T| Bool::new(a == b))),
    }
}

fn pow(request: &OpRequest) -> Result<Kernel> {
    match (request.dtypes()[0], request.dtypes()[1]) {
        (base, exponent) if base == exponent && base.is_float() => {
            with_type!(T = base, floats, float_power::<T>())
        }
        (base, exponent) if base.is_float() || exponent.is_float() => {
            with_type!(T = base, [F64: f64, F32: f32, I64: i64, I32: i32], {
                filling(|run, inputs, shape, output| {
                    let exponent = converted(run, &inputs[1], DType::F64)?;
                    broadcast(run, [&inputs[0], &exponent], shape, output, |x: T, y: f64| T::from_f64(x.cast::<f64>().powf(y)))
                })
            })
        }
        (base, exponent) => {
            with_type!(T = base, [I64: i64, I32: i32], integer_power::<T>(exponent != DType::U64))
        }
    }
}

fn float_power<T: Float>() -> Result<Kernel> {
    filling(|run, inputs, shape, output| match elements::<T>(&inputs[1])? {
        [two] if *two == T::ONE + T::ONE => {
            broadcast(run, [&inputs[0], &inputs[0]], shape, output, T::times)
        }
        _ => by_runs(run, [&inputs[0], &inputs[1]], shape, output, &|a, b, output| {
            run.widely_vectorised(
                #[inline(always)]
                move || powers(a, b, output),
            );
        }),
    })
}

#[inline(always)]
fn powers<T: Float>(bases: &[T], exponents: &[T], output: &mut [T]) {
    let repeated = [[bases[0]; TILE], [exponents[0]; TILE]];
    for (index, output) in output.chunks_mut(TILE).enumerate() {
        let x = if bases.len() == 1 { &repeated[0] } else { &bases[index * TILE..] };
        let y = if exponents.len() == 1 { &repeated[1] } else { &exponents[index * TILE..] };
        T::pow(&x[..output.len()], &y[..output.len()], output);
    }
}

fn integer_power<T: Number + Element>(may_be_negative: bool) -> Result<Kernel> {
    filling(move |run, inputs, shape, output| {
        let (exponent, divides_by_zero) =
            (converted(run, &inputs[1], DType::I64)?, AtomicBool::new(false));
        broadcast(run, [&inputs[0], &exponent], shape, output, |base: T, exponent: i64| {
            if may_be_negative && exponent < 0 && base != T::ONE && base != T::ONE.negated() {
                divides_by_zero.fetch_or(base == T::ZERO, Relaxed);
                return T::ZERO;
            }
            // For 1 and -1 only the last bit counts, so a negative exponent's bits do as well.
            let bits =
                (0..i64::BITS - exponent.leading_zeros()).rev().map(|bit| exponent >> bit & 1 == 1);
            bits.fold(T::ONE, |power, is_set| {
                power.times(power).times(if is_set { base } else { T::ONE })
            })
        })?;
        if divides_by_zero.into_inner() { Err(division_by_zero()) } else { Ok(()) }
    })
}
