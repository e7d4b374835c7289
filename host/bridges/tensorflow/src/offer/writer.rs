//! A file as TensorFlow writes it: what has been flushed can be read, and more can follow.
//!
//! An object store has neither, so there each flush publishes the whole file again. A file that is only closed
//! streams straight to the store, and needs no local copy.

use plugdock::sdk::Process;
use plugdock::{Capabilities, Code, Durability, Error, FileWriter, Files, Result, Uri, WriteMode};
use std::io;
use std::os::unix::fs::FileExt;

const PIECE: usize = 1 << 20;

pub(super) struct Writer {
    files: Files,
    uri: Uri,
    state: State,
    opened_in: Process,
}

enum State {
    /// The filesystem does all that is needed.
    Direct(FileWriter),
    /// Nothing is visible yet.
    Streaming(FileWriter),
    /// The store has all of its bytes, which are this many.
    Published(u64),
    /// All of it is in an unlinked temporary file.
    Copied { copy: std::fs::File, len: u64, is_published: bool },
    /// With the reason, for whoever goes on.
    Over(Error),
}

impl Writer {
    fn new(files: &Files, uri: Uri, state: State) -> Self {
        Self { files: files.clone(), uri, state, opened_in: Process::current() }
    }

    /// A forked child would publish an old content over its parent's.
    fn check_process(&self) -> Result<()> {
        match self.opened_in.is_current() {
            true => Ok(()),
            false => Err(Code::FailedPrecondition
                .because(format!("{:#} was opened before a fork", self.uri))),
        }
    }

    pub(super) fn create(files: &Files, uri: Uri) -> Result<Self> {
        let state = match files.capabilities(&uri)?.contains(Capabilities::FLUSH) {
            true => State::Direct(files.open_writer(&uri, WriteMode::Truncate)?),
            false => State::Streaming(files.overwrite(&uri)?),
        };
        Ok(Self::new(files, uri, state))
    }

    pub(super) fn append_to(files: &Files, uri: Uri) -> Result<Self> {
        if files.capabilities(&uri)?.contains(Capabilities::APPEND | Capabilities::FLUSH) {
            let writer = files.open_writer(&uri, WriteMode::Append)?;
            return Ok(Self::new(files, uri, State::Direct(writer)));
        }
        let len = match files.stat(&uri) {
            Err(error) if error.code() == Code::NotFound => return Self::create(files, uri),
            Ok(found) if found.is_dir() => {
                return Err(Code::FailedPrecondition
                    .because(format!("cannot append to {uri:#}: it is a directory")));
            }
            found => found?.size(),
        };
        let len = len.map_or_else(|| io::copy(&mut files.open(&uri)?, &mut io::sink()), Ok)?;
        Ok(Self::new(files, uri, State::Published(len)))
    }

    pub(super) fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.check_process()?;
        match &mut self.state {
            State::Direct(writer) | State::Streaming(writer) => writer.write_all(bytes),
            State::Over(reason) => Err(reason.clone()),
            _ if bytes.is_empty() => Ok(()),
            State::Published(len) => {
                let len = *len;
                let fetched = self
                    .fetch(len)
                    .map_err(|error| error.context(format_args!("cannot add to {}", self.uri)));
                self.state = fetched.map_or_else(State::Over, |copy| State::Copied {
                    copy,
                    len,
                    is_published: true,
                });
                self.append(bytes)
            }
            State::Copied { copy, len, is_published } => match copy.write_all_at(bytes, *len) {
                Ok(()) => Ok((*len, *is_published) = (*len + bytes.len() as u64, false)),
                // What came after the gap would be taken for what was lost.
                Err(error) => self.end(Err(Error::from(error)
                    .context(format_args!("cannot keep a local copy of {}", self.uri)))),
            },
        }
    }

    fn fetch(&self, len: u64) -> Result<std::fs::File> {
        let mut copy = tempfile::tempfile()?;
        match io::copy(
            &mut io::BufReader::with_capacity(PIECE, self.files.open(&self.uri)?),
            &mut copy,
        )? {
            found if found == len => Ok(copy),
            found => Err(Code::Aborted.because(format!(
                "it has {found} bytes where it had {len}, so someone else has written to it"
            ))),
        }
    }

    pub(super) fn tell(&mut self) -> Result<u64> {
        match &mut self.state {
            State::Direct(writer) | State::Streaming(writer) => writer.tell(),
            State::Published(len) | State::Copied { len, .. } => Ok(*len),
            State::Over(reason) => Err(reason.clone()),
        }
    }

    pub(super) fn flush(&mut self) -> Result<()> {
        match &mut self.state {
            State::Direct(writer) => Ok(writer.flush()?),
            _ => self.publish(),
        }
    }

    pub(super) fn sync(&mut self) -> Result<()> {
        match &mut self.state {
            State::Direct(writer) => writer.sync(),
            _ => self.publish(),
        }
    }

    pub(super) fn close(&mut self) -> Result<()> {
        let outcome = self.publish();
        self.end(outcome)
    }

    pub(super) fn close_if_open(mut self) -> Result<()> {
        if matches!(self.state, State::Over(_)) || !self.opened_in.is_current() {
            Ok(())
        } else {
            self.close()
        }
    }

    fn end(&mut self, outcome: Result<()>) -> Result<()> {
        let closed = || Code::FailedPrecondition.because(format!("{} has been closed", self.uri));
        self.state = State::Over(outcome.clone().err().unwrap_or_else(closed));
        outcome
    }

    /// What has to be published is made durable too, since a later `sync` would find nothing left to do.
    fn publish(&mut self) -> Result<()> {
        self.check_process()?;
        let after_a_panic = State::Over(Code::Internal.because("an earlier flush did not finish"));
        match std::mem::replace(&mut self.state, after_a_panic) {
            State::Direct(writer) => writer.commit(),
            State::Streaming(mut writer) => {
                match writer
                    .tell()
                    .and_then(|len| writer.commit_with(Durability::Durable).map(|()| len))
                {
                    Ok(len) => {
                        self.state = State::Published(len);
                        Ok(())
                    }
                    failed => self.end(failed.map(drop)),
                }
            }
            // After a failure the copy is still whole, so the next flush tries again.
            State::Copied { copy, len, is_published: false } => {
                let outcome = self.upload(&copy, len);
                self.state = State::Copied { copy, len, is_published: outcome.is_ok() };
                outcome
            }
            State::Over(reason) => self.end(Err(reason)),
            published => {
                self.state = published;
                Ok(())
            }
        }
    }

    fn upload(&self, copy: &std::fs::File, len: u64) -> Result<()> {
        let (mut writer, mut buffer) =
            (self.files.overwrite(&self.uri)?, vec![0; PIECE.min(len as usize)]);
        for offset in (0..len).step_by(PIECE) {
            let piece = &mut buffer[..PIECE.min((len - offset) as usize)];
            copy.read_exact_at(piece, offset)?;
            writer.write_all(piece)?;
        }
        writer.commit_with(Durability::Durable)
    }
}
