//! Sends what a listing emits, in batches.

use crate::lane::Answering;
use crate::proto::Batch;
use crate::proto::batch::{Item, item::Outcome};
use plugdock::sdk::{Entries, Failures, Path};
use plugdock::{Error, Metadata, Result};
use std::cell::RefCell;
use std::time::{Duration, Instant};

const MAX_BYTES: usize = 64 << 10;
/// So that a slow listing still streams.
const MAX_AGE: Duration = Duration::from_millis(50);

struct Batcher<'a, 'b> {
    lane: &'a mut Answering<'b>,
    items: Vec<Item>,
    bytes: usize,
    since: Instant,
    /// Why the caller wants no more.
    refusal: Result<()>,
}

impl Batcher<'_, '_> {
    fn add(&mut self, path: Path, outcome: Outcome) -> Result<()> {
        // A failure goes at once: the caller may want the work to stop there.
        let is_urgent = matches!(outcome, Outcome::Failure(_));
        self.bytes += path.as_bytes().len() + outcome.encoded_len();
        self.items.push(Item { path: path.as_bytes().into(), outcome: Some(outcome) });
        if is_urgent || self.bytes >= MAX_BYTES || self.since.elapsed() >= MAX_AGE {
            self.flush()
        } else {
            Ok(())
        }
    }

    fn flush(&mut self) -> Result<()> {
        let items = std::mem::take(&mut self.items);
        if self.refusal.is_ok() && !items.is_empty() {
            self.refusal = self.lane.batch(Batch { items });
        }
        (self.bytes, self.since) = (0, Instant::now());
        self.refusal.clone()
    }
}

pub(super) fn stream<T>(
    lane: &mut Answering,
    kind_only: bool,
    work: impl FnOnce(&mut Entries, &mut Failures) -> Result<T>,
) -> Result<T> {
    let batcher = RefCell::new(Batcher {
        lane,
        items: Vec::new(),
        bytes: 0,
        since: Instant::now(),
        refusal: Ok(()),
    });
    let mut entry = |path: Path, metadata: &Metadata| {
        batcher.borrow_mut().add(path, Outcome::Metadata(metadata.into()))
    };
    let mut failure = |path: Path, error: Error| {
        batcher.borrow_mut().add(path, Outcome::Failure((&error).into()))
    };
    let outcome = work(&mut Entries::new(&mut entry).with_kind_only(kind_only), &mut failure);
    // Also after a failure: in one process, the caller would have had them.
    batcher.into_inner().flush().and(outcome)
}
