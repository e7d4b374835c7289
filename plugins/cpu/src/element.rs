//! The Rust type behind each dtype, and the conversions between them.

use bytemuck::{Pod, Zeroable};
use half::{bf16, f16};

/// A byte that is true unless it is 0.
#[derive(Clone, Copy, PartialEq, PartialOrd, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct Bool(u8);

impl Bool {
    #[inline(always)]
    pub(crate) fn new(value: bool) -> Self {
        Self(value.into())
    }

    #[inline(always)]
    pub(crate) fn get(self) -> bool {
        self.0 != 0
    }
}

pub(crate) trait Element: Pod + PartialOrd + Send + Sync {
    const LOWEST: Self;
    const HIGHEST: Self;

    fn from_f64(value: f64) -> Self;
    fn from_i64(value: i64) -> Self;
    fn from_u64(value: u64) -> Self;

    /// As ONNX's Cast. Integers wrap; a float that is out of an integer's range saturates.
    fn cast<To: Element>(self) -> To;

    #[inline(always)]
    fn is_nan(self) -> bool {
        self.partial_cmp(&self).is_none()
    }
}

macro_rules! primitives {
    ($($type:ident: $lowest:ident..$highest:ident, $from_wide:ident;)*) => {$(
        #[allow(clippy::unnecessary_cast)]
        impl Element for $type {
            const LOWEST: Self = $type::$lowest;
            const HIGHEST: Self = $type::$highest;

            #[inline(always)]
            fn from_f64(value: f64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn from_i64(value: i64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn from_u64(value: u64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn cast<To: Element>(self) -> To {
                To::$from_wide(self as _)
            }
        }
    )*};
}

primitives! {
    f64: NEG_INFINITY..INFINITY, from_f64;
    f32: NEG_INFINITY..INFINITY, from_f64;
    i64: MIN..MAX, from_i64;
    i32: MIN..MAX, from_i64;
    i16: MIN..MAX, from_i64;
    i8: MIN..MAX, from_i64;
    u64: MIN..MAX, from_u64;
    u32: MIN..MAX, from_u64;
    u16: MIN..MAX, from_u64;
    u8: MIN..MAX, from_u64;
}

macro_rules! halves {
    ($($type:ident)*) => {$(
        impl Element for $type {
            const LOWEST: Self = $type::NEG_INFINITY;
            const HIGHEST: Self = $type::INFINITY;

            #[inline(always)]
            fn from_f64(value: f64) -> Self {
                $type::from_f32(round_to_odd(value))
            }

            #[inline(always)]
            fn from_i64(value: i64) -> Self {
                Element::from_f64(widen_to_odd(value.unsigned_abs()).copysign(value as f64))
            }

            #[inline(always)]
            fn from_u64(value: u64) -> Self {
                Element::from_f64(widen_to_odd(value))
            }

            #[inline(always)]
            fn cast<To: Element>(self) -> To {
                To::from_f64(self.to_f32().into())
            }
        }
    )*};
}

halves!(f16 bf16);

/// Narrows so that a second, coarser rounding gives what a single one would have.
fn round_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    if f64::from(nearest) == value || !nearest.is_finite() {
        return nearest;
    }
    let towards_zero = nearest.to_bits() - u32::from(f64::from(nearest).abs() > value.abs());
    f32::from_bits(towards_zero | 1)
}

/// As `round_to_odd`, for an integer with more bits than an `f64` has.
fn widen_to_odd(value: u64) -> f64 {
    let lost = if value >> 53 == 0 { 0 } else { value & 0x7ff };
    ((value - lost) | (u64::from(lost != 0) << 11)) as f64
}

impl Element for Bool {
    const LOWEST: Self = Self(0);
    const HIGHEST: Self = Self(1);

    #[inline(always)]
    fn from_f64(value: f64) -> Self {
        Self::new(value != 0.0)
    }

    #[inline(always)]
    fn from_i64(value: i64) -> Self {
        Self::new(value != 0)
    }

    #[inline(always)]
    fn from_u64(value: u64) -> Self {
        Self::new(value != 0)
    }

    #[inline(always)]
    fn cast<To: Element>(self) -> To {
        To::from_u64(self.get().into())
    }
}

/// Evaluates `$body` with `$T` as the Rust type of a dtype, or returns `Unimplemented` if the dtype is
/// not in the group. Only `reals` has the half types as themselves.
macro_rules! with_type {
    ($T:ident = $dtype:expr, floats, $body:expr) => {
        with_type!($T = $dtype, [F64: f64, F32: f32], $body)
    };
    ($T:ident = $dtype:expr, integers $(+ [$($more:tt)*])?, $body:expr) => {
        with_type!($T = $dtype, [I64: i64, I32: i32, I16: i16, I8: i8, U64: u64, U32: u32, U16: u16, U8: u8 $(, $($more)*)?], $body)
    };
    ($T:ident = $dtype:expr, numbers, $body:expr) => {
        with_type!($T = $dtype, integers + [F64: f64, F32: f32], $body)
    };
    ($T:ident = $dtype:expr, arithmetic, $body:expr) => {
        with_type!($T = $dtype, integers + [F64: f64, F32: f32, COMPLEX64: num_complex::Complex32], $body)
    };
    ($T:ident = $dtype:expr, reals, $body:expr) => {
        with_type!($T = $dtype, integers + [F64: f64, F32: f32, F16: half::f16, BF16: half::bf16, BOOL: $crate::element::Bool], $body)
    };
    ($T:ident = $dtype:expr, summable, $body:expr) => {
        with_type!($T = $dtype, [F64: f64, F32: f32, I64: i64, I32: i32, U64: u64, U32: u32, COMPLEX64: num_complex::Complex32], $body)
    };
    ($T:ident = $dtype:expr, ordered, $body:expr) => {
        with_type!($T = $dtype, [F64: f64, F32: f32, I64: i64, I32: i32, I8: i8, U64: u64, U32: u32, U8: u8, BOOL: $crate::element::Bool], $body)
    };
    // As `arithmetic`, for ops that give the same bits whether an integer is signed or not.
    ($T:ident = $dtype:expr, signless, $body:expr) => {
        with_type!($T = $dtype, [
            F64: f64, F32: f32, I64 | U64: u64, I32 | U32: u32, I16 | U16: u16, I8 | U8: u8, COMPLEX64: num_complex::Complex32
        ], $body)
    };
    // Any type of the same size.
    ($T:ident = $dtype:expr, bits, $body:expr) => {
        with_type!($T = $dtype, [
            F64 | I64 | U64 | COMPLEX64: u64, F32 | I32 | U32: u32, F16 | BF16 | I16 | U16: u16, I8 | U8 | BOOL: u8
        ], $body)
    };
    ($T:ident = $dtype:expr, [$($first:ident $(| $other:ident)*: $type:ty),*], $body:expr) => {
        match $dtype {
            $(plugdock_sdk::DType::$first $(| plugdock_sdk::DType::$other)* => {
                type $T = $type;
                $body
            })*
            other => return Err(plugdock_sdk::Code::Unimplemented.because(format!("it has no kernel for {other}"))),
        }
    };
}
pub(crate) use with_type;
