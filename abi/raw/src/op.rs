//! Ops.
//!
//! A standard op has the name and meaning that it has in ONNX opset 21, except that operands which only
//! give a shape or axes are attributes. The host checks its dtypes, shapes and attributes, and infers
//! its outputs. A plugin's own op is named `<plugin>.<Op>`, and the plugin checks and sizes it.

use crate::*;
use std::ffi::c_void;

/// The attribute's value is `integer`.
pub const ATTRIBUTE_INT: u32 = 1;
/// The attribute's value is `real`.
pub const ATTRIBUTE_FLOAT: u32 = 2;
/// The attribute's value is `integers`.
pub const ATTRIBUTE_INTS: u32 = 3;
/// The attribute's value is `text`.
pub const ATTRIBUTE_STRING: u32 = 4;
/// The attribute's value is `dtype`.
pub const ATTRIBUTE_DTYPE: u32 = 5;

growable! {
    /// A named constant that belongs to an op.
    pub struct Attribute {
        /// The size of this struct.
        pub struct_size: usize,
        /// Its name.
        pub name: Str,
        /// The `PLUGDOCK_ATTRIBUTE_*` number that says which field holds the value.
        pub kind: u32,
        /// An element type.
        pub dtype: DType,
        /// An integer.
        pub integer: i64,
        /// A float.
        pub real: f64,
        /// A list of integers.
        pub integers: *const i64,
        /// The length of that list.
        pub integer_count: usize,
        /// A string.
        pub text: Str,
    }

    /// An op to prepare. Copy what you need of it.
    pub struct OpRequest {
        /// The size of this struct.
        pub struct_size: usize,
        /// The op's name.
        pub name: Str,
        /// Its `PlugdockAttribute`s. A standard op comes with all of them, defaults filled in.
        pub attributes: Array,
        /// The element type of each input.
        pub dtypes: *const DType,
        /// The number of inputs.
        pub input_count: usize,
    }

    /// Receives the ops that a device supports.
    pub struct OpSink {
        /// The size of this struct.
        pub struct_size: usize,
        /// Passed to `emit`.
        pub context: *mut c_void,
        /// Takes one op, and the element types that its main input may have. The host ignores those that a
        /// standard op does not allow. Never null.
        pub emit: Option<unsafe extern "C" fn(context: *mut c_void, name: Str, dtypes: *const DType, count: usize) -> Code>,
    }
}
