//! Copying one file or link, between any two filesystems.

use super::Fallback;
use super::location::{Location, agree};
use super::staged::Unfinished;
use crate::{
    Capabilities, Code, Durability, Error, Kind, Metadata, OnExisting, Result, WriteMode,
    WriteOptions,
};
use plugdock_sdk::Reader;

/// Each thread of a tree's copy has one.
const CHUNK: u64 = 256 << 10;

impl Location<'_> {
    pub(super) fn copy(self, target: Self, durability: Durability) -> Result<()> {
        if self.shares_mount(target) {
            let copied = self.run_towards("copy", target, |fs, from, to| {
                fs.copy(self.call, from, to, durability)
            });
            return copied.or_fallback(|| self.copy_fallback(target, durability));
        }
        self.copy_fallback(target, durability)
    }

    pub(super) fn refuse_copy(self, target: Self, reason: &'static str) -> Error {
        self.failed_towards("copy", target, Code::FailedPrecondition.because(reason))
    }

    pub(super) fn copy_fallback(self, target: Self, durability: Durability) -> Result<()> {
        let reader = self.open()?;
        let source = self
            .run("stat", |fs, call, path| reader.stat(call).or_fallback(|| fs.stat(call, path)))?;
        let existing = target.stat().unless(Code::NotFound)?;
        match &existing {
            Some(existing) if self.is_same_file(&source, target, existing) => {
                return Err(self.refuse_copy(target, "they are the same file"));
            }
            Some(existing) if existing.is_dir() => {
                return Err(self.refuse_copy(target, "the target is a directory"));
            }
            _ => {}
        }

        let is_atomic = target.can(Capabilities::REPLACE) || target.can(Capabilities::RENAME);
        if let Some(existing) = existing.filter(|_| !is_atomic)
            && self.is_alias(&source, target, &existing)?
        {
            return Err(self.refuse_copy(target, "they are the same file"));
        }
        let options =
            WriteOptions::new(if is_atomic { WriteMode::Replace } else { WriteMode::Truncate })
                .with_permissions(
                    source.mode().filter(|_| source.is_file()).map(|mode| mode & 0o777),
                )
                .with_size_hint(source.size());
        // Declared before the writer, so that it is dropped after it.
        let unfinished;
        let mut writer = target.open_writer(options)?;
        unfinished = (!is_atomic && existing.is_none()).then(|| Unfinished::new(target));

        // The size only sizes the buffer: some files report a wrong one.
        let mut buffer = vec![
            0;
            source.size().map_or(CHUNK, |size| size.saturating_add(1).clamp(4096, CHUNK))
                as usize
        ];
        let mut offset = 0;
        loop {
            let filled =
                self.run("read", |_, call, _| reader.read_at(call, offset, &mut buffer))?;
            if filled > 0 {
                target.run("write", |_, call, _| writer.write(call, &buffer[..filled]))?;
                self.call.progress(filled as u64);
            }
            if filled < buffer.len() {
                break;
            }
            offset += filled as u64;
            buffer.resize(CHUNK as usize, 0);
        }
        target.run("write", |_, call, _| writer.commit(call, durability))?;
        unfinished.into_iter().for_each(Unfinished::keep);
        Ok(())
    }

    /// Whether two filesystems without identities show one file: a new file beside one path then
    /// appears beside the other too.
    pub(super) fn is_alias(self, ours: &Metadata, other: Self, theirs: &Metadata) -> Result<bool> {
        if self.shares_mount(other)
            || ours.identity().and(theirs.identity()).is_some()
            || self.path.file_name() != other.path.file_name()
            || !agree(ours.size(), theirs.size())
        {
            return Ok(false);
        }
        let name = other.temporary_name();
        let probe = other.sibling(&name);
        let _unfinished = Unfinished::new(probe);
        let writer = probe.open_writer(WriteOptions::new(WriteMode::Truncate))?;
        probe.run("write", |_, call, _| writer.commit(call, Durability::Eventual))?;
        let last = probe.path.file_name().unwrap_or_default();
        let reflection = self.path.parent().unwrap_or(self.path).join(last);
        Ok(self.sibling(&reflection).stat().is_ok())
    }

    /// Makes a link like this one at `target`, in place of any file or link that is there.
    pub(super) fn copy_link(self, target: Self) -> Result<()> {
        if !target.can(Capabilities::LINK) {
            return Err(
                self.refuse_copy(target, "it is a link, and the target's filesystem has none")
            );
        }
        let content = self.read_link()?;
        if target.create_link(&content).unless(Code::AlreadyExists)?.is_some() {
            return Ok(());
        }
        // Replacing the file that the link leads to would leave a link to itself, and no data.
        let existing = target.stat_link()?;
        if [self.stat_link(), self.stat()]
            .iter()
            .flatten()
            .any(|source| self.is_same_file(source, target, &existing))
        {
            return Err(self.refuse_copy(target, "they are the same file"));
        }
        target.through_temporary(|temporary| temporary.create_link(&content))
    }

    /// Has `make` make a file or a link beside this path, and renames it over whatever is here.
    pub(super) fn through_temporary(self, make: impl FnOnce(Location) -> Result<()>) -> Result<()> {
        let name = self.temporary_name();
        let temporary = self.sibling(&name);
        let unfinished = Unfinished::new(temporary);
        make(temporary)?;
        temporary.rename(self, OnExisting::Replace)?;
        unfinished.keep();
        Ok(())
    }

    /// Copies whatever a tree may hold but a directory.
    pub(super) fn copy_leaf(self, target: Self, kind: Kind, durability: Durability) -> Result<()> {
        match kind {
            Kind::File => self.copy(target, durability),
            Kind::Link => self.copy_link(target),
            _ => Err(self.refuse_copy(target, "it is a device, a pipe or a socket")),
        }
    }

    /// Gives this path the mode and the modification time in `source`, as far as it can hold them.
    pub(super) fn inherit(self, source: &Metadata) -> Result<()> {
        let mode = source.mode().filter(|_| self.can(Capabilities::PERMISSIONS));
        let modified = source.modified().filter(|_| self.can(Capabilities::SET_MODIFIED));
        if source.kind() == Kind::Link || (mode, modified) == (None, None) {
            return Ok(());
        }
        let mut wanted = Metadata::new(source.kind());
        // The copy has another owner, who must not lend their rights through setuid or setgid.
        wanted = mode.map_or(wanted, |mode| wanted.with_mode(mode & 0o1777));
        wanted = modified.map_or(wanted, |time| wanted.with_modified(time));
        match self.set_metadata(&wanted) {
            // As on a FAT disk. The data is whole, which is what counts.
            Err(error) if self.call.check().is_ok() => tracing::warn!("{error}"),
            result => result?,
        }
        Ok(())
    }
}
