//! Reads safetensors checkpoints from any filesystem of a [`plugdock::Host`], in parallel.
//!
//! [`Checkpoint::open`] takes one file, the index of a sharded checkpoint, or the folder that has either. Choose tensors,
//! or a slice of each, with [`Checkpoint::part`]. Then [`Checkpoint::load`] puts them on a device, and
//! [`Checkpoint::read`] into memory of your own.

#[doc(hidden)]
pub mod header;
mod part;
#[doc(hidden)]
pub mod shards;

pub use header::Stored;
pub use part::Part;

use plugdock::eager::AnyTensor;
use plugdock::{AsUri, Code, Device, File, Files, ReadRange, Result, TensorSpec, Uri};
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

/// How much of a file one thread reads at a time. It is one request to a store.
const WINDOW: u64 = 4 << 20;
const MOST_RANGES: usize = 4096;
/// Their windows fit in the cloud plugin's memory together.
const READERS: usize = 32;
/// How much is held in host memory on its way to a device, unless one tensor is larger.
const BATCH: usize = 64 << 20;

/// The open files of a checkpoint. Each is pinned to one version where its filesystem does that.
pub struct Checkpoint {
    files: Files,
    shards: Vec<(Uri, File)>,
    /// Each with the number of its shard.
    tensors: BTreeMap<String, (usize, Stored)>,
    is_local: bool,
}

impl Checkpoint {
    /// Opens a file, an index or a folder, and reads and checks every header.
    pub fn open(files: &Files, uri: impl AsUri) -> Result<Self> {
        let uri = Uri::new(uri);
        let (blame, is_local) = (
            |uri: &Uri, error: plugdock::Error| error.context(format_args!("cannot load {uri:#}")),
            uri.scheme() == "file",
        );
        let found = shards::find(files, &uri).map_err(|error| blame(&uri, error))?;
        let opened = files.at_once(&found, is_local, |shard| {
            let mut file = files.open(&shard.uri)?;
            let tensors = header::read(&mut file).and_then(|(tensors, _)| shard.choose(tensors));
            Ok((file, tensors.map_err(|error| blame(&shard.uri, error))?))
        });
        let mut this =
            Self { files: files.clone(), shards: Vec::new(), tensors: BTreeMap::new(), is_local };
        for (shard, opened) in found.into_iter().zip(opened) {
            let (file, tensors) = opened?;
            for tensor in tensors {
                if let Some((_, other)) =
                    this.tensors.insert(tensor.name.clone(), (this.shards.len(), tensor))
                {
                    return Err(blame(&uri, shards::twice(&other.name)));
                }
            }
            this.shards.push((shard.uri, file));
        }
        Ok(this)
    }

    /// All its tensors, sorted by name.
    pub fn tensors(&self) -> impl Iterator<Item = &Stored> {
        self.tensors.values().map(|(_, tensor)| tensor)
    }

    /// The file that has the tensor of this name, and where in that file it is.
    #[doc(hidden)]
    pub fn place_of(&self, name: &str) -> Option<(&Uri, Range<u64>)> {
        self.tensors.get(name).map(|(shard, tensor)| (&self.shards[*shard].0, tensor.bytes.clone()))
    }

    /// The tensor of this name, cut to a range on each of its first axes. With no ranges, it is the whole.
    pub fn part(&self, name: &str, ranges: &[Range<usize>]) -> Result<Part<'_>> {
        let found = self.tensors.get(name).ok_or_else(|| {
            Code::NotFound.because(format!("the checkpoint has no tensor {name:?}"))
        });
        found.and_then(|(shard, tensor)| Part::new(*shard, tensor, ranges))
    }

    /// Fills each buffer, which has its part's length, with that part: dense, row-major and little-endian.
    pub fn read(&self, mut targets: Vec<(&Part, &mut [u8])>) -> Result<()> {
        if let Some((part, buffer)) = targets
            .iter()
            .find(|(part, buffer)| part.byte_len() != buffer.len() || !self.owns(part))
        {
            let (name, len) = (&part.tensor.name, buffer.len());
            return Err(Code::InvalidArgument.because(format!(
                "the part of {name:?} is another checkpoint's, or does not have {len} bytes"
            )));
        }
        targets.sort_by_key(|(part, _)| (part.shard, part.start));
        let runs = targets.into_iter().flat_map(|(part, buffer)| {
            buffer
                .chunks_mut(part.run.max(1))
                .enumerate()
                .map(move |(index, run)| (part.shard, part.offset_of(index), run))
        });
        let pieces = runs.flat_map(|(shard, mut offset, mut run)| {
            std::iter::from_fn(move || {
                let piece = run
                    .split_off_mut(..run.len().min((WINDOW - offset % WINDOW) as usize))
                    .filter(|piece| !piece.is_empty())?;
                offset += piece.len() as u64;
                Some((shard, ReadRange::new(offset - piece.len() as u64, piece)))
            })
        });
        let pieces = Mutex::new(Some(pieces.peekable()));
        let left = || pieces.lock().unwrap_or_else(PoisonError::into_inner);
        let next_window = || {
            let mut left = left();
            let left = left.as_mut()?;
            let place = left.peek().map(|(shard, range)| (*shard, range.offset / WINDOW))?;
            let ranges = std::iter::from_fn(|| {
                left.next_if(|(shard, range)| (*shard, range.offset / WINDOW) == place)
            });
            Some((place.0, Vec::from_iter(ranges.take(MOST_RANGES).map(|(_, range)| range))))
        };
        // The outcome is wrapped so that it is not tried again: the window has been taken.
        let outcomes = self.files.at_once(&[(); READERS], self.is_local, |()| {
            Ok(std::iter::from_fn(&next_window)
                .try_for_each(|(shard, ranges)| self.fill(shard, ranges))
                .inspect_err(|_| *left() = None))
        });
        outcomes.into_iter().try_for_each(|outcome| outcome?)
    }

    fn owns(&self, part: &Part) -> bool {
        self.tensors
            .get(&part.tensor.name)
            .is_some_and(|(_, tensor)| std::ptr::eq(tensor, part.tensor))
    }

    fn fill(&self, shard: usize, mut ranges: Vec<ReadRange>) -> Result<()> {
        let (uri, file) = &self.shards[shard];
        file.read_ranges(&mut ranges)?;
        match ranges.iter().find(|range| range.filled < range.buffer.len()) {
            Some(short) => Err(header::damaged(format!(
                "cannot load {uri:#}: it ends before byte {}",
                short.offset + short.buffer.len() as u64
            ))),
            None => Ok(()),
        }
    }

    /// Makes a tensor of each part on a device. One that can adopt host memory, as the CPU can, needs no copy.
    pub fn load(&self, device: &Device, parts: &[Part]) -> Result<Vec<AnyTensor>> {
        let dtype = |Part { tensor, .. }: &Part| {
            let reason = || {
                format!(
                    "the tensor {:?} has the type {}, which devices lack",
                    tensor.name, tensor.dtype_name
                )
            };
            tensor.dtype.ok_or_else(|| Code::Unimplemented.because(reason()))
        };
        parts.iter().try_for_each(|part| dtype(part).map(drop))?;
        let (mut tensors, mut order, mut held) =
            (vec![None; parts.len()], Vec::from_iter(parts.iter().enumerate()), 0);
        order.sort_by_key(|(_, part)| (part.shard, part.start));
        let batches = order.split_inclusive(|(_, part)| {
            held = if held >= BATCH { 0 } else { held } + part.byte_len();
            held >= BATCH
        });
        for batch in batches {
            let buffers = batch
                .iter()
                .map(|(_, part)| bytemuck::allocation::try_zeroed_vec::<u8>(part.byte_len()));
            let mut buffers = buffers
                .collect::<Result<Vec<_>, ()>>()
                .map_err(|()| Code::ResourceExhausted.because("a tensor does not fit in memory"))?;
            self.read(
                batch
                    .iter()
                    .zip(&mut buffers)
                    .map(|((_, part), buffer)| (*part, &mut buffer[..]))
                    .collect(),
            )?;
            for ((index, part), buffer) in batch.iter().zip(buffers) {
                tensors[*index] = Some(AnyTensor::adopt(
                    device,
                    TensorSpec::new(dtype(part)?, part.shape()),
                    Arc::new(buffer),
                )?);
            }
        }
        Ok(tensors.into_iter().flatten().collect())
    }
}
