//! From a file to a registered plugin: discover, read the manifest, check it, load, check the tables.

mod discover;
mod elf;
mod library;
mod manifest;
mod manifest_rules;
mod registry;
mod table_rules;

pub(crate) use discover::discover;
pub use discover::{containing_file, search_path};
pub use elf::symbols;
pub use library::Format;
pub(crate) use library::Library;
pub use manifest::{Manifest, OptionInfo, OptionType, TableVersion};
pub(crate) use manifest_rules::{DEVICE_TYPE_RULE, is_device_type, is_identifier, is_scheme};
pub use registry::{Build, Origin, PluginInfo, SkippedFile};
pub(crate) use registry::{Plugin, Registry};

use crate::{Code, Error};
use std::os::unix::ffi::OsStrExt;

/// Which of a plugin's two kinds of offer is meant.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Filesystem,
    Device,
}

impl Role {
    pub(crate) const BOTH: [Self; 2] = [Self::Filesystem, Self::Device];

    /// What its kinds are called.
    pub(crate) fn noun(self) -> &'static str {
        match self {
            Self::Filesystem => "scheme",
            Self::Device => "device type",
        }
    }

    /// The key that gives a named instance its kind.
    pub(crate) fn alias_key(self) -> &'static str {
        match self {
            Self::Filesystem => "scheme",
            Self::Device => "type",
        }
    }
}

/// A path, safe to print.
pub(crate) fn shown(path: &std::path::Path) -> plugdock_sdk::Path<'_> {
    plugdock_sdk::Path::new(path.as_os_str().as_bytes())
}

fn refusal(reason: impl Into<std::borrow::Cow<'static, str>>) -> Error {
    Code::FailedPrecondition.because(reason)
}
