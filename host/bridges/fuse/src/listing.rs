//! Reading directories.

use crate::attributes::Entry;
use crate::claims::{Claim, Purpose};
use crate::errors::{Outcome, refusal};
use crate::job::Job;
use crate::tree::{Directory, Id, Moment, Name};
use crate::volume::Volume;
use parking_lot::Mutex;
use plugdock::sdk::{Entries, Path};
use plugdock::{Call, Capabilities, Code, Metadata, Observer, Result};
use rustc_hash::FxHashMap;
use std::ops::Bound;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// What one request to a store brings.
const PAGE: usize = 1000;
/// The longest name that the kernel takes.
const LONGEST_NAME: usize = 1024;
/// How many directories are listed ahead of a walk, and among how many entries they are looked for.
const AHEAD: usize = 32;
const AHEAD_AMONG: usize = 4096;

#[derive(Default)]
pub(crate) struct Browsing {
    last_handle: AtomicU64,
    snapshots: Mutex<FxHashMap<u64, Snapshot>>,
    running_ahead: AtomicUsize,
}

/// The names that an open directory had when it was read from its start.
struct Snapshot {
    names: Vec<Name>,
    /// How long the kernel may believe an entry after it gets it, as long as the reader keeps going.
    valid: Duration,
    last_read: Moment,
}

/// A listing may be long, so the timeout counts from its last entry.
struct Silence<'a> {
    job: &'a Job,
    timeout: Duration,
    since: Mutex<Instant>,
}

impl Observer for Silence<'_> {
    fn is_cancelled(&self) -> bool {
        self.since.lock().elapsed() > self.timeout || self.job.is_cancelled()
    }
}

fn is_a_file_name(name: &[u8]) -> bool {
    !matches!(name, b"" | b"." | b"..")
        && name.len() <= LONGEST_NAME
        && !name.iter().any(|byte| matches!(byte, b'/' | 0))
}

impl Browsing {
    pub(crate) fn open(&self) -> u64 {
        self.last_handle.fetch_add(1, Relaxed)
    }

    pub(crate) fn close(&self, handle: u64) {
        self.snapshots.lock().remove(&handle);
    }
}

impl Volume {
    /// Gives `add` each entry from `offset` on, with the offset after it, until that says that it had no room. With
    /// `introduces`, the kernel learns the names from it.
    pub(crate) fn read_directory(
        self: &Arc<Self>,
        job: &Job,
        (id, handle, offset): (Id, u64, u64),
        introduces: bool,
        mut add: impl FnMut(&[u8], &Entry, u64) -> bool,
    ) -> Result<()> {
        let snapshots = &self.browsing.snapshots;
        let kept = snapshots.lock().remove(&handle).filter(|_| offset > 0);
        let mut snapshot = kept.map_or_else(|| self.snapshot(job, id), Ok)?;
        if std::mem::replace(&mut snapshot.last_read, Moment::now()).age()
            > self.settings.cache_time
        {
            snapshot.valid = Duration::ZERO;
        }
        let mut tree = self.tree.lock();
        for index in offset as usize..snapshot.names.len() + 2 {
            let (name, found) = match index {
                0 => (&b"."[..], Some(id)),
                1 => (&b".."[..], tree.get(id).map(|node| node.parent)),
                _ => (&*snapshot.names[index - 2], tree.child(id, &snapshot.names[index - 2])),
            };
            let Some((id, Ok(node))) = found.map(|id| (id, tree.node(id))) else { continue };
            let valid = if node.is_due { Duration::ZERO } else { snapshot.valid };
            if add(name, &Entry { attributes: self.attributes(id, node), valid }, index as u64 + 1)
            {
                break;
            }
            node.lookups += u64::from(introduces && index >= 2);
        }
        drop(tree);
        snapshots.lock().insert(handle, snapshot);
        Ok(())
    }

    fn snapshot(self: &Arc<Self>, job: &Job, id: Id) -> Result<Snapshot> {
        self.list_ahead_of(id)?;
        let _claim = self.list(job, id, usize::MAX)?;
        let mut tree = self.tree.lock();
        let directory = tree.directory(id)?;
        let valid = directory.listed.and_then(|listed| listed.left_of(self.settings.cache_time));
        let names = directory.children.keys().cloned().collect();
        Ok(Snapshot { names, valid: valid.unwrap_or_default(), last_read: Moment::now() })
    }

    /// Half of the time is left for `ls -l` to ask about each entry.
    fn is_listed(&self, directory: &Directory) -> bool {
        directory.listed.is_some_and(|listed| listed.age() < self.settings.cache_time / 2)
    }

    pub(crate) fn list_if_small(&self, job: &Job, id: Id) -> Result<()> {
        self.list(job, id, PAGE).map(drop)
    }

    /// Brings a directory's children up to date, unless there are `limit` of them or more.
    fn list(&self, job: &Job, id: Id, limit: usize) -> Result<Claim<'_>> {
        let claim = self.claim(job, [(id, None)], Purpose::List)?;
        let is_needless = |directory: &mut Directory| {
            self.is_listed(directory) || (directory.is_large && limit == PAGE)
        };
        if !self.can(Capabilities::LIST) || is_needless(self.tree.lock().directory(id)?) {
            return Ok(claim);
        }
        let uri = self.uri(claim.path(0)).map_err(|_| refusal(libc::ENOENT))?;
        let silence = Silence { job, timeout: self.settings.timeout, since: Instant::now().into() };
        let (asked, mut count) = (Moment::now(), 0);
        let mut receive = |name: Path, metadata: &Metadata| {
            (*silence.since.lock(), count) = (Instant::now(), count + 1);
            match is_a_file_name(name.as_bytes()) {
                true => _ = self.tree.lock().observe(id, name.as_bytes(), Some(metadata), asked)?,
                false => tracing::warn!(
                    "{name:?} is left out of a directory, since no file can have that name"
                ),
            }
            if count < limit { Ok(()) } else { Err(Code::OutOfRange.into()) }
        };
        let call = Call::new().with_observer(&silence);
        let listed = self.fs.list(&call, Path::new(&uri), &mut Entries::new(&mut receive));
        let mut tree = self.tree.lock();
        tree.directory(id)?.is_large = count >= PAGE;
        match listed.meaning(Code::FailedPrecondition, libc::ENOTDIR) {
            _ if count >= limit => return Ok(claim),
            Err(error) if error.code() == Code::NotFound && self.is_store() => {}
            listed => listed?,
        }
        // A long listing would be out of date when it ends, so its age counts from there.
        let ended = Moment::now();
        for child in Vec::from_iter(tree.children(id)) {
            let node = tree.node(child)?;
            if node.checked == asked {
                node.checked = ended;
            } else {
                let name = node.name.clone();
                tree.observe(id, &name, None, asked)?;
            }
        }
        tree.directory(id)?.listed = Some(ended);
        Ok(claim)
    }

    /// A program that reads a directory just after its parent is probably walking, and will want the next ones too.
    fn list_ahead_of(self: &Arc<Self>, id: Id) -> Result<()> {
        let is_recent = |then: &Moment| then.left_of(self.settings.cache_time).is_some();
        let mut tree = self.tree.lock();
        tree.directory(id)?.browsed = Some(Moment::now());
        let (parent, name) = tree.node(id).map(|node| (node.parent, node.name.clone()))?;
        let Ok(above) = tree.directory(parent) else { return Ok(()) };
        if !self.is_store() || parent == id || above.browsed.filter(is_recent).is_none() {
            return Ok(());
        }
        above.browsed = Some(Moment::now());
        let later = above.children.range((Bound::Excluded(name), Bound::Unbounded));
        let later = Vec::from_iter(later.map(|(_, id)| *id).take(AHEAD_AMONG));
        let is_directory = |id: &Id| tree.get(*id).is_some_and(|node| node.directory.is_some());
        for next in Vec::from_iter(later.into_iter().filter(is_directory).take(AHEAD)) {
            let (directory, running) = (tree.directory(next)?, &self.browsing.running_ahead);
            if self.is_listed(directory)
                || directory.foreseen.filter(is_recent).is_some()
                || running.load(Relaxed) >= AHEAD
            {
                continue;
            }
            directory.foreseen = Some(Moment::now());
            running.fetch_add(1, Relaxed);
            let volume = self.clone();
            let list = move || {
                // Whoever does read it meets the same failure.
                let _ = volume.list_if_small(&Job::background(volume.settings.timeout), next);
                volume.browsing.running_ahead.fetch_sub(1, Relaxed);
            };
            if std::thread::Builder::new().spawn(list).is_err() {
                running.fetch_sub(1, Relaxed);
            }
        }
        Ok(())
    }
}
