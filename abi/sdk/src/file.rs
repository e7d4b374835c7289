//! Open files: readers, writers and mapped regions.

use crate::error::unimplemented;
use crate::{Call, Code, HostMemory, Metadata, OnExisting, Result, abi, ffi};
use std::io::Cursor;
use std::ops::Range;
use std::sync::Arc;

/// Receives a file's properties: what a store keeps beside the bytes. A name is that of an HTTP header in lower case,
/// such as `content-type`, or is `meta-` and the name of the user's own metadata.
pub type Properties<'a> = dyn FnMut(&str, &str) -> Result<()> + 'a;

/// A file that is open for reading. Any number of threads may use it at once, and it works in the
/// child after `fork`. A [`Cursor`] over bytes is one.
pub trait Reader: Send + Sync + 'static {
    /// Fills `buffer` from `offset`, and returns how many bytes that was. It is fewer than asked only
    /// at the end of the file, and 0 at or past it.
    fn read_at(&self, call: &Call, offset: u64, buffer: &mut [u8]) -> Result<usize>;

    /// Describes the file that was opened, whatever its path names by now. Fallback: the path's.
    fn stat(&self, _call: &Call) -> Result<Metadata> {
        unimplemented()
    }

    /// Does [`Reader::read_at`] for each range, in any order. Fallback: one by one.
    fn read_ranges(&self, _call: &Call, _ranges: &mut [ReadRange]) -> Result<()> {
        unimplemented()
    }

    /// Emits the properties of the file that was opened, for a copy to keep. By default it has none.
    fn properties(&self, _call: &Call, _properties: &mut Properties) -> Result<()> {
        Ok(())
    }
}

impl<T: AsRef<[u8]> + Send + Sync + 'static> Reader for Cursor<T> {
    fn read_at(&self, _: &Call, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        let content = self.get_ref().as_ref();
        let rest = usize::try_from(offset).ok().and_then(|offset| content.get(offset..));
        let rest = rest.unwrap_or_default();
        let len = rest.len().min(buffer.len());
        buffer[..len].copy_from_slice(&rest[..len]);
        Ok(len)
    }
}

/// One range of [`Reader::read_ranges`].
#[derive(Debug)]
#[non_exhaustive]
pub struct ReadRange<'a> {
    /// Where in the file to start.
    pub offset: u64,
    /// Where the bytes go.
    pub buffer: &'a mut [u8],
    /// How many were read. The reader sets it.
    pub filled: usize,
}

impl<'a> ReadRange<'a> {
    /// Asks for `buffer` to be filled from `offset`.
    pub fn new(offset: u64, buffer: &'a mut [u8]) -> Self {
        Self { offset, buffer, filled: 0 }
    }
}

/// A file that is open for writing. It ends in `commit` or `abort`; once another method has failed,
/// only `abort` is called. A writer that a forked child inherits is never called or dropped there.
pub trait Writer: Send + 'static {
    /// Adds all of `bytes` to the end of the file.
    fn write(&mut self, call: &Call, bytes: &[u8]) -> Result<()>;

    /// The offset at which the next byte will land.
    fn tell(&mut self, call: &Call) -> Result<u64>;

    /// Finishes the file. A failure leaves things as `abort` would, unless all that failed was making
    /// the finished file durable.
    fn commit(self: Box<Self>, call: &Call, durability: Durability) -> Result<()>;

    /// Undoes the modes create-new and replace; the others keep what was already visible. It runs to
    /// its end even if the call is cancelled. By default it drops the writer.
    fn abort(self: Box<Self>, _call: &Call) -> Result<()> {
        Ok(())
    }

    /// Hands buffered bytes on, so that readers see them where
    /// [`Capabilities::FLUSH`](crate::Capabilities::FLUSH) is declared.
    fn flush(&mut self, _call: &Call) -> Result<()> {
        Ok(())
    }

    /// Flushes, and makes the bytes so far durable.
    fn sync(&mut self, call: &Call) -> Result<()> {
        self.flush(call)
    }

    /// Gives the new file more [`Properties`], as names and values, before the first `write`. If one cannot be
    /// stored: [`Code::InvalidArgument`], none is set, and the writer is still usable. An empty list asks whether any
    /// can be.
    fn set_properties(&mut self, _call: &Call, _properties: &[(&str, &str)]) -> Result<()> {
        unimplemented()
    }

    /// Says that the file is the moved copy of `source`, in the replace mode and before the first `write`. It gets
    /// that mode and time before it shows, as far as they are stored. With [`OnExisting::Fail`], the commit is
    /// [`Code::AlreadyExists`] if the path is taken by then, as nearly at once as the storage allows. Fallback: the
    /// host looks before it writes, and sets the metadata afterwards.
    fn inherit(&mut self, _call: &Call, _source: &Metadata, _existing: OnExisting) -> Result<()> {
        unimplemented()
    }

    /// As `commit`, and describes the version that it made, whatever the path names by now. A move tells its own
    /// files from other people's by that. Given `None`, the host asks `stat`.
    fn commit_described(
        self: Box<Self>,
        call: &Call,
        durability: Durability,
    ) -> Result<Option<Metadata>> {
        self.commit(call, durability).map(|()| None)
    }

    /// Makes the commit depend on what the path names by then, in the replace mode and before the first `write`.
    /// Anything but the version in `expected` is [`Code::Aborted`]. Given `None`, anything at all is
    /// [`Code::AlreadyExists`]. Fallback: the host looks just before it commits.
    fn expect_version(&mut self, _call: &Call, _expected: Option<&Metadata>) -> Result<()> {
        unimplemented()
    }
}

/// Whether a finished file must survive a power cut.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Durability {
    /// The system writes it out when it sees fit.
    #[default]
    Eventual,
    /// The file and its name are on stable storage when the call returns. About 20 times slower on
    /// small local files.
    Durable,
}

/// What opening for writing does to the path. A mode that is added later reaches only the plugins that
/// declare a capability for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum WriteMode {
    /// Creates the file, or empties it.
    Truncate,
    /// Creates the file. If the path exists, opening or at the latest `commit` fails.
    CreateNew,
    /// Creates the file, or adds to its end.
    Append,
    /// Leaves the path as it is until `commit`, which swaps in the new content at once.
    Replace,
}

/// How to open a file for writing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct WriteOptions {
    /// What opening does to the path.
    pub mode: WriteMode,
    /// The exact permission bits of a new file. An existing file keeps its own.
    pub permissions: Option<u32>,
    /// How many bytes will probably be written. It may be wrong.
    pub size_hint: Option<u64>,
}

impl WriteOptions {
    /// Options with the usual permissions and no size hint.
    pub fn new(mode: WriteMode) -> Self {
        Self { mode, permissions: None, size_hint: None }
    }

    /// Sets the permission bits of a new file.
    pub fn with_permissions(self, permissions: impl Into<Option<u32>>) -> Self {
        Self { permissions: permissions.into(), ..self }
    }

    /// Sets how many bytes will probably be written.
    pub fn with_size_hint(self, size_hint: impl Into<Option<u64>>) -> Self {
        Self { size_hint: size_hint.into(), ..self }
    }
}

#[doc(hidden)]
impl WriteOptions {
    /// Reads the C form.
    ///
    /// # Safety
    ///
    /// `raw` is null, or as long as it says.
    #[allow(unsafe_code)]
    pub unsafe fn from_raw(raw: *const abi::WriteOptions) -> Result<Self> {
        // SAFETY: the caller's promise.
        let raw = unsafe { ffi::read_request(raw) }?;
        let mode = match raw.mode {
            abi::WRITE_TRUNCATE => WriteMode::Truncate,
            abi::WRITE_CREATE_NEW => WriteMode::CreateNew,
            abi::WRITE_APPEND => WriteMode::Append,
            abi::WRITE_REPLACE => WriteMode::Replace,
            _ => return Err(ffi::unknown_request()),
        };
        let permissions = ffi::permissions_from_raw(raw.permissions)?;
        Ok(Self { mode, permissions, size_hint: Some(raw.size_hint).filter(|size| *size != 0) })
    }

    pub(crate) fn to_raw(self) -> abi::WriteOptions {
        let mut raw = <abi::WriteOptions as abi::Growable>::EMPTY;
        raw.mode = match self.mode {
            WriteMode::Truncate => abi::WRITE_TRUNCATE,
            WriteMode::CreateNew => abi::WRITE_CREATE_NEW,
            WriteMode::Append => abi::WRITE_APPEND,
            WriteMode::Replace => abi::WRITE_REPLACE,
        };
        raw.permissions = ffi::permissions_to_raw(self.permissions);
        raw.size_hint = self.size_hint.unwrap_or(0);
        raw
    }
}

impl From<WriteMode> for WriteOptions {
    fn from(mode: WriteMode) -> Self {
        Self::new(mode)
    }
}

/// The whole content of a file, in read-only memory.
pub struct Region(Box<dyn AsRef<[u8]> + Send + Sync>);

impl Region {
    /// A region that lasts as long as it holds `content`: a mapping, a `Vec` or an `Arc<[u8]>`.
    pub fn new(content: impl AsRef<[u8]> + Send + Sync + 'static) -> Self {
        Self(Box::new(content))
    }

    /// The content.
    ///
    /// # Safety
    ///
    /// Nobody changes or shortens the file while the bytes are borrowed: a mapping would show the
    /// change, or raise `SIGBUS`.
    #[allow(unsafe_code)]
    pub unsafe fn bytes(&self) -> &[u8] {
        (*self.0).as_ref()
    }

    /// Part of the content, for a device to adopt. It keeps the whole region alive.
    ///
    /// # Safety
    ///
    /// As for [`Region::bytes`], for as long as the result, or a tensor made from it, lasts.
    #[allow(unsafe_code)]
    pub unsafe fn share(self: &Arc<Self>, range: Range<usize>) -> Result<HostMemory> {
        struct Part(Arc<Region>, Range<usize>);
        impl AsRef<[u8]> for Part {
            fn as_ref(&self) -> &[u8] {
                &(*self.0.0).as_ref()[self.1.clone()]
            }
        }
        if range.start > range.end || range.end > self.len() {
            let reason = format!("bytes {range:?} are not among the file's {}", self.len());
            return Err(Code::OutOfRange.because(reason));
        }
        Ok(Arc::new(Part(self.clone(), range)))
    }

    /// The length in bytes.
    pub fn len(&self) -> usize {
        (*self.0).as_ref().len()
    }

    /// Whether the file was empty.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

impl std::fmt::Debug for Region {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Region").field("len", &self.len()).finish()
    }
}
