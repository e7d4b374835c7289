//! The entry function, and the table of tables that it returns.

use crate::*;
use std::ffi::c_void;

/// The ABI number of the plugin table.
pub const PLUGIN_ABI: u32 = 1;
/// The API number of the plugin table.
pub const PLUGIN_API: u32 = 2;

growable! {
    /// All that a plugin offers. It and the tables that it points to stay valid and unchanged for as
    /// long as the process lives. Each table is null unless the manifest has a record of it.
    pub struct PluginTable {
        /// The size of this table.
        pub struct_size: usize,
        /// `PLUGDOCK_PLUGIN_ABI`.
        pub abi: u32,
        /// `PLUGDOCK_PLUGIN_API`.
        pub api: u32,
        /// Passed to the entries that run before there is an instance.
        pub plugin: *mut c_void,
        /// Required when the manifest names a scheme.
        pub filesystem: *const FilesystemTable,
        /// Required with `filesystem`.
        pub reader: *const ReaderTable,
        /// Required when the filesystem has `open_writer`.
        pub writer: *const WriterTable,
        /// Required when the filesystem has `map`.
        pub region: *const RegionTable,
        /// Required when the manifest names a device type.
        pub device: *const DeviceTable,
        /// Finds an optional capability by name and revision, written as `vendor.feature/1`. Returns
        /// constant data whose type the name fixes, and which lasts as long as the process, or null for a
        /// name that it does not know. Any thread. Null: there are none.
        pub extension: Option<unsafe extern "C" fn(plugin: *mut c_void, name: Str) -> *const c_void>,
        /// Since API 2. Required when the filesystem has `open_editor`.
        pub editor: *const EditorTable,
    }
}

/// The type of `plugdock_entry_<name>`. It only sets `*table`: state belongs to instances. It may be
/// called again, by any thread, since one process can hold several hosts. If it fails, the host
/// refuses the whole library.
pub type EntryFn = unsafe extern "C" fn(call: *const Call, table: *mut *const PluginTable) -> Code;
