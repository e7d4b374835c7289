//! What an instance is given: its options and the host's services.

use crate::*;
use std::ffi::c_void;

/// The ABI number of the host table.
pub const HOST_ABI: u32 = 1;
/// The API number of the host table.
pub const HOST_API: u32 = 1;

/// Something failed that no call will report.
pub const LOG_ERROR: u32 = 1;
/// Something is wrong, but work goes on.
pub const LOG_WARN: u32 = 2;
/// What a user who asks for more wants to know.
pub const LOG_INFO: u32 = 3;
/// What the plugin's author wants to know.
pub const LOG_DEBUG: u32 = 4;
/// Every step.
pub const LOG_TRACE: u32 = 5;

growable! {
    /// An option that has a value, from the user or from its default. The host has checked it
    /// against the type in the manifest.
    pub struct OptionValue {
        /// The size of this struct.
        pub struct_size: usize,
        /// The name in the manifest.
        pub name: Str,
        /// The value as text, whatever its type.
        pub text: Str,
        /// The value of a bool, an integer, a size or a duration.
        pub integer: i64,
        /// The value of a float.
        pub real: f64,
        /// Its `PLUGDOCK_OPTION_*` type.
        pub kind: u32,
        /// Its flags in the manifest.
        pub flags: u32,
    }

    /// What one instance is made from. The struct and all that it points to are valid until the
    /// instance's `destroy` returns; for an entry that makes no instance, until that entry returns.
    pub struct Context {
        /// The size of this struct.
        pub struct_size: usize,
        /// Which of the manifest's schemes or device types is wanted.
        pub kind: Str,
        /// What users call the instance: `kind`, or the name of a named instance.
        pub name: Str,
        /// Which device of its type is wanted. 0 for a filesystem.
        pub ordinal: usize,
        /// Its options, as `PlugdockOptionValue`.
        pub options: Array,
        /// The host's services, valid for as long as the process lives. Never null.
        pub services: *const HostTable,
        /// Passed to each service.
        pub host: *mut c_void,
    }

    /// The host's services. Any thread may call any of them, also from inside a call from the host.
    /// All entries up to the manifest's oldest host API are present. Before you use a later one,
    /// look at `api`.
    pub struct HostTable {
        /// The size of this table.
        pub struct_size: usize,
        /// `PLUGDOCK_HOST_ABI`.
        pub abi: u32,
        /// `PLUGDOCK_HOST_API`.
        pub api: u32,
        /// The tables through which to use, and in the end destroy, the instances that `open_files`,
        /// `open_fallbacks` and `open_device` return. They have no `create` that works.
        pub tables: *const PluginTable,
        /// Keeps `host` and its context valid past `destroy`, until a matching `release`.
        pub retain: Option<unsafe extern "C" fn(host: *mut c_void)>,
        /// Undoes one `retain`.
        pub release: Option<unsafe extern "C" fn(host: *mut c_void)>,
        /// Non-zero if a line at this `PLUGDOCK_LOG_*` level would be recorded.
        pub log_enabled: Option<unsafe extern "C" fn(level: u32) -> u32>,
        /// Records a line, which is copied. `host` is null for a line that belongs to no instance.
        pub log: Option<unsafe extern "C" fn(host: *mut c_void, level: u32, message: Str)>,
        /// Gives a filesystem whose paths are URIs of any scheme that the host knows.
        pub open_files: Option<unsafe extern "C" fn(host: *mut c_void, call: *const Call, filesystem: *mut *mut c_void) -> Code>,
        /// Gives a filesystem that takes this instance's own paths, and whose compound entries
        /// (`copy`, `walk` and so on) are the host's fallbacks, built on this instance's other entries.
        /// It is usable from when `create` has returned until `destroy` is called.
        pub open_fallbacks: Option<unsafe extern "C" fn(host: *mut c_void, call: *const Call, filesystem: *mut *mut c_void) -> Code>,
        /// Gives another device, such as `cpu:0`, for this one to wrap.
        pub open_device: Option<unsafe extern "C" fn(host: *mut c_void, call: *const Call, name: Str, device: *mut *mut c_void) -> Code>,
        /// Makes a tensor of this device around `storage`, and gives the caller its one reference.
        /// The storage is the host's from then on; after a failure it has been released. A tensor
        /// keeps its device alive, so this is usable only between `create` and `destroy`, and a
        /// device that keeps its own tensors for good is never destroyed.
        pub new_tensor: Option<unsafe extern "C" fn(host: *mut c_void, call: *const Call, spec: *const TensorSpec, storage: *const Storage, tensor: *mut *const Tensor) -> Code>,
        /// As the plugin table's `extension`, for what the embedder offers. In a worker process
        /// there is nothing.
        pub extension: Option<unsafe extern "C" fn(host: *mut c_void, name: Str) -> *const c_void>,
    }
}
