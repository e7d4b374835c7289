//! Our own copies of the other side's tables.

use crate::{Code, Result, ffi};
use plugdock_abi::{self as abi, Table};

/// Copies of a plugin's tables, in which the entries that the plugin does not know are null.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Tables {
    /// The table of tables.
    pub plugin: abi::PluginTable,
    /// The filesystem table.
    pub filesystem: Option<abi::FilesystemTable>,
    /// The reader table.
    pub reader: Option<abi::ReaderTable>,
    /// The writer table.
    pub writer: Option<abi::WriterTable>,
    /// The editor table.
    pub editor: Option<abi::EditorTable>,
    /// The region table.
    pub region: Option<abi::RegionTable>,
    /// The device table.
    pub device: Option<abi::DeviceTable>,
}

impl Tables {
    /// Copies the tables, refusing one whose size is impossible or whose ABI number is not ours.
    ///
    /// # Safety
    ///
    /// `plugin` and each table that it points to are null, or readable for the size that they declare.
    pub unsafe fn copy(plugin: *const abi::PluginTable) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe {
            let plugin = copy(plugin)?.ok_or_else(|| refusal("the plugin table is null".into()))?;
            Ok(Self {
                plugin,
                filesystem: copy(plugin.filesystem)?,
                reader: copy(plugin.reader)?,
                writer: copy(plugin.writer)?,
                editor: copy(plugin.editor)?,
                region: copy(plugin.region)?,
                device: copy(plugin.device)?,
            })
        }
    }
}

fn refusal(reason: String) -> crate::Error {
    Code::FailedPrecondition.because(reason)
}

unsafe fn copy<T: Table>(table: *const T) -> Result<Option<T>> {
    /// The size and the two numbers.
    const HEADER: usize = size_of::<usize>() + 8;
    if table.is_null() {
        return Ok(None);
    }
    let name = T::NAME;
    // SAFETY: a table starts with its size.
    let size = unsafe { table.cast::<usize>().read_unaligned() };
    if size < HEADER || !size.is_multiple_of(size_of::<usize>()) {
        return Err(refusal(format!(
            "the {name} table declares a size of {size} bytes, which no table has; start it with its header macro"
        )));
    }
    // SAFETY: the caller's promise.
    let mut table = unsafe { ffi::read(table) }?;
    // SAFETY: it starts with its size, which must not claim the entries that were left behind.
    unsafe { (&raw mut table).cast::<usize>().write(size.min(size_of::<T>())) };
    match table.numbers() {
        (abi, _) if abi == T::ABI => Ok(Some(table)),
        (abi, _) => Err(refusal(format!(
            "the {name} table has ABI {abi}, but this host has ABI {}",
            T::ABI
        ))),
    }
}
