//! One open member.

use crate::index::{Found, Record};
use crate::inflate::Inflater;
use crate::stored::{Stored, damaged};
use plugdock_sdk::{Call, Code, Metadata, Reader, Result};
use rawzip::CompressionMethod;
use std::sync::{Mutex, PoisonError};

pub(crate) struct Member {
    record: Record,
    stored: Stored,
    inflater: Option<Mutex<Inflater>>,
    /// How far from the start the bytes have been seen without a gap, and their checksum.
    seen: Mutex<(u64, crc32fast::Hasher)>,
}

impl Member {
    pub(crate) fn open(call: &Call, archive: Box<dyn Reader>, record: Record) -> Result<Self> {
        // Not `Unimplemented`, which asks the host for a fallback.
        let inflater = match record.method {
            _ if record.is_encrypted => {
                return Err(Code::FailedPrecondition.because("it is encrypted"));
            }
            CompressionMethod::STORE => None,
            CompressionMethod::DEFLATE => Some(Mutex::new(Inflater::new(record.len))),
            other => {
                return Err(Code::FailedPrecondition.because(format!(
                    "only deflate is supported, and it is compressed with {other}"
                )));
            }
        };
        // The data follows a header of 30 bytes, which ends in the lengths of two more fields.
        let mut header = [0; 30];
        if archive.read_at(call, record.header_offset, &mut header)? < header.len()
            || !header.starts_with(b"PK\x03\x04")
        {
            return Err(damaged("a member is not where its list says"));
        }
        let field = |at: usize| u64::from(u16::from_le_bytes([header[at], header[at + 1]]));
        let stored = Stored {
            archive,
            start: record.header_offset + 30 + field(26) + field(28),
            len: record.stored_len,
        };
        Ok(Self { record, stored, inflater, seen: Mutex::default() })
    }

    /// A file that is read through from its start fails at its end if its checksum is wrong.
    fn verify(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        let (seen, checksum) = &mut *self.seen.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(fresh) = seen.checked_sub(offset).and_then(|old| bytes.get(old as usize..)) {
            checksum.update(fresh);
            *seen += fresh.len() as u64;
        }
        if *seen == self.record.len && checksum.clone().finalize() != self.record.crc {
            return Err(damaged("a member's checksum is wrong"));
        }
        Ok(())
    }
}

impl Reader for Member {
    fn read_at(&self, call: &Call, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        let len = self.record.len.saturating_sub(offset).min(buffer.len() as u64) as usize;
        let buffer = &mut buffer[..len];
        match &self.inflater {
            _ if len == 0 => {}
            Some(inflater) => inflater.lock().unwrap_or_else(PoisonError::into_inner).read_exact(
                call,
                &self.stored,
                offset,
                buffer,
            )?,
            None => self.stored.read_exact(call, offset, buffer)?,
        }
        self.verify(offset, buffer).map(|()| len)
    }

    fn stat(&self, _: &Call) -> Result<Metadata> {
        Ok(Found::File(self.record).metadata())
    }
}
