//! An open file, which is pinned to the version that it found.

use crate::cache::{self, BLOCK, Filler, Source, Stream};
use crate::disk::Disk;
use crate::download::Download;
use crate::filesystem::Instance;
use crate::object::{Version, digest};
use crate::per_process::PerProcess;
use crate::session::{Place, Session};
use plugdock_sdk::{Call, Code, Error, Metadata, Path, ReadRange, Reader, Result};
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

pub(crate) fn look_up(session: &Session, call: &Call, place: &Place) -> Result<Version> {
    let (moment, bucket) = (session.now(), place.bucket.as_ref().ok_or(Code::Internal)?);
    match session.wait(call, bucket.head(&place.key)) {
        Ok(version) => {
            session.remember(&place.url, &version, moment);
            Ok(version)
        }
        Err(error) => {
            session.recall(&place.url).inspect(|_| session.forget(&place.url));
            Err(error)
        }
    }
}

pub(crate) fn open(
    instance: &Arc<Instance>,
    call: &Call,
    path: Path,
    place: Place,
) -> Result<Box<dyn Reader>> {
    let session = instance.session()?;
    let (known, moment) = (session.recall(&place.url), session.now());
    // Where the blocks may be at hand already, only the version is asked for.
    let may_have_blocks = known.is_some() || session.disk.is_some();
    let (version, download) = match known {
        Some((version, true)) => (version, None),
        _ if may_have_blocks && place.bucket.is_some() => (look_up(session, call, &place)?, None),
        _ => {
            let first = if may_have_blocks { 1 } else { BLOCK as u64 };
            let download =
                session.wait(call, Download::start(&session.transport, &place, 0..first, None))?;
            let is_seekable = download.is_size_known
                && (!download.is_whole || download.version.size <= BLOCK as u64);
            if !is_seekable || (download.version.validator().is_none() && download.version.size > 0)
            {
                return spool(session, call, &place, download);
            }
            (download.version.clone(), Some(download).filter(|_| !may_have_blocks))
        }
    };
    let Some(validator) = version.validator().or((version.size == 0).then(String::new)) else {
        return spool(
            session,
            call,
            &place,
            session.wait(call, Download::start(&session.transport, &place, 0..1, None))?,
        );
    };
    let object = cache::Object {
        id: digest(&[&place.url, &validator, &version.size.to_string()]),
        size: version.size,
    };
    if !matches!(session.recall(&place.url), Some((_, true))) && version.size > 0 {
        session.remember(&place.url, &version, moment);
    }
    // The request that found the version also brings the first block.
    if let Some(download) = download.filter(|_| version.size > 0)
        && let Some(filler) = session.cache.claim_first(object)
    {
        session.spawn(fill(vec![filler], async { Ok(download) }, None));
    }
    let origin = PerProcess::default();
    origin.get(|| Ok(place.clone()))?;
    let path = path.as_bytes().into();
    Ok(Box::new(Pinned {
        instance: instance.clone(),
        path,
        place: origin,
        url: place.url,
        version,
        stream: Stream::new(object),
    }))
}

struct Pinned {
    instance: Arc<Instance>,
    path: Vec<u8>,
    /// A bucket's connections are its process's.
    place: PerProcess<Place>,
    url: String,
    version: Version,
    stream: Stream,
}

struct Fetcher<'a> {
    session: &'a Session,
    place: &'a Place,
    version: &'a Version,
}

impl Pinned {
    fn reading<T>(&self, call: &Call, read: impl FnOnce(&Fetcher) -> Result<T>) -> Result<T> {
        let session = self.instance.session()?;
        let place = self.place.get(|| session.place(call, Path::new(&self.path)))?;
        read(&Fetcher { session, place, version: &self.version }).inspect_err(|error| {
            // So that opening it again helps.
            if error.code() == Code::Aborted {
                session.forget(&self.url);
            }
        })
    }
}

impl Reader for Pinned {
    fn read_at(&self, call: &Call, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        self.reading(call, |fetcher| {
            let filled =
                self.stream.read_at(&fetcher.session.cache, fetcher, call, offset, buffer)?;
            fetcher.session.counters.bytes_asked.add(filled);
            Ok(filled)
        })
    }

    fn read_ranges(&self, call: &Call, ranges: &mut [ReadRange]) -> Result<()> {
        self.reading(call, |fetcher| {
            self.stream.read_ranges(&fetcher.session.cache, fetcher, call, ranges)?;
            fetcher.session.counters.bytes_asked.add(ranges.iter().map(|range| range.filled).sum());
            Ok(())
        })
    }

    fn stat(&self, _: &Call) -> Result<Metadata> {
        Ok(self.version.metadata(&self.url))
    }
}

impl Source for Fetcher<'_> {
    fn fetch(&self, mut run: Vec<Filler>) {
        let (transport, place, version) =
            (self.session.transport.clone(), self.place.clone(), self.version.clone());
        let (disk, counters) = (self.session.disk.clone(), self.session.counters.clone());
        self.session.spawn(async move {
            // One request covers the rest of the run from the first block that is not on the disk.
            while let Some(disk) = &disk
                && run.first_mut().is_some_and(|filler| {
                    let key = filler.key();
                    tokio::task::block_in_place(|| disk.load(key.id, key.index, filler.whole()))
                })
            {
                counters.disk_hits.add(1);
                run.remove(0).finish();
            }
            if let [first, ..] = &run[..] {
                let range = first.range().start..run[run.len() - 1].range().end;
                fill(run, Download::start(&transport, &place, range, Some(&version)), disk).await;
            }
        });
    }
}

/// Each block is ready as soon as its own bytes are there.
async fn fill(
    run: Vec<Filler>,
    download: impl Future<Output = Result<Download>>,
    disk: Option<Arc<Disk>>,
) {
    let mut run = run.into_iter().peekable();
    let filled = async {
        let mut download = download.await?;
        while let Some(bytes) = download.next().await? {
            let mut rest = &bytes[..];
            while let Some(filler) = run.peek_mut().filter(|_| !rest.is_empty()) {
                rest = filler.write(rest);
                if let Some(filler) = run.next_if(Filler::is_full) {
                    if let Some(disk) = &disk {
                        let key = filler.key();
                        tokio::task::block_in_place(|| {
                            disk.store(key.id, key.index, filler.written())
                        });
                    }
                    filler.finish();
                }
            }
        }
        Ok::<_, Error>(())
    };
    if let Err(error) = filled.await {
        run.for_each(|filler| filler.fail(error.clone()));
    }
}

/// For a server that cannot seek, or that names no version to pin: everything is fetched once.
fn spool(
    session: &Session,
    call: &Call,
    place: &Place,
    mut download: Download,
) -> Result<Box<dyn Reader>> {
    if !download.is_whole && download.version.size > 1 {
        let everything = 0..download.version.size;
        drop(download);
        download =
            session.wait(call, Download::start(&session.transport, place, everything, None))?;
    }
    download.want_all();
    let unwritable = |error| {
        Error::from(error)
            .context("the server cannot seek, and the object cannot be kept in a temporary file")
    };
    let (mut file, mut size) = (tempfile::tempfile().map_err(unwritable)?, 0);
    while let Some(bytes) = session.wait(call, download.next())? {
        file.write_all(&bytes).map_err(unwritable)?;
        size += bytes.len() as u64;
    }
    Ok(Box::new(Spooled {
        file,
        metadata: Version { size, ..download.version.clone() }.metadata(&place.url),
    }))
}

struct Spooled {
    file: File,
    metadata: Metadata,
}

impl Reader for Spooled {
    fn read_at(&self, _: &Call, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        let len = self.metadata.size().unwrap_or(0).saturating_sub(offset).min(buffer.len() as u64)
            as usize;
        Ok(self.file.read_exact_at(&mut buffer[..len], offset).map(|()| len)?)
    }

    fn stat(&self, _: &Call) -> Result<Metadata> {
        Ok(self.metadata)
    }
}
