//! Open files. All the handles of one node share its content, so each sees what the others write.
//!
//! The content comes from the plugin's editor where it has those. Otherwise it comes from a reader until the first
//! change, and from a draft after that.

mod draft;
mod opening;
mod reading;
mod saving;
mod staging;
mod writing;

pub(crate) use opening::Handle;
pub(crate) use saving::Ledger;
pub(crate) use staging::Staging;

use crate::claims::Purpose;
use crate::errors::{Outcome, stale};
use crate::job::{CHECK_EVERY, Job};
use crate::tree::{Id, Moment, Node, Stamp};
use crate::volume::Volume;
use draft::Draft;
use parking_lot::{Mutex, MutexGuard};
use plugdock::sdk::{Editor, Reader};
use plugdock::{Code, Metadata, Result};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64};

#[derive(Default)]
pub(crate) struct OpenFile {
    content: Mutex<Content>,
    /// How many of its handles can write.
    writers: AtomicU32,
    bytes_read: AtomicU64,
}

#[derive(Default)]
pub(crate) struct Content {
    /// The version in the store that the rest is of, or started from. A new file has none, nor has one whose reader is
    /// still to be opened.
    pub(crate) stored: Option<Metadata>,
    /// Whether the store has never had it.
    is_new: bool,
    reader: Option<Arc<dyn Reader>>,
    editor: Option<Box<dyn Editor>>,
    /// Whether an editor may hold changes that its storage lacks.
    is_unflushed: bool,
    draft: Option<Draft>,
    /// When the reader was opened for a call that the kernel is about to repeat.
    opened_ahead: Option<Moment>,
    /// When a read last got no answer.
    outage: Option<Moment>,
}

/// A node during one request, whose path is claimed.
#[derive(Clone, Copy)]
pub(crate) struct At<'a> {
    pub(crate) volume: &'a Volume,
    pub(crate) job: &'a Job,
    pub(crate) id: Id,
    pub(crate) path: Option<&'a [u8]>,
}

impl OpenFile {
    /// The wait may be for a long upload, so a caller that is killed leaves it.
    pub(crate) fn lock(&self, job: &Job) -> Result<MutexGuard<'_, Content>> {
        loop {
            match self.content.try_lock_for(CHECK_EVERY) {
                Some(content) => return Ok(content),
                None => job.check()?,
            }
        }
    }
}

impl Volume {
    fn with_open<T>(
        &self,
        job: &Job,
        id: Id,
        work: impl FnOnce(At, &OpenFile) -> Result<T>,
    ) -> Result<T> {
        let claim = self.claim(job, [(id, None)], Purpose::Use)?;
        let at = At { volume: self, job, id, path: claim.path(0) };
        work(at, &*at.open_file()?.ok_or_else(stale)?)
    }

    fn with_content<T>(
        &self,
        job: &Job,
        id: Id,
        work: impl FnOnce(At, &mut Content) -> Result<T>,
    ) -> Result<T> {
        self.with_open(job, id, |at, file| work(at, &mut *file.lock(job)?))
    }
}

impl At<'_> {
    pub(crate) fn with_node<T>(&self, work: impl FnOnce(&mut Node) -> T) -> Result<T> {
        self.volume.tree.lock().node(self.id).map(work)
    }

    fn open_file(&self) -> Result<Option<Arc<OpenFile>>> {
        self.with_node(|node| node.open.clone())
    }

    fn if_open(&self, work: impl FnOnce(&mut Content) -> Result<()>) -> Result<()> {
        self.open_file()?.map_or(Ok(()), |file| work(&mut *file.lock(self.job)?))
    }

    /// Fails unless what the plugin has just described is the node's version.
    pub(crate) fn confirm(&self, found: Result<Metadata>) -> Result<Metadata> {
        let is_ours = |found: &Metadata| {
            let stamp = Stamp::of(found);
            let compare = |node: &mut Node| {
                node.stamp.is_same_version(&stamp).then(|| node.stamp.absorb(&stamp))
            };
            self.with_node(compare).is_ok_and(|same| same.is_some())
        };
        self.unless_gone(found)?.filter(is_ours).ok_or_else(|| self.outdated())
    }

    /// Describes the version that a change of ours has just made, unless its size shows it to be somebody else's.
    pub(crate) fn stat_own_work(&self, size: Option<u64>) -> Result<Metadata> {
        let found = self.volume.stat(self.job, self.path)?;
        match found.size().zip(size).filter(|_| found.is_file()) {
            Some((found, made)) if found != made => Err(self.outdated()),
            _ => Ok(found),
        }
    }

    /// `None` if the path no longer names a file.
    fn unless_gone<T>(&self, outcome: Result<T>) -> Result<Option<T>> {
        match outcome {
            Err(error) if matches!(error.os_error(), Some(libc::EISDIR | libc::ENOTDIR)) => {
                Ok(None)
            }
            outcome => outcome.unless(Code::NotFound),
        }
    }

    fn outdated(&self) -> plugdock::Error {
        self.volume.outdate(self.id);
        stale()
    }

    /// Closes what the plugin has open under the file's old name. `moved` is the version that has the new one.
    pub(crate) fn reopen_later(&self, moved: Option<&Metadata>) -> Result<()> {
        self.if_open(|content| {
            (content.reader, content.editor) = (None, None);
            content.stored = moved.copied().or(content.stored);
            Ok(())
        })
    }
}
