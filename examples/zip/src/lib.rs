//! `zip://{ARCHIVE}/PATH`: the files inside a zip archive, which may be at any URI that the host knows.
#![forbid(unsafe_code)]

mod index;
mod inflate;
mod member;
mod stored;

use index::{Found, Index};
use member::Member;
use plugdock_sdk::*;
use std::sync::{Arc, Mutex, PoisonError};

export_plugin!(
    zip,
    Plugin::new("zip", "0.1.0").description("The files inside a zip archive").filesystem(
        &["zip"],
        |call, context| Ok(Box::new(Zip { files: context.files(call)?, recent: Mutex::default() }))
    )
);

/// How many archives' indexes are kept.
const KEPT: usize = 8;

/// An archive's URI, what it was like when it was read, and its index.
type Known = (Vec<u8>, Metadata, Arc<Index>);

struct Zip {
    /// Its paths are URIs of any scheme.
    files: Box<dyn Filesystem>,
    recent: Mutex<Vec<Known>>,
}

struct Archive<'a> {
    file: Box<dyn Reader>,
    index: Arc<Index>,
    /// The path that was asked for, inside the archive.
    path: Path<'a>,
}

impl Zip {
    fn archive<'a>(&self, call: &Call, nested: Path<'a>) -> Result<Archive<'a>> {
        let (uri, path) = nested
            .split_nested()
            .ok_or_else(|| Code::InvalidArgument.because("write it as zip://{ARCHIVE}/PATH"))?;
        let file = self.files.open(call, uri)?;
        // Of the open file, so that the index is that of the bytes which will be read.
        let metadata = file.stat(call)?;
        let recent = || self.recent.lock().unwrap_or_else(PoisonError::into_inner);
        let known = recent()
            .iter()
            .find(|(other, version, _)| other == uri.as_bytes() && *version == metadata)
            .cloned();
        if let Some((.., index)) = known {
            return Ok(Archive { file, index, path });
        }
        let size = metadata
            .size()
            .ok_or_else(|| Code::FailedPrecondition.because("the archive's size is not known"))?;
        let index = Arc::new(Index::read(call, &*file, size)?);
        // Without either, there would be no telling that the archive has changed.
        if metadata.version().is_some() || metadata.modified().is_some() {
            let mut recent = recent();
            recent.insert(0, (uri.as_bytes().to_vec(), metadata, index.clone()));
            recent.truncate(KEPT);
        }
        Ok(Archive { file, index, path })
    }
}

impl Filesystem for Zip {
    fn capabilities(&self) -> Capabilities {
        Capabilities::LIST | Capabilities::DIRECTORIES | Capabilities::BYTE_NAMES
    }

    fn stat(&self, call: &Call, path: Path) -> Result<Metadata> {
        let Archive { index, path, .. } = self.archive(call, path)?;
        Ok(index.find(path)?.metadata())
    }

    fn open(&self, call: &Call, path: Path) -> Result<Box<dyn Reader>> {
        let Archive { file, index, path } = self.archive(call, path)?;
        match index.find(path)? {
            Found::File(record) => Ok(Box::new(Member::open(call, file, record)?)),
            Found::Directory => Err(Code::FailedPrecondition.because("it is a directory")),
        }
    }

    fn list(&self, call: &Call, path: Path, entries: &mut Entries) -> Result<()> {
        let Archive { index, path, .. } = self.archive(call, path)?;
        index.children(path)?.try_for_each(|(name, found)| entries.emit(name, &found.metadata()))
    }
}
