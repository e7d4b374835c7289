//! Carries out calls on a filesystem and its open files.

use super::reading::OpenReader;
use super::{Offer, SomeFilesystem, listing, unknown_call};
use crate::convert::{MODES, gather_counters, malformed};
use crate::lane::Answering;
use crate::proto::{self, FileAnswer, FileCall, file_call::Verb};
use crate::sync::lock;
use plugdock::sdk::{Call, Filesystem, Path, Writer};
use plugdock::{Durability, Error, Metadata, OnExisting, Result, WriteOptions};
use rustc_hash::FxHashMap;
use std::sync::{Arc, Mutex, OnceLock};

#[derive(Default)]
pub(super) struct Files {
    readers: Mutex<FxHashMap<u64, Arc<OpenReader>>>,
    /// One that is in use is not here.
    writers: Mutex<FxHashMap<u64, Box<dyn Writer>>>,
    filesystem: OnceLock<Arc<SomeFilesystem>>,
}

fn not_open() -> Error {
    malformed("it names a file that is not open")
}

fn number(number: u64) -> FileAnswer {
    FileAnswer { number, ..FileAnswer::default() }
}

fn described(metadata: Option<Metadata>) -> FileAnswer {
    FileAnswer { metadata: metadata.as_ref().map(Into::into), ..FileAnswer::default() }
}

fn durability(request: &FileCall) -> Durability {
    if request.flag { Durability::Durable } else { Durability::Eventual }
}

fn existing(request: &FileCall) -> OnExisting {
    if request.flag { OnExisting::Fail } else { OnExisting::Replace }
}

fn metadata(request: &FileCall) -> Result<Metadata> {
    let metadata = request.metadata.as_ref().and_then(proto::Metadata::checked);
    metadata.ok_or_else(|| malformed("its metadata is impossible"))
}

impl Files {
    pub(super) fn release(&self, id: u64) {
        // Closed outside the locks.
        let reader = lock(&self.readers).remove(&id);
        let writer = lock(&self.writers).remove(&id);
        drop((reader, writer));
    }

    pub(super) fn answer(
        &self,
        call: &Call,
        request: &FileCall,
        offer: &dyn Offer,
        lane: &mut Answering,
    ) -> Result<FileAnswer> {
        let reader = || lock(&self.readers).get(&request.handle).cloned().ok_or_else(not_open);
        match request.verb() {
            Verb::Read => {
                let filled = reader()?.read(call, &request.ranges, lane)?;
                Ok(FileAnswer { filled, ..FileAnswer::default() })
            }
            Verb::StatReader => reader()?.reader.stat(call).map(Some).map(described),
            Verb::Properties => {
                let mut properties = Vec::new();
                reader()?.reader.properties(call, &mut |key, value| {
                    properties.push(proto::Setting { key: key.into(), value: value.into() });
                    Ok(())
                })?;
                Ok(FileAnswer { properties, ..FileAnswer::default() })
            }
            Verb::Write
            | Verb::Tell
            | Verb::Flush
            | Verb::Sync
            | Verb::Commit
            | Verb::Abort
            | Verb::SetProperties
            | Verb::Inherit => self.on_writer(call, request, lane),
            _ => {
                if self.filesystem.get().is_none() {
                    let _ = self.filesystem.set(offer.filesystem(call)?);
                }
                self.on_paths(self.filesystem.wait().as_ref().as_ref(), call, request, lane)
            }
        }
    }

    fn on_writer(
        &self,
        call: &Call,
        request: &FileCall,
        lane: &mut Answering,
    ) -> Result<FileAnswer> {
        let mut writer = lock(&self.writers).remove(&request.handle).ok_or_else(not_open)?;
        let outcome = match request.verb() {
            Verb::Commit => {
                return writer.commit_described(call, durability(request)).map(described);
            }
            Verb::Abort => return writer.abort(call).map(|()| FileAnswer::default()),
            Verb::SetProperties => {
                let pairs =
                    request.properties.iter().map(|property| (&*property.key, &*property.value));
                writer.set_properties(call, &pairs.collect::<Vec<_>>()).map(|()| 0)
            }
            Verb::Inherit => metadata(request)
                .and_then(|source| writer.inherit(call, &source, existing(request)))
                .map(|()| 0),
            Verb::Write => lane.received(|bytes| writer.write(call, bytes)).map(|()| 0),
            Verb::Flush => writer.flush(call).map(|()| 0),
            Verb::Sync => writer.sync(call).map(|()| 0),
            _ => writer.tell(call),
        };
        let _replaced = lock(&self.writers).insert(request.handle, writer);
        outcome.map(number)
    }

    fn on_paths(
        &self,
        fs: &dyn Filesystem,
        call: &Call,
        request: &FileCall,
        lane: &mut Answering,
    ) -> Result<FileAnswer> {
        let paths: Vec<_> = request.paths.iter().map(Path::new).collect();
        let flag = request.flag;
        match (request.verb(), &paths[..]) {
            (Verb::Start, []) => return Ok(number(fs.capabilities().bits())),
            (Verb::Stat, [path]) => return fs.stat(call, *path).map(Some).map(described),
            (Verb::StatLink, [path]) => return fs.stat_link(call, *path).map(Some).map(described),
            (Verb::ReadLink, [path]) => {
                return Ok(FileAnswer {
                    text: fs.read_link(call, *path)?,
                    ..FileAnswer::default()
                });
            }
            (Verb::Counters, []) => {
                let counters = gather_counters(|counters| fs.counters(call, counters))?;
                return Ok(FileAnswer { counters, ..FileAnswer::default() });
            }
            (Verb::Open, [path]) => {
                let reader = fs.open(call, *path)?;
                let metadata = reader.stat(call).ok();
                let _replaced =
                    lock(&self.readers).insert(request.handle, Arc::new(OpenReader::new(reader)));
                return Ok(described(metadata));
            }
            (Verb::OpenWriter, [path]) => {
                let (mode, _) =
                    MODES.iter().find(|(_, raw)| *raw == request.mode).ok_or_else(unknown_call)?;
                let options = WriteOptions::new(*mode)
                    .with_permissions(request.permissions)
                    .with_size_hint(request.size_hint);
                let writer = fs.open_writer(call, *path, options)?;
                let _replaced = lock(&self.writers).insert(request.handle, writer);
                Ok(())
            }
            (Verb::DeleteFile, [path]) => fs.delete_file(call, *path),
            (Verb::CreateDir, [path]) => fs.create_dir(call, *path, request.permissions),
            (Verb::DeleteDir, [path]) => fs.delete_dir(call, *path),
            (Verb::Rename, [from, to]) => fs.rename(call, *from, *to, existing(request)),
            (Verb::CreateLink, [path, target]) => fs.create_link(call, *path, *target),
            (Verb::SetMetadata, [path]) => fs.set_metadata(call, *path, &metadata(request)?),
            (Verb::DeleteVersion, [path]) => fs.delete_version(call, *path, &metadata(request)?),
            (Verb::CopyVersion, [from, to]) => {
                let copy =
                    fs.copy_version(call, *from, *to, &metadata(request)?, existing(request));
                return copy.map(Some).map(described);
            }
            (Verb::SyncDir, [path]) => fs.sync_dir(call, *path),
            (Verb::Copy, [from, to]) => fs.copy(call, *from, *to, durability(request)),
            (Verb::MovePath, [from, to]) => fs.move_path(call, *from, *to),
            (Verb::CreateDirs, [path]) => fs.create_dirs(call, *path),
            (Verb::FlushCaches, []) => fs.flush_caches(call),
            (Verb::List, [path]) => {
                listing::stream(lane, flag, |entries, _| fs.list(call, *path, entries))
            }
            (Verb::Glob, [pattern]) => {
                listing::stream(lane, flag, |entries, _| fs.glob(call, *pattern, entries))
            }
            (Verb::Walk, [path]) => listing::stream(lane, flag, |entries, failures| {
                fs.walk(call, *path, entries, failures)
            }),
            (Verb::DeleteTree, [path]) => {
                listing::stream(lane, flag, |_, failures| fs.delete_tree(call, *path, failures))
            }
            (Verb::DeleteMany, paths) => {
                listing::stream(lane, flag, |_, failures| fs.delete_many(call, paths, failures))
            }
            (Verb::Unknown, _) => Err(unknown_call()),
            _ => Err(malformed("it has the wrong number of paths")),
        }
        .map(|()| FileAnswer::default())
    }
}
