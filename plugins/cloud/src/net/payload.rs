//! A request's body, which may be in memory or on disk, and can be sent again.

use crate::upload::Slot;
use bytes::Bytes;
use std::io;
use std::sync::Arc;

/// How much of a body on disk each connection holds in memory.
const READ_AT_ONCE: usize = 256 << 10;

#[derive(Clone)]
pub(crate) enum Piece {
    Memory(Bytes),
    Disk(Arc<Slot>),
}

#[derive(Clone, Default)]
pub(crate) struct Payload(Arc<[Piece]>);

impl Piece {
    fn len(&self) -> usize {
        match self {
            Self::Memory(bytes) => bytes.len(),
            Self::Disk(slot) => slot.len(),
        }
    }

    fn chunk_at(&self, start: usize) -> io::Result<Bytes> {
        let range = start..self.len().min(start + READ_AT_ONCE);
        match self {
            Self::Memory(bytes) => Ok(bytes.slice(range)),
            Self::Disk(slot) => slot.read(range).map(Bytes::from),
        }
    }
}

impl Payload {
    pub(crate) fn len(&self) -> u64 {
        self.0.iter().map(|piece| piece.len() as u64).sum()
    }

    pub(crate) fn pieces(&self) -> impl Iterator<Item = Piece> + use<> {
        let pieces = self.0.clone();
        (0..pieces.len()).map(move |index| pieces[index].clone())
    }

    pub(crate) fn chunks(&self) -> impl Iterator<Item = io::Result<Bytes>> + use<> {
        self.pieces().flat_map(|piece| {
            (0..piece.len()).step_by(READ_AT_ONCE).map(move |start| piece.chunk_at(start))
        })
    }
}

impl FromIterator<Piece> for Payload {
    fn from_iter<I: IntoIterator<Item = Piece>>(pieces: I) -> Self {
        Self(pieces.into_iter().collect())
    }
}

impl From<Bytes> for Payload {
    fn from(bytes: Bytes) -> Self {
        Self(Arc::new([Piece::Memory(bytes)]))
    }
}

impl From<String> for Payload {
    fn from(text: String) -> Self {
        Bytes::from(text).into()
    }
}
