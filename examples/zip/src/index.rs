//! An archive's list of members. Directories need no entries of their own: they are the starts of names.

use plugdock_sdk::{Call, Code, Error, Metadata, Path, Reader, Result, log};
use rawzip::{CompressionMethod, ErrorKind, ReaderAt, ZipLocator};
use std::collections::BTreeMap;

#[derive(Clone, Copy)]
pub(crate) struct Record {
    pub(crate) header_offset: u64,
    pub(crate) stored_len: u64,
    pub(crate) len: u64,
    pub(crate) crc: u32,
    pub(crate) method: CompressionMethod,
    pub(crate) is_encrypted: bool,
}

pub(crate) enum Found {
    File(Record),
    Directory,
}

impl Found {
    pub(crate) fn metadata(&self) -> Metadata {
        match self {
            Self::File(record) => {
                Metadata::file(record.len).with_version(format!("{:08x}", record.crc))
            }
            Self::Directory => Metadata::directory(),
        }
    }
}

/// By name. A directory's own entry ends in a slash.
pub(crate) struct Index(BTreeMap<Vec<u8>, Record>);

/// The archive, for the length of one call.
struct Source<'a>(&'a Call<'a>, &'a dyn Reader);

impl ReaderAt for Source<'_> {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> std::io::Result<usize> {
        Ok(self.0.check().and_then(|()| self.1.read_at(self.0, offset, buffer))?)
    }
}

fn unreadable(error: rawzip::Error) -> Error {
    match error.into_kind() {
        ErrorKind::IO(error) => error.into(),
        other => {
            Code::DataLoss.because(format!("it is not a zip archive, or a damaged one: {other}"))
        }
    }
}

fn tidy(path: Path) -> Vec<u8> {
    path.segments().filter(|segment| *segment != b".").collect::<Vec<_>>().join(&b'/')
}

impl Index {
    pub(crate) fn read(call: &Call, file: &dyn Reader, size: u64) -> Result<Self> {
        let mut buffer = vec![0; rawzip::MAX_CENTRAL_DIRECTORY_RECORD_SIZE];
        let archive = ZipLocator::new()
            .locate_in_reader(Source(call, file), &mut buffer, size)
            .map_err(|(_, error)| unreadable(error))?;
        let (mut entries, mut records) = (archive.entries(&mut buffer), BTreeMap::new());
        while let Some(entry) = entries.next_entry().map_err(unreadable)? {
            let given = Path::new(entry.file_path().as_bytes());
            let name = tidy(given);
            if given.segments().any(|segment| segment == b"..") {
                log::warn!(
                    "the member {given:?} is left out, since its name leads out of the archive"
                );
            } else if !name.is_empty() {
                let record = Record {
                    header_offset: entry.local_header_offset(),
                    stored_len: entry.compressed_size_hint(),
                    len: entry.uncompressed_size_hint(),
                    crc: entry.crc32(),
                    method: entry.compression_method(),
                    is_encrypted: entry.flags().is_encrypted(),
                };
                records
                    .insert(if entry.is_dir() { Path::new(&name).join("") } else { name }, record);
            }
        }
        Ok(Self(records))
    }

    pub(crate) fn find(&self, path: Path) -> Result<Found> {
        let name = tidy(path);
        let prefix = Path::new(&name).join("");
        if let Some(record) = self.0.get(&name) {
            Ok(Found::File(*record))
        } else if name.is_empty()
            || self
                .0
                .range(prefix.clone()..)
                .next()
                .is_some_and(|(other, _)| other.starts_with(&prefix))
        {
            Ok(Found::Directory)
        } else if (0..name.len()).any(|end| name[end] == b'/' && self.0.contains_key(&name[..end]))
        {
            Err(Code::FailedPrecondition.because("the path passes through a file"))
        } else {
            Err(Code::NotFound.because("the archive has no such member"))
        }
    }

    pub(crate) fn children(&self, path: Path) -> Result<impl Iterator<Item = (&[u8], Found)>> {
        let Found::Directory = self.find(path)? else {
            return Err(Code::FailedPrecondition.because("it is not a directory"));
        };
        let prefix = Path::new(&tidy(path)).join("");
        // The least name after a given one is that name and a zero.
        let mut next = [&prefix[..], b"\0"].concat();
        Ok(std::iter::from_fn(move || {
            let (name, record) = self.0.range(std::mem::take(&mut next)..).next()?;
            let rest = name.strip_prefix(&prefix[..])?;
            let slash = rest.iter().position(|byte| *byte == b'/');
            let child = &rest[..slash.unwrap_or(rest.len())];
            // `0` comes after `/`, so this skips all that is in a subdirectory.
            next = [&prefix[..], child, if slash.is_some() { b"0" } else { b"\0" }].concat();
            Some((child, if slash.is_some() { Found::Directory } else { Found::File(*record) }))
        }))
    }
}
