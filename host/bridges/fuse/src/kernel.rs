//! The kernel's requests, each as a call on the volume.

use crate::attributes::{Changes, Entry};
use crate::errors::{errno_of, refusal};
use crate::files::Handle;
use crate::job::{Job, Jobs};
use crate::lookup::Found;
use crate::names::{NAME_MAX, New};
use crate::tree::ROOT;
use crate::volume::Volume;
use fuser::*;
use plugdock::{OnExisting, Result};
use std::cell::RefCell;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::SystemTime;

/// Each thread touches this much of its buffer.
const LARGEST_WRITE: u32 = 1 << 20;
/// What a storage with no limit says that it has left.
const PLENTY: u64 = 1 << 50;
/// No inode number is used twice, so none needs a generation.
const ONLY: Generation = Generation(0);

pub(crate) struct Server {
    pub(crate) volume: Arc<Volume>,
    pub(crate) jobs: Jobs,
    /// Set when the mount has ended, though a program may still have its files open.
    pub(crate) is_closed: AtomicBool,
}

pub(crate) struct Kernel(pub(crate) Arc<Server>);

impl Kernel {
    fn serve<T>(
        &self,
        request: &Request,
        work: impl FnOnce(&Arc<Volume>, &Job) -> Result<T>,
    ) -> Result<T, Errno> {
        self.serve_to_the_end(request, |volume, job| {
            self.check_open().and_then(|()| work(volume, job))
        })
    }

    fn check_open(&self) -> Result<()> {
        if self.0.is_closed.load(SeqCst) { Err(refusal(libc::ENOTCONN)) } else { Ok(()) }
    }

    fn serve_to_the_end<T>(
        &self,
        request: &Request,
        work: impl FnOnce(&Arc<Volume>, &Job) -> Result<T>,
    ) -> Result<T, Errno> {
        let Server { volume, jobs, .. } = &*self.0;
        jobs.run(request.pid(), volume.settings.timeout, |job| work(volume, job)).map_err(|error| {
            let errno = errno_of(&error);
            // The program shows only the errno, and these leave the cause open.
            let is_news = matches!(
                errno,
                libc::EIO | libc::EFBIG | libc::ENOSPC | libc::EDEADLK | libc::EOPNOTSUPP
            ) || error.os_error().is_none()
                && matches!(errno, libc::EACCES | libc::EINVAL);
            if is_news {
                tracing::warn!("{error}")
            } else {
                tracing::debug!("{error}")
            }
            Errno::from_i32(errno)
        })
    }
}

/// Answers with the errno, or else as the last argument says.
macro_rules! answer {
    ($reply:ident, $outcome:expr) => {
        answer!($reply, $outcome, |()| $reply.ok())
    };
    ($reply:ident, $outcome:expr, |$value:pat_param| $success:expr) => {
        match $outcome {
            Ok($value) => $success,
            Err(errno) => $reply.error(errno),
        }
    };
}

fn new(parent: INodeNo, name: &OsStr, mode: u32, owner: Owner) -> New<'_> {
    New { parent: parent.0, name: name.as_bytes(), mode, owner: (owner.uid, owner.gid) }
}

fn tell(reply: ReplyEntry, outcome: Result<Entry, Errno>) {
    answer!(reply, outcome, |entry| reply.entry(&entry.valid, &entry.attributes, ONLY));
}

fn time(time: TimeOrNow) -> SystemTime {
    if let TimeOrNow::SpecificTime(time) = time { time } else { SystemTime::now() }
}

impl Filesystem for Kernel {
    fn init(&mut self, _: &Request, config: &mut KernelConfig) -> std::io::Result<()> {
        // Otherwise `open` with O_TRUNC comes as a `truncate`, which would empty the stored file at once.
        config
            .add_capabilities(InitFlags::FUSE_ATOMIC_O_TRUNC)
            .map_err(|_| std::io::ErrorKind::Unsupported)?;
        // The rest only makes it faster.
        let _ = config.add_capabilities(InitFlags::FUSE_DO_READDIRPLUS);
        let _ = config.add_capabilities(InitFlags::FUSE_PARALLEL_DIROPS);
        let _ = config.set_max_write(LARGEST_WRITE);
        let _ = config.set_max_background(crate::mount::THREADS as u16 * 3 / 4);
        Ok(())
    }

    fn lookup(&self, request: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEntry) {
        let found = self.serve(request, |volume, job| {
            match volume.look_up(job, parent.0, name.as_bytes())? {
                Found::There(entry) => Ok(entry),
                // The kernel remembers an absent name that has the number 0.
                Found::Absent(valid) => Ok(Entry {
                    attributes: volume.attributes(0, volume.tree.lock().node(ROOT)?),
                    valid,
                }),
            }
        });
        tell(reply, found);
    }

    fn forget(&self, _: &Request, id: INodeNo, count: u64) {
        self.0.volume.tree.lock().forget(id.0, count);
    }

    fn getattr(&self, request: &Request, id: INodeNo, _: Option<FileHandle>, reply: ReplyAttr) {
        let described = self.serve(request, |volume, job| volume.describe(job, id.0));
        answer!(reply, described, |entry| reply.attr(&entry.valid, &entry.attributes));
    }

    #[rustfmt::skip]
    fn setattr(
        &self, request: &Request, id: INodeNo, mode: Option<u32>, user: Option<u32>, group: Option<u32>,
        size: Option<u64>, accessed: Option<TimeOrNow>, modified: Option<TimeOrNow>, _: Option<SystemTime>,
        handle: Option<FileHandle>, _: Option<SystemTime>, _: Option<SystemTime>, _: Option<SystemTime>,
        _: Option<BsdFileFlags>, _: bool, reply: ReplyAttr,
    ) {
        // A change of size brings its own time.
        let modified = modified.filter(|_| size.is_none()).map(time);
        let changes = Changes { mode, user, group, accessed: accessed.map(time), modified };
        let changed = self.serve(request, |volume, job| {
            let handle = handle.map(|handle| Handle::from_number(handle.0));
            size.map_or(Ok(()), |size| volume.resize(job, id.0, handle, size))?;
            if changes != Changes::default() {
                volume.change_attributes(job, id.0, &changes)?;
            }
            volume.describe(job, id.0)
        });
        answer!(reply, changed, |entry| reply.attr(&entry.valid, &entry.attributes));
    }

    fn readlink(&self, request: &Request, id: INodeNo, reply: ReplyData) {
        answer!(reply, self.serve(request, |volume, job| volume.read_link(job, id.0)), |target| {
            reply.data(&target)
        });
    }

    #[rustfmt::skip]
    fn mknod(
        &self, request: &Request, parent: INodeNo, name: &OsStr, mode: u32, _: u32, _: u32, owner: Owner,
        reply: ReplyEntry,
    ) {
        let made = self.serve(request, |volume, job| {
            if mode & libc::S_IFMT != libc::S_IFREG {
                return Err(refusal(libc::EPERM));
            }
            let (entry, opened) = volume.create(job, &new(parent, name, mode, owner), libc::O_EXCL)?;
            let saved = volume.sync(job, entry.attributes.ino.0);
            volume.release(entry.attributes.ino.0, opened.handle);
            saved.map(|()| entry)
        });
        tell(reply, made);
    }

    #[rustfmt::skip]
    fn mkdir(
        &self, request: &Request, parent: INodeNo, name: &OsStr, mode: u32, _: u32, owner: Owner, reply: ReplyEntry,
    ) {
        let new = new(parent, name, mode, owner);
        tell(reply, self.serve(request, |volume, job| volume.make_directory(job, &new)));
    }

    #[rustfmt::skip]
    fn symlink(
        &self, request: &Request, parent: INodeNo, name: &OsStr, target: &std::path::Path, owner: Owner,
        reply: ReplyEntry,
    ) {
        let (new, target) = (new(parent, name, 0o777, owner), target.as_os_str().as_bytes());
        tell(reply, self.serve(request, |volume, job| volume.make_link(job, &new, target)));
    }

    fn unlink(&self, request: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEmpty) {
        answer!(
            reply,
            self.serve(request, |volume, job| volume.delete_file(job, parent.0, name.as_bytes()))
        );
    }

    fn rmdir(&self, request: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEmpty) {
        answer!(
            reply,
            self.serve(request, |volume, job| volume.delete_directory(
                job,
                parent.0,
                name.as_bytes()
            ))
        );
    }

    #[rustfmt::skip]
    fn rename(
        &self, request: &Request, parent: INodeNo, name: &OsStr, new_parent: INodeNo, new_name: &OsStr,
        flags: RenameFlags, _: Option<Owner>, reply: ReplyEmpty,
    ) {
        let existing = match flags {
            RenameFlags::RENAME_NOREPLACE => OnExisting::Fail,
            _ if flags.is_empty() => OnExisting::Replace,
            _ => return reply.error(Errno::EINVAL),
        };
        let places = [(parent.0, name.as_bytes()), (new_parent.0, new_name.as_bytes())];
        answer!(reply, self.serve(request, |volume, job| volume.rename(job, places, existing)));
    }

    fn open(&self, request: &Request, id: INodeNo, flags: OpenFlags, _: bool, reply: ReplyOpen) {
        let opened = self.serve(request, |volume, job| volume.open(job, id.0, flags.0));
        answer!(reply, opened, |opened| reply
            .opened(FileHandle(opened.handle.to_number()), opened.flags));
    }

    #[rustfmt::skip]
    fn create(
        &self, request: &Request, parent: INodeNo, name: &OsStr, mode: u32, _: u32, flags: i32, _: bool, owner: Owner,
        reply: ReplyCreate,
    ) {
        let made = self.serve(request, |volume, job| volume.create(job, &new(parent, name, mode, owner), flags));
        answer!(reply, made, |(entry, opened)| {
            let handle = FileHandle(opened.handle.to_number());
            reply.created(&entry.valid, &entry.attributes, ONLY, handle, opened.flags)
        });
    }

    #[rustfmt::skip]
    fn read(
        &self, request: &Request, id: INodeNo, _: FileHandle, offset: u64, size: u32, _: OpenFlags,
        _: Option<LockOwner>, reply: ReplyData,
    ) {
        thread_local!(static BUFFER: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });
        BUFFER.with_borrow_mut(|buffer| {
            buffer.resize(buffer.len().max(size as usize), 0);
            let filled = self.serve(request, |volume, job| volume.read(job, id.0, offset, &mut buffer[..size as usize]));
            answer!(reply, filled, |filled| reply.data(&buffer[..filled]));
        });
    }

    #[rustfmt::skip]
    fn write(
        &self, request: &Request, id: INodeNo, _: FileHandle, offset: u64, bytes: &[u8], flags: WriteFlags,
        _: OpenFlags, _: Option<LockOwner>, reply: ReplyWrite,
    ) {
        let written = self.serve_to_the_end(request, |volume, job| {
            let written = self.check_open().and_then(|()| volume.write(job, id.0, offset, bytes));
            if let (Err(error), true) = (&written, flags.contains(WriteFlags::FUSE_WRITE_CACHE)) {
                volume.note_lost_write(id.0, error);
            }
            written
        });
        answer!(reply, written, |()| reply.written(bytes.len() as u32));
    }

    #[rustfmt::skip]
    fn fallocate(
        &self, request: &Request, id: INodeNo, _: FileHandle, offset: u64, len: u64, mode: i32, reply: ReplyEmpty,
    ) {
        match mode {
            0 => answer!(reply, self.serve(request, |volume, job| volume.extend(job, id.0, offset + len))),
            _ => reply.error(Errno::EOPNOTSUPP),
        }
    }

    fn flush(
        &self,
        request: &Request,
        id: INodeNo,
        handle: FileHandle,
        _: LockOwner,
        reply: ReplyEmpty,
    ) {
        let handle = Handle::from_number(handle.0);
        answer!(
            reply,
            self.serve_to_the_end(request, |volume, job| volume.close(job, id.0, handle))
        );
    }

    fn fsync(&self, request: &Request, id: INodeNo, _: FileHandle, _: bool, reply: ReplyEmpty) {
        answer!(reply, self.serve_to_the_end(request, |volume, job| volume.sync(job, id.0)));
    }

    #[rustfmt::skip]
    fn release(
        &self, request: &Request, id: INodeNo, handle: FileHandle, _: OpenFlags, _: Option<LockOwner>, _: bool,
        reply: ReplyEmpty,
    ) {
        let released = self.serve_to_the_end(request, |volume, _| {
            volume.release(id.0, Handle::from_number(handle.0));
            Ok(())
        });
        answer!(reply, released);
    }

    fn opendir(&self, _: &Request, _: INodeNo, _: OpenFlags, reply: ReplyOpen) {
        reply.opened(FileHandle(self.0.volume.browsing.open()), FopenFlags::empty());
    }

    fn readdir(
        &self,
        request: &Request,
        id: INodeNo,
        handle: FileHandle,
        offset: u64,
        mut reply: ReplyDirectory,
    ) {
        let listed = self.serve(request, |volume, job| {
            volume.read_directory(job, (id.0, handle.0, offset), false, |name, entry, next| {
                reply.add(
                    entry.attributes.ino,
                    next,
                    entry.attributes.kind,
                    OsStr::from_bytes(name),
                )
            })
        });
        answer!(reply, listed);
    }

    fn readdirplus(
        &self,
        request: &Request,
        id: INodeNo,
        handle: FileHandle,
        offset: u64,
        mut reply: ReplyDirectoryPlus,
    ) {
        let listed = self.serve(request, |volume, job| {
            volume.read_directory(job, (id.0, handle.0, offset), true, |name, entry, next| {
                let Entry { attributes, valid } = entry;
                reply.add(attributes.ino, next, OsStr::from_bytes(name), valid, attributes, ONLY)
            })
        });
        answer!(reply, listed);
    }

    fn releasedir(
        &self,
        _: &Request,
        _: INodeNo,
        handle: FileHandle,
        _: OpenFlags,
        reply: ReplyEmpty,
    ) {
        self.0.volume.browsing.close(handle.0);
        reply.ok();
    }

    fn fsyncdir(&self, request: &Request, id: INodeNo, _: FileHandle, _: bool, reply: ReplyEmpty) {
        answer!(reply, self.serve(request, |volume, job| volume.sync_directory(job, id.0)));
    }

    fn statfs(&self, request: &Request, _: INodeNo, reply: ReplyStatfs) {
        const BLOCK: u64 = 4096;
        answer!(reply, self.serve(request, |volume, job| volume.space(job)), |space| {
            let (total, available) = match space.total {
                0 => (space.used.saturating_add(PLENTY), PLENTY),
                total => (total, space.available),
            };
            let [total, free, available] =
                [total, total.saturating_sub(space.used), available].map(|bytes| bytes / BLOCK);
            reply.statfs(
                total,
                free,
                available,
                PLENTY,
                PLENTY,
                BLOCK as u32,
                NAME_MAX as u32,
                BLOCK as u32,
            )
        });
    }
}
