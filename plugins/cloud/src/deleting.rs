//! Deleting objects, in batches where there are many.

use crate::listing::{Directory, nothing_there};
use crate::object;
use crate::object::a_directory;
use crate::session::Session;
use crate::store::Bucket;
use plugdock_sdk::{Call, Code, Error, Failures, Path, Result};

/// With the token of a version, any other version stays.
pub(crate) fn delete_one(
    session: &Session,
    call: &Call,
    bucket: &Bucket,
    key: &str,
    token: Option<&str>,
) -> Result<()> {
    let deleted = session.wait(call, bucket.store.delete(key, token));
    session.versions.forget(&bucket.url(key));
    match deleted {
        // An attempt whose answer was lost may have done it.
        Err(error) if error.code() == Code::NotFound && token.is_none() => Ok(()),
        deleted => deleted,
    }
}

pub(crate) fn delete_files(
    session: &Session,
    call: &Call,
    paths: &[Path],
    failures: &mut Failures,
) -> Result<()> {
    for group in paths.chunk_by(|a, b| a.segments().next() == b.segments().next()) {
        let (mut found, mut keys) = (None, Vec::new());
        for path in group {
            match session.bucket(call, *path) {
                Ok((_, key)) if object::is_prefix(key) => failures(*path, a_directory())?,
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

/// Deletes every key in the directory, and its own marker.
pub(crate) fn delete_below(directory: Directory, failures: &mut Failures) -> Result<()> {
    const KEYS_AT_ONCE: usize = 1000;
    let Directory { session, call, bucket, .. } = directory;
    let (mut files, mut markers, mut folders) =
        (Vec::new(), Vec::new(), Vec::from_iter(directory.folder()?));
    directory.each_key(true, None, |key, found| {
        match object::check_key(&key, session.settings.vendor) {
            Err(error) => failures(Path::new(&format!("{}/{key}", bucket.name)), error)?,
            Ok(()) if key.ends_with('/') => markers.push(key),
            Ok(()) if found.is_some_and(|found| found.is_folder) => folders.push(key),
            Ok(()) => files.push(key),
        }
        if files.len() == KEYS_AT_ONCE {
            delete_keys(session, call, bucket, std::mem::take(&mut files), failures)?;
        }
        Ok(true)
    })?;
    delete_keys(session, call, bucket, files, failures)?;
    // Last, since some servers keep a marker for as long as anything is below it.
    markers.reverse();
    delete_keys(session, call, bucket, markers, failures)?;
    // A real directory goes only once it is empty, and a batch keeps no order.
    folders
        .into_iter()
        .rev()
        .try_for_each(|key| delete_keys(session, call, bucket, vec![key], failures))
}

pub(crate) fn delete_empty(directory: Directory) -> Result<()> {
    let Directory { session, call, bucket, prefix } = directory;
    if prefix.is_empty() {
        return Err(Code::FailedPrecondition.because("it is a bucket"));
    }
    let mut keys = directory.first_keys(2)?;
    if keys.iter().any(|key| key != prefix) {
        return Err(Code::FailedPrecondition.because("it is not empty"));
    }
    keys.extend(directory.folder()?);
    if keys.is_empty() {
        return Err(nothing_there());
    }
    keys.iter().try_for_each(|key| delete_one(session, call, bucket, key, None))
}

fn delete_keys(
    session: &Session,
    call: &Call,
    bucket: &Bucket,
    keys: Vec<String>,
    failures: &mut Failures,
) -> Result<()> {
    // S3 takes a batch as XML, whose parsers may change or trim these, and so delete another key.
    let (plain, mut singly): (Vec<_>, Vec<_>) =
        keys.into_iter().partition(|key| !key.contains(char::is_control) && key.trim() == key);
    let is_fatal = |error: &Error| {
        call.check().is_err() || matches!(error.code(), Code::Unavailable | Code::Unauthenticated)
    };
    for batch in plain.chunks(bucket.store.batch_len()) {
        let deleted =
            (batch.len() > 1).then(|| session.wait(call, bucket.store.delete_batch(batch)));
        batch.iter().for_each(|key| session.versions.forget(&bucket.url(key)));
        match deleted {
            Some(Ok(())) => {}
            Some(Err(error)) if is_fatal(&error) => return Err(error),
            // One by one shows which of them is at fault.
            _ => singly.extend_from_slice(batch),
        }
    }
    singly.into_iter().try_for_each(|key| match delete_one(session, call, bucket, &key, None) {
        Err(error) if !is_fatal(&error) => {
            failures(Path::new(&format!("{}/{key}", bucket.name)), error)
        }
        deleted => deleted,
    })
}
