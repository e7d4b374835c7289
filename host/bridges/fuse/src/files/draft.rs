//! The next version of a file in a store that takes only whole files.
//!
//! Every byte goes to the staging file. A long run of sequential writes also streams to the plugin, which shows nothing
//! of it before the commit. So a program that seeks back only costs that stream, and one that never does can outgrow
//! the staging file.

use super::{At, Staging};
use crate::errors::Outcome;
use crate::volume::Volume;
use plugdock::sdk::{Durability, Writer};
use plugdock::{Call, Capabilities, Code, Error, Metadata, Result, WriteMode, WriteOptions};
use std::ops::Range;
use std::path::PathBuf;

/// A shorter run is not worth a stream, which holds memory in the plugin.
const STREAM_AFTER: u64 = 8 << 20;
const STEP: u64 = 1 << 20;
const MOST_AUTHORS: usize = 64;

pub(super) struct Draft {
    /// Absent once the file has outgrown it.
    staging: Option<Staging>,
    len: u64,
    properties: Vec<(String, String)>,
    stream: Option<Stream>,
    /// What the latest writes have covered, one after the other.
    run: Range<u64>,
    /// Whether a stream has been given up since the last commit, so that another would probably be too.
    is_erratic: bool,
    pub(super) is_unsaved: bool,
    /// The threads that have made the unsaved changes. 0 stands for any.
    pub(super) authors: Vec<u32>,
    /// Why the last commit failed, unless there has been a change since.
    pub(super) failure: Option<Error>,
    rescued: Option<PathBuf>,
}

struct Stream {
    writer: Box<dyn Writer>,
    sent: u64,
}

fn too_large(reason: &str) -> Error {
    let remedy = "raise --staging-size, or choose a --staging-dir with more room";
    Code::ResourceExhausted.because(format!("{reason}; {remedy}")).with_os_error(libc::EFBIG)
}

fn outgrown() -> Error {
    too_large("the file has outgrown its staging, so it can only be added to")
}

impl At<'_> {
    /// A plugin may still be sending some of the last `sent` bytes, and that may be over a slow link.
    fn sending_call(&self, sent: u64) -> Call<'_> {
        self.job.long_call((sent >> 24).min(15))
    }
}

impl Draft {
    pub(super) fn new(volume: &Volume, properties: Vec<(String, String)>) -> Result<Self> {
        Ok(Self {
            staging: Some(Staging::new(&volume.settings.staging_dir)?),
            len: 0,
            properties,
            stream: None,
            run: 0..0,
            is_erratic: false,
            is_unsaved: false,
            authors: Vec::new(),
            failure: None,
            rescued: None,
        })
    }

    pub(super) fn unsaved(self) -> Self {
        Self { is_unsaved: true, ..self }
    }

    pub(super) fn check_fits(volume: &Volume, size: u64) -> Result<()> {
        match size <= volume.settings.staging_size {
            true => Ok(()),
            false => {
                Err(too_large("the file is too large to be staged, so it can only be added to"))
            }
        }
    }

    pub(super) fn len(&self) -> u64 {
        self.len
    }

    pub(super) fn is_staged(&self) -> bool {
        self.staging.is_some()
    }

    pub(super) fn note_change(&mut self, author: Option<u32>) {
        (self.is_unsaved, self.failure) = (true, None);
        let author =
            author.map(|author| if self.authors.len() < MOST_AUTHORS { author } else { 0 });
        self.authors.extend(author.filter(|author| !self.authors.contains(author)));
    }

    pub(super) fn read(&self, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        let len = self.len.saturating_sub(offset).min(buffer.len() as u64) as usize;
        self.staging.as_ref().ok_or_else(outgrown)?.read(offset, &mut buffer[..len]).map(|()| len)
    }

    pub(super) fn resize(&mut self, volume: &Volume, size: u64) -> Result<()> {
        if size == 0 {
            // Rescued bytes share the old staging file.
            *self = Self::new(volume, std::mem::take(&mut self.properties))?;
        }
        self.staging.as_ref().ok_or_else(outgrown)?.resize(size)?;
        self.give_up_stream_past(size);
        (self.len, self.run) = (size, 0..0);
        Ok(())
    }

    /// `stored` is the one version that the draft may replace.
    pub(super) fn write(
        &mut self,
        at: &At,
        stored: Option<&Metadata>,
        offset: u64,
        bytes: &[u8],
    ) -> Result<()> {
        self.put(at, stored, offset, bytes, at.path.is_some())?;
        let end = offset + bytes.len() as u64;
        self.run = if offset == self.run.end { self.run.start } else { offset }..end;
        let is_long = self.run.end - self.run.start >= STREAM_AFTER;
        if at.path.is_none() && self.is_staged() {
            self.stream = None;
        } else if is_long && self.is_staged() && !self.is_erratic && can_replace(at.volume) {
            let sent = self.send_staged(at, stored, offset).and_then(|()| self.send(at, bytes));
            // The commit starts again from the staging file, and reports what fails then.
            let _ = sent.inspect_err(|error| tracing::debug!("an upload is put off: {error}"));
        }
        Ok(())
    }

    /// Adds the next bytes of the stored version, which a stream must not empty while it is being read.
    pub(super) fn inherit(
        &mut self,
        at: &At,
        stored: Option<&Metadata>,
        bytes: &[u8],
    ) -> Result<()> {
        self.put(at, stored, self.len, bytes, at.path.is_some() && can_replace(at.volume))
    }

    /// Takes bytes into the staging file or, if they are past its end and its room, into the stream alone.
    fn put(
        &mut self,
        at: &At,
        stored: Option<&Metadata>,
        offset: u64,
        bytes: &[u8],
        may_outgrow: bool,
    ) -> Result<()> {
        let end = offset + bytes.len() as u64;
        if let Some(staging) = &self.staging {
            let Err(error) =
                Self::check_fits(at.volume, end).and_then(|()| staging.write(offset, bytes))
            else {
                self.give_up_stream_past(offset);
                self.len = self.len.max(end);
                return Ok(());
            };
            staging.resize(self.len)?;
            if offset != self.len || error.code() != Code::ResourceExhausted || !may_outgrow {
                self.give_up_stream_past(offset);
                return Err(error);
            }
            self.send_staged(at, stored, offset)?;
            self.staging = None;
        } else if offset != self.len {
            return Err(outgrown());
        }
        self.send(at, bytes)?;
        self.len = end;
        Ok(())
    }

    fn give_up_stream_past(&mut self, offset: u64) {
        self.is_erratic |= self.stream.take_if(|stream| stream.sent > offset).is_some();
    }

    fn send(&mut self, at: &At, bytes: &[u8]) -> Result<()> {
        let stream = self.stream.as_mut().ok_or_else(lost)?;
        let written = stream.writer.write(&at.sending_call(stream.sent), bytes);
        stream.sent += bytes.len() as u64;
        written.inspect_err(|_| (self.stream, self.is_erratic) = (None, true))
    }

    /// Makes sure of a stream that has had all the bytes before `end`.
    fn send_staged(&mut self, at: &At, stored: Option<&Metadata>, end: u64) -> Result<()> {
        if self.stream.is_none() {
            self.staging.as_ref().ok_or_else(lost)?;
            let writer = self.open_writer(at, stored).inspect_err(|_| self.is_erratic = true)?;
            self.stream = Some(Stream { writer, sent: 0 });
        }
        let start = self.stream.as_ref().map_or(0, |stream| stream.sent);
        let mut buffer = vec![0; (end - start).min(STEP) as usize];
        (start..end).step_by(STEP as usize).try_for_each(|offset| {
            let len = self.read(offset, &mut buffer[..(end - offset).min(STEP) as usize])?;
            self.send(at, &buffer[..len])
        })
    }

    fn open_writer(&self, at: &At, stored: Option<&Metadata>) -> Result<Box<dyn Writer>> {
        let (volume, call) = (at.volume, at.job.call());
        let shown = at.with_node(|node| volume.attributes(at.id, node))?;
        let mode = if can_replace(volume) { WriteMode::Replace } else { WriteMode::Truncate };
        if mode == WriteMode::Truncate {
            // Opening destroys what is there, so this is the last moment to look.
            let found = volume.stat(at.job, at.path).unless(Code::NotFound)?;
            if found
                .is_some_and(|found| stored.is_none_or(|stored| !stored.is_same_version(&found)))
            {
                return Err(Code::Aborted.because("it has changed since it was opened"));
            }
        }
        let options = WriteOptions::new(mode)
            .with_permissions(volume.permissions(shown.perm.into(), (shown.uid, shown.gid)))
            .with_size_hint(self.len);
        let mut writer =
            volume.ask(at.job, at.path, |fs, call, uri| fs.open_writer(call, uri, options))?;
        if mode == WriteMode::Replace {
            writer.expect_version(&call, stored)?;
        }
        if !self.properties.is_empty() {
            let pairs = self.properties.iter().map(|(name, value)| (&**name, &**value));
            writer.set_properties(&call, &Vec::from_iter(pairs)).unless(Code::Unimplemented)?;
        }
        Ok(writer)
    }

    /// Describes the new version, if the plugin does.
    pub(super) fn commit(
        &mut self,
        at: &At,
        stored: Option<&Metadata>,
    ) -> Result<Option<Metadata>> {
        self.send_staged(at, stored, self.len)?;
        let stream = self.stream.take().ok_or_else(lost)?;
        let made =
            stream.writer.commit_described(&at.sending_call(self.len), Durability::Durable)?;
        (self.is_unsaved, self.is_erratic, self.failure) = (false, false, None);
        (self.run, self.authors) = (0..0, Vec::new());
        if let Some(path) = self.rescued.take().filter(|path| std::fs::remove_file(path).is_ok()) {
            tracing::warn!("{} is deleted, since the store has the file after all", path.display());
        }
        Ok(made)
    }

    /// Keeps the bytes at a path that outlasts the mount, and says what has become of them.
    pub(super) fn rescue(&mut self, volume: &Volume, name: &[u8]) -> String {
        let Some(staging) = &self.staging else {
            return "it had outgrown its staging, so its bytes are not kept".into();
        };
        match staging.rescue(&volume.settings.staging_dir, name) {
            Ok(path) => {
                let earlier =
                    self.rescued.as_ref().map_or("", |_| ", in place of the earlier copy");
                let fate = format!("its bytes are kept at {}{earlier}", path.display());
                // The newer copy has all the changes.
                let _ = self.rescued.replace(path).map(std::fs::remove_file);
                fate
            }
            Err(error) => format!("its bytes cannot be kept either: {error}"),
        }
    }
}

/// Whether the old version stays whole until a commit.
fn can_replace(volume: &Volume) -> bool {
    volume.can(Capabilities::REPLACE) || volume.can(Capabilities::RENAME)
}

fn lost() -> Error {
    Code::DataLoss.because("its upload has failed earlier, and cannot start again")
}
