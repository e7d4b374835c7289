//! The secret that a client shows a server.

use plugdock::{Code, Error, Result, Uri};
use std::io::Read;
use std::path::Path;
use subtle::ConstantTimeEq;
use tonic::metadata::{AsciiMetadataValue, MetadataMap};

const HEADER: &str = "authorization";
const LENGTHS: std::ops::RangeInclusive<usize> = 16..=4096;

#[derive(Clone)]
pub(crate) struct Token(AsciiMetadataValue);

impl Token {
    /// White space around it, and a byte order mark, are not part of it.
    pub(crate) fn new(text: &str) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}').trim();
        let is_valid =
            LENGTHS.contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_graphic());
        let mut value: AsciiMetadataValue = format!("Bearer {text}").parse().ok().filter(|_| is_valid).ok_or_else(|| {
            Code::InvalidArgument.because(format!(
                "a token has from {} to {} printable ASCII characters and no space; `openssl rand -hex 32` makes one",
                LENGTHS.start(),
                LENGTHS.end()
            ))
        })?;
        value.set_sensitive(true);
        Ok(Self(value))
    }

    pub(crate) fn read(path: &Path) -> Result<Self> {
        let mut bytes = Vec::new();
        let read = std::fs::File::open(path)
            .and_then(|file| file.take(4 * *LENGTHS.end() as u64).read_to_end(&mut bytes));
        // Of a file in UTF-16, this leaves the ASCII.
        if let [0xff, 0xfe, rest @ ..] | [0xfe, 0xff, rest @ ..] = &bytes[..] {
            bytes = rest.iter().copied().filter(|byte| *byte != 0).collect();
        }
        let token =
            read.map_err(Error::from).and_then(|_| Self::new(&String::from_utf8_lossy(&bytes)));
        token.map_err(|error| {
            error.context(format_args!("cannot use the token in {}", Uri::new(path)))
        })
    }

    pub(crate) fn add_to(&self, metadata: &mut MetadataMap) {
        metadata.insert(HEADER, self.0.clone());
    }

    pub(crate) fn is_in(&self, metadata: &MetadataMap) -> bool {
        metadata.get(HEADER).is_some_and(|shown| shown.as_bytes().ct_eq(self.0.as_bytes()).into())
    }
}
