//! Tensors.
//!
//! Data is dense and row-major, and a bool is a byte. A tensor never changes once it is filled, so an
//! output may share an input's memory.

use crate::Str;
use std::ffi::c_void;

/// An element type, from DLPack's three numbers: `code | bits << 8 | lanes << 16`.
pub type DType = u32;

/// A signed 8-bit integer.
pub const DTYPE_I8: DType = 0x0001_0800;
/// A signed 16-bit integer.
pub const DTYPE_I16: DType = 0x0001_1000;
/// A signed 32-bit integer.
pub const DTYPE_I32: DType = 0x0001_2000;
/// A signed 64-bit integer.
pub const DTYPE_I64: DType = 0x0001_4000;
/// An unsigned 8-bit integer.
pub const DTYPE_U8: DType = 0x0001_0801;
/// An unsigned 16-bit integer.
pub const DTYPE_U16: DType = 0x0001_1001;
/// An unsigned 32-bit integer.
pub const DTYPE_U32: DType = 0x0001_2001;
/// An unsigned 64-bit integer.
pub const DTYPE_U64: DType = 0x0001_4001;
/// IEEE half precision.
pub const DTYPE_F16: DType = 0x0001_1002;
/// IEEE single precision.
pub const DTYPE_F32: DType = 0x0001_2002;
/// IEEE double precision.
pub const DTYPE_F64: DType = 0x0001_4002;
/// The upper half of an IEEE single.
pub const DTYPE_BF16: DType = 0x0001_1004;
/// Two IEEE singles: the real part, then the imaginary one.
pub const DTYPE_COMPLEX64: DType = 0x0001_4005;
/// A byte: 0 is false, and anything else is true. An op that computes bools gives 0 and 1.
pub const DTYPE_BOOL: DType = 0x0001_0806;

growable! {
    /// The type and shape of a tensor that is yet to be made.
    pub struct TensorSpec {
        /// The size of this struct.
        pub struct_size: usize,
        /// The element type.
        pub dtype: DType,
        /// The number of dimensions; 0 for a scalar.
        pub rank: u32,
        /// The dimensions. May be null for a scalar.
        pub shape: *const usize,
    }

    /// A device's own hold on a tensor's data.
    pub struct Storage {
        /// The size of this struct.
        pub struct_size: usize,
        /// Anything. The host never looks behind it.
        pub data: *mut c_void,
        /// Any address by which the device knows what `data` points to, or null.
        pub tag: *const c_void,
        /// Frees `data`, after the tensor's last reference and before its device is destroyed. Any
        /// thread. Null: there is nothing to free.
        pub release: Option<unsafe extern "C" fn(data: *mut c_void)>,
    }

    /// A counted handle, which only the host makes. It is constant, and valid while you hold a
    /// reference. A tensor passed to a call is borrowed; one that a call returns is the caller's.
    pub struct Tensor {
        /// The size of this struct.
        pub struct_size: usize,
        /// The element type.
        pub dtype: DType,
        /// The number of dimensions; 0 for a scalar.
        pub rank: u32,
        /// The dimensions.
        pub shape: *const usize,
        /// The size of the data in bytes.
        pub byte_len: usize,
        /// The full name of its device.
        pub device: Str,
        /// The `data` of the storage that its device gave.
        pub data: *mut c_void,
        /// The `tag` of that storage.
        pub tag: *const c_void,
        /// Adds a reference. Any thread. Never null.
        pub retain: Option<unsafe extern "C" fn(tensor: *const Tensor)>,
        /// Drops a reference. Any thread. Dropping the last may destroy the device. Never null.
        pub release: Option<unsafe extern "C" fn(tensor: *const Tensor)>,
        /// Non-zero if there is only one reference. Never null.
        pub is_unique: Option<unsafe extern "C" fn(tensor: *const Tensor) -> u32>,
    }
}
