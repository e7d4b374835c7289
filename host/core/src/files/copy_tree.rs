//! Copying a tree on several threads, with bounded memory.

use super::crew::Crew;
use super::lingering::Lingering;
use super::location::Location;
use super::tally::Tally;
use super::walk::has_empty_segment;
use crate::{Capabilities, Code, Durability, Kind, Metadata, Result};
use plugdock_sdk::{Entries, Path};
use std::cell::LazyCell;
use std::collections::HashSet;

/// The permission bits that filling a directory needs.
pub(super) const OWNER: u32 = 0o700;

/// A directory of the source that has its counterpart in the target.
pub(super) struct Directory {
    /// Below both roots, and empty for those.
    pub(super) name: Vec<u8>,
    pub(super) source: Metadata,
    /// Whether this job made the counterpart.
    pub(super) is_new: bool,
}

#[derive(Clone, Copy)]
pub(super) struct TreeCopy<'a> {
    pub(super) source: Location<'a>,
    pub(super) target: Location<'a>,
    pub(super) tally: &'a Tally<'a>,
    pub(super) crew: &'a Crew,
}

impl Location<'_> {
    /// Copies a file, a link or a directory. An existing directory is added to.
    pub(super) fn copy_tree(self, target: Self, tally: &Tally) -> Result<()> {
        let root = self.stat_link()?;
        match root.kind() {
            Kind::Directory => {
                let crew = if self.backend.is_local && target.backend.is_local {
                    Crew::busy()
                } else {
                    Crew::waiting()
                };
                TreeCopy { source: self, target, tally, crew: &crew }.copy(&root)?
            }
            Kind::Link => self.copy_link(target)?,
            _ => self.copy(target, Durability::Eventual)?,
        }
        tally.finish(format_args!("copy all of {self} to {target}"))
    }

    pub(super) fn check_not_into_itself(self, root: &Metadata, target: Self) -> Result<()> {
        let mut ancestors = std::iter::successors(Some(target), |path| {
            path.parent().filter(|_| path.path.file_name() != Some(b".."))
        });
        match ancestors
            .any(|path| path.stat().is_ok_and(|metadata| self.is_same_file(root, path, &metadata)))
        {
            true => Err(into_itself(self, target)),
            false => Ok(()),
        }
    }

    /// Whether `a//b` below this directory is another path than `a/b`.
    fn keeps_empty_segments(self) -> bool {
        if !self.has_keys() || !self.stat().is_ok_and(|metadata| metadata.is_dir()) {
            return false;
        }
        let mut is_listed = false;
        let mut look = |name: Path, _: &Metadata| {
            is_listed |= name.as_bytes() == b"/";
            Ok(())
        };
        // Where the two are one path, this is the directory itself.
        match self.sibling(&self.path.join("/")).stat() {
            Err(error) => matches!(error.code(), Code::NotFound | Code::InvalidArgument),
            Ok(_) => self.list(&mut Entries::new(&mut look)).into_result().is_ok() && is_listed,
        }
    }

    /// Runs `work` on the path of `name` below this one.
    pub(super) fn below<T>(self, name: &[u8], work: impl FnOnce(Location) -> T) -> T {
        if name.is_empty() { work(self) } else { work(self.sibling(&self.path.join(name))) }
    }
}

fn into_itself(source: Location, target: Location) -> crate::Error {
    source.refuse_copy(target, "a directory cannot be copied into itself")
}

impl TreeCopy<'_> {
    fn copy(self, root: &Metadata) -> Result<()> {
        self.source.check_not_into_itself(root, self.target)?;
        // Those that get their own mode only once they are full.
        let mut locked = Vec::new();
        let mut note = |directory: Directory| {
            if directory.is_new && directory.source.mode().is_some_and(|mode| mode & OWNER != OWNER)
            {
                locked.push(directory);
            }
        };
        note(self.make_directory(b"", root)?);
        let copied =
            self.fill(true, note, |source, target, _, seen| source.copy_leaf(target, seen.kind()));
        let lingering = Lingering::new(self.source.call);
        let call = lingering.call();
        // Children first: a directory's own mode may lock us out of it.
        for Directory { name, source, .. } in locked.iter().rev() {
            let mode = source.mode().into_iter().fold(Metadata::directory(), Metadata::with_mode);
            let set = self.target.during(&call).below(name, |directory| directory.inherit(&mode));
            lingering.answered(set).map(drop).or_else(|error| self.tally.add(error))?;
        }
        copied
    }

    /// Walks the source and makes its directories, while the crew gives all else to `copy_leaf`: its two paths, its
    /// name and its metadata. With `kind_only`, that is only a kind.
    pub(super) fn fill(
        self,
        kind_only: bool,
        mut on_directory: impl FnMut(Directory),
        copy_leaf: impl for<'a> Fn(Location<'a>, Location<'a>, &[u8], &Metadata) -> Result<()> + Sync,
    ) -> Result<()> {
        let Self { source, target, tally, crew } = self;
        let (target_root, mut failed) = (target.stat().ok(), HashSet::<Vec<u8>>::new());
        let is_literal = LazyCell::new(|| target.keeps_empty_segments());
        let work = |(name, seen): (Vec<u8>, Metadata)| {
            let (from, to) = (source.path.join(&name), target.path.join(&name));
            let copy = || copy_leaf(source.sibling(&from), target.sibling(&to), &name, &seen);
            crew.patiently(copy).or_else(|error| tally.add(error))
        };
        crew.share(work, |hand_over| {
            let mut receive = |path: Path, seen: &Metadata| {
                let name = path.as_bytes();
                let is_in_failed = !failed.is_empty()
                    && path.parent().is_some_and(|parent| failed.contains(parent.as_bytes()));
                let made = if is_in_failed {
                    Err(None)
                } else if has_empty_segment(name) && !*is_literal {
                    let reason = format!(
                        "it holds an entry called {path:?}, and the target has no empty names"
                    );
                    return tally.add(source.failed_towards(
                        "copy",
                        target,
                        Code::InvalidArgument.because(reason),
                    ));
                } else if seen.is_dir() {
                    self.enter(name, seen, target_root.as_ref())?.map_err(Some)
                } else {
                    return hand_over((name.to_vec(), *seen));
                };
                made.map(&mut on_directory).or_else(|error| {
                    failed.extend(seen.is_dir().then(|| name.to_vec()));
                    error.map_or(Ok(()), |error| tally.add(error))
                })
            };
            source
                .walk(&mut Entries::new(&mut receive).with_kind_only(kind_only), &mut |_, error| {
                    tally.add(error)
                })
        })
    }

    /// The outer error ends the job.
    fn enter(
        self,
        name: &[u8],
        seen: &Metadata,
        target_root: Option<&Metadata>,
    ) -> Result<Result<Directory>> {
        self.source.below(name, |directory| {
            // Where directories are only keys, there is no more to know of one.
            let metadata = if directory.has_keys() && !directory.can(Capabilities::PERMISSIONS) {
                *seen
            } else {
                directory.stat().unwrap_or(*seen)
            };
            // Through a link, the target can be inside the source without its path showing it.
            match target_root
                .is_some_and(|root| directory.is_same_file(&metadata, self.target, root))
            {
                true => Err(into_itself(self.source, self.target)),
                false => Ok(self.crew.patiently(|| self.make_directory(name, &metadata))),
            }
        })
    }

    fn make_directory(self, name: &[u8], source: &Metadata) -> Result<Directory> {
        let mode = source.mode().filter(|_| self.target.can(Capabilities::PERMISSIONS));
        let is_new = self.target.below(name, |directory| {
            directory.ensure_dir(mode.map(|mode| mode & 0o1777 | OWNER))
        })?;
        Ok(Directory { name: name.into(), source: *source, is_new })
    }
}
