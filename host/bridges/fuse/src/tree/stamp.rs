//! Metadata in a third of its size, since a walk leaves the kernel with a node for each name.

use plugdock::{Kind, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::num::NonZeroU64;
use std::time::SystemTime;

#[derive(Clone, Copy)]
pub(crate) struct Stamp {
    pub(crate) kind: Kind,
    has_size: bool,
    size: u64,
    pub(crate) mode: Option<u16>,
    pub(crate) modified: Option<SystemTime>,
    /// A hash of the version token or, if there is none, of the identity.
    mark: Option<NonZeroU64>,
    has_token: bool,
}

fn hash(value: impl Hash) -> Option<NonZeroU64> {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    NonZeroU64::new(hasher.finish() | 1)
}

fn agree<T: PartialEq>(one: Option<T>, other: Option<T>) -> bool {
    one.zip(other).is_none_or(|(one, other)| one == other)
}

impl Stamp {
    pub(crate) fn of(metadata: &Metadata) -> Self {
        Self {
            kind: metadata.kind(),
            has_size: metadata.size().is_some(),
            size: metadata.size().unwrap_or(0),
            mode: metadata.mode().map(|mode| mode as u16),
            modified: metadata.modified(),
            mark: metadata.version().and_then(hash).or_else(|| hash(metadata.identity()?)),
            has_token: metadata.version().is_some(),
        }
    }

    pub(crate) fn size(&self) -> Option<u64> {
        self.has_size.then_some(self.size)
    }

    /// Whether a change that keeps the size would show.
    pub(crate) fn tells_versions_apart(&self) -> bool {
        self.has_token || self.modified.is_some()
    }

    /// As `Metadata::is_same_version`, but a directory stays the same one whatever happens in it.
    pub(crate) fn is_same_version(&self, other: &Self) -> bool {
        let is_same_content = match (self.has_token, other.has_token) {
            (true, true) => self.mark == other.mark,
            (false, false) => agree(self.mark, other.mark) && agree(self.modified, other.modified),
            _ => agree(self.modified, other.modified),
        };
        self.kind == other.kind
            && (self.kind == Kind::Directory || is_same_content && agree(self.size(), other.size()))
    }

    /// Takes over all that a later description of the same version knows.
    pub(crate) fn absorb(&mut self, later: &Self) {
        if later.has_size {
            (self.has_size, self.size) = (true, later.size);
        }
        if later.has_token || self.mark.is_none() {
            (self.has_token, self.mark) = (later.has_token, later.mark);
        }
        (self.mode, self.modified) = (later.mode.or(self.mode), later.modified.or(self.modified));
    }
}
