//! Ops that fold the elements along some axes into one.

use super::cast::widened;
use super::fold::{Fold, fold_axes, in_lanes, merged};
use super::{Kernel, Ops, division_by_zero, filling};
use crate::element::{Element, with_type};
use crate::memory::elements;
use crate::number::{greater, lesser};
use bytemuck::Pod;
use num_complex::{Complex32, Complex64};
use plugdock_sdk::layout::folds;
use plugdock_sdk::{OpRequest, Result};

pub(super) const OPS: Ops = &[
    ("ReduceSum", widened!(|request| summing(request, Sum { is_mean: false }))),
    ("ReduceMean", widened!(|request| summing(request, Sum { is_mean: true }))),
    ("ReduceMin", widened!(extreme::<false>)),
    ("ReduceMax", widened!(extreme::<true>)),
    ("ArgMax", widened!(argmax)),
];

fn folding<T: Pod + Sync, F: Fold<T>>(fold: F, request: &OpRequest) -> Result<Kernel> {
    let request = request.clone();
    filling(move |run, inputs, _, output| {
        let shape = inputs[0].shape();
        fold_axes(run, fold, elements::<T>(&inputs[0])?, shape, &folds(&request, shape)?, output)
    })
}

/// A sum in a wider type, so that its order hardly matters.
#[derive(Clone, Copy)]
struct Sum {
    is_mean: bool,
}

impl Sum {
    fn divisor(self, count: usize) -> usize {
        if self.is_mean { count } else { 1 }
    }
}

macro_rules! sums {
    ($($type:ty => $wide:ty, $widen:expr, $add:expr, $finish:expr;)*) => {$(
        impl Fold<$type> for Sum {
            type State = $wide;
            type Out = $type;

            #[inline(always)]
            fn start(self) -> $wide {
                bytemuck::Zeroable::zeroed()
            }

            #[inline(always)]
            fn add(self, sum: $wide, value: $type, _: usize) -> $wide {
                $add(sum, $widen(value))
            }

            #[inline(always)]
            fn merge(self, earlier: $wide, later: $wide) -> $wide {
                $add(earlier, later)
            }

            fn finish(self, sum: $wide, count: usize) -> Result<$type> {
                $finish(sum, self.divisor(count)).ok_or_else(division_by_zero)
            }
        }
    )*};
}

sums! {
    f32 => f64, f64::from, std::ops::Add::add, |sum, divisor| Some((sum / divisor as f64) as f32);
    i64 => i64, i64::from, i64::wrapping_add, |sum: i64, divisor| sum.checked_div(divisor as i64);
    i32 => i64, i64::from, i64::wrapping_add, |sum: i64, divisor| sum.checked_div(divisor as i64).map(|sum| sum as i32);
    u64 => u64, u64::from, u64::wrapping_add, |sum: u64, divisor| sum.checked_div(divisor as u64);
    u32 => u64, u64::from, u64::wrapping_add, |sum: u64, divisor| sum.checked_div(divisor as u64).map(|sum| sum as u32);
    Complex32 => Complex64, |value: Complex32| Complex64::new(value.re.into(), value.im.into()), std::ops::Add::add,
        |sum: Complex64, _| Some(Complex32::new(sum.re as f32, sum.im as f32));
}

/// There is no wider type, so it keeps what each addition rounded away.
impl Fold<f64> for Sum {
    type State = (f64, f64);
    type Out = f64;

    #[inline(always)]
    fn start(self) -> (f64, f64) {
        (0.0, 0.0)
    }

    #[inline(always)]
    fn add(self, (old, error): (f64, f64), value: f64, _: usize) -> (f64, f64) {
        let sum = old + value;
        let absorbed = sum - old;
        (sum, error + ((old - (sum - absorbed)) + (value - absorbed)))
    }

    #[inline(always)]
    fn merge(self, (sum, error): (f64, f64), later: (f64, f64)) -> (f64, f64) {
        self.add((sum, error + later.1), later.0, 0)
    }

    #[inline(always)]
    fn add_run(self, mut state: (f64, f64), values: &[f64], _: usize) -> (f64, f64) {
        const LANES: usize = 16;
        let (blocks, rest) = values.as_chunks::<LANES>();
        if !blocks.is_empty() {
            // Apart, so that each is a vector.
            let (mut sums, mut errors) = ([0.0; LANES], [0.0; LANES]);
            for block in blocks {
                for lane in 0..LANES {
                    (sums[lane], errors[lane]) =
                        self.add((sums[lane], errors[lane]), block[lane], 0);
                }
            }
            state = Fold::<f64>::merge(self, state, self.merge_lanes(&sums, &errors));
        }
        rest.iter().fold(state, |state, value| self.add(state, *value, 0))
    }

    fn finish(self, (sum, error): (f64, f64), count: usize) -> Result<f64> {
        // Once a sum is infinite, its error is NaN.
        Ok((if error.is_finite() { sum + error } else { sum }) / self.divisor(count) as f64)
    }
}

impl Sum {
    #[inline(never)]
    fn merge_lanes<const N: usize>(self, sums: &[f64; N], errors: &[f64; N]) -> (f64, f64) {
        merged::<_, N>(&std::array::from_fn(|lane| (sums[lane], errors[lane])), &|a, b| {
            Fold::<f64>::merge(self, a, b)
        })
    }
}

/// The least or the greatest element, or NaN if there is one.
#[derive(Clone, Copy)]
struct Extreme<const GREATEST: bool>;

impl<T: Element, const GREATEST: bool> Fold<T> for Extreme<GREATEST> {
    type State = T;
    type Out = T;

    #[inline(always)]
    fn start(self) -> T {
        if GREATEST { T::LOWEST } else { T::HIGHEST }
    }

    #[inline(always)]
    fn add(self, best: T, value: T, _: usize) -> T {
        self.merge(best, value)
    }

    #[inline(always)]
    fn merge(self, earlier: T, later: T) -> T {
        if GREATEST { greater(earlier, later) } else { lesser(earlier, later) }
    }

    fn finish(self, best: T, _: usize) -> Result<T> {
        // The cast makes any true byte a 1.
        Ok(best.cast())
    }
}

#[derive(Clone, Copy)]
struct Position {
    takes_last: bool,
}

impl Position {
    const NONE: usize = usize::MAX;

    #[inline(always)]
    fn displaces<T: Element>(self, (best, position): (T, usize), later: T) -> bool {
        let beats = |a: T, b: T| (a > b) | (a.is_nan() & !b.is_nan());
        (position == Self::NONE)
            | if self.takes_last { !beats(best, later) } else { beats(later, best) }
    }
}

impl<T: Element> Fold<T> for Position {
    type State = (T, usize);
    type Out = i64;

    #[inline(always)]
    fn start(self) -> (T, usize) {
        (T::LOWEST, Self::NONE)
    }

    #[inline(always)]
    fn add(self, best: (T, usize), value: T, position: usize) -> (T, usize) {
        if self.displaces(best, value) { (value, position) } else { best }
    }

    #[inline(always)]
    fn merge(self, earlier: (T, usize), later: (T, usize)) -> (T, usize) {
        if later.1 == Self::NONE { earlier } else { self.add(earlier, later.0, later.1) }
    }

    /// Finding each block's greatest is vectorised, and then only the best block is searched.
    #[inline(always)]
    fn add_run(self, state: (T, usize), values: &[T], position: usize) -> (T, usize) {
        const BLOCK: usize = 1 << 10;
        let mut best = Fold::<T>::start(self);
        for (index, block) in values.chunks(BLOCK).enumerate() {
            best = self.add(best, in_lanes(block, T::LOWEST, greater, greater), index * BLOCK);
        }
        let (greatest, start) = best;
        // Each match bids its distance from the far end, so that this search has no branch either.
        let (block, mut bid) = (&values[start..values.len().min(start + BLOCK)], 0);
        let flip = if self.takes_last { 0 } else { BLOCK as u32 - 1 };
        for (index, value) in (0..block.len() as u32).zip(block) {
            bid = bid.max(if (*value == greatest) | value.is_nan() { index ^ flip } else { 0 });
        }
        self.add(state, greatest, position + start + (bid ^ flip) as usize)
    }

    fn finish(self, (_, position): (T, usize), _: usize) -> Result<i64> {
        Ok(position as i64)
    }
}

fn summing(request: &OpRequest, sum: Sum) -> Result<Kernel> {
    with_type!(T = request.dtypes()[0], summable, folding::<T, _>(sum, request))
}

fn extreme<const GREATEST: bool>(request: &OpRequest) -> Result<Kernel> {
    with_type!(T = request.dtypes()[0], ordered, folding::<T, _>(Extreme::<GREATEST>, request))
}

fn argmax(request: &OpRequest) -> Result<Kernel> {
    let fold = Position { takes_last: request.int("select_last_index")? != 0 };
    with_type!(T = request.dtypes()[0], numbers, folding::<T, _>(fold, request))
}
