//! One scheme, where TensorFlow's contract differs from ours.

use super::pattern;
use crate::interface::{Statistics, clean};
use plugdock::sdk::Path;
use plugdock::{AsUri, Capabilities, Code, Files, Region, Result, Uri};
use std::time::UNIX_EPOCH;

pub(super) struct Scheme {
    /// What TensorFlow calls it.
    pub(super) name: String,
    pub(super) scheme: String,
    pub(super) files: Files,
}

impl Scheme {
    /// A local path is cleaned, and loses its scheme, as in TensorFlow's own filesystem. Any other is left as it
    /// is, since each byte of an object's key counts.
    pub(super) fn translate(&self, uri: &[u8]) -> Vec<u8> {
        match uri.uri_parts() {
            (Some(_), []) if self.scheme == "file" => b"/".into(),
            (Some(_), path @ [b'/', ..]) if self.scheme == "file" => clean(path),
            _ => uri.into(),
        }
    }

    /// What a translated name means to the host. It is never in another scheme.
    pub(super) fn uri(&self, translated: &[u8]) -> Uri {
        match translated.uri_parts() {
            (None, path) if self.scheme == "file" => Uri::new(Path::new(path).as_std()),
            (_, path) => Uri::new([self.scheme.as_bytes(), b"://", path].concat()),
        }
    }

    pub(super) fn stat(&self, path: &[u8]) -> Result<Statistics> {
        let metadata = self.files.stat(self.uri(path))?;
        let modified_ns =
            metadata.modified().map_or(0, |time| match time.duration_since(UNIX_EPOCH) {
                Ok(after) => after.as_nanos().try_into().unwrap_or(i64::MAX),
                Err(before) => -before.duration().as_nanos().try_into().unwrap_or(i64::MAX),
            });
        // TensorFlow reads as many bytes as this says, so a file of unknown size must not pass for empty.
        let size = match metadata.size() {
            None if metadata.is_file() => {
                std::io::copy(&mut self.files.open(self.uri(path))?, &mut std::io::sink())?
            }
            size => size.unwrap_or(0),
        };
        Ok(Statistics { length: size as i64, modified_ns, is_directory: metadata.is_dir().into() })
    }

    pub(super) fn map(&self, path: &[u8]) -> Result<Region> {
        let region = Some(self.files.map(self.uri(path))?).filter(|region| !region.is_empty());
        region.ok_or_else(|| {
            Code::InvalidArgument.because(format!("cannot map {}: it is empty", self.uri(path)))
        })
    }

    /// Also of a directory, and on a store by copying.
    pub(super) fn rename(&self, from: &[u8], to: &[u8]) -> Result<()> {
        if from == to {
            self.stat(from).map(drop)
        } else {
            self.files.move_path(self.uri(from), self.uri(to))
        }
    }

    /// The files and directories that a recursive delete has left. One that could not start counts as a directory.
    pub(super) fn count_left(&self, path: &[u8]) -> (u64, u64) {
        let (uri, mut files, mut directories) = (self.uri(path), 0, 1);
        match self.files.stat_link(&uri) {
            Ok(found) if !found.is_dir() => return (1, 0),
            // What cannot be listed cannot be counted.
            Ok(_) => drop(self.files.walk(&uri, |entry| {
                *if entry.metadata.is_dir() { &mut directories } else { &mut files } += 1;
                Ok(())
            })),
            Err(_) => {}
        }
        (files, directories)
    }

    /// TensorFlow does not translate a pattern, and uses the matches as they are.
    pub(super) fn glob(&self, pattern: &[u8]) -> Result<Vec<Vec<u8>>> {
        let given = self.uri(&self.translate(pattern));
        if !self.files.capabilities(&given)?.contains(Capabilities::LIST) {
            // On the web, `?` starts a query.
            return Ok(self.files.exists(&given)?.then(|| pattern.into()).into_iter().collect());
        }
        let path = given.path();
        // The URI that a wrapper has in braces is never a pattern.
        let start = path
            .split_nested()
            .map_or(0, |(_, rest)| path.as_bytes().len() - rest.as_bytes().len());
        let (literal, rest) = path.as_bytes().split_at(start);
        let found = self
            .files
            .glob([self.scheme.as_bytes(), b"://", literal, &pattern::ours(rest)].concat())?;
        Ok(found
            .iter()
            .map(|entry| [self.name.as_bytes(), b"://", entry.uri.path().as_bytes()].concat())
            .collect())
    }

    pub(super) fn flush_caches(&self) -> Result<()> {
        self.files.flush_caches(format!("{}:///", self.scheme))
    }
}
