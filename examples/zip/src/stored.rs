//! A member's bytes as the archive holds them.

use plugdock_sdk::{Call, Code, Error, Reader, Result};

pub(crate) fn damaged(how: &str) -> Error {
    Code::DataLoss.because(format!("the archive is damaged: {how}"))
}

pub(crate) struct Stored {
    pub(crate) archive: Box<dyn Reader>,
    pub(crate) start: u64,
    pub(crate) len: u64,
}

impl Stored {
    pub(crate) fn read_exact(&self, call: &Call, offset: u64, buffer: &mut [u8]) -> Result<()> {
        let is_inside = offset.saturating_add(buffer.len() as u64) <= self.len;
        match is_inside
            && self.archive.read_at(call, self.start.saturating_add(offset), buffer)?
                == buffer.len()
        {
            true => Ok(()),
            false => Err(damaged("a member is cut off")),
        }
    }
}
