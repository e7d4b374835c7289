//! Which block goes first.
//!
//! Every block starts on probation, and becomes hot only if a reader comes back to it. A scan visits
//! each block once, so it turns the probation queue over and leaves the hot one alone.

use super::Purpose;
use super::block::Block;
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// After this long, the reader that a block was fetched ahead for has lost interest.
const AHEAD_GRACE: Duration = Duration::from_secs(10);

/// Each block with its cost, the oldest first.
#[derive(Default)]
pub(super) struct Queues {
    probation: VecDeque<(Arc<Block>, usize)>,
    hot: VecDeque<(Arc<Block>, usize)>,
    hot_bytes: usize,
}

impl Queues {
    pub(super) fn admit(&mut self, block: Arc<Block>, cost: usize) {
        self.probation.push_back((block, cost));
    }

    pub(super) fn evict(&mut self, purpose: Purpose, limit: usize) -> Option<Arc<Block>> {
        // What was hot once must not keep all that is new out for good.
        if self.hot_bytes > limit / 4 * 3 {
            return self.evict_hot();
        }
        let mut index = 0;
        while let Some((block, _)) = self.probation.get(index) {
            match block.visits.load(Relaxed) {
                0 | 1
                    if block.is_awaited.load(Relaxed) && block.created.elapsed() < AHEAD_GRACE =>
                {
                    index += 1
                }
                0 | 1 => return self.probation.remove(index).map(|(block, _)| block),
                _ => {
                    let (block, cost) = self.probation.remove(index)?;
                    block.visits.store(1, Relaxed);
                    self.hot.push_back((block, cost));
                    self.hot_bytes += cost;
                }
            }
        }
        match purpose {
            _ if self.hot_bytes > limit / 2 => self.evict_hot(),
            // The newest is needed last.
            Purpose::Demand => {
                self.probation.pop_back().map(|(block, _)| block).or_else(|| self.evict_hot())
            }
            Purpose::Ahead | Purpose::Upload => None,
        }
    }

    /// Each visit since the last round earns a block another one.
    fn evict_hot(&mut self) -> Option<Arc<Block>> {
        for _ in 0..self.hot.len() {
            match self.hot.front() {
                Some((block, _)) if block.visits.swap(1, Relaxed) > 1 => self.hot.rotate_left(1),
                _ => break,
            }
        }
        let (block, cost) = self.hot.pop_front()?;
        self.hot_bytes -= cost;
        Some(block)
    }
}
