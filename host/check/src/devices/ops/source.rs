//! Seeded inputs, from which each op's samples are made.

use super::sample::Sample;
use crate::devices::array::{Array, Value, integer_range};
use fastrand::Rng;
use plugdock::DType as T;

pub(super) type Shape = &'static [usize];

pub(super) const INF: f64 = f64::INFINITY;
pub(super) const NAN: f64 = f64::NAN;

#[derive(Clone)]
pub(crate) struct Source {
    pub(super) rng: Rng,
    pub(super) dtype: T,
    /// What the sizes of the large samples are multiplied by. With 0 they are left out.
    growth: usize,
}

impl Source {
    pub(crate) fn new(seed: u64, dtype: T, growth: usize) -> Self {
        Self { rng: Rng::with_seed(seed ^ u64::from(dtype.to_raw()) << 32), dtype, growth }
    }

    /// Floats from -4 to 4; integers that are small, or anywhere in their range, or at its ends.
    pub(crate) fn any(&mut self, shape: &[usize]) -> Array {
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
    pub(super) fn loose(&mut self, dtype: T, shape: &[usize]) -> Array {
        if dtype == T::BOOL {
            self.picked(dtype, shape, &[0.0, 0.0, 0.0, 1.0, 2.0, 128.0, 255.0])
        } else {
            self.any_of(dtype, shape)
        }
    }

    pub(crate) fn picked(&mut self, dtype: T, shape: &[usize], numbers: &[f64]) -> Array {
        Array::new(dtype, shape, |_| Value::of(dtype, numbers[self.rng.usize(..numbers.len())]))
    }

    pub(super) fn between(
        &mut self,
        dtype: T,
        shape: &[usize],
        range: std::ops::Range<i128>,
    ) -> Array {
        Array::new(dtype, shape, |_| Value::Int(self.rng.i128(range.clone())))
    }

    /// A size for a large sample, if those are wanted.
    pub(super) fn large(&self, size: usize) -> Option<usize> {
        (self.growth > 0).then_some(size * self.growth)
    }
}

/// Each row has something that trips an op up.
pub(super) const AWKWARD_ROWS: [[f64; 3]; 8] = [
    [1.0, NAN, 3.0],
    [NAN, 2.0, NAN],
    [INF, 1.0, 2.0],
    [-INF, 1.0, 2.0],
    [-INF, -INF, -INF],
    [INF, -INF, 0.0],
    [1000.0, 1002.0, 996.0],
    [-1000.0, -1200.0, -1000.0],
];

/// Those rows, short and repeated to be long, if the type has such values.
pub(super) fn awkward(dtype: T) -> impl Iterator<Item = Array> {
    let lengths = [3, 99].into_iter().filter(move |_| dtype.is_float());
    lengths.map(move |len| {
        Array::new(dtype, &[AWKWARD_ROWS.len(), len], |index| {
            Value::Real(AWKWARD_ROWS[index[0]][index[1] % 3])
        })
    })
}

pub(super) fn along_an_axis(source: &mut Source, op: &str) -> Vec<Sample> {
    let table: &[(Shape, i64)] = &[
        (&[1], 0),
        (&[0, 3], 1),
        (&[4, 4], 0),
        (&[4, 4], 1),
        (&[3, 1], -1),
        (&[5, 67], -1),
        (&[3, 19, 35], 1),
        (&[35, 2, 3], -3),
        (&[2, 1031], 1),
    ];
    let mut samples: Vec<_> = table
        .iter()
        .map(|(shape, axis)| Sample::new(op, [source.any(shape)]).with("axis", *axis))
        .collect();
    samples.push(Sample::new(op, [source.any(&[3, 4, 5])]));
    samples.extend(awkward(source.dtype).map(|input| Sample::new(op, [input]).with("axis", 1)));
    samples.extend(source.large(131).into_iter().flat_map(|rows| {
        [0, 1].map(|axis| Sample::new(op, [source.any(&[rows, 523])]).with("axis", axis))
    }));
    samples.extend((op != "ArgMax").then(|| Sample::new(op, [source.any(&[3, 0])])));
    samples
}
