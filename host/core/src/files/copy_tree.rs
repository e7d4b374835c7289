//! Copying a tree on several threads, with bounded memory.

use super::location::Location;
use super::tally::Tally;
use crate::{Capabilities, Durability, Metadata, Result};
use crossbeam_channel::{Receiver, TrySendError};
use plugdock_sdk::{Entries, Path};
use std::sync::OnceLock;
use std::thread;

const QUEUE: usize = 1024;
/// Local copies are bound by the processor, and more threads than this contend in the kernel.
const MAX_LOCAL_THREADS: usize = 8;
/// Other copies mostly wait for a network.
const REMOTE_THREADS: usize = 64;

type Job = (Vec<u8>, Metadata);
type OnMoved<'a> = dyn Fn(&[u8], &Metadata) + Sync + 'a;

pub(super) struct TreeCopy<'a> {
    pub(super) source: Location<'a>,
    pub(super) target: Location<'a>,
    pub(super) tally: &'a Tally<'a>,
    /// For a move: told of each file and link that was copied. All is then made durable, and keeps its
    /// modification time.
    pub(super) on_moved: Option<&'a OnMoved<'a>>,
}

impl Location<'_> {
    /// Copies a file, a link or a directory. An existing directory is added to.
    pub(super) fn copy_tree(self, target: Self, tally: &Tally) -> Result<()> {
        let root = self.stat_link()?;
        match root.kind() {
            crate::Kind::Directory => {
                TreeCopy { source: self, target, tally, on_moved: None }.run(&root)?
            }
            crate::Kind::Link => self.copy_link(target)?,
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
}

fn into_itself(source: Location, target: Location) -> crate::Error {
    source.refuse_copy(target, "a directory cannot be copied into itself")
}

impl TreeCopy<'_> {
    pub(super) fn run(&self, root: &Metadata) -> Result<()> {
        let (source, target) = (self.source, self.target);
        source.check_not_into_itself(root, target)?;
        let mut unfinished = Vec::new();
        self.make_directory(target, root, &mut unfinished)?;
        let copied = self.copy_content(&mut unfinished);
        if self.on_moved.is_some() && (copied.is_err() || !self.tally.is_empty()) {
            // The copy is about to be deleted, which a read-only directory would prevent.
            return copied;
        }
        // Children first: a directory's own mode may lock us out of it.
        for (path, metadata) in unfinished.iter().rev() {
            let directory = target.sibling(path);
            let synced = if self.on_moved.is_some() { directory.sync_dir() } else { Ok(()) };
            synced
                .and_then(|()| directory.uncancellable().inherit(metadata))
                .or_else(|error| self.tally.add(error))?;
        }
        copied
    }

    /// This thread walks, makes the directories, and copies whenever the helpers' queue is full. So it
    /// never sleeps, which on a small machine would cost a context switch for each file.
    fn copy_content(&self, unfinished: &mut Vec<Job>) -> Result<()> {
        let (source, target) = (self.source, self.target);
        let target_root = target.stat().ok();
        let (queue, jobs) = crossbeam_channel::bounded::<Job>(QUEUE);
        let stopped = OnceLock::new();
        let work = |jobs: &Receiver<Job>| {
            if let Err(error) = jobs.iter().try_for_each(|job| self.copy_leaf(job)) {
                let _ = stopped.set(error);
            }
        };
        thread::scope(|scope| {
            let mut helpers_to_start = self.threads() - 1;
            let mut failed_directories: Vec<Vec<u8>> = Vec::new();
            let mut receive = |name: Path, metadata: &Metadata| {
                if failed_directories.iter().any(|prefix| name.as_bytes().starts_with(prefix)) {
                    return Ok(());
                }
                if metadata.is_dir() {
                    let (from, to) = (source.path.join(name), target.path.join(name));
                    let metadata = source.sibling(&from).stat().unwrap_or(*metadata);
                    // Through a link, the target can be inside the source without its path showing it.
                    if target_root.is_some_and(|root| {
                        source.sibling(&from).is_same_file(&metadata, target, &root)
                    }) {
                        return Err(into_itself(source, target));
                    }
                    return self
                        .make_directory(target.sibling(&to), &metadata, unfinished)
                        .or_else(|error| {
                            failed_directories.push(name.join(""));
                            self.tally.add(error)
                        });
                }
                if helpers_to_start > 0 && !queue.is_empty() {
                    helpers_to_start -= 1;
                    // If no thread can be started, this one does all the work.
                    let _ = thread::Builder::new()
                        .name("plugdock-copy".into())
                        .spawn_scoped(scope, || work(&jobs));
                }
                match queue.try_send((name.as_bytes().to_vec(), *metadata)) {
                    Err(TrySendError::Full(job) | TrySendError::Disconnected(job)) => {
                        self.copy_leaf(job)
                    }
                    Ok(()) => Ok(()),
                }
            };
            let mut entries = Entries::new(&mut receive).with_kind_only(self.on_moved.is_none());
            if let Err(error) = source.walk(&mut entries, &mut |_, error| self.tally.add(error)) {
                let _ = stopped.set(error);
                jobs.try_iter().for_each(drop);
            }
            drop(queue);
            work(&jobs);
        });
        stopped.into_inner().map_or(Ok(()), Err)
    }

    fn threads(&self) -> usize {
        match self.source.mount.is_local && self.target.mount.is_local && self.on_moved.is_none() {
            true => thread::available_parallelism().map_or(1, usize::from).min(MAX_LOCAL_THREADS),
            false => REMOTE_THREADS,
        }
    }

    /// Adds the directory to `unfinished` if something is left to do once it is full.
    fn make_directory(
        &self,
        directory: Location,
        source: &Metadata,
        unfinished: &mut Vec<Job>,
    ) -> Result<()> {
        const OWNER: u32 = 0o700;
        let mode = source
            .mode()
            .map(|mode| mode & 0o1777)
            .filter(|_| directory.can(Capabilities::PERMISSIONS));
        let is_new = directory.ensure_dir(mode.map(|mode| mode | OWNER))?;
        let path = || directory.path.as_bytes().to_vec();
        match mode {
            _ if self.on_moved.is_some() => unfinished.push((path(), *source)),
            Some(mode) if is_new && mode & OWNER != OWNER => {
                unfinished.push((path(), Metadata::directory().with_mode(mode)))
            }
            _ => {}
        }
        Ok(())
    }

    fn copy_leaf(&self, (name, metadata): Job) -> Result<()> {
        let (from, to) = (self.source.path.join(&name), self.target.path.join(&name));
        let (source, target) = (self.source.sibling(&from), self.target.sibling(&to));
        let copied = match self.on_moved {
            None => source.copy_leaf(target, metadata.kind(), Durability::Eventual),
            Some(on_moved) => source
                .copy_leaf(target, metadata.kind(), Durability::Durable)
                .and_then(|()| target.inherit(&metadata))
                .map(|()| on_moved(&name, &metadata)),
        };
        copied.or_else(|error| self.tally.add(error))
    }
}
