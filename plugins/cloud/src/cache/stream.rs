//! One reader's way through an object: what it reads now, and what is fetched ahead of it.

use super::scatter::{BRIEF, Scatter};
use super::{BLOCK, Cache, Claim, Filler, Object, PIECE, Purpose, Source};
use plugdock_sdk::{Call, ReadRange, Result};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const BLOCK_LEN: u64 = BLOCK as u64;
/// A read that starts this close after the last one still counts as sequential.
const MAX_GAP: u64 = 256 << 10;
/// How far from its end a long stream may be read. The kernel, for one, sends a mount its reads side by side.
const MAX_DISORDER: u64 = 4 << 20;
/// A header is not a stream yet.
const MIN_STREAK: u64 = 256 << 10;
/// How many bytes are fetched ahead for each that was read in sequence.
const GROWTH: u64 = 16;
/// Blocks in one request. Longer runs would save requests, but leave fewer connections busy.
const MAX_RUN: u64 = 6;
const MAX_WINDOW: u64 = 128;

/// Threads that share it may blur its picture of the pattern, which costs only speed.
pub(crate) struct Stream {
    object: Object,
    /// Where the sequence has got to, and how many bytes were read in sequence up to there.
    end: AtomicU64,
    streak: AtomicU64,
    /// The first block that has not been asked for ahead.
    frontier: AtomicU64,
    scatter: Scatter,
}

/// What a read says about the first block that it touches, and the last.
struct Visit {
    object: Object,
    is_new: bool,
    is_streaming: bool,
}

/// Gathers neighbouring blocks into requests.
struct Runs<'a, S: Source> {
    source: &'a S,
    longest: u64,
    run: Vec<Filler>,
}

impl<S: Source> Runs<'_, S> {
    fn push(&mut self, filler: Filler) {
        if self.run.last().is_some_and(|last| last.key().index + 1 != filler.key().index)
            || self.run.len() as u64 == self.longest
        {
            self.send();
        }
        self.run.push(filler);
    }

    fn send(&mut self) {
        if !self.run.is_empty() {
            self.run.iter().for_each(Filler::mark_fetching);
            self.source.fetch(std::mem::take(&mut self.run));
        }
    }

    /// False if there is no room for it.
    fn push_ahead(&mut self, cache: &Arc<Cache>, object: Object, index: u64) -> bool {
        match cache.claim(object, index, true, |len| Ok(cache.reserve(len, Purpose::Ahead))) {
            Ok(Claim::New(filler)) => self.push(filler),
            Ok(Claim::Known(_)) => {}
            _ => return false,
        }
        true
    }
}

impl Stream {
    pub(crate) fn new(object: Object) -> Self {
        Self {
            object,
            end: 0.into(),
            streak: 0.into(),
            frontier: 0.into(),
            scatter: Scatter::default(),
        }
    }

    fn clamp(&self, offset: u64, len: usize) -> usize {
        self.object.size.saturating_sub(offset).min(len as u64) as usize
    }

    fn widest_window(cache: &Cache) -> u64 {
        (cache.budget.limit as u64 / BLOCK_LEN * 2 / 3).min(MAX_WINDOW)
    }

    fn fits(&self, cache: &Cache) -> bool {
        self.object.size <= Self::widest_window(cache) * BLOCK_LEN
    }

    /// A second miss in one block fetches all of it, so a dense reader makes at most twice the requests.
    fn prefers_pieces(&self, cache: &Cache, source: &impl Source, offset: u64) -> bool {
        const PER_BLOCK: u64 = BLOCK_LEN / PIECE;
        let (block, pieces) = (offset / BLOCK_LEN, self.object.in_pieces());
        let mut siblings = block * PER_BLOCK..(block + 1) * PER_BLOCK;
        self.scatter.is_a_pattern()
            && !self.fits(cache)
            && !source.keeps_blocks()
            && !cache.knows(self.object, block)
            && (cache.knows(pieces, offset / PIECE)
                || !siblings.any(|index| cache.knows(pieces, index)))
    }

    /// Fetches the whole object in parallel, once the misses say that it will be wanted.
    fn sweep<S: Source>(&self, cache: &Arc<Cache>, runs: &mut Runs<S>) {
        if self.fits(cache) && self.scatter.justifies_all_of(self.object.size) {
            let blocks = self.object.size.div_ceil(BLOCK_LEN);
            self.scatter.reset();
            runs.send();
            runs.longest = (blocks / 32).clamp(1, MAX_RUN);
            (0..blocks).all(|index| runs.push_ahead(cache, self.object, index));
        }
    }

    pub(crate) fn read_at(
        &self,
        cache: &Arc<Cache>,
        source: &impl Source,
        call: &Call,
        offset: u64,
        buffer: &mut [u8],
    ) -> Result<usize> {
        let len = self.clamp(offset, buffer.len());
        if len == 0 {
            return Ok(0);
        }
        let (end, last_end, streak) =
            (offset + len as u64, self.end.load(Relaxed), self.streak.load(Relaxed));
        let disorder = if streak >= MIN_STREAK { streak.min(MAX_DISORDER) } else { 0 };
        let is_sequential = (last_end.saturating_sub(disorder)
            ..=last_end.saturating_add(disorder.max(MAX_GAP)))
            .contains(&offset);
        let (streak, reached) = if is_sequential { (streak, last_end) } else { (0, 0) };
        self.end.store(end.max(reached), Relaxed);
        let taken = streak + end.saturating_sub(offset.max(reached));
        self.streak.store(taken, Relaxed);
        if !is_sequential {
            self.frontier.store(0, Relaxed);
        }
        if taken > BRIEF {
            self.scatter.reset();
        } else if self.prefers_pieces(cache, source, offset) {
            let visit = Visit {
                object: self.object.in_pieces(),
                is_new: !is_sequential,
                is_streaming: false,
            };
            return self
                .copy(cache, source, call, (offset, &mut buffer[..len]), visit, |_, _| {})
                .map(|()| len);
        }
        // One large read is fetched in parallel, but says nothing about what comes after it.
        let beyond = if streak >= MIN_STREAK { streak.saturating_mul(GROWTH) } else { 0 };
        let horizon = end.saturating_add(beyond).min(self.object.size).div_ceil(BLOCK_LEN);
        let is_in_same_block =
            is_sequential && last_end > 0 && (last_end - 1) / BLOCK_LEN >= offset / BLOCK_LEN;
        self.copy(
            cache,
            source,
            call,
            (offset, &mut buffer[..len]),
            Visit { object: self.object, is_new: !is_in_same_block, is_streaming: is_sequential },
            |index, runs| {
                if !is_sequential && taken <= BRIEF && !runs.run.is_empty() {
                    self.scatter.count_miss();
                    self.sweep(cache, runs);
                }
                let limit = horizon.min(index + Self::widest_window(cache));
                runs.longest = ((limit - index) / 8).clamp(1, MAX_RUN);
                let mut next = self.frontier.load(Relaxed).max(index + 1);
                // In whole runs, or a moving window would ask for one block at a time.
                let is_last = limit == self.object.size.div_ceil(BLOCK_LEN)
                    || beyond == 0 && limit == horizon;
                let limit = if is_last {
                    limit
                } else {
                    next + limit.saturating_sub(next) / runs.longest * runs.longest
                };
                while next < limit && runs.push_ahead(cache, self.object, next) {
                    next += 1;
                }
                self.frontier.store(next, Relaxed);
            },
        )?;
        Ok(len)
    }

    /// Ranges in one block, or in neighbouring ones, share a request, and the requests run in parallel.
    pub(crate) fn read_ranges(
        &self,
        cache: &Arc<Cache>,
        source: &impl Source,
        call: &Call,
        ranges: &mut [ReadRange],
    ) -> Result<()> {
        let mut ranges: Vec<_> = ranges.iter_mut().collect();
        ranges.sort_unstable_by_key(|range| range.offset);
        ranges
            .iter_mut()
            .for_each(|range| range.filled = self.clamp(range.offset, range.buffer.len()));
        ranges.retain(|range| range.filled > 0);
        let mut blocks: Vec<_> = ranges
            .iter()
            .flat_map(|range| {
                range.offset / BLOCK_LEN..(range.offset + range.filled as u64).div_ceil(BLOCK_LEN)
            })
            .collect();
        blocks.sort_unstable();
        blocks.dedup();
        let (mut next, mut previous) = (0, None);
        ranges.into_iter().try_for_each(|range| {
            let is_new_visit = previous
                .replace((range.offset + range.filled as u64 - 1) / BLOCK_LEN)
                != Some(range.offset / BLOCK_LEN);
            self.copy(
                cache,
                source,
                call,
                (range.offset, &mut range.buffer[..range.filled]),
                Visit { object: self.object, is_new: is_new_visit, is_streaming: false },
                |index, runs| {
                    let current = blocks.partition_point(|other| *other <= index);
                    (runs.longest, next) = (MAX_RUN, next.max(current));
                    while next < blocks.len().min(current + Self::widest_window(cache) as usize)
                        && runs.push_ahead(cache, self.object, blocks[next])
                    {
                        next += 1;
                    }
                },
            )
        })
    }

    /// It holds one block at a time, and none while it waits for memory, so readers cannot deadlock.
    fn copy<S: Source>(
        &self,
        cache: &Arc<Cache>,
        source: &S,
        call: &Call,
        (mut offset, mut buffer): (u64, &mut [u8]),
        Visit { object, mut is_new, is_streaming }: Visit,
        mut look_ahead: impl FnMut(u64, &mut Runs<S>),
    ) -> Result<()> {
        while !buffer.is_empty() {
            let (index, mut runs) =
                (offset / object.unit, Runs { source, longest: 1, run: Vec::new() });
            let block = cache.demand(call, object, index, |filler| runs.push(filler))?;
            if std::mem::replace(&mut is_new, true) && block.visits.load(Relaxed) < 2 {
                block.visits.fetch_add(1, Relaxed);
            }
            // Making room for the blocks ahead must not cost this one.
            block.is_awaited.store(true, Relaxed);
            look_ahead(index, &mut runs);
            runs.send();
            let bytes = block.wait(call)?;
            let bytes = &bytes[(offset % object.unit) as usize..];
            let len = bytes.len().min(buffer.len());
            buffer[..len].copy_from_slice(&bytes[..len]);
            block.is_awaited.store(is_streaming && len < bytes.len(), Relaxed);
            (offset, buffer) = (offset + len as u64, &mut buffer[len..]);
        }
        Ok(())
    }
}
