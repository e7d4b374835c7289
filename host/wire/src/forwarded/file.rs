//! Files that are open in another process. No call is ever sent twice.

use super::channel::Extra;
use super::{Channel, Handle, Link, Source};
use crate::lane::{STEP, WINDOW};
use crate::proto::{self, FileAnswer, FileCall, file_call::Verb};
use arc_swap::ArcSwap;
use plugdock::sdk::*;
use std::sync::Arc;

const RANGES_AT_ONCE: usize = 4096;

impl Handle<Channel> {
    fn open(call: &Call, channel: &Arc<Channel>, request: FileCall) -> Result<(Self, FileAnswer)> {
        let id = channel.new_ids(1);
        let answer = channel.ask_file(call, FileCall { handle: id, ..request })?;
        Ok((Self::urgent(channel.clone(), id), answer))
    }

    fn request(&self, verb: Verb) -> Result<FileCall> {
        self.check_alive().map(|()| FileCall {
            verb: verb.into(),
            handle: self.id,
            ..FileCall::default()
        })
    }

    fn ask(&self, call: &Call, verb: Verb) -> Result<FileAnswer> {
        self.link.ask_file(call, self.request(verb)?)
    }

    fn stat(&self, call: &Call) -> Result<Metadata> {
        self.link.checked(self.ask(call, Verb::StatReader)?.metadata.as_ref())
    }

    fn read_at(&self, call: &Call, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        let mut filled = 0;
        loop {
            let len = WINDOW.min(buffer.len() - filled);
            let mut piece = [ReadRange::new(
                offset.saturating_add(filled as u64),
                &mut buffer[filled..][..len],
            )];
            self.read(call, &mut piece)?;
            let count = piece[0].filled;
            filled += count;
            if count < len || filled == buffer.len() {
                return Ok(filled);
            }
        }
    }

    /// The ranges fit in the window together.
    fn read(&self, call: &Call, ranges: &mut [ReadRange]) -> Result<()> {
        let wanted = |range: &ReadRange| proto::Range {
            offset: range.offset,
            len: range.buffer.len() as u64,
        };
        let request =
            FileCall { ranges: ranges.iter().map(wanted).collect(), ..self.request(Verb::Read)? };
        let (mut turn, mut copied) = (self.link.turn(call)?, 0);
        let extra = match ranges {
            [only] if only.buffer.len() >= 2 * STEP => Extra::Follow(only.buffer, &mut copied),
            _ => Extra::None,
        };
        let counts = self.link.ask_file_on(&mut turn, request, extra)?.filled;
        if counts.len() != ranges.len()
            || counts.iter().zip(&*ranges).any(|(count, range)| *count > range.buffer.len() as u64)
        {
            return Err(self
                .link
                .breach("more bytes than were asked for, or another number of ranges"));
        }
        let mut start = 0;
        for (range, count) in ranges.iter_mut().zip(counts) {
            range.filled = count as usize;
            turn.window()
                .copy_out(start + copied, &mut range.buffer[copied..range.filled.max(copied)]);
            start += range.buffer.len();
        }
        Ok(())
    }
}

pub(super) struct ForwardedReader {
    opened: ArcSwap<(Process, Handle<Channel>)>,
    /// What a forked child needs to open the same file in a worker of its own.
    source: Arc<Source<Channel>>,
    request: FileCall,
    metadata: Option<Metadata>,
}

impl ForwardedReader {
    pub(super) fn open(
        call: &Call,
        source: Arc<Source<Channel>>,
        request: FileCall,
    ) -> Result<Self> {
        let (handle, answer) = Handle::open(call, &source(call)?, request.clone())?;
        let metadata =
            answer.metadata.map(|metadata| handle.link.checked(Some(&metadata))).transpose()?;
        Ok(Self {
            opened: ArcSwap::from_pointee((Process::current(), handle)),
            source,
            request,
            metadata,
        })
    }

    fn opened(&self, call: &Call) -> Result<Arc<(Process, Handle<Channel>)>> {
        let opened = self.opened.load_full();
        if opened.0.is_current() {
            return Ok(opened);
        }
        let mut request = self.request.clone();
        // The worker's directory must stay that of the child's other calls.
        if let (directory @ [_, ..], [path]) =
            (&std::mem::take(&mut request.directory)[..], &mut request.paths[..])
        {
            *path = Path::new(directory).join(&*path);
        }
        let changed = || {
            Code::Aborted.because(
                "it was opened before a fork, and its name now leads to another file or to none",
            )
        };
        let again = Self::open(call, self.source.clone(), request)
            .map_err(|error| if error.code() == Code::NotFound { changed() } else { error })?;
        let is_same = match self.metadata.zip(again.metadata) {
            Some((old, new)) if old.identity().is_some() => old.identity() == new.identity(),
            Some((old, new)) => old == new,
            None => true,
        };
        if !is_same {
            return Err(changed());
        }
        self.opened.store(again.opened.into_inner());
        Ok(self.opened.load_full())
    }

    pub(super) fn read_whole(&self, call: &Call) -> Result<Vec<u8>> {
        let no_room = |_| Code::ResourceExhausted.because("the file does not fit in memory");
        // One more, to see the end.
        let mut room = self
            .metadata
            .and_then(|metadata| metadata.size())
            .map_or(1 << 16, |size| (size as usize).saturating_add(1));
        let mut content = Vec::new();
        loop {
            content.try_reserve_exact(room).map_err(no_room)?;
            let end = content.len() + room;
            while content.len() < end {
                let start = content.len();
                content.resize(end.min(start + WINDOW), 0);
                let filled = self.read_at(call, start as u64, &mut content[start..])?;
                if start + filled < content.len() {
                    content.truncate(start + filled);
                    return Ok(content);
                }
            }
            room = content.len();
        }
    }
}

#[deny(clippy::missing_trait_methods)]
impl Reader for ForwardedReader {
    fn read_at(&self, call: &Call, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        self.opened(call)?.1.read_at(call, offset, buffer)
    }

    fn stat(&self, call: &Call) -> Result<Metadata> {
        self.opened(call)?.1.stat(call)
    }

    fn read_ranges(&self, call: &Call, mut ranges: &mut [ReadRange]) -> Result<()> {
        let opened = self.opened(call)?;
        loop {
            let ends = ranges.iter().take(RANGES_AT_ONCE).scan(0, |end, range| {
                *end += range.buffer.len();
                Some(*end)
            });
            let fitting = ends.take_while(|end| *end <= WINDOW).count();
            match ranges.split_off_mut(..fitting.max(1)) {
                Some([only]) => only.filled = self.read_at(call, only.offset, only.buffer)?,
                Some(group) => opened.1.read(call, group)?,
                None => return Ok(()),
            }
        }
    }

    fn properties(&self, call: &Call, properties: &mut Properties) -> Result<()> {
        let found = self.opened(call)?.1.ask(call, Verb::Properties)?.properties;
        found.iter().try_for_each(|property| properties(&property.key, &property.value))
    }
}

pub(super) struct ForwardedWriter(Handle<Channel>);

impl ForwardedWriter {
    pub(super) fn open(call: &Call, channel: &Arc<Channel>, request: FileCall) -> Result<Self> {
        Handle::open(call, channel, request).map(|(handle, _)| Self(handle))
    }

    fn end(mut self, call: &Call, request: FileCall) -> Result<Option<Metadata>> {
        let channel = self.0.link.clone();
        let mut turn = channel.turn(call)?;
        self.0.id = 0;
        let made = channel.ask_file_on(&mut turn, request, Extra::None)?.metadata;
        made.map(|metadata| channel.checked(Some(&metadata))).transpose()
    }
}

#[deny(clippy::missing_trait_methods)]
impl Writer for ForwardedWriter {
    fn write(&mut self, call: &Call, bytes: &[u8]) -> Result<()> {
        let request = self.0.request(Verb::Write)?;
        let mut turn = self.0.link.turn(call)?;
        bytes.chunks(WINDOW).try_for_each(|piece| {
            self.0.link.ask_file_on(&mut turn, request.clone(), Extra::Bytes(piece)).map(drop)
        })
    }

    fn tell(&mut self, call: &Call) -> Result<u64> {
        Ok(self.0.ask(call, Verb::Tell)?.number)
    }

    fn commit(self: Box<Self>, call: &Call, durability: Durability) -> Result<()> {
        self.commit_described(call, durability).map(drop)
    }

    fn commit_described(
        self: Box<Self>,
        call: &Call,
        durability: Durability,
    ) -> Result<Option<Metadata>> {
        let request =
            FileCall { flag: durability == Durability::Durable, ..self.0.request(Verb::Commit)? };
        self.end(call, request)
    }

    /// It runs to its end even if the call is over, and must not be killed for that.
    fn abort(self: Box<Self>, _: &Call) -> Result<()> {
        let request = self.0.request(Verb::Abort)?;
        self.end(&Call::new(), request).map(drop)
    }

    fn flush(&mut self, call: &Call) -> Result<()> {
        self.0.ask(call, Verb::Flush).map(drop)
    }

    fn sync(&mut self, call: &Call) -> Result<()> {
        self.0.ask(call, Verb::Sync).map(drop)
    }

    fn set_properties(&mut self, call: &Call, properties: &[(&str, &str)]) -> Result<()> {
        let properties = properties
            .iter()
            .map(|(key, value)| proto::Setting { key: key.to_string(), value: value.to_string() });
        let request =
            FileCall { properties: properties.collect(), ..self.0.request(Verb::SetProperties)? };
        self.0.link.ask_file(call, request).map(drop)
    }

    fn inherit(&mut self, call: &Call, source: &Metadata, existing: OnExisting) -> Result<()> {
        let (metadata, flag) = (Some(source.into()), existing == OnExisting::Fail);
        self.0
            .link
            .ask_file(call, FileCall { metadata, flag, ..self.0.request(Verb::Inherit)? })
            .map(drop)
    }

    fn expect_version(&mut self, call: &Call, expected: Option<&Metadata>) -> Result<()> {
        let request = self.0.request(Verb::ExpectVersion)?;
        self.0
            .link
            .ask_file(call, FileCall { metadata: expected.map(Into::into), ..request })
            .map(drop)
    }
}

pub(super) struct ForwardedEditor(Handle<Channel>);

impl ForwardedEditor {
    pub(super) fn open(call: &Call, channel: &Arc<Channel>, request: FileCall) -> Result<Self> {
        Handle::open(call, channel, request).map(|(handle, _)| Self(handle))
    }
}

#[deny(clippy::missing_trait_methods)]
impl Editor for ForwardedEditor {
    fn read_at(&self, call: &Call, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        self.0.read_at(call, offset, buffer)
    }

    fn stat(&self, call: &Call) -> Result<Metadata> {
        self.0.stat(call)
    }

    fn write_at(&self, call: &Call, offset: u64, bytes: &[u8]) -> Result<()> {
        let request = self.0.request(Verb::WriteAt)?;
        let mut turn = self.0.link.turn(call)?;
        bytes.chunks(WINDOW).enumerate().try_for_each(|(index, piece)| {
            let position = offset.saturating_add((index * WINDOW) as u64);
            let request = FileCall { position, ..request.clone() };
            self.0.link.ask_file_on(&mut turn, request, Extra::Bytes(piece)).map(drop)
        })
    }

    fn set_size(&self, call: &Call, size: u64) -> Result<()> {
        let request = FileCall { position: size, ..self.0.request(Verb::SetSize)? };
        self.0.link.ask_file(call, request).map(drop)
    }

    fn flush(&self, call: &Call, durability: Durability) -> Result<()> {
        let flag = durability == Durability::Durable;
        self.0
            .link
            .ask_file(call, FileCall { flag, ..self.0.request(Verb::FlushEditor)? })
            .map(drop)
    }
}
