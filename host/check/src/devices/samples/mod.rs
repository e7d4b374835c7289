//! The inputs and attributes that each op is tried on.

mod elementwise;
mod movement;
mod sums;

use super::array::{Array, Value, integer_range};
use super::reference::Sample;
use fastrand::Rng;
use plugdock::DType as T;

const INF: f64 = f64::INFINITY;
const NAN: f64 = f64::NAN;

pub(super) struct Source {
    rng: Rng,
    dtype: T,
    /// What the sizes of the large samples are multiplied by. With 0 they are left out.
    growth: usize,
}

impl Source {
    pub(super) fn new(seed: u64, dtype: T, growth: usize) -> Self {
        Self { rng: Rng::with_seed(seed ^ u64::from(dtype.to_raw()) << 32), dtype, growth }
    }

    pub(super) fn samples(&self, op: &str) -> Vec<Sample> {
        let groups = [elementwise::samples, movement::samples, sums::samples];
        let mut source = Self { rng: self.rng.clone(), ..*self };
        groups
            .iter()
            .find_map(|samples| samples(&mut source, op))
            .unwrap_or_else(|| panic!("the suite has no samples for {op}"))
    }

    /// Floats from -4 to 4; integers that are small, or anywhere in their range, or at its ends.
    pub(super) fn any(&mut self, shape: &[usize]) -> Array {
        self.any_of(self.dtype, shape)
    }

    fn any_of(&mut self, dtype: T, shape: &[usize]) -> Array {
        let (rng, (lowest, highest)) = (&mut self.rng, integer_range(dtype));
        Array::new(dtype, shape, |_| match dtype {
            T::BOOL => Value::Int(rng.i128(0..=1)),
            T::COMPLEX64 => Value::Complex(rng.f64() * 8.0 - 4.0, rng.f64() * 8.0 - 4.0),
            _ if dtype.is_float() => Value::Real(rng.f64() * 8.0 - 4.0),
            _ => Value::Int(match rng.u8(..16) {
                0 => lowest,
                1 => highest,
                2..8 => rng.i128(lowest..=highest),
                _ => rng.i128(lowest.max(-9)..=9),
            }),
        })
    }

    /// As `any`, but a true bool is any byte.
    fn loose(&mut self, dtype: T, shape: &[usize]) -> Array {
        if dtype == T::BOOL {
            self.picked(dtype, shape, &[0.0, 0.0, 0.0, 1.0, 2.0, 128.0, 255.0])
        } else {
            self.any_of(dtype, shape)
        }
    }

    pub(super) fn picked(&mut self, dtype: T, shape: &[usize], numbers: &[f64]) -> Array {
        Array::new(dtype, shape, |_| Value::of(dtype, numbers[self.rng.usize(..numbers.len())]))
    }

    fn between(&mut self, dtype: T, shape: &[usize], range: std::ops::Range<i128>) -> Array {
        Array::new(dtype, shape, |_| Value::Int(self.rng.i128(range.clone())))
    }

    /// A size for a large sample, if those are wanted.
    fn large(&self, size: usize) -> Option<usize> {
        (self.growth > 0).then_some(size * self.growth)
    }
}
