//! A filesystem in another process.

use super::channel::Extra;
use super::file::{ForwardedReader, ForwardedWriter};
use super::{Channel, Link, Source, local_paths};
use crate::convert::MODES;
use crate::lane::Turn;
use crate::proto::batch::item;
use crate::proto::{
    self, FileAnswer, FileCall, file_call::Verb, lane_reply::Outcome, lane_request::Kind,
};
use plugdock::sdk::*;
use std::sync::Arc;

/// How many bytes of paths go in one request to delete them.
const PATHS_AT_ONCE: usize = 1 << 20;

pub(crate) struct ForwardedFilesystem {
    source: Arc<Source<Channel>>,
    capabilities: Capabilities,
    is_local: bool,
}

impl Channel {
    pub(super) fn ask_file_on(
        &self,
        turn: &mut Turn,
        request: FileCall,
        extra: Extra,
    ) -> Result<FileAnswer> {
        match self.ask_on(turn, Kind::File(request), extra)? {
            Outcome::File(answer) => Ok(answer),
            _ => Err(self.mismatch()),
        }
    }

    pub(super) fn ask_file(&self, call: &Call, request: FileCall) -> Result<FileAnswer> {
        self.ask_file_on(&mut self.turn(call)?, request, Extra::None)
    }

    pub(super) fn checked(&self, metadata: Option<&proto::Metadata>) -> Result<Metadata> {
        metadata
            .and_then(proto::Metadata::checked)
            .ok_or_else(|| self.breach("metadata that no file can have"))
    }
}

impl ForwardedFilesystem {
    /// With `is_local`, its paths are this machine's.
    pub(crate) fn start(call: &Call, source: Arc<Source<Channel>>, is_local: bool) -> Result<Self> {
        let started = source(call)?
            .ask_file(call, FileCall { verb: Verb::Start.into(), ..FileCall::default() })?;
        Ok(Self { source, capabilities: Capabilities::from_bits_retain(started.number), is_local })
    }

    fn request(&self, verb: Verb, paths: &[Path]) -> FileCall {
        // What these give back is made from the path that they were given.
        let is_echoed = matches!(verb, Verb::Glob | Verb::DeleteMany);
        let send = |path: &Path| match self.is_local && !is_echoed {
            true => local_paths::as_seen_from_outside(path.as_bytes()),
            false => path.as_bytes().into(),
        };
        let makes_files = matches!(
            verb,
            Verb::OpenWriter
                | Verb::CreateDir
                | Verb::CreateDirs
                | Verb::Copy
                | Verb::CopyVersion
                | Verb::MovePath
        );
        let is_relative =
            self.is_local && paths.iter().any(|path| !path.as_bytes().starts_with(b"/"));
        FileCall {
            verb: verb.into(),
            paths: paths.iter().map(send).collect(),
            directory: if is_relative { local_paths::working_directory() } else { Vec::new() },
            umask: (self.is_local && makes_files).then(local_paths::umask).flatten(),
            ..FileCall::default()
        }
    }

    fn ask(&self, call: &Call, request: FileCall) -> Result<FileAnswer> {
        (self.source)(call)?.ask_file(call, request)
    }

    fn order(&self, call: &Call, verb: Verb, paths: &[Path]) -> Result<()> {
        self.ask(call, self.request(verb, paths)).map(drop)
    }

    fn describe(&self, call: &Call, request: FileCall) -> Result<Metadata> {
        let channel = (self.source)(call)?;
        channel.checked(channel.ask_file(call, request)?.metadata.as_ref())
    }

    fn stream(
        &self,
        call: &Call,
        mut request: FileCall,
        mut entries: Option<&mut Entries>,
        mut failures: Option<&mut Failures>,
    ) -> Result<()> {
        let channel = (self.source)(call)?;
        request.flag = entries.as_ref().is_some_and(|entries| entries.kind_only());
        let mut receive = |batch: proto::Batch| {
            batch.items.into_iter().try_for_each(|item| {
                match (item.outcome, &mut entries, &mut failures) {
                    (Some(item::Outcome::Metadata(metadata)), Some(entries), _) => {
                        entries.emit(item.path, &channel.checked(Some(&metadata))?)
                    }
                    (Some(item::Outcome::Failure(failure)), _, Some(failures)) => {
                        failures(Path::new(&item.path), failure.into())
                    }
                    _ => Err(channel.mismatch()),
                }
            })
        };
        let mut turn = channel.turn(call)?;
        channel.ask_file_on(&mut turn, request, Extra::Batches(&mut receive)).map(drop)
    }
}

impl Filesystem for ForwardedFilesystem {
    fn capabilities(&self) -> Capabilities {
        self.capabilities
    }

    fn stat(&self, call: &Call, path: Path) -> Result<Metadata> {
        self.describe(call, self.request(Verb::Stat, &[path]))
    }

    fn open(&self, call: &Call, path: Path) -> Result<Box<dyn Reader>> {
        Ok(Box::new(ForwardedReader::open(
            call,
            self.source.clone(),
            self.request(Verb::Open, &[path]),
        )?))
    }

    fn list(&self, call: &Call, path: Path, entries: &mut Entries) -> Result<()> {
        self.stream(call, self.request(Verb::List, &[path]), Some(entries), None)
    }

    fn open_writer(
        &self,
        call: &Call,
        path: Path,
        options: WriteOptions,
    ) -> Result<Box<dyn Writer>> {
        let WriteOptions { mode, permissions, size_hint, .. } = options;
        let mode = MODES.iter().find(|(known, _)| *known == mode).map_or(0, |(_, raw)| *raw);
        let request =
            FileCall { mode, permissions, size_hint, ..self.request(Verb::OpenWriter, &[path]) };
        Ok(Box::new(ForwardedWriter::open(call, &(self.source)(call)?, request)?))
    }

    fn delete_file(&self, call: &Call, path: Path) -> Result<()> {
        self.order(call, Verb::DeleteFile, &[path])
    }

    fn create_dir(&self, call: &Call, path: Path, permissions: Option<u32>) -> Result<()> {
        self.ask(call, FileCall { permissions, ..self.request(Verb::CreateDir, &[path]) }).map(drop)
    }

    fn delete_dir(&self, call: &Call, path: Path) -> Result<()> {
        self.order(call, Verb::DeleteDir, &[path])
    }

    fn rename(&self, call: &Call, from: Path, to: Path, existing: OnExisting) -> Result<()> {
        let flag = existing == OnExisting::Fail;
        self.ask(call, FileCall { flag, ..self.request(Verb::Rename, &[from, to]) }).map(drop)
    }

    fn stat_link(&self, call: &Call, path: Path) -> Result<Metadata> {
        self.describe(call, self.request(Verb::StatLink, &[path]))
    }

    fn read_link(&self, call: &Call, path: Path) -> Result<Vec<u8>> {
        Ok(self.ask(call, self.request(Verb::ReadLink, &[path]))?.text)
    }

    fn create_link(&self, call: &Call, path: Path, target: Path) -> Result<()> {
        // The target is only text.
        let mut request = self.request(Verb::CreateLink, &[path]);
        request.paths.push(target.as_bytes().into());
        self.ask(call, request).map(drop)
    }

    fn set_metadata(&self, call: &Call, path: Path, metadata: &Metadata) -> Result<()> {
        let metadata = Some(metadata.into());
        self.ask(call, FileCall { metadata, ..self.request(Verb::SetMetadata, &[path]) }).map(drop)
    }

    fn sync_dir(&self, call: &Call, path: Path) -> Result<()> {
        self.order(call, Verb::SyncDir, &[path])
    }

    /// A copy: what another process has mapped cannot be shared, and would go with it.
    fn map(&self, call: &Call, path: Path) -> Result<Region> {
        let reader =
            ForwardedReader::open(call, self.source.clone(), self.request(Verb::Open, &[path]))?;
        reader.read_whole(call).map(Region::new)
    }

    fn copy(&self, call: &Call, from: Path, to: Path, durability: Durability) -> Result<()> {
        let flag = durability == Durability::Durable;
        self.ask(call, FileCall { flag, ..self.request(Verb::Copy, &[from, to]) }).map(drop)
    }

    fn move_path(&self, call: &Call, from: Path, to: Path) -> Result<()> {
        self.order(call, Verb::MovePath, &[from, to])
    }

    fn create_dirs(&self, call: &Call, path: Path) -> Result<()> {
        self.order(call, Verb::CreateDirs, &[path])
    }

    fn delete_tree(&self, call: &Call, path: Path, failures: &mut Failures) -> Result<()> {
        self.stream(call, self.request(Verb::DeleteTree, &[path]), None, Some(failures))
    }

    fn delete_many(&self, call: &Call, paths: &[Path], failures: &mut Failures) -> Result<()> {
        let longest = paths.iter().map(|path| path.as_bytes().len()).max().unwrap_or(0);
        paths.chunks((PATHS_AT_ONCE / (longest + 8)).max(1)).try_for_each(|paths| {
            self.stream(call, self.request(Verb::DeleteMany, paths), None, Some(failures))
        })
    }

    fn walk(
        &self,
        call: &Call,
        path: Path,
        entries: &mut Entries,
        failures: &mut Failures,
    ) -> Result<()> {
        self.stream(call, self.request(Verb::Walk, &[path]), Some(entries), Some(failures))
    }

    fn glob(&self, call: &Call, pattern: Path, entries: &mut Entries) -> Result<()> {
        self.stream(call, self.request(Verb::Glob, &[pattern]), Some(entries), None)
    }

    fn flush_caches(&self, call: &Call) -> Result<()> {
        self.order(call, Verb::FlushCaches, &[])
    }

    fn counters(&self, call: &Call, counters: &mut Counters) -> Result<()> {
        let answer = self.ask(call, self.request(Verb::Counters, &[]))?;
        answer.counters.iter().try_for_each(|counter| counters(&counter.name, counter.value))
    }

    fn delete_version(&self, call: &Call, path: Path, expected: &Metadata) -> Result<()> {
        let metadata = Some(expected.into());
        self.ask(call, FileCall { metadata, ..self.request(Verb::DeleteVersion, &[path]) })
            .map(drop)
    }

    fn copy_version(
        &self,
        call: &Call,
        from: Path,
        to: Path,
        source: &Metadata,
        existing: OnExisting,
    ) -> Result<Metadata> {
        let (metadata, flag) = (Some(source.into()), existing == OnExisting::Fail);
        self.describe(
            call,
            FileCall { metadata, flag, ..self.request(Verb::CopyVersion, &[from, to]) },
        )
    }
}
