//! Making and deleting directories and links, and deleting files.

use crate::attributes::Entry;
use crate::claims::Purpose;
use crate::errors::{Outcome, refusal};
use crate::files::At;
use crate::job::Job;
use crate::tree::{Id, Moment, Standing, Tree};
use crate::volume::Volume;
use plugdock::sdk::Path;
use plugdock::{Capabilities, Code, Metadata, Result};

/// A longer name that a store has already can still be used.
pub(crate) const NAME_MAX: usize = 255;

/// Something that a program wants made.
pub(crate) struct New<'a> {
    pub(crate) parent: Id,
    pub(crate) name: &'a [u8],
    pub(crate) mode: u32,
    pub(crate) owner: (u32, u32),
}

impl Volume {
    /// Gives a node to what has just been made.
    pub(crate) fn add(&self, tree: &mut Tree, new: &New, made: &Metadata) -> Result<Id> {
        if let Some(old) = tree.child(new.parent, new.name) {
            tree.detach(old, Standing::Outdated);
        }
        let id = tree.insert(new.parent, new.name, made, Moment::now())?;
        let node = tree.node(id)?;
        self.assign(node, new.mode, new.owner);
        node.touch(made.modified().is_some());
        self.note_change_in(tree, new.parent).map(|()| id)
    }

    /// After a failure, the store may have a name that the kernel was told is free.
    pub(crate) fn doubting<T>(&self, parent: Id, outcome: Result<T>) -> Result<T> {
        outcome.inspect_err(|_| self.tree.lock().doubt(parent))
    }

    pub(crate) fn make_directory(&self, job: &Job, new: &New) -> Result<Entry> {
        let claim = self.claim(job, [(new.parent, Some(new.name))], Purpose::Change)?;
        let permissions = self.permissions(new.mode, new.owner);
        let made =
            self.ask(job, claim.path(0), |fs, call, uri| fs.create_dir(call, uri, permissions));
        self.doubting(new.parent, made.meaning(Code::FailedPrecondition, libc::ENOTDIR))?;
        let made =
            if self.is_store() { Metadata::directory() } else { self.stat(job, claim.path(0))? };
        let tree = &mut *self.tree.lock();
        // It may have got the setgid bit from its parent.
        let id =
            self.add(tree, &New { mode: new.mode | made.mode().unwrap_or(0), ..*new }, &made)?;
        tree.keep(id, self.is_store());
        tree.directory(id)?.listed = Some(Moment::now());
        self.introduce(tree, id)
    }

    pub(crate) fn make_link(&self, job: &Job, new: &New, target: &[u8]) -> Result<Entry> {
        // A link that lived only in the mount's memory would be lost without a word.
        if !self.can(Capabilities::LINK) {
            return Err(refusal(libc::EPERM));
        }
        let claim = self.claim(job, [(new.parent, Some(new.name))], Purpose::Change)?;
        let made = self
            .ask(job, claim.path(0), |fs, call, uri| fs.create_link(call, uri, Path::new(target)));
        self.doubting(new.parent, made)?;
        let made = self.stat(job, claim.path(0))?;
        let tree = &mut *self.tree.lock();
        let id = self.add(tree, new, &made)?;
        self.introduce(tree, id)
    }

    pub(crate) fn read_link(&self, job: &Job, id: Id) -> Result<Vec<u8>> {
        let claim = self.claim(job, [(id, None)], Purpose::Use)?;
        let target = self.ask(job, claim.path(0), |fs, call, uri| fs.read_link(call, uri));
        target.meaning(Code::FailedPrecondition, libc::EINVAL)
    }

    pub(crate) fn delete_file(&self, job: &Job, parent: Id, name: &[u8]) -> Result<()> {
        let claim = self.claim(job, [(parent, Some(name))], Purpose::Change)?;
        let (id, path) = (self.tree.lock().child(parent, name), claim.path(0));
        let is_stored =
            id.map_or(Ok(true), |id| At { volume: self, job, id, path }.prepare_to_lose_name())?;
        let deleted = match is_stored {
            true => self.ask(job, path, |fs, call, uri| fs.delete_file(call, uri)),
            false => Ok(()),
        };
        // If somebody else was quicker, it has gone all the same.
        self.doubting(
            parent,
            deleted.meaning(Code::FailedPrecondition, libc::EISDIR).unless(Code::NotFound),
        )?;
        self.note_deletion(parent, name)
    }

    pub(crate) fn delete_directory(&self, job: &Job, parent: Id, name: &[u8]) -> Result<()> {
        let claim = self.claim(job, [(parent, Some(name))], Purpose::Change)?;
        self.delete_claimed_directory(job, parent, name, claim.path(0))
    }

    pub(crate) fn delete_claimed_directory(
        &self,
        job: &Job,
        parent: Id,
        name: &[u8],
        path: Option<&[u8]>,
    ) -> Result<()> {
        let holds_what_the_store_lacks = {
            let tree = self.tree.lock();
            let mut children =
                tree.child(parent, name).into_iter().flat_map(|id| tree.children(id));
            children.any(|id| tree.get(id).is_some_and(|node| node.is_changing || node.is_kept()))
        };
        if holds_what_the_store_lacks {
            return Err(refusal(libc::ENOTEMPTY));
        }
        let deleted = match self.ask(job, path, |fs, call, uri| fs.delete_dir(call, uri)) {
            // Such a directory exists only while it has files.
            Err(error) if error.code() == Code::Unimplemented && self.is_store() => {
                self.stat(job, path).and(Err(refusal(libc::ENOTEMPTY)))
            }
            deleted => deleted.meaning(Code::FailedPrecondition, libc::ENOTEMPTY),
        };
        deleted.unless(Code::NotFound)?;
        self.note_deletion(parent, name)
    }

    pub(crate) fn note_deletion(&self, parent: Id, name: &[u8]) -> Result<()> {
        let tree = &mut *self.tree.lock();
        if let Some(id) = tree.child(parent, name) {
            tree.node(id)?.own().changed = Some(std::time::SystemTime::now());
            tree.detach(id, Standing::Deleted);
        }
        self.note_change_in(tree, parent)
    }
}
