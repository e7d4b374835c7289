//! Changing a file's bytes, through the plugin's editor or in a draft.

use super::{At, Content, Draft, Handle};
use crate::errors::refusal;
use crate::job::Job;
use crate::tree::Id;
use crate::volume::Volume;
use plugdock::sdk::Editor;
use plugdock::{Call, Code, Result};

/// How much of an old version is fetched at a time.
const STEP: u64 = 1 << 20;

impl Volume {
    pub(crate) fn write(&self, job: &Job, id: Id, offset: u64, bytes: &[u8]) -> Result<()> {
        self.ledger.note_write();
        self.with_content(job, id, |at, content| {
            if self.has_editors {
                return at.edit(content, |editor, call| editor.write_at(call, offset, bytes));
            }
            let size = at.size()?;
            if offset != size && content.draft.is_none() {
                // Only a file that is added to can outgrow its staging, so this need not be fetched to be refused.
                Draft::check_fits(self, size)?;
            }
            at.draft(content, size)?;
            let stored = content.stored;
            at.change_draft(content, Some(job.caller), |draft| {
                draft.write(&at, stored.as_ref(), offset, bytes)
            })
        })
    }

    pub(crate) fn resize(
        &self,
        job: &Job,
        id: Id,
        handle: Option<Handle>,
        size: u64,
    ) -> Result<()> {
        let resize =
            || self.with_content(job, id, |at, content| at.resize(content, size, Some(job.caller)));
        if handle.is_some() {
            return resize();
        }
        // `truncate` by a path has no `close` to wait for.
        let handle = self.open(job, id, libc::O_WRONLY)?.handle;
        let outcome = resize().and_then(|()| self.sync(job, id));
        self.release(id, handle);
        outcome
    }

    pub(crate) fn extend(&self, job: &Job, id: Id, size: u64) -> Result<()> {
        self.with_content(job, id, |at, content| match at.size()? < size {
            true => at.resize(content, size, Some(job.caller)),
            false => Ok(()),
        })
    }
}

impl At<'_> {
    fn size(&self) -> Result<u64> {
        self.with_node(|node| self.volume.attributes(self.id, node).size)
    }

    /// `author` is absent for the truncation in `open`.
    pub(super) fn resize(
        &self,
        content: &mut Content,
        size: u64,
        author: Option<u32>,
    ) -> Result<()> {
        let old_size = self.size()?;
        if self.volume.has_editors {
            return self.edit(content, |editor, call| editor.set_size(call, size));
        } else if size == old_size {
            return self.with_node(|node| node.touch(false));
        }
        Draft::check_fits(self.volume, size)?;
        self.draft(content, size.min(old_size))?;
        self.change_draft(content, author, |draft| draft.resize(self.volume, size))
    }

    /// Opens the node's version, or checks that nobody else has changed it since that was done.
    pub(super) fn editor<'c>(&self, content: &'c mut Content) -> Result<&'c dyn Editor> {
        let editor = match content.editor.take() {
            Some(editor) => editor,
            None => {
                let opened =
                    self.volume.ask(self.job, self.path, |fs, call, uri| fs.open_editor(call, uri));
                let editor = self.unless_gone(opened)?.ok_or_else(|| self.outdated())?;
                content.stored = Some(self.confirm(editor.stat(&self.job.call()))?);
                content.reader = None;
                return Ok(&**content.editor.insert(editor));
            }
        };
        let editor = content.editor.insert(editor);
        self.confirm(editor.stat(&self.job.call())).map(|_| &**editor)
    }

    fn edit(
        &self,
        content: &mut Content,
        change: impl FnOnce(&dyn Editor, &Call) -> Result<()>,
    ) -> Result<()> {
        let mut has_begun = false;
        let edited = self.editor(content).and_then(|editor| {
            has_begun = true;
            self.with_node(|node| node.is_changing = true)?;
            // A change that fails may have been made in part.
            let (changed, now) = (change(editor, &self.job.call()), editor.stat(&self.job.call()));
            self.with_node(|node| {
                node.is_changing = false;
                if let Ok(now) = &now {
                    node.settle(now);
                    node.touch(now.modified().is_some());
                }
            })?;
            changed.and(now)
        });
        content.is_unflushed |= has_begun;
        content.stored = Some(edited.inspect_err(|error| self.note_failure(content, error))?);
        Ok(())
    }

    /// Makes sure of a draft, which starts with the first `len` bytes of the stored version.
    fn draft(&self, content: &mut Content, len: u64) -> Result<()> {
        if content.draft.is_some() {
            return Ok(());
        }
        let fetched =
            self.fetch(content, len).inspect_err(|error| self.note_failure(content, error));
        content.draft = Some(fetched?);
        Ok(())
    }

    fn fetch(&self, content: &mut Content, len: u64) -> Result<Draft> {
        let (reader, mut properties) = (self.reader(content)?, Vec::new());
        reader.properties(&self.job.call(), &mut |name, value| {
            // It tells how the old bytes were packed.
            if len > 0 || name != "content-encoding" {
                properties.push((name.to_owned(), value.to_owned()));
            }
            Ok(())
        })?;
        let (mut draft, mut buffer) =
            (Draft::new(self.volume, properties)?, vec![0; len.min(STEP) as usize]);
        for offset in (0..len).step_by(STEP as usize) {
            // The kernel tells of the last `close` only after it has returned.
            if self.with_node(|node| node.handles)? == 0 {
                return Err(refusal(libc::EBADF));
            }
            let buffer = &mut buffer[..(len - offset).min(STEP) as usize];
            if self.read_version((&*reader, content.stored), offset, buffer)? < buffer.len() {
                return Err(Code::DataLoss.because("the file is shorter than its size says"));
            }
            draft.inherit(self, content.stored.as_ref(), buffer)?;
        }
        Ok(draft)
    }

    /// Fetches the file, so that it can do without the store.
    pub(super) fn keep_copy(&self, content: &mut Content) -> Result<()> {
        let size = self.size()?;
        Draft::check_fits(self.volume, size).and_then(|()| self.draft(content, size))
    }

    fn change_draft(
        &self,
        content: &mut Content,
        author: Option<u32>,
        change: impl FnOnce(&mut Draft) -> Result<()>,
    ) -> Result<()> {
        let draft = content.draft.as_mut().ok_or(Code::Internal)?;
        change(draft)?;
        draft.note_change(author);
        self.with_node(|node| {
            node.touch(false);
            (node.own().size, node.is_changing) = (Some(draft.len()), true);
        })
    }
}
