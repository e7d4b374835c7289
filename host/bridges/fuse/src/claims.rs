//! Claims on paths. A plugin knows files only by path, so none may be renamed or deleted while a call uses its path.
//!
//! A request takes all its claims at once, and none while it holds any, so requests cannot wait for each other in a
//! circle. Claims that exclude each other are granted in turn, so that a rename is not held up by one read after another.

use crate::job::{CHECK_EVERY, Job};
use parking_lot::{Condvar, Mutex, MutexGuard};
use plugdock::{Code, Result};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    /// The path must go on naming the same thing.
    Use,
    /// So must those of its children. Two listings take turns, so that the second finds the first one's result.
    List,
    /// Nobody else may use it, or anything below it.
    Change,
}

/// A path below the mount's root, whose own is empty. There is none for a file that has lost its name.
pub(crate) type Wanted = (Option<Vec<u8>>, Purpose);

#[derive(Default)]
pub(crate) struct Claims {
    /// In the order of their arrival.
    queue: Mutex<Vec<Ticket>>,
    last_number: AtomicU64,
    released: Condvar,
}

struct Ticket {
    number: u64,
    wanted: Arc<[Wanted]>,
    is_granted: bool,
}

pub(crate) struct Claim<'a> {
    claims: &'a Claims,
    number: u64,
    wanted: Arc<[Wanted]>,
}

fn excludes((ours, purpose): &Wanted, (theirs, their_purpose): &Wanted) -> bool {
    let (Some(ours), Some(theirs)) = (ours, theirs) else { return false };
    let parent = &ours[..ours.iter().rposition(|byte| *byte == b'/').unwrap_or(0)];
    match (purpose, their_purpose) {
        (Purpose::Change, Purpose::List) if theirs == parent => true,
        (Purpose::Change, _) => matches!(theirs.strip_prefix(&ours[..]), Some([] | [b'/', ..])),
        (Purpose::List, Purpose::List) => ours == theirs,
        _ => false,
    }
}

impl Claims {
    /// `paths` is asked again after each wait, since what was waited for may have been a rename.
    pub(crate) fn take<const N: usize>(
        &self,
        job: &Job,
        paths: impl Fn() -> [Wanted; N],
    ) -> Result<Claim<'_>> {
        let number = self.last_number.fetch_add(1, Relaxed);
        // It leaves the queue when it is dropped, granted or not, and that must be after the lock is.
        let mut claim = Claim { claims: self, number, wanted: Arc::default() };
        let mut queue = self.queue.lock();
        queue.push(Ticket { number, wanted: Arc::default(), is_granted: false });
        loop {
            claim.wanted = paths().into();
            let place =
                queue.iter().position(|ticket| ticket.number == number).ok_or(Code::Internal)?;
            let is_in_the_way = |other: &Wanted| {
                claim.wanted.iter().any(|ours| excludes(ours, other) || excludes(other, ours))
            };
            let mut ahead =
                queue[..place].iter().chain(queue[place..].iter().filter(|later| later.is_granted));
            let is_granted = !ahead.any(|ticket| ticket.wanted.iter().any(is_in_the_way));
            queue[place] = Ticket { number, wanted: claim.wanted.clone(), is_granted };
            if is_granted {
                return Ok(claim);
            }
            self.released.wait_for(&mut queue, CHECK_EVERY);
            MutexGuard::unlocked(&mut queue, || job.check())?;
        }
    }
}

impl Claim<'_> {
    pub(crate) fn path(&self, index: usize) -> Option<&[u8]> {
        self.wanted[index].0.as_deref()
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.claims.queue.lock().retain(|ticket| ticket.number != self.number);
        self.claims.released.notify_all();
    }
}
