//! A tensor's figures, gathered chunk by chunk.

use serde_json::Value;
use std::fmt;

/// 2^-64. No sum of doubles overflows once they are multiplied by it, which changes no digit.
pub(super) const SCALE: f64 = 1.0 / (1u128 << 64) as f64;

/// Integers are kept apart, since a double cannot hold every one of 64 bits.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Figure {
    Integer(i128),
    Float(f64),
}

impl Figure {
    pub(super) fn to_json(self) -> Value {
        match self {
            Self::Integer(value) => i64::try_from(value).map_or((value as u64).into(), Value::from),
            Self::Float(value) if value.is_finite() => value.into(),
            // JSON has no such numbers. These spellings parse in Python, JavaScript, Rust and C.
            Self::Float(value) if value.is_nan() => "NaN".into(),
            Self::Float(value) => if value > 0.0 { "Infinity" } else { "-Infinity" }.into(),
        }
    }
}

impl fmt::Display for Figure {
    /// Floats are rounded to seven digits.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Integer(value) => value.fmt(f),
            Self::Float(value) => {
                let rounded = format!("{value:.6e}").parse::<f64>().unwrap_or(value);
                if rounded == 0.0 || (1e-4..1e7).contains(&rounded.abs()) {
                    rounded.fmt(f)
                } else {
                    write!(f, "{rounded:e}")
                }
            }
        }
    }
}

#[derive(Default)]
pub(super) struct Summary {
    pub(super) min: Option<Figure>,
    pub(super) max: Option<Figure>,
    pub(super) nan: u64,
    pub(super) inf: u64,
    /// The elements that are not NaN.
    count: u64,
    integer_sum: i128,
    float_sum: CompensatedSum,
    /// The same times [`SCALE`], for when `float_sum` overflows.
    scaled_sum: CompensatedSum,
}

impl Summary {
    pub(super) fn add_extremes(&mut self, count: u64, min: Figure, max: Figure) {
        self.count += count;
        self.min = self.min.filter(|old| *old < min).or(Some(min));
        self.max = self.max.filter(|old| *old > max).or(Some(max));
    }

    pub(super) fn add_integer_sum(&mut self, sum: i128) {
        self.integer_sum = self.integer_sum.saturating_add(sum);
    }

    pub(super) fn add_float_sum(&mut self, sum: f64, scaled_sum: f64) {
        self.float_sum.add(sum);
        self.scaled_sum.add(scaled_sum);
    }

    pub(super) fn mean(&self) -> Option<Figure> {
        let count = self.count as f64;
        Some(Figure::Float(match self.min? {
            Figure::Integer(_) => self.integer_sum as f64 / count,
            Figure::Float(_) if self.float_sum.total().is_finite() => {
                self.float_sum.total() / count
            }
            Figure::Float(_) => self.scaled_sum.total() / count / SCALE,
        }))
    }
}

/// Keeps what each addition rounded away.
#[derive(Default)]
struct CompensatedSum {
    sum: f64,
    error: f64,
}

impl CompensatedSum {
    fn add(&mut self, value: f64) {
        let sum = self.sum + value;
        let absorbed = sum - self.sum;
        self.error += (self.sum - (sum - absorbed)) + (value - absorbed);
        self.sum = sum;
    }

    fn total(&self) -> f64 {
        if self.error.is_finite() { self.sum + self.error } else { self.sum }
    }
}
