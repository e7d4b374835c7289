//! What a filesystem tells about a file.

use crate::{Code, Result};
use plugdock_abi::{self as abi, Growable};
use std::fmt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

const KNOWN: u32 = abi::KNOWN_SIZE | abi::KNOWN_MODIFIED | abi::KNOWN_MODE | abi::KNOWN_IDENTITY;

/// What a path names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// A regular file, or an object.
    File,
    /// A directory, or a prefix of objects.
    Directory,
    /// A symbolic link.
    Link,
    /// A device, a pipe or a socket.
    Other,
}

/// A [`Kind`] and, each where known, a size, a modification time, a mode, an identity and a version.
#[derive(Clone, Copy)]
pub struct Metadata(pub(crate) abi::Metadata);

impl Metadata {
    /// Metadata of which only the kind is known.
    pub fn new(kind: Kind) -> Self {
        let mut raw = abi::Metadata::EMPTY;
        raw.kind = match kind {
            Kind::File => abi::KIND_FILE,
            Kind::Directory => abi::KIND_DIRECTORY,
            Kind::Link => abi::KIND_LINK,
            Kind::Other => abi::KIND_OTHER,
        };
        Self(raw)
    }

    /// A file of `size` bytes.
    pub fn file(size: u64) -> Self {
        Self::new(Kind::File).with_size(size)
    }

    /// A directory.
    pub fn directory() -> Self {
        Self::new(Kind::Directory)
    }

    /// Sets the length in bytes.
    pub fn with_size(mut self, size: u64) -> Self {
        self.0.known |= abi::KNOWN_SIZE;
        self.0.size = size;
        self
    }

    /// Sets the modification time.
    pub fn with_modified(mut self, time: SystemTime) -> Self {
        let nanos = match time.duration_since(UNIX_EPOCH) {
            Ok(after) => after.as_nanos() as i128,
            Err(before) => -(before.duration().as_nanos() as i128),
        };
        self.0.known |= abi::KNOWN_MODIFIED;
        self.0.modified_seconds = nanos.div_euclid(1_000_000_000) as i64;
        self.0.modified_nanos = nanos.rem_euclid(1_000_000_000) as u32;
        self
    }

    /// Sets the permission bits; those above `0o7777` are dropped.
    pub fn with_mode(mut self, mode: u32) -> Self {
        self.0.known |= abi::KNOWN_MODE;
        self.0.mode = mode & 0o7777;
        self
    }

    /// Sets a value that is equal for two paths only if they are one file, across all instances of
    /// the plugin. It lets the host refuse to copy a file onto itself, so a wrapper passes it on.
    pub fn with_identity(mut self, identity: [u64; 2]) -> Self {
        self.0.known |= abi::KNOWN_IDENTITY;
        self.0.identity = identity;
        self
    }

    /// Sets a token that changes when the content does. One of more than 64 bytes is hashed.
    pub fn with_version(mut self, version: impl AsRef<[u8]>) -> Self {
        let version = version.as_ref();
        if version.len() > abi::VERSION_MAX {
            // FNV-1a. A token may be stored, so it must not change with Rust's release as its own hasher may.
            let hash =
                version.iter().fold(0x6c62272e07bb014262b821756295c58d_u128, |hash, byte| {
                    (hash ^ u128::from(*byte)).wrapping_mul(0x1000000000000000000013b)
                });
            return self.with_version(format!("{hash:032x}-{}", version.len()));
        }
        self.0.version[..version.len()].copy_from_slice(version);
        self.0.version_len = version.len();
        self
    }

    /// What the path names.
    pub fn kind(&self) -> Kind {
        match self.0.kind {
            abi::KIND_FILE => Kind::File,
            abi::KIND_DIRECTORY => Kind::Directory,
            abi::KIND_LINK => Kind::Link,
            _ => Kind::Other,
        }
    }

    /// Whether it is a regular file.
    pub fn is_file(&self) -> bool {
        self.kind() == Kind::File
    }

    /// Whether it is a directory.
    pub fn is_dir(&self) -> bool {
        self.kind() == Kind::Directory
    }

    /// The length in bytes.
    pub fn size(&self) -> Option<u64> {
        self.known(abi::KNOWN_SIZE, self.0.size)
    }

    /// The modification time.
    pub fn modified(&self) -> Option<SystemTime> {
        let seconds = self.known(abi::KNOWN_MODIFIED, self.0.modified_seconds)?;
        let whole = Duration::from_secs(seconds.unsigned_abs());
        let second =
            if seconds < 0 { UNIX_EPOCH.checked_sub(whole) } else { UNIX_EPOCH.checked_add(whole) };
        second?.checked_add(Duration::from_nanos(self.0.modified_nanos.into()))
    }

    /// The permission bits.
    pub fn mode(&self) -> Option<u32> {
        self.known(abi::KNOWN_MODE, self.0.mode & 0o7777)
    }

    /// See [`Metadata::with_identity`].
    pub fn identity(&self) -> Option<[u64; 2]> {
        self.known(abi::KNOWN_IDENTITY, self.0.identity)
    }

    /// See [`Metadata::with_version`].
    pub fn version(&self) -> Option<&[u8]> {
        Some(&self.0.version[..self.0.version_len]).filter(|version| !version.is_empty())
    }

    /// Whether two descriptions of one path can be of the same content. The version tokens decide if both have one.
    /// Otherwise all that both know must agree, but for the mode.
    pub fn is_same_version(&self, other: &Self) -> bool {
        fn agree<T: PartialEq>(one: Option<T>, other: Option<T>) -> bool {
            one.zip(other).is_none_or(|(one, other)| one == other)
        }
        self.kind() == other.kind()
            && agree(self.size(), other.size())
            && match self.version().zip(other.version()) {
                Some((ours, theirs)) => ours == theirs,
                None => {
                    agree(self.modified(), other.modified())
                        && agree(self.identity(), other.identity())
                }
            }
    }

    /// The C form.
    pub fn to_raw(&self) -> abi::Metadata {
        self.0
    }

    fn known<T>(&self, bit: u32, value: T) -> Option<T> {
        (self.0.known & bit != 0).then_some(value)
    }

    /// A copy, for one that was only just written. Loading several fields at once would stall the processor until
    /// their stores were done, for longer than the rest of a call takes.
    #[inline(always)]
    #[allow(unsafe_code)]
    pub(crate) fn by_fields(&self) -> Self {
        let mut copy = *self;
        macro_rules! singly {
            ($($field:ident)*) => {$(
                // SAFETY: it is a reference.
                copy.0.$field = unsafe { std::ptr::read_volatile(&self.0.$field) };
            )*};
        }
        singly!(struct_size kind known size modified_seconds modified_nanos mode identity version_len);
        copy.0.version = [0; abi::VERSION_MAX];
        if copy.0.version_len != 0 {
            copy.0.version = *std::hint::black_box(&self.0.version);
        }
        copy
    }

    /// Checks what the other side of the ABI wrote.
    #[doc(hidden)]
    #[inline]
    pub fn from_raw(raw: abi::Metadata) -> Result<Self> {
        let mut metadata = Self(raw);
        metadata.check().map(|()| metadata)
    }

    /// As `from_raw`, in place.
    #[inline]
    pub(crate) fn check(&mut self) -> Result<()> {
        let fault = if self.0.kind == 0 {
            "the metadata has no kind"
        } else if self.0.version_len > abi::VERSION_MAX {
            "the metadata's version is longer than its field"
        } else if self.0.modified_nanos >= 1_000_000_000 {
            "the metadata's nanoseconds are a second or more"
        } else {
            // A newer side's fields were cut off, so passing its bits on would claim them.
            if self.0.struct_size != size_of::<abi::Metadata>() || self.0.known & !KNOWN != 0 {
                (self.0.struct_size, self.0.known) =
                    (size_of::<abi::Metadata>(), self.0.known & KNOWN);
            }
            return Ok(());
        };
        Err(Code::Internal.because(fault))
    }
}

impl PartialEq for Metadata {
    fn eq(&self, other: &Self) -> bool {
        let fields = |m: &Self| (m.kind(), m.size(), m.modified(), m.mode(), m.identity());
        fields(self) == fields(other) && self.version() == other.version()
    }
}

impl Eq for Metadata {}

impl fmt::Debug for Metadata {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Metadata")
            .field("kind", &self.kind())
            .field("size", &self.size())
            .field("modified", &self.modified())
            .field("mode", &self.mode())
            .field("identity", &self.identity())
            .field("version", &self.version().map(crate::Path::new))
            .finish()
    }
}
