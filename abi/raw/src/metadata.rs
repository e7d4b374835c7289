//! What a filesystem tells about its files.

use crate::{Code, Str};
use std::ffi::c_void;

/// A regular file, or an object.
pub const KIND_FILE: u32 = 1;
/// A directory, or a prefix of objects.
pub const KIND_DIRECTORY: u32 = 2;
/// A symbolic link.
pub const KIND_LINK: u32 = 3;
/// A device, a pipe, a socket. A kind that the reader does not know counts as this.
pub const KIND_OTHER: u32 = 4;

/// The metadata's `size` is set.
pub const KNOWN_SIZE: u32 = 1;
/// The metadata's modification time is set.
pub const KNOWN_MODIFIED: u32 = 2;
/// The metadata's `mode` is set.
pub const KNOWN_MODE: u32 = 4;
/// The metadata's `identity` is set.
pub const KNOWN_IDENTITY: u32 = 8;

/// The room for a version token. Hash one that is longer.
pub const VERSION_MAX: usize = 64;

/// An entry sink's flag: only the kinds are wanted, so the rest may be left out where it costs.
pub const ENTRIES_KIND_ONLY: u64 = 1;

growable! {
    /// What is known of a file. Only `kind` is required.
    pub struct Metadata {
        /// The size of this struct.
        pub struct_size: usize,
        /// A `PLUGDOCK_KIND_*` number.
        pub kind: u32,
        /// The `PLUGDOCK_KNOWN_*` bits of the fields that are set, since 0 is a valid size.
        pub known: u32,
        /// The length in bytes.
        pub size: u64,
        /// The modification time: whole seconds since 1970, rounded down.
        pub modified_seconds: i64,
        /// The modification time: the nanoseconds after that second.
        pub modified_nanos: u32,
        /// The permission bits, at most 07777.
        pub mode: u32,
        /// Equal for two paths only if they are one file, across all instances of the plugin. It
        /// lets the host refuse to copy a file onto itself, so a wrapper passes it on unchanged.
        pub identity: [u64; 2],
        /// The length of `version`. 0: there is none.
        pub version_len: usize,
        /// An opaque token that changes when the content does.
        pub version: [u8; VERSION_MAX],
    }

    /// Receives the entries of a listing, a walk or a glob.
    pub struct EntrySink {
        /// The size of this struct.
        pub struct_size: usize,
        /// Passed to `emit`.
        pub context: *mut c_void,
        /// `PLUGDOCK_ENTRIES_*` hints, which the callee may ignore.
        pub flags: u64,
        /// Takes one entry. A link's metadata is that of the link itself. Never null.
        pub emit: Option<unsafe extern "C" fn(context: *mut c_void, name: Str, metadata: *const Metadata) -> Code>,
    }

    /// Receives the paths on which a call that works on many has failed, while it goes on with the rest.
    pub struct FailureSink {
        /// The size of this struct.
        pub struct_size: usize,
        /// Passed to `emit`.
        pub context: *mut c_void,
        /// Takes one whole path and its error. Never null.
        pub emit: Option<unsafe extern "C" fn(context: *mut c_void, path: Str, code: Code, os_error: i32, message: Str) -> Code>,
    }

    /// Receives an instance's counters.
    pub struct CounterSink {
        /// The size of this struct.
        pub struct_size: usize,
        /// Passed to `emit`.
        pub context: *mut c_void,
        /// Takes one counter. Never null.
        pub emit: Option<unsafe extern "C" fn(context: *mut c_void, name: Str, value: u64) -> Code>,
    }
}
