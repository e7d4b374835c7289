//! Renaming: by the plugin if it can, and otherwise by the host's safe move.

use crate::claims::Purpose;
use crate::errors::{Outcome, refusal, stale};
use crate::files::At;
use crate::job::Job;
use crate::tree::{Id, Stamp};
use crate::volume::Volume;
use plugdock::sdk::{Entries, Path};
use plugdock::{Capabilities, Code, Metadata, OnExisting, Result};
use std::collections::HashMap;

/// A directory with more entries is EXDEV, on which `mv` copies it itself, and can be watched and interrupted.
const MOST_TO_MOVE: usize = 1000;

/// The versions of a file, or of all in a directory, by what follows that in their paths.
type Survey = HashMap<Vec<u8>, Metadata>;

struct Rename<'a> {
    volume: &'a Volume,
    job: &'a Job,
    from: &'a [u8],
    to: &'a [u8],
    is_directory: bool,
}

impl Volume {
    pub(crate) fn rename(
        &self,
        job: &Job,
        [(old_parent, old_name), (parent, name)]: [(Id, &[u8]); 2],
        existing: OnExisting,
    ) -> Result<()> {
        let claim =
            self.claim(job, [(old_parent, Some(old_name)), (parent, Some(name))], Purpose::Change)?;
        let (from, to) = claim.path(0).zip(claim.path(1)).ok_or_else(stale)?;
        let (source, target, is_directory) = {
            let mut tree = self.tree.lock();
            let source = tree.child(old_parent, old_name).ok_or_else(stale)?;
            (source, tree.child(parent, name), tree.directory(source).is_ok())
        };
        let rename = Rename { volume: self, job, from, to, is_directory };
        if existing == OnExisting::Fail
            && (target.is_some() || self.stat(job, Some(to)).unless(Code::NotFound)?.is_some())
        {
            return self.doubting(parent, Err(refusal(libc::EEXIST)));
        }
        // Only what the store has can be renamed there.
        rename.each_known(source, |at| at.save_if_open())?;
        let before = rename.is_copied().then(|| rename.survey(from)).transpose()?;
        match target {
            Some(_) if is_directory => {
                self.delete_claimed_directory(job, parent, name, Some(to))?
            }
            Some(id) => drop(At { volume: self, job, id, path: Some(to) }.prepare_to_lose_name()?),
            None => {}
        }
        let before =
            self.doubting(old_parent, self.doubting(parent, rename.run(existing, before)))?;
        self.note_deletion(parent, name)?;
        {
            let tree = &mut *self.tree.lock();
            tree.rename(source, parent, name)?;
            tree.node(source)?.own().changed = Some(std::time::SystemTime::now());
            self.note_change_in(tree, old_parent)?;
        }
        match before {
            Some(before) => rename.follow(source, &before),
            None if self.has_editors => Ok(()),
            // Its readers may work by path.
            None => rename.each_known(source, |at| at.reopen_later(None)),
        }
    }
}

impl Rename<'_> {
    fn is_copied(&self) -> bool {
        let needed =
            if self.is_directory { Capabilities::RENAME_DIRECTORIES } else { Capabilities::RENAME };
        !self.volume.can(needed)
    }

    /// Gives the versions that were copied, if it took that.
    fn run(&self, existing: OnExisting, before: Option<Survey>) -> Result<Option<Survey>> {
        let (volume, fs) = (self.volume, &self.volume.fs);
        let (from, to) = (volume.uri(Some(self.from))?, volume.uri(Some(self.to))?);
        let (from, to) = (Path::new(&from), Path::new(&to));
        let existing = if volume.can(Capabilities::RENAME_NO_REPLACE) {
            existing
        } else {
            OnExisting::Replace
        };
        let taken = if self.is_directory { libc::ENOTEMPTY } else { libc::EISDIR };
        let before = match before {
            Some(before) => before,
            None => match fs.rename(&self.job.call(), from, to, existing) {
                Err(error) if error.code() == Code::Unimplemented => self.survey(self.from)?,
                renamed => return renamed.meaning(Code::FailedPrecondition, taken).map(|()| None),
            },
        };
        let bytes: u64 = before.values().filter_map(Metadata::size).sum();
        let call = self.job.long_call(before.len() as u64 / 100 + (bytes >> 28));
        match fs.move_path(&call, from, to) {
            // The store knows nothing of an empty directory that has no marker.
            Err(error)
                if error.code() == Code::NotFound
                    && self.is_directory
                    && volume.is_store()
                    && before.is_empty() =>
            {
                fs.create_dir(&call, to, None)
            }
            moved => moved,
        }?;
        Ok(Some(before))
    }

    fn survey(&self, path: &[u8]) -> Result<Survey> {
        if !self.is_directory {
            return Ok([(Vec::new(), self.volume.stat(self.job, Some(path))?)].into());
        }
        let mut survey = Survey::new();
        let mut receive = |name: Path, metadata: &Metadata| {
            survey.insert([b"/", name.as_bytes()].concat(), *metadata);
            if survey.len() > MOST_TO_MOVE { Err(refusal(libc::EXDEV)) } else { Ok(()) }
        };
        let walked = self.volume.ask(self.job, Some(path), |fs, call, uri| {
            fs.walk(call, uri, &mut Entries::new(&mut receive), &mut |_, error| Err(error))
        });
        walked.unless(Code::NotFound).map(|_| survey)
    }

    /// A copy is a new version. It keeps its node, and so its number and its attributes, if it has that node's bytes.
    fn follow(&self, id: Id, before: &Survey) -> Result<()> {
        // The move is done, so a failure only costs the nodes.
        let after = self.survey(self.to).unwrap_or_default();
        self.each_known(id, |at| {
            let rest = &at.path.unwrap_or_default()[self.to.len()..];
            let stamp = at.with_node(|node| node.stamp)?;
            match (before.get(rest), after.get(rest)) {
                (Some(old), Some(new))
                    if stamp.is_same_version(&Stamp::of(old)) && old.size() == new.size() =>
                {
                    at.with_node(|node| {
                        // The copy's own time would look like a change.
                        let is_timed = new.modified() == stamp.modified;
                        let own = node.own();
                        own.modified = own.modified.or(stamp.modified.filter(|_| !is_timed));
                        node.settle(new);
                    })?;
                    at.reopen_later(Some(new))
                }
                _ => {
                    self.volume.outdate(at.id);
                    Ok(())
                }
            }
        })
    }

    /// Visits what is known at or below a node, but for directories.
    fn each_known(&self, id: Id, mut visit: impl FnMut(At) -> Result<()>) -> Result<()> {
        let (volume, job) = (self.volume, self.job);
        let known: Vec<_> = {
            let tree = volume.tree.lock();
            let is_wanted = |id: &Id| {
                tree.get(*id).is_some_and(|node| {
                    node.directory.is_none() && (node.open.is_some() || self.is_copied())
                })
            };
            tree.family(id)
                .into_iter()
                .filter(is_wanted)
                .filter_map(|id| Some((id, tree.path(id, None)?)))
                .collect()
        };
        known.iter().try_for_each(|(id, path)| {
            // The kernel may have forgotten it meanwhile.
            let outcome = visit(At { volume, job, id: *id, path: Some(path) });
            outcome.or_else(|error| volume.tree.lock().get(*id).map_or(Ok(()), |_| Err(error)))
        })
    }
}
