//! The attributes that programs see, and changing them.

use crate::claims::Purpose;
use crate::errors::{Outcome, stale};
use crate::files::{At, Content};
use crate::job::Job;
use crate::tree::{Id, Node, Own, Stamp, Standing, Tree};
use crate::volume::Volume;
use fuser::{FileAttr, FileType, INodeNo};
use plugdock::{Capabilities, Code, Kind, Metadata, Result};
use std::time::{Duration, SystemTime};

/// Programs size their buffers by it, and each read or write that reaches the mount has a fixed cost.
const BLOCK: u32 = 1 << 20;
const SET_ID: u16 = 0o6000;

/// What the kernel is told of a node, and how long it may believe that.
pub(crate) struct Entry {
    pub(crate) attributes: FileAttr,
    pub(crate) valid: Duration,
}

#[derive(Default, PartialEq)]
pub(crate) struct Changes {
    pub(crate) mode: Option<u32>,
    pub(crate) user: Option<u32>,
    pub(crate) group: Option<u32>,
    pub(crate) accessed: Option<SystemTime>,
    pub(crate) modified: Option<SystemTime>,
}

impl Volume {
    fn stored_mode(&self, stamp: &Stamp) -> u16 {
        stamp.mode.unwrap_or(match stamp.kind {
            Kind::Directory => 0o755,
            Kind::Link => 0o777,
            _ => self.settings.file_mode as u16,
        })
    }

    pub(crate) fn attributes(&self, id: Id, node: &Node) -> FileAttr {
        let own = node.own.as_deref().cloned().unwrap_or_default();
        let size = own.size.or(node.stamp.size()).unwrap_or(0);
        let modified = own.modified.or(node.stamp.modified).unwrap_or(self.mounted);
        let (uid, gid) = own.owner.unwrap_or(self.owner);
        FileAttr {
            ino: INodeNo(id),
            size,
            blocks: size.div_ceil(512),
            atime: own.accessed.unwrap_or(modified),
            mtime: modified,
            ctime: own.changed.unwrap_or(modified),
            crtime: modified,
            kind: match node.stamp.kind {
                Kind::File => FileType::RegularFile,
                Kind::Directory => FileType::Directory,
                Kind::Link => FileType::Symlink,
                // Opening a socket fails at once, where a pipe would wait for a writer that cannot come.
                _ => FileType::Socket,
            },
            perm: own.mode.unwrap_or(self.stored_mode(&node.stamp)),
            // For a directory, 1 tells `find` that subdirectories are not counted.
            nlink: (node.standing != Standing::Deleted).into(),
            uid,
            gid,
            rdev: 0,
            blksize: BLOCK,
            flags: 0,
        }
    }

    /// Notes the mode and the owner that a node is to have, where they differ from what it would show.
    pub(crate) fn assign(&self, node: &mut Node, mode: u32, owner: (u32, u32)) {
        let mode = Some(mode as u16 & 0o7777).filter(|mode| *mode != self.stored_mode(&node.stamp));
        let own = node.own();
        (own.mode, own.owner) = (mode, Some(owner).filter(|owner| *owner != self.owner));
        own.changed = Some(SystemTime::now());
    }

    /// The bits to give the plugin, if it keeps any. In the store every file belongs to whoever mounted it, so
    /// another user's program must not be setuid there.
    pub(crate) fn permissions(&self, mode: u32, owner: (u32, u32)) -> Option<u32> {
        let allowed = if owner == self.owner { 0o7777 } else { 0o7777 & !SET_ID };
        self.can(Capabilities::PERMISSIONS).then_some(mode & u32::from(allowed))
    }

    /// Notes that a name in a directory has come or gone.
    pub(crate) fn note_change_in(&self, tree: &mut Tree, directory: Id) -> Result<()> {
        tree.keep(directory, self.is_store());
        let node = tree.node(directory)?;
        let is_timed = node.stamp.modified.is_some();
        node.touch(is_timed);
        node.is_due |= is_timed;
        Ok(())
    }

    pub(crate) fn change_attributes(&self, job: &Job, id: Id, changes: &Changes) -> Result<()> {
        // Setting a file's time may change its version, so nobody may compare versions meanwhile.
        let is_file = self.tree.lock().node(id)?.stamp.kind == Kind::File;
        let claim =
            self.claim(job, [(id, None)], if is_file { Purpose::Change } else { Purpose::Use })?;
        let (before, file) = {
            let mut tree = self.tree.lock();
            let node = tree.node(id)?;
            if node.standing == Standing::Outdated && node.handles == 0 {
                return Err(stale());
            }
            let (before, now) = (node.own.clone(), self.attributes(id, node));
            let owner = (changes.user.unwrap_or(now.uid), changes.group.unwrap_or(now.gid));
            self.assign(node, changes.mode.unwrap_or(now.perm.into()), owner);
            let own = node.own();
            own.accessed = changes.accessed.or(Some(now.atime));
            own.modified = changes.modified.or(own.modified);
            own.is_time_chosen |= changes.modified.is_some();
            (before, node.open.clone())
        };
        let at = At { volume: self, job, id, path: claim.path(0) };
        let stored = match &file {
            Some(file) => {
                file.lock(job).and_then(|mut content| at.store_attributes(Some(&mut content)))
            }
            None => at.store_attributes(None),
        };
        stored.inspect_err(|_| _ = self.tree.lock().node(id).map(|node| node.own = before))
    }
}

impl At<'_> {
    /// Gives the store the mode and the time that programs have chosen, as far as it keeps them. Those of a file with
    /// unsaved changes wait for its upload.
    pub(crate) fn store_attributes(&self, content: Option<&mut Content>) -> Result<()> {
        let (volume, job) = (self.volume, self.job);
        let (stamp, own, is_changing) =
            self.with_node(|node| (node.stamp, node.own().clone(), node.is_changing))?;
        let owner = own.owner.unwrap_or(volume.owner);
        let mode = own.mode.and_then(|mode| volume.permissions(mode.into(), owner));
        let time =
            own.modified.filter(|_| own.is_time_chosen && volume.can(Capabilities::SET_MODIFIED));
        // The plugin would follow a link.
        if is_changing
            || self.path.is_none()
            || stamp.kind == Kind::Link
            || (mode, time) == (None, None)
        {
            return Ok(());
        }
        self.confirm(volume.stat(job, self.path))?;
        let wanted = mode.into_iter().fold(Metadata::new(stamp.kind), Metadata::with_mode);
        let wanted = time.into_iter().fold(wanted, Metadata::with_modified);
        let set = volume.ask(job, self.path, |fs, call, uri| fs.set_metadata(call, uri, &wanted));
        if set.unless(Code::Unimplemented)?.is_none() {
            return Ok(());
        }
        let now = self.stat_own_work(stamp.size())?;
        content.into_iter().for_each(|content| content.stored = Some(now));
        self.with_node(|node| {
            node.settle(&now);
            let (stored_mode, own) = (node.stamp.mode, node.own());
            own.mode = own.mode.filter(|mode| Some(*mode) != stored_mode);
            if time.is_some() {
                *own = Own { modified: None, is_time_chosen: false, ..own.clone() };
            }
        })
    }
}
