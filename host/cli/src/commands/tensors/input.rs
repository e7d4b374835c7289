//! The file that is summarised, which is read from its start to its end.

use crate::operands::is_dash;
use crate::stdin::Stdin;
use plugdock::{File, Files, Result, Uri};

pub(super) enum Input {
    File(File),
    Standard { stdin: Stdin, position: u64 },
}

impl Input {
    pub(super) fn open(files: &Files, uri: &Uri) -> Result<Self> {
        match is_dash(uri) {
            true => Ok(Self::Standard { stdin: Stdin::new()?, position: 0 }),
            false => files.open(uri).map(Self::File),
        }
    }

    pub(super) fn size(&self) -> Result<Option<u64>> {
        match self {
            Self::File(file) => Ok(file.stat()?.size()),
            Self::Standard { .. } => Ok(None),
        }
    }

    /// Fills the buffer unless the input ends. No read may start before the end of the last one.
    pub(super) fn read_at(&mut self, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        let (stdin, position) = match self {
            Self::File(file) => return file.read_at(offset, buffer),
            Self::Standard { stdin, position } => (stdin, position),
        };
        let (mut passed, mut filled) = (vec![0; (offset - *position).min(64 << 10) as usize], 0);
        while filled < buffer.len() {
            let count = match offset.saturating_sub(*position).min(passed.len() as u64) as usize {
                0 => stdin.read(&mut buffer[filled..]).inspect(|count| filled += count)?,
                gap => stdin.read(&mut passed[..gap])?,
            };
            *position += count as u64;
            if count == 0 {
                break;
            }
        }
        Ok(filled)
    }
}
