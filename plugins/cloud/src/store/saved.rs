//! Reading credential files, however an editor has saved them. The vendors' libraries take only clean UTF-8, and pass
//! over a file that they cannot parse, to whatever credentials come next.

use reqsign_core::{Error, FileRead, Result};
use std::io::Read;

const MAX_LEN: u64 = 16 << 20;

#[derive(Debug)]
pub(super) struct AsSaved;

impl FileRead for AsSaved {
    async fn file_read(&self, path: &str) -> Result<Vec<u8>> {
        let (name, mut bytes) = (path.to_owned(), Vec::new());
        let read = move || {
            std::fs::File::open(name)?.take(MAX_LEN + 1).read_to_end(&mut bytes).map(|_| bytes)
        };
        match tokio::task::spawn_blocking(read).await.map_err(std::io::Error::other).flatten() {
            Ok(bytes) if bytes.len() as u64 <= MAX_LEN => Ok(cleaned(bytes)),
            Ok(_) => {
                Err(Error::config_invalid(format!("{path} is larger than the limit of 16 MiB")))
            }
            Err(error) => Err(Error::unexpected(format!("cannot read {path}: {error}"))),
        }
    }
}

/// What is not text, such as a certificate, stays as it is.
fn cleaned(bytes: Vec<u8>) -> Vec<u8> {
    let (encoding, mark) =
        encoding_rs::Encoding::for_bom(&bytes).unwrap_or((encoding_rs::UTF_8, 0));
    let (text, has_errors) = encoding.decode_without_bom_handling(&bytes[mark..]);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let mut lines = text
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with(['#', ';']));
    match lines.next() {
        // A comment in a legacy encoding does no harm there.
        Some(first) if first.starts_with('[') => plain_ini(&text).into(),
        _ if has_errors => bytes,
        _ => text.into(),
    }
}

/// As Amazon's own tools read their files: a key ignores case, and a line continues the value above it only if it is
/// indented further than that one's key.
fn plain_ini(text: &str) -> String {
    let (mut plain, mut key_indent) = (String::new(), None);
    for line in text.lines() {
        let (indent, line) = (line.len() - line.trim_start().len(), line.trim());
        plain += &match line.split_once('=') {
            _ if line.is_empty() || line.starts_with(['#', ';']) => continue,
            _ if key_indent.is_some_and(|key_indent| indent > key_indent) => format!("  {line}\n"),
            _ if line.starts_with('[') => {
                key_indent = None;
                let name = line[1..].split(']').next().unwrap_or_default().replace('"', "");
                match name.split_whitespace().collect::<Vec<_>>()[..] {
                    ["profile", "default"] => "[default]\n".into(),
                    ref words => format!("[{}]\n", words.join(" ")),
                }
            }
            Some((key, value)) => {
                key_indent = Some(indent);
                format!("{}={value}\n", key.to_ascii_lowercase())
            }
            None => format!("{line}\n"),
        };
    }
    plain
}
