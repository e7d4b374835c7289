//! Moving: a rename if possible, or else a durable copy and only then a delete.

use super::Fallback;
use super::copy_tree::TreeCopy;
use super::location::Location;
use super::tally::Tally;
use crate::{Capabilities, Code, Durability, Error, Kind, Metadata, OnExisting, Result};
use plugdock_sdk::{Entries, Path};
use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Mutex, PoisonError};

const VERB: &str = "move";

impl Location<'_> {
    pub(super) fn move_path(self, target: Self, tally: &Tally) -> Result<()> {
        let moved =
            self.run_towards(VERB, target, |fs, from, to| fs.move_path(self.call, from, to));
        moved.or_fallback(|| self.move_fallback(target, tally))
    }

    fn refuse_move(self, target: Self, reason: &'static str) -> Error {
        self.failed_towards(VERB, target, Code::FailedPrecondition.because(reason))
    }

    pub(super) fn move_fallback(self, target: Self, tally: &Tally) -> Result<()> {
        let source = self.stat_link()?;
        // With its trailing slash, a link would pass for the directory that it leads to.
        let bare = self.path.without_trailing_slashes();
        if matches!(bare.file_name(), Some(b"." | b".."))
            || (bare != self.path && self.sibling(&bare).stat_link()?.kind() == Kind::Link)
        {
            return Err(self
                .refuse_move(target, "the source is `.`, `..`, or a link with a slash after it"));
        }
        let existing = target.stat_link().unless(Code::NotFound)?;
        if let Some(existing) = &existing {
            // A link moved onto the file that it leads to would destroy that file.
            let followed = (source.kind() == Kind::Link).then(|| self.stat().ok()).flatten();
            if [Some(source), followed]
                .iter()
                .flatten()
                .any(|source| self.is_same_file(source, target, existing))
            {
                return Err(self.refuse_move(target, "they are the same file"));
            } else if existing.is_dir() {
                return Err(self.refuse_move(target, "the target is a directory"));
            } else if source.is_dir() {
                return Err(self.refuse_move(target, "a directory cannot replace a file"));
            } else if self.is_alias(&source, target, existing)? {
                return Err(self.refuse_move(target, "they are the same file"));
            }
        }
        let can_rename = self.can(if source.is_dir() {
            Capabilities::RENAME_DIRECTORIES
        } else {
            Capabilities::RENAME
        });
        let rename = |fs: &dyn plugdock_sdk::Filesystem, from: Path, to: Path| {
            fs.rename(self.call, from, to, OnExisting::Replace)
        };
        if can_rename
            && self.run_towards(VERB, target, rename).unless(Code::Unimplemented)?.is_some()
        {
            return Ok(());
        }
        if !self.can(Capabilities::WRITE) {
            return Err(self.failed_towards(
                VERB,
                target,
                Code::Unimplemented.because("the source is read-only; copy it instead"),
            ));
        }
        match source.is_dir() {
            true => self.move_tree(&source, target, tally),
            false => self.move_leaf(&source, target, existing.map(|existing| existing.kind())),
        }
    }

    fn move_leaf(self, source: &Metadata, target: Self, existing: Option<Kind>) -> Result<()> {
        let copy = |to: Location| {
            self.sibling(&self.path).copy_leaf(to, source.kind(), Durability::Durable)
        };
        // A copy writes through a link or into a device, but a move replaces them.
        if matches!(existing, None | Some(Kind::File)) {
            copy(target)
        } else {
            target.through_temporary(copy)
        }?;
        // The target is in place, so stopping now would only leave two copies.
        let (this, target) = (self.uncancellable(), target.uncancellable());
        if source.kind() == Kind::Link || !matches!(existing, None | Some(Kind::File)) {
            target.sync_parent()?;
        }
        target.inherit(source)?;
        if this.stat_link()? != *source {
            return Err(this.changed_meanwhile());
        }
        this.delete_file()
    }

    fn changed_meanwhile(self) -> Error {
        self.failed(
            VERB,
            Code::Aborted
                .because("it changed or appeared during the move, so it is left where it was"),
        )
    }

    fn move_tree(self, root: &Metadata, target: Self, tally: &Tally) -> Result<()> {
        self.check_not_into_itself(root, target)?;
        // Made here, so that what is cleared up after a failure is known to be ours.
        target.create_dir(Some(0o700))?;
        // Eight bytes for each file tell later whether it is still the one that was copied.
        let (hasher, copied) = (RandomState::new(), Mutex::new(HashSet::new()));
        let fingerprint = |name: &[u8], m: &Metadata| {
            hasher.hash_one((name, m.kind(), m.size(), m.modified(), m.identity(), m.version()))
        };
        let on_moved = |name: &[u8], metadata: &Metadata| {
            copied
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .insert(fingerprint(name, metadata));
        };
        let outcome = TreeCopy { source: self, target, tally, on_moved: Some(&on_moved) }
            .run(root)
            .and_then(|()| {
                tally.finish(format_args!("move {self}, which is left as it was, to {target}"))
            })
            .and_then(|()| {
                self.check_all_arrived(
                    target,
                    copied.lock().unwrap_or_else(PoisonError::into_inner).len(),
                )
            })
            .and_then(|()| target.sync_parent());
        if let Err(error) = outcome {
            let mut warn = |_: Path, error: Error| {
                tracing::warn!("part of the unfinished copy is left behind: {error}");
                Ok(())
            };
            target
                .uncancellable()
                .delete_tree(&mut warn)
                .unless(Code::NotFound)
                .map(drop)
                .or_else(|error| warn(target.path, error))?;
            return Err(error);
        }
        let copied = copied.into_inner().unwrap_or_else(PoisonError::into_inner);
        self.delete_copied(|name, metadata| copied.contains(&fingerprint(name, metadata)), tally)?;
        tally.finish(format_args!("delete all of {self}, which was copied to {target}"))
    }

    /// A target that ignores letter case keeps one file of two whose names differ only in that.
    fn check_all_arrived(self, target: Self, expected: usize) -> Result<()> {
        let mut found = 0;
        let mut count = |_: Path, metadata: &Metadata| {
            found += usize::from(!metadata.is_dir());
            Ok(())
        };
        target
            .walk(&mut Entries::new(&mut count).with_kind_only(true), &mut |_, error| Err(error))?;
        if found < expected {
            return Err(self.refuse_move(target, "fewer files arrived than were copied; the target may take two of their names for one"));
        }
        Ok(())
    }

    fn delete_copied(
        self,
        was_copied: impl Fn(&[u8], &Metadata) -> bool,
        tally: &Tally,
    ) -> Result<()> {
        let mut directories = vec![self.path.as_bytes().to_vec()];
        let mut receive = |name: Path, metadata: &Metadata| {
            let path = self.path.join(name);
            let deleted = if metadata.is_dir() {
                directories.push(path);
                Ok(())
            } else if was_copied(name.as_bytes(), metadata) {
                self.sibling(&path).delete_file()
            } else {
                Err(self.sibling(&path).changed_meanwhile())
            };
            deleted.or_else(|error| tally.add(error))
        };
        self.walk(&mut Entries::new(&mut receive), &mut |_, error| tally.add(error))?;
        directories.iter().rev().try_for_each(|path| {
            match self.sibling(path).delete_emptied_dir() {
                // That it is not empty is no news after a failure inside it.
                Err(error) if error.code() != Code::FailedPrecondition || tally.is_empty() => {
                    tally.add(error)
                }
                _ => Ok(()),
            }
        })
    }
}
