//! What the stores in memory have in common.

use crate::http::{Head, Response};
use std::collections::BTreeMap;
use std::sync::Arc;

pub(crate) const STANDARD: [&str; 5] = [
    "cache-control",
    "content-disposition",
    "content-encoding",
    "content-language",
    "content-type",
];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Object {
    pub content: Arc<Vec<u8>>,
    /// By the name of a standard header, or by `meta-` and the user's own name.
    pub properties: BTreeMap<String, String>,
}

/// What another client can do to a store.
pub trait Objects: Sync {
    /// Puts an object or deletes one, and gives the one that was there.
    fn swap(&self, key: &str, object: Option<Object>) -> Option<Object>;

    fn all(&self) -> BTreeMap<String, Object>;

    fn put(&self, key: &str, content: impl Into<Vec<u8>>)
    where
        Self: Sized,
    {
        self.swap(key, Some(Object::new(content)));
    }

    fn keys(&self) -> Vec<String> {
        self.all().into_keys().collect()
    }

    fn content(&self, key: &str) -> Arc<Vec<u8>> {
        self.all()[key].content.clone()
    }
}

impl Object {
    pub fn new(content: impl Into<Vec<u8>>) -> Self {
        Self { content: Arc::new(content.into()), ..Self::default() }
    }

    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.properties.insert(name.into(), value.into());
        self
    }

    /// `text` as gzip, and marked so.
    pub fn gzipped(text: &[u8]) -> Self {
        let (header, packed) =
            (b"\x1f\x8b\x08\0\0\0\0\0\0\xff", miniz_oxide::deflate::compress_to_vec(text, 6));
        let trailer = [crc32fast::hash(text), text.len() as u32].map(u32::to_le_bytes).concat();
        Self::new([&header[..], &packed, &trailer].concat()).with("content-encoding", "gzip")
    }

    /// The text of what `gzipped` made.
    pub(crate) fn unpacked(&self) -> Option<Vec<u8>> {
        self.properties.get("content-encoding").filter(|coding| *coding == "gzip")?;
        miniz_oxide::inflate::decompress_to_vec(self.content.get(10..)?).ok()
    }

    /// With the properties in a request's headers. `vendor` is such as `x-amz-`.
    pub(crate) fn described_by(request: &Head, vendor: &str, content: Vec<u8>) -> Self {
        request.headers.iter().fold(Self::new(content), |object, (name, value)| {
            match name.strip_prefix(vendor).filter(|name| name.starts_with("meta-")) {
                Some(own) => object.with(own, value),
                None if STANDARD.contains(&&**name) => object.with(name, value),
                None => object,
            }
        })
    }

    pub(crate) fn describe(&self, vendor: &str, response: Response) -> Response {
        self.properties.iter().fold(response, |response, (name, value)| {
            response.with(
                &format!("{}{name}", if name.starts_with("meta-") { vendor } else { "" }),
                value,
            )
        })
    }
}

/// The names after `after`, each with whether it is a common prefix, and whether more follow.
pub(crate) fn page<T>(
    objects: &BTreeMap<String, T>,
    [prefix, delimiter, after]: [String; 3],
    limit: usize,
) -> (Vec<(&str, bool)>, bool) {
    let names = objects.range(prefix.clone().max(after.clone())..).map(|(name, _)| name);
    let rolled_up = names.take_while(|name| name.starts_with(&prefix)).map(|name| {
        match name[prefix.len()..].find('/').filter(|_| !delimiter.is_empty()) {
            Some(slash) => (&name[..=prefix.len() + slash], true),
            None => (&name[..], false),
        }
    });
    let mut found = Vec::new();
    for entry in rolled_up.filter(|(name, _)| **name > *after) {
        if found.last() == Some(&entry) {
            continue;
        } else if found.len() == limit {
            return (found, true);
        }
        found.push(entry);
    }
    (found, false)
}

/// When the first object was described, which is near enough to when any was written.
pub(crate) fn written_at() -> jiff::Timestamp {
    static FIRST: std::sync::OnceLock<jiff::Timestamp> = std::sync::OnceLock::new();
    *FIRST.get_or_init(jiff::Timestamp::now)
}
