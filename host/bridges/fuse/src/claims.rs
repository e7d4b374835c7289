//! Claims on paths. A plugin knows files only by path, so none may be renamed or deleted while a call uses its path.
//!
//! A request takes all its claims at once, and none while it holds any, so requests cannot wait for each other in a
//! circle.

use crate::job::{CHECK_EVERY, Job};
use parking_lot::{Condvar, Mutex};
use plugdock::Result;
use std::sync::Arc;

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
    held: Mutex<Vec<Arc<[Wanted]>>>,
    released: Condvar,
}

pub(crate) struct Claim<'a> {
    claims: &'a Claims,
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
        let mut held = self.held.lock();
        loop {
            let wanted = paths();
            let is_in_the_way = |other: &Wanted| {
                wanted.iter().any(|ours| excludes(ours, other) || excludes(other, ours))
            };
            if !held.iter().any(|claim| claim.iter().any(is_in_the_way)) {
                let wanted = Arc::<[Wanted]>::from(wanted);
                held.push(wanted.clone());
                return Ok(Claim { claims: self, wanted });
            }
            self.released.wait_for(&mut held, CHECK_EVERY);
            job.check()?;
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
        self.claims.held.lock().retain(|other| !Arc::ptr_eq(other, &self.wanted));
        self.claims.released.notify_all();
    }
}
