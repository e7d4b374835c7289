//! Strings, arrays and status codes.

use std::ffi::c_void;

/// Bytes given by pointer and length, with no terminating NUL. Paths are any bytes; other text is
/// UTF-8. `data` may be null when `len` is 0. Borrowed: valid until the call it is passed to returns.
#[repr(C)]
#[derive(Clone, Copy)]
#[cfg_attr(feature = "layouts", derive(abi_stable::StableAbi))]
pub struct Str {
    /// The first byte.
    pub data: *const u8,
    /// The number of bytes.
    pub len: usize,
}

impl Str {
    /// Borrows `bytes`, for as long as the caller keeps them.
    #[inline]
    pub const fn new(bytes: &[u8]) -> Self {
        Self { data: bytes.as_ptr(), len: bytes.len() }
    }
}

/// An array of growable structs. Element `i` starts `i * stride` bytes after `data`, because the
/// other side's structs may be longer or shorter than yours. `data` may be null when `count` is 0.
#[repr(C)]
#[derive(Clone, Copy)]
#[cfg_attr(feature = "layouts", derive(abi_stable::StableAbi))]
pub struct Array {
    /// The first element.
    pub data: *const c_void,
    /// The number of elements.
    pub count: usize,
    /// The distance between elements, in bytes.
    pub stride: usize,
}

impl Array {
    /// Borrows `items`, for as long as the caller keeps them.
    #[inline]
    pub const fn new<T>(items: &[T]) -> Self {
        Self { data: items.as_ptr().cast(), count: items.len(), stride: size_of::<T>() }
    }
}

/// The result of a call: one of the 17 canonical codes, numbered as in gRPC.
pub type Code = i32;

/// Success.
pub const OK: Code = 0;
/// The caller cancelled the call.
pub const CANCELLED: Code = 1;
/// A failure that fits no other code.
pub const UNKNOWN: Code = 2;
/// The arguments are wrong, whatever the state of the system.
pub const INVALID_ARGUMENT: Code = 3;
/// The call's deadline passed.
pub const DEADLINE_EXCEEDED: Code = 4;
/// The path or device does not exist.
pub const NOT_FOUND: Code = 5;
/// The path exists already.
pub const ALREADY_EXISTS: Code = 6;
/// The caller may not do this.
pub const PERMISSION_DENIED: Code = 7;
/// Memory, disk space or a quota ran out.
pub const RESOURCE_EXHAUSTED: Code = 8;
/// The state is wrong for the call: a directory where a file is needed, say.
pub const FAILED_PRECONDITION: Code = 9;
/// Something changed meanwhile; starting over may succeed.
pub const ABORTED: Code = 10;
/// An offset or index lies outside what exists.
pub const OUT_OF_RANGE: Code = 11;
/// Not supported, and nothing was done: the caller uses its fallback, if it has one. Never return
/// this after a side effect.
pub const UNIMPLEMENTED: Code = 12;
/// A bug in the callee.
pub const INTERNAL: Code = 13;
/// A passing failure; the same call may succeed later.
pub const UNAVAILABLE: Code = 14;
/// Stored data is damaged or unreadable.
pub const DATA_LOSS: Code = 15;
/// Credentials are missing or wrong.
pub const UNAUTHENTICATED: Code = 16;

/// In the flags that come with a destination buffer: every byte of it is initialised. Without this,
/// a callee written in Rust clears the buffer first.
pub const BUFFER_INITIALIZED: u32 = 1;

growable! {
    /// Receives one string that the callee owns.
    pub struct TextSink {
        /// The size of this struct.
        pub struct_size: usize,
        /// Passed to `emit`.
        pub context: *mut c_void,
        /// Takes the string. Never null.
        pub emit: Option<unsafe extern "C" fn(context: *mut c_void, text: Str) -> Code>,
    }

    /// A block of host memory together with the means to free it. Whoever holds the struct owns the
    /// block, and calls `release` once.
    pub struct Memory {
        /// The size of this struct.
        pub struct_size: usize,
        /// The first byte. All `len` bytes are initialised.
        pub data: *mut u8,
        /// The number of bytes.
        pub len: usize,
        /// Passed to `release`.
        pub owner: *mut c_void,
        /// Frees the block. Any thread. Null: there is nothing to free.
        pub release: Option<unsafe extern "C" fn(owner: *mut c_void)>,
    }
}
