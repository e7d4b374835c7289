//! Directories, which are the starts of keys: listing, walking and deleting them.

use crate::object::{self, Version, prefix_of};
use crate::session::Session;
use crate::store::Bucket;
use plugdock_sdk::{Call, Code, Entries, Error, Failures, Metadata, Path, Result};

/// The most that S3 deletes in one request.
const BATCH: usize = 1000;

/// Gets each whole key, with its version unless it is a marker or a common prefix.
type Receive<'a> = dyn FnMut(&str, Option<Version>) -> Result<()> + 'a;

pub(crate) fn nothing_there() -> Error {
    Code::NotFound.because("there is no object with this key, and none below it")
}

pub(crate) fn first_keys(
    session: &Session,
    call: &Call,
    bucket: &Bucket,
    prefix: &str,
    count: usize,
) -> Result<Vec<String>> {
    session.wait(call, async {
        let (mut keys, mut found) = (bucket.list(prefix, false, Some(count)).await?, Vec::new());
        while found.len() < count
            && let Some((key, _)) = keys.next().await?
        {
            found.push(key);
        }
        Ok(found)
    })
}

fn each_key(
    session: &Session,
    call: &Call,
    bucket: &Bucket,
    prefix: &str,
    is_deep: bool,
    receive: &mut Receive,
) -> Result<()> {
    // The client drops the slash from a key that starts with one, which would pass it off as another.
    // Listed by level, all such keys are the one prefix `/`, which is refused by name later.
    let by_level = is_deep && prefix.is_empty();
    let (mut keys, mut exists) =
        (session.wait(call, bucket.list(prefix, is_deep && !by_level, None))?, prefix.is_empty());
    while let Some((key, version)) = session.wait(call, keys.next())? {
        exists = true;
        match version {
            None if by_level && object::check_key(&key, session.settings.vendor).is_ok() => {
                each_key(session, call, bucket, &key, true, receive)?
            }
            _ if key.starts_with(prefix) => receive(&key, version)?,
            _ => {
                return Err(Code::Internal
                    .because(format!("the server listed {key:?}, which was not asked for")));
            }
        }
    }
    if exists { Ok(()) } else { Err(nothing_there()) }
}

/// An empty segment is shown by its slash.
fn without_slash(name: &str) -> &str {
    name.strip_suffix('/').filter(|name| !name.is_empty()).unwrap_or(name)
}

pub(crate) fn list(
    session: &Session,
    call: &Call,
    path: Path,
    entries: &mut Entries,
) -> Result<()> {
    let (bucket, key) = session.bucket(call, path)?;
    let prefix = prefix_of(key);
    each_key(session, call, &bucket, &prefix, false, &mut |key, version| match (
        &key[prefix.len()..],
        version,
    ) {
        ("", _) => Ok(()),
        (name, Some(version)) => entries.emit(name, &version.metadata(&bucket.url(key))),
        (name, None) => entries.emit(without_slash(name), &Metadata::directory()),
    })
}

/// One flat listing. Keys come sorted, so a directory's are together, and it is emitted with the first.
pub(crate) fn walk(
    session: &Session,
    call: &Call,
    path: Path,
    entries: &mut Entries,
) -> Result<()> {
    let (bucket, key) = session.bucket(call, path)?;
    let (prefix, mut previous) = (prefix_of(key), String::new());
    each_key(session, call, &bucket, &prefix, true, &mut |key, version| {
        let name = &key[prefix.len()..];
        let metadata = version.map(|version| version.metadata(&bucket.url(key)));
        if name.is_empty() {
            return Ok(());
        } else if without_slash(name).split('/').any(|segment| matches!(segment, "" | "." | "..")) {
            // The host reports it by name. Its directories are no more real than it is.
            return entries.emit(name, &metadata.unwrap_or_else(Metadata::directory));
        }
        let mut fresh = name
            .match_indices('/')
            .map(|(slash, _)| &name[..=slash])
            .filter(|directory| !previous.starts_with(directory));
        fresh.try_for_each(|directory| {
            entries.emit(without_slash(directory), &Metadata::directory())
        })?;
        name.clone_into(&mut previous);
        metadata.map_or(Ok(()), |metadata| entries.emit(name, &metadata))
    })
}

pub(crate) fn delete_files(
    session: &Session,
    call: &Call,
    paths: &[Path],
    failures: &mut Failures,
) -> Result<()> {
    for group in paths
        .chunk_by(|a, b| a.segments().next() == b.segments().next())
        .flat_map(|group| group.chunks(BATCH))
    {
        let (mut found, mut keys) = (None, Vec::new());
        for path in group {
            match session.bucket(call, *path) {
                Ok((_, key)) if object::is_prefix(key) => {
                    failures(*path, Code::FailedPrecondition.because("it is a directory's name"))?
                }
                Ok((bucket, key)) => {
                    found = Some(bucket);
                    keys.push(key.to_owned());
                }
                Err(error) if error.code() == Code::InvalidArgument => failures(*path, error)?,
                Err(error) => return Err(error),
            }
        }
        found.map_or(Ok(()), |bucket| delete_keys(session, call, &bucket, keys, failures))?;
    }
    Ok(())
}

pub(crate) fn delete_below(
    session: &Session,
    call: &Call,
    path: Path,
    failures: &mut Failures,
) -> Result<()> {
    let (bucket, key) = session.bucket(call, path)?;
    let (mut batch, mut markers) = (Vec::new(), Vec::new());
    each_key(session, call, &bucket, &prefix_of(key), true, &mut |key, version| {
        match object::check_key(key, session.settings.vendor) {
            Ok(()) => {
                if version.is_some() { &mut batch } else { &mut markers }.push(key.to_owned())
            }
            Err(error) => failures(Path::new(&format!("{}/{key}", bucket.name)), error)?,
        }
        if batch.len() < BATCH {
            Ok(())
        } else {
            delete_keys(session, call, &bucket, std::mem::take(&mut batch), failures)
        }
    })?;
    delete_keys(session, call, &bucket, batch, failures)?;
    // Last, since some servers keep a marker for as long as anything is below it.
    markers
        .rchunks(BATCH)
        .try_for_each(|markers| delete_keys(session, call, &bucket, markers.to_vec(), failures))
}

fn delete_keys(
    session: &Session,
    call: &Call,
    bucket: &Bucket,
    keys: Vec<String>,
    failures: &mut Failures,
) -> Result<()> {
    // S3 takes a batch as XML, whose parsers may change or trim these, and so delete another key.
    let (batch, mut singly): (Vec<_>, Vec<_>) =
        keys.into_iter().partition(|key| !key.contains(char::is_control) && key.trim() == key);
    let delete = |keys: &[String]| {
        let deleted = session.wait(call, bucket.delete(keys));
        keys.iter().for_each(|key| session.forget(&bucket.url(key)));
        deleted
    };
    let is_fatal = |error: &Error| call.check().is_err() || error.code() == Code::Unavailable;
    match delete(&batch) {
        Err(error) if is_fatal(&error) => return Err(error),
        // One by one shows which of them is at fault.
        Err(_) => singly.extend(batch),
        Ok(()) => {}
    }
    singly.into_iter().try_for_each(|key| match delete(std::slice::from_ref(&key)) {
        Err(error) if !is_fatal(&error) => {
            failures(Path::new(&format!("{}/{key}", bucket.name)), error)
        }
        deleted => deleted,
    })
}
