//! Compiled both into a library and into the benchmark, which compares the two ways of calling it.

use super::sdk::{Call, Filesystem, Metadata, Path, Reader, Result};

pub(crate) struct Null;

impl Filesystem for Null {
    fn stat(&self, _: &Call, path: Path) -> Result<Metadata> {
        Ok(Metadata::file(path.as_bytes().len() as u64))
    }

    fn open(&self, _: &Call, _: Path) -> Result<Box<dyn Reader>> {
        Ok(Box::new(Self))
    }
}

impl Reader for Null {
    fn read_at(&self, _: &Call, _: u64, buffer: &mut [u8]) -> Result<usize> {
        Ok(buffer.len())
    }
}
