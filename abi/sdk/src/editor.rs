//! Files that are changed in place.

use crate::{Call, Durability, Metadata, Result};

/// A file that is open to be changed in place, which spares a mount a copy of it.
///
/// Any number of threads may use it at once. A change shows to the editor, to `stat` and to readers that are opened
/// later as soon as its call returns. In a filesystem that has editors, an editor or a reader keeps working when its
/// file is renamed, replaced or deleted. An editor that a forked child inherits is never called or dropped there.
pub trait Editor: Send + Sync + 'static {
    /// As [`Reader::read_at`](crate::Reader::read_at).
    fn read_at(&self, call: &Call, offset: u64, buffer: &mut [u8]) -> Result<usize>;

    /// Describes the file as it is now, with its size, whatever its path names.
    fn stat(&self, call: &Call) -> Result<Metadata>;

    /// Puts all of `bytes` at `offset`. If that is past the end, the gap reads as zeros.
    fn write_at(&self, call: &Call, offset: u64, bytes: &[u8]) -> Result<()>;

    /// Cuts the file, or extends it with zeros.
    fn set_size(&self, call: &Call, size: u64) -> Result<()>;

    /// Hands all changes to the storage, and reports one that failed late. By default each change is stored when its
    /// call returns.
    fn flush(&self, _call: &Call, _durability: Durability) -> Result<()> {
        Ok(())
    }
}
