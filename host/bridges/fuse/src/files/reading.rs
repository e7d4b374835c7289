//! Reading: one version's bytes, or ESTALE.

use super::{At, Content, OpenFile};
use crate::errors::{Outcome, is_outage};
use crate::job::Job;
use crate::tree::{Id, Moment};
use crate::volume::Volume;
use plugdock::sdk::Reader;
use plugdock::{Code, Metadata, Result};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

/// When reading ahead fails, the kernel asks for the same bytes again at once, and other calls may have been waiting for
/// their turn. Those must not take another timeout each.
const OUTAGE_ECHO: Duration = Duration::from_millis(200);

impl Volume {
    pub(crate) fn read(&self, job: &Job, id: Id, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        self.with_open(job, id, |at, file| {
            let filled = at.read(file, offset, buffer)?;
            file.bytes_read.fetch_add(filled as u64, SeqCst);
            Ok(filled)
        })
    }
}

impl Content {
    pub(super) fn check_no_outage(&self) -> Result<()> {
        match self.outage.is_some_and(|then| then.age() < OUTAGE_ECHO) {
            true => Err(Code::Unavailable.because("a call on the same file has just failed")),
            false => Ok(()),
        }
    }
}

impl At<'_> {
    /// Opens the node's version, unless that is open.
    pub(super) fn reader(&self, content: &mut Content) -> Result<Arc<dyn Reader>> {
        if let Some(reader) = &content.reader {
            return Ok(reader.clone());
        }
        let (reader, version) = self.open_version()?;
        content.stored = Some(version);
        Ok(content.reader.insert(reader.into()).clone())
    }

    pub(super) fn open_version(&self) -> Result<(Box<dyn Reader>, Metadata)> {
        let opened = self.volume.ask(self.job, self.path, |fs, call, uri| fs.open(call, uri));
        let reader = self.unless_gone(opened)?.ok_or_else(|| self.outdated())?;
        let version = self.confirm(reader.stat(&self.job.call()))?;
        Ok((reader, version))
    }

    /// Fails with `Aborted` if the bytes may be of another version, as when a local file is changed in place.
    pub(super) fn read_version(
        &self,
        (reader, version): (&dyn Reader, Option<Metadata>),
        offset: u64,
        buffer: &mut [u8],
    ) -> Result<usize> {
        let call = self.job.call();
        let filled = reader.read_at(&call, offset, buffer);
        let filled = filled.map_err(|error| match error.code() {
            Code::NotFound => error.with_code(Code::Aborted).with_os_error(libc::ESTALE),
            _ => error,
        })?;
        // A plugin that cannot describe its reader describes the path, which may have gone.
        match reader.stat(&call).unless(Code::NotFound)?.zip(version) {
            Some((now, then)) if !now.is_same_version(&then) => {
                Err(Code::Aborted.because("the file has changed since it was opened"))
            }
            _ => Ok(filled),
        }
    }

    fn read(&self, file: &OpenFile, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        loop {
            let mut content = file.lock(self.job)?;
            if let Some(draft) = &content.draft {
                return draft.read(offset, buffer);
            }
            content.check_no_outage()?;
            if let Some(editor) = &content.editor {
                let filled = editor.read_at(&self.job.call(), offset, buffer);
                let filled = filled.and_then(|filled| self.editor(&mut content).map(|_| filled));
                return filled.inspect_err(|error| self.note_failure(&mut content, error));
            }
            let reader = self
                .reader(&mut content)
                .inspect_err(|error| self.note_failure(&mut content, error))?;
            let version = content.stored;
            // Reads run side by side.
            drop(content);
            let error = match self.read_version((&*reader, version), offset, buffer) {
                Ok(filled) => return Ok(filled),
                Err(error) => error,
            };
            let mut content = file.lock(self.job)?;
            let is_own_doing =
                content.stored != version || content.draft.is_some() || content.editor.is_some();
            if !is_own_doing {
                self.note_failure(&mut content, &error);
                return Err(error);
            }
        }
    }

    pub(super) fn note_failure(&self, content: &mut Content, error: &plugdock::Error) {
        if error.code() == Code::Aborted {
            self.volume.outdate(self.id);
        } else if is_outage(error) && self.job.check().is_ok() {
            content.outage =
                content.outage.filter(|then| then.age() < OUTAGE_ECHO).or(Some(Moment::now()));
            // What a dead worker had open stays lost, but its successor can open the same version.
            if self.path.is_some() {
                (content.reader, content.editor) = (None, None);
            }
        }
    }
}
