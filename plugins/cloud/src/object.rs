//! Naming objects, and what is known of one.

use crate::settings::Vendor;
use plugdock_sdk::{Code, Error, Metadata, Path, Result};
use sha2::{Digest, Sha256};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// The limit of all three vendors.
const MAX_KEY: usize = 1024;

/// One version of an object.
#[derive(Clone, Default)]
pub(crate) struct Version {
    pub(crate) size: u64,
    /// An ETag or a generation.
    pub(crate) tag: Option<String>,
    pub(crate) modified: Option<SystemTime>,
}

impl Version {
    /// What tells it from other versions of the same size, if anything does.
    pub(crate) fn validator(&self) -> Option<String> {
        self.tag
            .clone()
            .or_else(|| Some(self.modified?.duration_since(UNIX_EPOCH).ok()?.as_secs().to_string()))
    }

    /// The tag as `stat` gives it.
    fn token(&self) -> Option<&str> {
        self.tag.as_deref().map(|tag| tag.trim_matches('"'))
    }

    pub(crate) fn has_token(&self, token: &str) -> bool {
        self.metadata("").version() == Some(token.as_bytes())
    }

    /// Whether the two cannot be one version. Each kind of request tells of it in its own way.
    pub(crate) fn contradicts(&self, other: &Self) -> bool {
        self.size != other.size
            || match (self.token(), other.token()) {
                (Some(ours), Some(theirs)) => ours != theirs,
                (None, None) => self.validator() != other.validator(),
                _ => false,
            }
    }

    pub(crate) fn metadata(&self, url: &str) -> Metadata {
        let identity = digest(&[url]);
        let mut metadata =
            Metadata::file(self.size).with_identity([identity as u64, (identity >> 64) as u64]);
        // Listings have finer times than headers do.
        if let Some(age) = self.modified.and_then(|time| time.duration_since(UNIX_EPOCH).ok()) {
            metadata = metadata.with_modified(UNIX_EPOCH + Duration::from_secs(age.as_secs()));
        }
        self.token().map_or(metadata, |token| metadata.with_version(token))
    }
}

/// It names files in the disk cache, so it must never change.
pub(crate) fn digest(parts: &[&str]) -> u128 {
    let hash = parts
        .iter()
        .fold(Sha256::new(), |hash, part| {
            hash.chain_update((part.len() as u64).to_le_bytes()).chain_update(part)
        })
        .finalize();
    hash[..16].iter().fold(0, |number, byte| number << 8 | u128::from(*byte))
}

/// Splits `bucket/key`.
pub(crate) fn split(path: Path<'_>, vendor: Vendor) -> Result<(&str, &str)> {
    let text = path.to_str()?;
    let (bucket, key) = text.split_once('/').unwrap_or((text, ""));
    // It goes into a URL as it is, perhaps as part of the host's name.
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-$".contains(&byte);
    if bucket.len() > 255
        || !bucket.bytes().all(is_allowed)
        || bucket.bytes().all(|byte| byte == b'.')
    {
        return Err(Code::InvalidArgument.because("it does not start with the name of a bucket"));
    }
    check_key(key, vendor).map(|()| (bucket, key))
}

/// Refuses a key whose URL would lead to another object.
pub(crate) fn check_key(key: &str, vendor: Vendor) -> Result<()> {
    let fault = match key {
        _ if key.len() > MAX_KEY => "is longer than 1024 bytes",
        _ if key.starts_with('/') => "starts with a slash",
        _ if key.contains('\0') => "holds a NUL",
        _ if vendor == Vendor::Azure && key.contains('\\') => {
            "holds a backslash, which Azure takes for a slash"
        }
        _ if key.split('/').any(|segment| matches!(segment, "." | "..")) => {
            "has `.` or `..` for a segment"
        }
        _ => return Ok(()),
    };
    Err(Code::InvalidArgument.because(format!("the key cannot be addressed, since it {fault}")))
}

pub(crate) fn is_prefix(key: &str) -> bool {
    key.is_empty() || key.ends_with('/')
}

/// What the keys in a directory start with.
pub(crate) fn prefix_of(key: &str) -> String {
    if is_prefix(key) { key.into() } else { format!("{key}/") }
}

pub(crate) fn changed() -> Error {
    Code::Aborted.because("the object has changed since it was opened")
}

pub(crate) fn a_directory() -> Error {
    Code::FailedPrecondition.because("it is a directory's name")
}
