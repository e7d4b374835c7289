//! One inode. That of a file stands for one version of it: when somebody else changes the file, its name gets a new
//! node. So the kernel's cached pages never hold two versions, and never need to be thrown away.

use super::Stamp;
use crate::files::OpenFile;
use plugdock::{Kind, Metadata};
use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant, SystemTime};

/// An inode number. None is used twice.
pub(crate) type Id = u64;
pub(crate) type Name = Arc<[u8]>;

/// An `Instant` in half the size.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) struct Moment(u64);

impl Moment {
    pub(crate) fn now() -> Self {
        static START: LazyLock<Instant> = LazyLock::new(Instant::now);
        Self(START.elapsed().as_nanos() as u64)
    }

    pub(crate) fn age(self) -> Duration {
        Duration::from_nanos(Self::now().0 - self.0)
    }

    /// How much is left of a `span` that began then, if any is.
    pub(crate) fn left_of(self, span: Duration) -> Option<Duration> {
        span.checked_sub(self.age()).filter(|left| !left.is_zero())
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Standing {
    Named,
    /// It was deleted or replaced through the mount. What is written to it goes nowhere, as on a disk.
    Deleted,
    /// Somebody else has taken its name. What is written to it cannot be stored, which is an error.
    Outdated,
}

pub(crate) struct Node {
    /// Where it is, or was last.
    pub(crate) parent: Id,
    pub(crate) name: Name,
    pub(crate) standing: Standing,
    /// How often the kernel has been told of it, and has not yet forgotten.
    pub(crate) lookups: u64,
    /// What the store has, as of `checked`.
    pub(crate) stamp: Stamp,
    pub(crate) checked: Moment,
    /// Whether the plugin must be asked, however lately it was.
    pub(crate) is_due: bool,
    /// Whether a change of ours is unfinished, so that what the plugin says of it counts for nothing.
    pub(crate) is_changing: bool,
    /// Whether the kernel has been given all of its bytes.
    pub(crate) was_read_whole: bool,
    pub(crate) handles: u32,
    pub(crate) open: Option<Arc<OpenFile>>,
    pub(crate) own: Option<Box<Own>>,
    pub(crate) directory: Option<Box<Directory>>,
}

/// The attributes that the mount shows in place of the store's, because the store cannot keep them or lacks them yet.
#[derive(Clone, Default)]
pub(crate) struct Own {
    pub(crate) size: Option<u64>,
    pub(crate) mode: Option<u16>,
    pub(crate) owner: Option<(u32, u32)>,
    pub(crate) accessed: Option<SystemTime>,
    pub(crate) modified: Option<SystemTime>,
    /// Whether a program chose `modified`.
    pub(crate) is_time_chosen: bool,
    pub(crate) changed: Option<SystemTime>,
}

#[derive(Default)]
pub(crate) struct Directory {
    pub(crate) children: BTreeMap<Name, Id>,
    /// When `children` was last known to be complete.
    pub(crate) listed: Option<Moment>,
    /// When a name in it last had to be asked for.
    pub(crate) missed: Option<Moment>,
    /// When a program last read it.
    pub(crate) browsed: Option<Moment>,
    /// When it was last listed before any program asked.
    pub(crate) foreseen: Option<Moment>,
    /// Whether it is too large to be listed for the sake of one name.
    pub(crate) is_large: bool,
    /// Whether it stays although the store may know nothing of it. In a store, a directory goes with its last file.
    pub(crate) is_kept: bool,
}

impl Node {
    pub(super) fn new(parent: Id, name: Name, metadata: &Metadata, checked: Moment) -> Self {
        Self {
            parent,
            name,
            standing: Standing::Named,
            lookups: 0,
            stamp: Stamp::of(metadata),
            checked,
            is_due: metadata.is_file() && metadata.size().is_none(),
            is_changing: false,
            was_read_whole: false,
            handles: 0,
            open: None,
            own: None,
            directory: (metadata.kind() == Kind::Directory).then(Box::default),
        }
    }

    pub(crate) fn own(&mut self) -> &mut Own {
        self.own.get_or_insert_default()
    }

    pub(crate) fn is_kept(&self) -> bool {
        self.directory.as_ref().is_some_and(|directory| directory.is_kept)
    }

    /// Whether it holds something that the plugin could not tell again.
    pub(super) fn is_precious(&self) -> bool {
        let is_chosen = |own: &Own| own.mode.is_some() || own.owner.is_some() || own.is_time_chosen;
        self.standing == Standing::Named
            && (self.is_kept() || self.own.as_deref().is_some_and(is_chosen))
    }

    /// Notes that its content has just changed. With `is_timed`, the store has noted the time too.
    pub(crate) fn touch(&mut self, is_timed: bool) {
        let (own, now) = (self.own(), Some(SystemTime::now()));
        (own.modified, own.changed) = (now.filter(|_| !is_timed), now);
        own.is_time_chosen = false;
    }

    /// Notes what a change of ours has made of it in the store.
    pub(crate) fn settle(&mut self, metadata: &Metadata) {
        let size = self.own.as_mut().and_then(|own| own.size.take()).or(self.stamp.size());
        let sized = metadata.size().or(size).map_or(*metadata, |size| metadata.with_size(size));
        (self.stamp, self.checked) = (Stamp::of(&sized), Moment::now());
        (self.is_changing, self.is_due) = (false, false);
    }
}
