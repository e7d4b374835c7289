//! The Rust type behind each dtype.

use super::{Complex32, bf16, f16};
use crate::DType;

/// A Rust type that a tensor can hold.
pub trait Element: sealed::Stored {
    /// Its dtype.
    const DTYPE: DType;
}

pub(super) mod sealed {
    pub trait Stored: bytemuck::NoUninit + Send + Sync {
        /// A type of the same size that is valid whatever a device writes into it.
        type Raw: bytemuck::Pod;

        fn from_raw(raw: Vec<Self::Raw>) -> Vec<Self>;
    }
}

macro_rules! elements {
    ($($type:ident $dtype:ident,)*) => {$(
        impl Element for $type {
            const DTYPE: DType = DType::$dtype;
        }

        impl sealed::Stored for $type {
            type Raw = Self;

            fn from_raw(raw: Vec<Self>) -> Vec<Self> {
                raw
            }
        }
    )*};
}

elements! {
    f64 F64, f32 F32, f16 F16, bf16 BF16, Complex32 COMPLEX64,
    i64 I64, i32 I32, i16 I16, i8 I8, u64 U64, u32 U32, u16 U16, u8 U8,
}

impl Element for bool {
    const DTYPE: DType = DType::BOOL;
}

impl sealed::Stored for bool {
    type Raw = u8;

    fn from_raw(raw: Vec<u8>) -> Vec<Self> {
        raw.into_iter().map(|byte| byte != 0).collect()
    }
}
