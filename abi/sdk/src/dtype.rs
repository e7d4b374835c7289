//! Element types.

use plugdock_abi as abi;
use std::fmt;

/// The type of a tensor's elements, by DLPack's codes. Match on its constants, with a default arm.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct DType(abi::DType);

macro_rules! dtypes {
    ($($(#[$doc:meta])* $constant:ident $name:literal $raw:ident,)*) => {
        impl DType {
            $($(#[$doc])* pub const $constant: Self = Self(abi::$raw);)*

            /// Every type that has a name.
            pub const ALL: &[Self] = &[$(Self::$constant),*];

            /// Its name, such as `f32`, if it is one of the constants.
            pub const fn name(self) -> Option<&'static str> {
                match self { $(Self::$constant => Some($name),)* _ => None }
            }
        }
    };
}

dtypes! {
    /// IEEE double precision.
    F64 "f64" DTYPE_F64,
    /// IEEE single precision.
    F32 "f32" DTYPE_F32,
    /// IEEE half precision.
    F16 "f16" DTYPE_F16,
    /// The upper half of an IEEE single.
    BF16 "bf16" DTYPE_BF16,
    /// A signed 64-bit integer.
    I64 "i64" DTYPE_I64,
    /// A signed 32-bit integer.
    I32 "i32" DTYPE_I32,
    /// A signed 16-bit integer.
    I16 "i16" DTYPE_I16,
    /// A signed 8-bit integer.
    I8 "i8" DTYPE_I8,
    /// An unsigned 64-bit integer.
    U64 "u64" DTYPE_U64,
    /// An unsigned 32-bit integer.
    U32 "u32" DTYPE_U32,
    /// An unsigned 16-bit integer.
    U16 "u16" DTYPE_U16,
    /// An unsigned 8-bit integer.
    U8 "u8" DTYPE_U8,
    /// A byte: 0 is false, and anything else is true.
    BOOL "bool" DTYPE_BOOL,
    /// Two IEEE singles: the real part, then the imaginary one.
    COMPLEX64 "complex64" DTYPE_COMPLEX64,
}

impl DType {
    /// The type with this number in the C ABI.
    pub const fn from_raw(raw: abi::DType) -> Self {
        Self(raw)
    }

    /// Its number in the C ABI.
    pub const fn to_raw(self) -> abi::DType {
        self.0
    }

    /// The size of one element in bytes.
    pub const fn size(self) -> usize {
        let (bits, lanes) = (self.0 >> 8 & 0xff, self.0 >> 16);
        (bits * lanes).div_ceil(8) as usize
    }

    /// Whether it is a real floating-point type.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F64 | Self::F32 | Self::F16 | Self::BF16)
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name() {
            Some(name) => f.pad(name),
            None => write!(f, "dtype {:#x}", self.0),
        }
    }
}

impl fmt::Debug for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
