//! What kernels find wrong with their inputs' values, such as an index out of range.
//!
//! Each op that can fail gets a record on the GPU, and the host reads them all when it next waits. Until then
//! a tensor carries the set of records that it depends on, so that an error reaches exactly the tensors that
//! it has spoiled.
#![allow(unsafe_code)]

use crate::driver::cuda;
use crate::pinned::{self, Pinned};
use crate::stream::{Address, Current, Stream};
use bytemuck::{Pod, Zeroable};
use plugdock_sdk::{Code, DType, Error, Result, Tensor, TensorSpec};
use smallvec::SmallVec;
use std::sync::{Arc, OnceLock};

/// After this many ops that can fail, with no wait between them, the host waits.
const RECORDS: usize = 256;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Record {
    kind: u64,
    value: i64,
    size: i64,
    axis: i64,
}

impl Record {
    fn error(self) -> Option<Error> {
        let Self { value, size, axis, .. } = self;
        Some(match self.kind {
            0 => return None,
            1 => Code::OutOfRange.because(format!(
                "index {value} is out of range for axis {axis}, whose size is {size}"
            )),
            2 => Code::OutOfRange
                .because(format!("label {value} is out of range for {size} classes")),
            _ => division_by_zero(),
        })
    }
}

pub(crate) fn division_by_zero() -> Error {
    Code::InvalidArgument.because("integer division by zero")
}

/// The time between two waits. At its end it gets the errors, each with the number of its record.
type Round = OnceLock<Vec<(usize, Error)>>;

/// The ops that a tensor depends on and that may have failed.
#[derive(Clone, Default)]
pub(crate) struct Doubt {
    round: Option<Arc<Round>>,
    records: [u64; RECORDS / 64],
}

impl Doubt {
    /// Whether the answer is still on the GPU.
    pub(crate) fn is_open(&self) -> bool {
        self.round.as_ref().is_some_and(|round| round.get().is_none())
    }

    /// The error, if one is known.
    pub(crate) fn check(&self) -> Result<()> {
        let mut failures = self.round.iter().filter_map(|round| round.get()).flatten();
        let failure =
            failures.find(|(record, _)| self.records[record / 64] >> (record % 64) & 1 == 1);
        failure.map_or(Ok(()), |(_, error)| Err(error.clone()))
    }

    /// The queue is locked, so only one round is open and it stays so.
    #[inline]
    pub(crate) fn inherit(&mut self, input: &Self) -> Result<()> {
        if !input.is_open() {
            return input.check();
        }
        self.round.clone_from(&input.round);
        self.records.iter_mut().zip(input.records).for_each(|(ours, theirs)| *ours |= theirs);
        Ok(())
    }
}

/// An op and its operands, for the message.
struct Suspect(&'static str, SmallVec<[(DType, SmallVec<[usize; 4]>); 3]>);

impl std::fmt::Display for Suspect {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let operands =
            self.1.iter().map(|(dtype, shape)| TensorSpec::new(*dtype, shape).to_string());
        write!(f, "{}({}) failed on the GPU", self.0, operands.collect::<Vec<_>>().join(", "))
    }
}

pub(crate) struct Faults {
    stream: Arc<Stream>,
    records: Address,
    copies: Pinned,
    are_blank: bool,
    round: Arc<Round>,
    suspects: Vec<Suspect>,
    unreported: Option<Error>,
}

impl Faults {
    pub(crate) fn new(stream: &Arc<Stream>) -> Result<Self> {
        let len = RECORDS * size_of::<Record>();
        let (_current, copies, mut records) = (stream.enter()?, Pinned::new(stream, len)?, 0);
        // SAFETY: the pointer is writable.
        unsafe { cuda!(cuMemAlloc_v2(&mut records, len)) }?;
        let (stream, round, suspects) = (stream.clone(), Arc::default(), Vec::new());
        Ok(Self { stream, records, copies, are_blank: false, round, suspects, unreported: None })
    }

    /// Makes sure of a record for the next op.
    #[inline]
    pub(crate) fn make_room(&mut self, current: &Current) -> Result<()> {
        if self.suspects.len() < RECORDS { Ok(()) } else { self.settle(current) }
    }

    /// Gives an op its record, and adds that to the doubt about its outputs.
    pub(crate) fn watch(
        &mut self,
        current: &Current,
        op: &'static str,
        inputs: &[Tensor],
        doubt: &mut Doubt,
    ) -> Result<Address> {
        if !self.are_blank {
            current.zero(self.records, RECORDS * size_of::<Record>())?;
            self.are_blank = true;
        }
        let record = self.suspects.len();
        doubt.round = Some(self.round.clone());
        doubt.records[record / 64] |= 1 << (record % 64);
        let operands = inputs.iter().map(|input| (input.dtype(), input.shape().into()));
        self.suspects.push(Suspect(op, operands.collect()));
        Ok(self.records + (record * size_of::<Record>()) as u64)
    }

    /// Waits for the stream, and ends the round.
    pub(crate) fn settle(&mut self, current: &Current) -> Result<()> {
        let len = self.suspects.len() * size_of::<Record>();
        if len == 0 {
            return current.wait();
        }
        // SAFETY: the copies have room for all the records, and are read after the wait.
        let copies = unsafe {
            pinned::fetch(current, self.records, self.copies.pointer(0), len)?;
            current.wait()?;
            self.copies.part(0..len)
        };
        let records =
            copies.chunks_exact(size_of::<Record>()).map(bytemuck::pod_read_unaligned::<Record>);
        let failures: Vec<_> = records
            .zip(self.suspects.drain(..))
            .enumerate()
            .filter_map(|(number, (record, suspect))| {
                Some((number, record.error()?.context(suspect)))
            })
            .collect();
        if let Some((_, first)) = failures.first() {
            self.unreported.get_or_insert_with(|| first.clone());
            self.are_blank = false;
        }
        std::mem::take(&mut self.round).get_or_init(|| failures);
        Ok(())
    }

    /// Waits for the stream, and reports the first error since the last such call.
    pub(crate) fn report(&mut self, current: &Current) -> Result<()> {
        self.settle(current)?;
        self.unreported.take().map_or(Ok(()), Err)
    }
}

impl Drop for Faults {
    fn drop(&mut self) {
        // SAFETY: the records are ours, and after the wait no kernel writes to them.
        self.stream
            .release(|current| unsafe { current.wait().and(cuda!(cuMemFree_v2(self.records))) });
    }
}
