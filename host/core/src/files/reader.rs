//! A plugin's reader, with the fallbacks and with errors that name the file.

use super::{Backend, Fallback};
use crate::{Error, Metadata, ReadRange, Result};
use plugdock_sdk::import::ForeignReader;
use plugdock_sdk::{Call, Properties, Reader};
use std::sync::Arc;

pub(super) struct NamedReader {
    reader: ForeignReader,
    pub(super) backend: Arc<Backend>,
    pub(super) path: Vec<u8>,
}

impl NamedReader {
    pub(super) fn open(backend: Arc<Backend>, call: &Call, path: &[u8]) -> Result<Self> {
        Ok(Self { reader: backend.at(call, path).open()?, backend, path: path.to_vec() })
    }

    #[cold]
    pub(super) fn failed(&self, verb: &str, error: Error) -> Error {
        self.backend.at(&Call::new(), &self.path).failed(verb, error)
    }
}

#[deny(clippy::missing_trait_methods)]
impl Reader for NamedReader {
    #[inline(always)]
    fn read_at(&self, call: &Call, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        let result = call.check().and_then(|()| self.reader.read_at(call, offset, buffer));
        result.map_err(|error| self.failed("read", error))
    }

    fn stat(&self, call: &Call) -> Result<Metadata> {
        self.backend.at(call, &self.path).run("stat", |fs, call, path| {
            self.reader.stat(call).or_fallback(|| fs.stat(call, path))
        })
    }

    fn read_ranges(&self, call: &Call, ranges: &mut [ReadRange]) -> Result<()> {
        let together = call.check().and_then(|()| self.reader.read_ranges(call, ranges));
        together.map_err(|error| self.failed("read", error)).or_fallback(|| {
            ranges.iter_mut().try_for_each(|range| {
                self.read_at(call, range.offset, range.buffer).map(|filled| range.filled = filled)
            })
        })
    }

    fn properties(&self, call: &Call, properties: &mut Properties) -> Result<()> {
        self.backend
            .at(call, &self.path)
            .run("read the properties of", |_, call, _| self.reader.properties(call, properties))
    }
}
