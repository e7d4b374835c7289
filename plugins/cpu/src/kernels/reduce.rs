//! Ops that fold the elements along some axes into one.

use super::strided::{Axes, Axis};
use super::{Kernel, filling};
use crate::element::{Element, with_type};
use crate::memory::elements;
use plugdock_sdk::{OpRequest, Result};

/// Independent running results, which the compiler turns into vector instructions.
const LANES: usize = 8;

/// Takes in the elements for one output, in one or more runs.
trait Fold<T>: 'static {
    fn new() -> Self;
    fn add(&mut self, lane: usize, value: T);
    fn finish(self) -> T;
}

fn reducing<T: Element, F: Fold<T>>(request: &OpRequest) -> Result<Kernel> {
    let axes = request.ints("axes")?.to_vec();
    let reduces_all = axes.is_empty() && request.int("noop_with_empty_axes")? == 0;
    filling(move |inputs, _, output: &mut [T]| {
        let (values, shape) = (elements::<T>(&inputs[0])?, inputs[0].shape());
        if values.is_empty() {
            output.fill(F::new().finish());
            return Ok(());
        }
        let (mut kept, mut reduced, mut stride) = (Axes::default(), Axes::default(), 1);
        for (index, size) in shape.iter().enumerate().rev() {
            let is_reduced = reduces_all
                || axes.iter().any(|axis| axis.rem_euclid(shape.len() as i64) == index as i64);
            if is_reduced { &mut reduced } else { &mut kept }
                .push_outer(Axis { size: *size, strides: [stride] });
            stride *= size;
        }
        let run = reduced.take_innermost();
        for (out, [base]) in output.iter_mut().zip(kept.offsets()) {
            let mut fold = F::new();
            reduced
                .offsets()
                .for_each(|[offset]| add_run(&mut fold, &values[base + offset..], run));
            *out = fold.finish();
        }
        Ok(())
    })
}

fn add_run<T: Copy>(
    fold: &mut impl Fold<T>,
    values: &[T],
    Axis { size, strides: [stride] }: Axis<1>,
) {
    if stride != 1 {
        return values.iter().step_by(stride).take(size).for_each(|value| fold.add(0, *value));
    }
    let (blocks, rest) = values[..size].as_chunks::<LANES>();
    for block in blocks {
        block.iter().enumerate().for_each(|(lane, value)| fold.add(lane, *value));
    }
    rest.iter().for_each(|value| fold.add(0, *value));
}

/// The least or the greatest element, or NaN if there is one.
struct Extreme<T, const GREATEST: bool>([T; LANES]);

impl<T: Element, const GREATEST: bool> Fold<T> for Extreme<T, GREATEST> {
    fn new() -> Self {
        Self([if GREATEST { T::LOWEST } else { T::HIGHEST }; LANES])
    }

    fn add(&mut self, lane: usize, value: T) {
        let best = self.0[lane];
        let is_better = if GREATEST { value > best } else { value < best };
        self.0[lane] = if is_better | value.is_nan() { value } else { best };
    }

    fn finish(mut self) -> T {
        (1..LANES).for_each(|lane| self.add(0, self.0[lane]));
        // The cast makes any true byte a 1.
        self.0[0].cast()
    }
}

/// A sum in double precision that also keeps what each addition rounded away.
struct CompensatedSum {
    sums: [f64; LANES],
    errors: [f64; LANES],
}

impl<T: Element> Fold<T> for CompensatedSum {
    fn new() -> Self {
        Self { sums: [0.0; LANES], errors: [0.0; LANES] }
    }

    fn add(&mut self, lane: usize, value: T) {
        let (old, value) = (self.sums[lane], value.cast::<f64>());
        let sum = old + value;
        let absorbed = sum - old;
        self.errors[lane] += (old - (sum - absorbed)) + (value - absorbed);
        self.sums[lane] = sum;
    }

    fn finish(mut self) -> T {
        let others = self.sums;
        others[1..].iter().for_each(|sum| Fold::<f64>::add(&mut self, 0, *sum));
        // Once a sum is infinite, its error is NaN.
        let error = self.errors.iter().sum::<f64>();
        T::from_f64(if error.is_finite() { self.sums[0] + error } else { self.sums[0] })
    }
}

struct WrappingSum([u64; LANES]);

impl<T: Element> Fold<T> for WrappingSum {
    fn new() -> Self {
        Self([0; LANES])
    }

    fn add(&mut self, lane: usize, value: T) {
        self.0[lane] = self.0[lane].wrapping_add(value.cast());
    }

    fn finish(self) -> T {
        T::from_u64(self.0.into_iter().fold(0, u64::wrapping_add))
    }
}

pub(super) fn min(request: &OpRequest) -> Result<Kernel> {
    with_type!(T = request.dtypes()[0], reals, reducing::<T, Extreme<T, false>>(request))
}

pub(super) fn max(request: &OpRequest) -> Result<Kernel> {
    with_type!(T = request.dtypes()[0], reals, reducing::<T, Extreme<T, true>>(request))
}

pub(super) fn sum(request: &OpRequest) -> Result<Kernel> {
    match request.dtypes()[0] {
        dtype if dtype.is_float() => {
            with_type!(T = dtype, floats, reducing::<T, CompensatedSum>(request))
        }
        dtype => {
            with_type!(T = dtype, [I64 i64, I32 i32, U64 u64, U32 u32], reducing::<T, WrappingSum>(request))
        }
    }
}
