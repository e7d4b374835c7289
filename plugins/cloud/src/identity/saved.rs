//! Reading credential files, however an editor has saved them. The vendors' libraries take only clean UTF-8.

use crate::threads;
use std::io::{self, Read};

const MAX_LEN: u64 = 16 << 20;

/// What is not text, such as a certificate, stays as it is.
pub(super) async fn read(path: &str) -> io::Result<Vec<u8>> {
    let bytes = raw(path).await?;
    Ok(match text_of(&bytes) {
        (text, false) => text.into(),
        (_, true) => bytes,
    })
}

/// One of Amazon's files. A comment in a legacy encoding does no harm there.
pub(super) async fn read_ini(path: &str) -> io::Result<String> {
    Ok(plain_ini(&text_of(&raw(path).await?).0))
}

async fn raw(path: &str) -> io::Result<Vec<u8>> {
    let (path, mut bytes) = (path.to_owned(), Vec::new());
    // It may be a pipe, which can keep a reader waiting.
    let read =
        move || std::fs::File::open(path)?.take(MAX_LEN + 1).read_to_end(&mut bytes).map(|_| bytes);
    let bytes = threads::on_own_thread(read).await??;
    match bytes.len() as u64 {
        ..=MAX_LEN => Ok(bytes),
        _ => Err(io::Error::other("it is larger than the limit of 16 MiB")),
    }
}

/// Also says whether any bytes were not text.
fn text_of(bytes: &[u8]) -> (String, bool) {
    let (text, _, has_errors) = encoding_rs::UTF_8.decode(bytes);
    (text.replace("\r\n", "\n").replace('\r', "\n"), has_errors)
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
