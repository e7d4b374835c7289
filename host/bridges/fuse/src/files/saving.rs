//! Getting changes to the store: at `close`, at `fsync`, and at the latest when the last handle or the mount goes.

use super::{At, Content, Handle};
use crate::callers;
use crate::errors::Outcome;
use crate::job::Job;
use crate::tree::{Id, Moment, Standing};
use crate::volume::Volume;
use parking_lot::Mutex;
use plugdock::sdk::{Editor, Path};
use plugdock::{Code, Durability, Error, Result};
use std::collections::BTreeMap;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

/// Beyond these, only the log has the losses.
const MOST_LOSSES: usize = 1000;

/// What the end of a mount needs to know about writing.
#[derive(Default)]
pub(crate) struct Ledger {
    last_write: Mutex<Option<Moment>>,
    /// The files whose changes were given up, by path, each with the reason.
    losses: Mutex<BTreeMap<Vec<u8>, Error>>,
}

impl Ledger {
    pub(super) fn note_write(&self) {
        *self.last_write.lock() = Some(Moment::now());
    }

    pub(crate) fn has_write_within(&self, span: Duration) -> bool {
        self.last_write.lock().is_some_and(|then| then.age() < span)
    }

    /// Says whether that is news.
    fn note_loss(&self, path: Vec<u8>, reason: Error) -> bool {
        let mut losses = self.losses.lock();
        losses.len() >= MOST_LOSSES || losses.insert(path, reason).is_none()
    }

    pub(crate) fn verdict(&self) -> Result<()> {
        let losses = self.losses.lock();
        let Some(first) = losses.values().next() else { return Ok(()) };
        let others = match losses.len() - 1 {
            0 => String::new(),
            count => format!("; the log names {count} more such files, or more"),
        };
        Err(Code::DataLoss.because(format!("{first}{others}")))
    }
}

impl Volume {
    /// A program has closed one descriptor, which need not be the file's last.
    pub(crate) fn close(&self, job: &Job, id: Id, handle: Handle) -> Result<()> {
        if !handle.can_write {
            return Ok(());
        }
        self.with_content(job, id, |at, content| match at.may_put_off(content, handle) {
            true => Ok(()),
            false => at.save(content, Durability::Eventual),
        })
    }

    pub(crate) fn sync(&self, job: &Job, id: Id) -> Result<()> {
        self.with_content(job, id, |at, content| at.save(content, Durability::Durable))
    }

    pub(crate) fn sync_directory(&self, job: &Job, id: Id) -> Result<()> {
        let claim = self.claim(job, [(id, None)], crate::claims::Purpose::Use)?;
        self.ask(job, claim.path(0), |fs, call, uri| fs.sync_dir(call, uri))
    }

    /// For a write that no program waits for, as when the kernel writes a mapping back.
    pub(crate) fn note_lost_write(&self, id: Id, error: &Error) {
        let path = self.last_path(id);
        let report = format!("changes to {} are not stored: {error}", Path::new(&path));
        if self.ledger.note_loss(path, error.code().because(report.clone())) {
            tracing::error!("{report}");
        }
    }

    /// Where a file is, or was.
    fn last_path(&self, id: Id) -> Vec<u8> {
        let tree = self.tree.lock();
        tree.get(id).and_then(|node| tree.path(node.parent, Some(&node.name))).unwrap_or_default()
    }

    pub(crate) fn files_with_writers(&self) -> Vec<Id> {
        let tree = self.tree.lock();
        let file = |id: &Id| tree.get(*id)?.open.as_ref();
        let has_writers = |id: &Id| file(id).is_some_and(|file| file.writers.load(SeqCst) > 0);
        tree.open_files().into_iter().filter(has_writers).collect()
    }

    /// Has the kernel write back what programs have changed in their mappings, which it does before it drops a page.
    pub(crate) fn collect_mapped_changes(&self) {
        for id in self.files_with_writers() {
            // It fails if the file has been released meanwhile.
            let _ = self.notifier.get().map(|kernel| kernel.inval_inode(fuser::INodeNo(id), 0, 0));
        }
    }

    /// Stores the changes to the files that are still open.
    pub(crate) fn save_all(&self) {
        let (job, open) = (&Job::background(self.settings.timeout), self.tree.lock().open_files());
        for id in open {
            // It may have been released meanwhile.
            let _ = self.with_content(job, id, |at, content| {
                let is_unsaved = content.draft.as_ref().is_some_and(|draft| draft.is_unsaved);
                if let Some(path) = at.path.filter(|_| is_unsaved || content.is_unflushed) {
                    tracing::warn!(
                        "{} is still open for writing, and is stored as it is now",
                        Path::new(path)
                    );
                }
                at.finish(content);
                Ok(())
            });
        }
    }
}

impl At<'_> {
    /// A shell closes the descriptor of a `>` before anything is written, and a child closes those that it inherited.
    /// Saving then would show an empty or half-written file. So a process that has written none of the changes leaves
    /// them to a `close` that is known to follow.
    fn may_put_off(&self, content: &Content, handle: Handle) -> bool {
        let (Some(draft), Some(path), closer) = (&content.draft, self.path, self.job.caller) else {
            return false;
        };
        draft.is_unsaved
            && draft
                .authors
                .iter()
                .all(|author| callers::are_in_different_processes(*author, closer))
            && callers::can_still_write(
                [handle.opener, closer],
                self.volume.mount_point.join(Path::new(path).as_std()),
            )
    }

    pub(crate) fn save_if_open(&self) -> Result<()> {
        self.if_open(|content| self.save(content, Durability::Eventual))
    }

    fn flush_editor(&self, content: &mut Content, durability: Durability) -> Result<()> {
        if content.editor.is_none() && self.path.is_some() {
            if content.is_unflushed {
                // It was lost in an outage. The next one has the same version only if the changes were not.
                self.editor(content)?;
            } else if durability == Durability::Durable && !self.volume.settings.read_only {
                // As in `sync FILE`. Only an editor can do it, which a write-protected file may not have.
                self.editor(content).unless(Code::PermissionDenied)?;
            }
        }
        let flush = |editor: &dyn Editor| editor.flush(&self.job.long_call(15), durability);
        content.editor.as_deref().map_or(Ok(()), flush)?;
        content.is_unflushed = false;
        Ok(())
    }

    fn save(&self, content: &mut Content, durability: Durability) -> Result<()> {
        if self.volume.has_editors {
            let flushed = self.flush_editor(content, durability);
            return flushed.inspect_err(|error| self.note_failure(content, error));
        }
        let Some(draft) = content.draft.as_mut().filter(|draft| draft.is_unsaved) else {
            return Ok(());
        };
        let (standing, name, parent) =
            self.with_node(|node| (node.standing, node.name.clone(), node.parent))?;
        let made = match (standing, self.path) {
            (Standing::Deleted, _) => return Ok(()),
            (_, None) => Err(Code::Aborted.into()),
            _ => draft.commit(self, content.stored.as_ref()),
        };
        let made = match made {
            Ok(made) => made.map_or_else(|| self.stat_own_work(Some(draft.len())), Ok),
            // The file is released when its process has gone, and is saved then.
            Err(error) if self.job.check().is_err() => return Err(error),
            Err(mut error) => {
                if matches!(error.code(), Code::Aborted | Code::AlreadyExists) {
                    self.volume.outdate(self.id);
                    error =
                        Code::Aborted.because("somebody else has changed it since it was opened");
                }
                let (name, fate) =
                    (Path::new(self.path.unwrap_or(&name)), draft.rescue(self.volume, &name));
                let report =
                    error.code().because(format!("{name} is not stored, and {fate}: {error}"));
                tracing::error!("{report}");
                draft.failure = Some(report);
                return Err(error);
            }
        };
        content.draft.take_if(|draft| !draft.is_staged());
        (content.stored, content.is_new, content.reader) = (made.clone().ok(), false, None);
        self.path.inspect(|path| drop(self.volume.ledger.losses.lock().remove(*path)));
        self.volume.tree.lock().keep(parent, false);
        // The store has the bytes, so what follows is no reason to fail.
        let settled = made.and_then(|made| self.with_node(|node| node.settle(&made)));
        if settled.is_err() {
            self.volume.outdate(self.id);
        } else if let Err(error) = self.store_attributes(Some(content)) {
            tracing::warn!("{error}");
        }
        Ok(())
    }

    /// Nobody can write to the file any more.
    pub(super) fn finish(&self, content: &mut Content) {
        if content.is_unflushed {
            let _ = self
                .save(content, Durability::Eventual)
                .inspect_err(|error| self.volume.note_lost_write(self.id, error));
        }
        // A program that was told of a failure counts on the old version.
        if content.draft.as_ref().is_some_and(|draft| draft.failure.is_none()) {
            let _in_the_draft = self.save(content, Durability::Eventual);
        }
        let Some(failure) = content.draft.as_ref().and_then(|draft| draft.failure.clone()) else {
            // A file with no name has nothing else to be read from.
            content.draft.take_if(|_| self.path.is_some());
            return;
        };
        self.volume.ledger.note_loss(self.volume.last_path(self.id), failure);
        self.volume.outdate(self.id);
    }
}
