//! Opening, creating and releasing files.

use super::{At, Content, Draft, OpenFile};
use crate::attributes::Entry;
use crate::callers;
use crate::claims::Purpose;
use crate::errors::{Outcome, refusal, stale};
use crate::job::Job;
use crate::lookup::RESERVATION;
use crate::names::New;
use crate::tree::{Id, Moment, Standing};
use crate::volume::Volume;
use fuser::FopenFlags;
use plugdock::{Capabilities, Code, Metadata, Result};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

/// All that is known of one `open`. The kernel keeps it for us, as a number.
#[derive(Clone, Copy)]
pub(crate) struct Handle {
    pub(super) opener: u32,
    pub(super) can_write: bool,
}

impl Handle {
    fn new(job: &Job, flags: i32) -> Self {
        Self { opener: job.caller, can_write: flags & (libc::O_ACCMODE | libc::O_TRUNC) != 0 }
    }

    pub(crate) fn to_number(self) -> u64 {
        u64::from(self.opener) << 1 | u64::from(self.can_write)
    }

    pub(crate) fn from_number(number: u64) -> Self {
        Self { opener: (number >> 1) as u32, can_write: number & 1 != 0 }
    }
}

pub(crate) struct Opened {
    pub(crate) handle: Handle,
    pub(crate) flags: FopenFlags,
}

impl Volume {
    pub(crate) fn open(&self, job: &Job, id: Id, flags: i32) -> Result<Opened> {
        let handle = Handle::new(job, flags);
        let (is_cached, tells_versions_apart, _expired) = {
            let mut tree = self.tree.lock();
            let node = tree.node(id)?;
            let is_cached =
                node.was_read_whole && self.is_store() && self.freshness(node).is_some();
            let is_expired = node.handles == 0 && node.checked.age() >= RESERVATION;
            let expired = node.open.take_if(|_| is_expired);
            node.handles += 1;
            node.open.get_or_insert_default().writers.fetch_add(handle.can_write.into(), SeqCst);
            (is_cached, node.stamp.tells_versions_apart(), expired)
        };
        let opened = self.with_content(job, id, |at, content| {
            if at.path.is_none() && at.with_node(|node| node.standing)? != Standing::Deleted {
                return Err(stale());
            }
            if content.draft.is_none() {
                content.check_no_outage()?;
                let opened = at.open_for(handle, is_cached, content);
                opened.inspect_err(|error| at.note_failure(content, error))?;
            }
            if flags & libc::O_TRUNC != 0 { at.resize(content, 0, None) } else { Ok(()) }
        });
        if let Err(error) = opened {
            self.release(id, handle);
            if error.code() == Code::Aborted {
                // The kernel repeats the call, and so meets any failure of this.
                let _ = self.reserve_successor(job, id);
            }
            return Err(error);
        }
        let mut opened = self.opened(handle, flags);
        opened.flags.set(FopenFlags::FOPEN_KEEP_CACHE, tells_versions_apart);
        Ok(opened)
    }

    /// The kernel repeats an `open` only once. So that a file which keeps changing cannot fail it twice, the version
    /// that has the name now is opened ahead.
    fn reserve_successor(&self, job: &Job, outdated: Id) -> Result<()> {
        let (parent, name) =
            self.tree.lock().node(outdated).map(|node| (node.parent, node.name.clone()))?;
        let claim = self.claim(job, [(parent, Some(&name))], Purpose::Use)?;
        let asked = Moment::now();
        if !self.is_store() && !self.stat(job, claim.path(0))?.is_file() {
            return Ok(());
        }
        let reader = self.ask(job, claim.path(0), |fs, call, uri| fs.open(call, uri))?;
        let found = self.with_size(job, claim.path(0), reader.stat(&job.call())?)?;
        let content = Content {
            stored: Some(found),
            reader: Some(reader.into()),
            opened_ahead: Some(Moment::now()),
            ..Content::default()
        };
        let mut file = Some(Arc::new(OpenFile { content: content.into(), ..OpenFile::default() }));
        let mut tree = self.tree.lock();
        let id = tree.observe(parent, &name, Some(&found), asked)?.ok_or_else(stale)?;
        let node = tree.node(id)?;
        if node.checked == asked && node.handles == 0 {
            node.checked = Moment::now();
            std::mem::swap(&mut node.open, &mut file);
        }
        Ok(())
    }

    pub(crate) fn create(&self, job: &Job, new: &New, flags: i32) -> Result<(Entry, Opened)> {
        let claim = self.claim(job, [(new.parent, Some(new.name))], Purpose::Change)?;
        let is_known = self.tree.lock().child(new.parent, new.name).is_some();
        let started = if is_known { Ok(None) } else { self.start_file(job, new, claim.path(0)) };
        let taken = || if flags & libc::O_EXCL != 0 { refusal(libc::EEXIST) } else { stale() };
        let content =
            self.doubting(new.parent, started.and_then(|content| content.ok_or_else(taken)))?;
        let (made, is_new) = (content.stored.unwrap_or(Metadata::file(0)), content.is_new);
        let file = OpenFile { content: content.into(), writers: 1.into(), ..OpenFile::default() };
        let tree = &mut *self.tree.lock();
        let id = self.add(tree, new, &made)?;
        let node = tree.node(id)?;
        (node.open, node.handles, node.is_changing) = (Some(file.into()), 1, is_new);
        Ok((
            self.introduce(tree, id)?,
            self.opened(Handle { opener: job.caller, can_write: true }, flags),
        ))
    }

    /// `None` if the name is taken.
    fn start_file(&self, job: &Job, new: &New, path: Option<&[u8]>) -> Result<Option<Content>> {
        if self.has_editors {
            let permissions = self.permissions(new.mode, new.owner);
            let made =
                self.ask(job, path, |fs, call, uri| fs.create_editor(call, uri, permissions));
            let Some(editor) = made.unless(Code::AlreadyExists)? else { return Ok(None) };
            let stored = Some(editor.stat(&job.call())?);
            return Ok(Some(Content { stored, editor: Some(editor), ..Content::default() }));
        }
        // That the name is free may be old news, and the upload would find that out only at the end. A store answers
        // this in one request, and `stat` in two.
        match self.ask(job, path, |fs, call, uri| fs.open(call, uri)).unless(Code::NotFound)? {
            Some(_) => Ok(None),
            None => {
                let draft = Draft::new(self, Vec::new())?.unsaved();
                Ok(Some(Content { is_new: true, draft: Some(draft), ..Content::default() }))
            }
        }
    }

    fn opened(&self, handle: Handle, flags: i32) -> Opened {
        let is_own = handle.can_write && callers::is_in_this_process(handle.opener);
        let mut answer = FopenFlags::empty();
        // A process that serves its own files must not wait for itself where it cannot answer: the kernel writes a
        // shared mapping back while it keeps the process from allocating, and flushes files after its threads are gone.
        answer.set(FopenFlags::FOPEN_DIRECT_IO, is_own && flags & libc::O_ACCMODE == libc::O_RDWR);
        answer.set(
            FopenFlags::FOPEN_NOFLUSH,
            !handle.can_write || is_own && self.can(Capabilities::IN_MEMORY),
        );
        Opened { handle, flags: answer }
    }

    pub(crate) fn release(&self, id: Id, handle: Handle) {
        let job = &Job::background(self.settings.timeout);
        let Ok(Some(file)) = self.tree.lock().node(id).map(|node| node.open.clone()) else {
            return;
        };
        if handle.can_write && file.writers.fetch_sub(1, SeqCst) == 1 {
            // Nobody is left to tell of a failure, so the ledger has it.
            let _ = self.with_content(job, id, |at, content| {
                if file.writers.load(SeqCst) == 0 {
                    at.finish(content);
                }
                Ok(())
            });
        }
        let mut tree = self.tree.lock();
        if let Ok(node) = tree.node(id) {
            node.handles -= 1;
            node.was_read_whole |= node.stamp.size() <= Some(file.bytes_read.load(SeqCst));
            // The plugin's files are closed with `file`, when the tree is free again.
            node.open = node.open.take().filter(|_| node.handles > 0);
            tree.prune(id);
        }
        drop(tree);
    }
}

impl At<'_> {
    fn open_for(&self, handle: Handle, is_cached: bool, content: &mut Content) -> Result<()> {
        if self.volume.has_editors && (handle.can_write || content.editor.is_some()) {
            return self.editor(content).map(drop);
        } else if is_cached && !handle.can_write {
            return Ok(());
        }
        let is_vouched_for = content.opened_ahead.is_some_and(|then| then.age() < RESERVATION);
        let may_be_outdated = self.path.is_some() && !is_vouched_for;
        if may_be_outdated && handle.can_write {
            // A plugin may open a file from its cache. Changes to an outdated version could never be stored.
            self.confirm(self.volume.stat(self.job, self.path))?;
        } else if may_be_outdated && content.reader.is_some() {
            // An older handle keeps to its version, but a new one must not start with an outdated one.
            self.open_version()?;
        }
        self.reader(content).map(drop)
    }

    /// Lets a file's handles go on working after it is deleted or replaced. Says whether the store has the file.
    pub(crate) fn prepare_to_lose_name(&self) -> Result<bool> {
        let mut is_stored = true;
        self.if_open(|content| {
            is_stored = !content.is_new;
            let kept = match self.volume.has_editors {
                true if content.editor.is_some() => Ok(()),
                true => self.reader(content).map(drop),
                false => self.keep_copy(content),
            };
            // That is no reason to keep the file. Its handles fail when they need its bytes.
            let _ = kept
                .inspect_err(|error| tracing::debug!("an open file could not be kept: {error}"));
            self.job.check()
        })?;
        Ok(is_stored)
    }
}
