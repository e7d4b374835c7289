//! How much a storage holds.

use plugdock_abi::{self as abi, Growable};

/// How much a storage holds, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Space {
    /// What is stored now.
    pub used: u64,
    /// The most that it can hold, or 0 if it has no limit.
    pub total: u64,
    /// What the caller may still add, if there is a limit.
    pub available: u64,
}

impl Space {
    /// A storage that has no limit.
    pub fn new(used: u64) -> Self {
        Self { used, total: 0, available: 0 }
    }

    /// Sets the most that it can hold, and what the caller may still add.
    pub fn with_limit(self, total: u64, available: u64) -> Self {
        Self { total, available, ..self }
    }

    pub(crate) fn to_raw(self) -> abi::Space {
        let mut raw = abi::Space::EMPTY;
        (raw.used, raw.total, raw.available) = (self.used, self.total, self.available);
        raw
    }
}
