//! From traits to C tables. Plugin authors need none of this: it serves
//! [`export_plugin!`](crate::export_plugin), and hosts.
#![allow(unsafe_code)]

mod device;
mod editor;
mod file;
mod filesystem;
mod logger;
mod trampoline;

pub use crate::manifest::{manifest, manifest_len, manifest_named};
pub use logger::{LOGGER, forward_logs};
pub(crate) use logger::{log_line, send_logs_to};
pub use trampoline::{guarded, panic_text};
pub(crate) use {file::within, trampoline::drop_boxed};

use crate::{Device, Filesystem, Offer, Plugin};
use plugdock_abi::{self as abi, Table};
use std::ffi::c_void;
use trampoline::handle;

/// The tables of `plugin`.
pub const fn table(plugin: &'static Plugin) -> abi::PluginTable {
    let mut table = abi::PluginTable::HEADER;
    table.plugin = std::ptr::from_ref(plugin).cast_mut().cast();
    table.extension = Some(extension);
    if plugin.create_filesystem.is_some() {
        table.filesystem = &filesystem::TABLE;
        table.reader = &file::READER;
        table.writer = &file::WRITER;
        table.region = &file::REGION;
        table.editor = &editor::TABLE;
    }
    if plugin.create_device.is_some() {
        table.device = &device::TABLE;
    }
    table
}

/// The tables that work on what [`filesystem_handle`] and [`device_handle`] return.
pub static HANDLE_TABLES: abi::PluginTable = {
    static NOTHING: Plugin = Plugin::new("host", "");
    let mut table = table(&NOTHING);
    table.filesystem = &filesystem::TABLE;
    table.reader = &file::READER;
    table.writer = &file::WRITER;
    table.region = &file::REGION;
    table.editor = &editor::TABLE;
    table.device = &device::TABLE;
    table
};

/// An instance for the filesystem table, whose `destroy` frees it.
pub fn filesystem_handle(filesystem: Box<dyn Filesystem>) -> *mut c_void {
    handle(filesystem)
}

/// An instance for the device table, whose `destroy` frees it.
pub fn device_handle(device: Box<dyn Device>) -> *mut c_void {
    handle(device)
}

unsafe extern "C" fn extension(plugin: *mut c_void, name: abi::Str) -> *const c_void {
    // SAFETY: the handle is the one in `table`, and the name is borrowed for this call.
    let (plugin, name) = unsafe { (plugin.cast::<Plugin>().as_ref(), crate::ffi::text(name)) };
    #[cfg(feature = "layouts")]
    if name == Ok(abi::layouts::EXTENSION) {
        return (&raw const abi::layouts::LAYOUTS).cast();
    }
    let mut offers = plugin.into_iter().flat_map(|plugin| plugin.extensions).map(Offer::parts);
    offers.find(|(offered, _)| name == Ok(offered)).map_or(std::ptr::null(), |(_, table)| table)
}
