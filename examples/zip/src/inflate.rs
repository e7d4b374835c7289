//! Reading a deflated stream at any offset. It can only be decoded forwards, so the decoder's state is
//! saved now and then, and a read starts from the nearest copy.

use crate::stored::{Stored, damaged};
use miniz_oxide::inflate::stream::{InflateState, inflate};
use miniz_oxide::{DataFormat, MZError, MZFlush};
use plugdock_sdk::{Call, Result};

const CHUNK: usize = 64 << 10;
/// A copy takes 43 KiB, so these bound a reader's memory at 11 MiB.
const MAX_SAVED: u64 = 256;
const MIN_SPACING: u64 = 256 << 10;

#[derive(Clone)]
struct Decoder {
    state: Box<InflateState>,
    consumed: u64,
    produced: u64,
}

pub(crate) struct Inflater {
    current: Decoder,
    /// Copy `i` has produced `i * spacing` bytes.
    saved: Vec<Decoder>,
    spacing: u64,
    /// The stored bytes from `input_start` on.
    input: Vec<u8>,
    input_start: u64,
}

impl Inflater {
    pub(crate) fn new(len: u64) -> Self {
        let current =
            Decoder { state: InflateState::new_boxed(DataFormat::Raw), consumed: 0, produced: 0 };
        let spacing = (len / MAX_SAVED).max(MIN_SPACING);
        Self { saved: vec![current.clone()], current, spacing, input: Vec::new(), input_start: 0 }
    }

    pub(crate) fn read_exact(
        &mut self,
        call: &Call,
        stored: &Stored,
        offset: u64,
        mut buffer: &mut [u8],
    ) -> Result<()> {
        let nearest = &self.saved[((offset / self.spacing) as usize).min(self.saved.len() - 1)];
        if !(nearest.produced..=offset).contains(&self.current.produced) {
            self.current = nearest.clone();
        }
        let mut skipped = vec![0; (offset - self.current.produced).min(CHUNK as u64) as usize];
        while self.current.produced < offset {
            let len = (offset - self.current.produced).min(CHUNK as u64) as usize;
            self.step(call, stored, &mut skipped[..len])?;
        }
        while !buffer.is_empty() {
            let filled = self.step(call, stored, buffer)?;
            buffer = &mut buffer[filled..];
        }
        Ok(())
    }

    /// Makes some progress, and gives how many bytes came of it.
    fn step(&mut self, call: &Call, stored: &Stored, output: &mut [u8]) -> Result<usize> {
        call.check()?;
        let Decoder { state, consumed, produced } = &mut self.current;
        if !(self.input_start..self.input_start + self.input.len() as u64).contains(consumed) {
            let mut input = vec![0; (stored.len - *consumed).min(CHUNK as u64) as usize];
            stored.read_exact(call, *consumed, &mut input)?;
            (self.input, self.input_start) = (input, *consumed);
        }
        let next_save = self.saved.len() as u64 * self.spacing;
        let room = (next_save - *produced).min(output.len() as u64) as usize;
        let result = inflate(
            state,
            &self.input[(*consumed - self.input_start) as usize..],
            &mut output[..room],
            MZFlush::None,
        );
        *consumed += result.bytes_consumed as u64;
        *produced += result.bytes_written as u64;
        if *produced == next_save {
            self.saved.push(self.current.clone());
        }
        match result.status {
            Err(error) if error != MZError::Buf => Err(damaged("a member does not inflate")),
            _ if result.bytes_consumed + result.bytes_written == 0 => {
                Err(damaged("a member is shorter than its list says"))
            }
            _ => Ok(result.bytes_written),
        }
    }
}
