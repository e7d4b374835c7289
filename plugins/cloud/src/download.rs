//! One range of one version of an object, as a stream that resumes when it is cut.

use crate::net::{Answer, Failure, Stream, Transport};
use crate::object::{Version, changed};
use crate::session::{Place, Session};
use crate::store::{self, Found};
use bytes::Bytes;
use plugdock_sdk::{Call, Code, Error, Properties, Result};
use std::ops::Range;

pub(crate) struct Download {
    transport: Transport,
    place: Place,
    pub(crate) found: Found,
    pub(crate) is_size_known: bool,
    /// Whether the server ignored the range, and is sending everything.
    pub(crate) is_whole: bool,
    body: Body,
    /// What is still wanted.
    wanted: Range<u64>,
    /// Since the last byte that was wanted.
    failures: u32,
}

struct Body {
    stream: Option<Stream>,
    /// Where in the object the next byte is.
    position: u64,
    /// Where it is said to end, if only reading on can show whether it does.
    unchecked_end: Option<u64>,
}

pub(crate) fn wrong_length() -> Error {
    Code::DataLoss.because("the server sent a body whose length is not the object's")
}

/// The range and the size in `bytes 0-9/100`.
fn content_range(answer: &Answer) -> Option<(Range<u64>, u64)> {
    let (range, size) = answer.header("content-range")?.strip_prefix("bytes ")?.split_once('/')?;
    let (first, last) = range.split_once('-')?;
    let (range, size) =
        (first.parse().ok()?..last.parse::<u64>().ok()?.checked_add(1)?, size.parse().ok()?);
    (range.start < range.end && range.end <= size).then_some((range, size))
}

impl Download {
    /// Waits for the response's headers. With `pinned`, any other version is an error.
    pub(crate) async fn start(
        transport: &Transport,
        place: &Place,
        wanted: Range<u64>,
        pinned: Option<&Version>,
    ) -> Result<Self> {
        let download = Self::request(transport, place, wanted, pinned).await?;
        match pinned {
            // Its first bytes would be used long before its end showed what it is.
            Some(_) if !download.is_size_known => Err(wrong_length()),
            Some(pinned) if pinned.contradicts(&download.found.version) => Err(changed()),
            _ => Ok(download),
        }
    }

    async fn request(
        transport: &Transport,
        place: &Place,
        wanted: Range<u64>,
        pinned: Option<&Version>,
    ) -> Result<Self> {
        let tag = pinned.and_then(|version| version.tag.as_deref());
        let (answer, mut found);
        match place {
            Place::Store(bucket, key) => {
                answer = bucket.store.get(key, &wanted, tag).await?;
                found = bucket.store.found_in(&answer);
            }
            Place::Web(link) => {
                answer = link.get(transport, &wanted, tag).await?;
                let mut version = store::version_in(&answer);
                version.tag = answer.header("x-goog-generation").map(str::to_owned).or(version.tag);
                found = Found { version, ..Found::default() };
            }
        }
        let length = answer.header("content-length").and_then(|length| length.parse::<u64>().ok());
        let (sent, size) = match (answer.status.as_u16(), content_range(&answer)) {
            (404 | 410 | 412 | 416, _) if pinned.is_some() => return Err(changed()),
            // Only an empty object has no first byte. Some servers answer 206 for one.
            (416, _) => (0..0, Some(0)),
            (206, None) if pinned.is_none() && length == Some(0) => (0..0, Some(0)),
            (206, Some((range, _))) if length.is_some_and(|len| len != range.end - range.start) => {
                return Err(wrong_length());
            }
            (206, Some((range, size))) if range.contains(&wanted.start) => (range, Some(size)),
            (206, _) => {
                return Err(
                    Code::DataLoss.because("the server sent another range than was asked for")
                );
            }
            _ => (0..length.unwrap_or(0), length),
        };
        let (is_whole, is_empty) = (answer.status == 200, answer.status == 416);
        let stream = if is_empty { None } else { answer.success()?.stream };
        found.version.size = size.unwrap_or(0);
        let unchecked_end = (size.is_some() && length.is_none()).then_some(sent.end);
        Ok(Self {
            transport: transport.clone(),
            place: place.clone(),
            found,
            is_size_known: size.is_some(),
            is_whole,
            body: Body { stream, position: sent.start, unchecked_end },
            wanted: wanted.start..wanted.end.min(size.unwrap_or(u64::MAX)),
            failures: 0,
        })
    }

    /// Goes on to the end of a body that holds everything.
    pub(crate) fn want_all(&mut self) {
        self.wanted.end =
            if self.is_size_known { self.found.version.size } else { i64::MAX as u64 };
    }

    pub(crate) async fn next(&mut self) -> Result<Option<Bytes>> {
        while !self.wanted.is_empty() {
            let failure = match self.body.next().await? {
                Ok(Some(bytes)) => {
                    let len = bytes.len() as u64;
                    let start = self.body.position - len;
                    let useful = self.wanted.start.saturating_sub(start).min(len)
                        ..(self.wanted.end - start).min(len);
                    if useful.is_empty() {
                        continue;
                    }
                    (self.wanted.start, self.failures) = (start + useful.end, 0);
                    return Ok(Some(bytes.slice(useful.start as usize..useful.end as usize)));
                }
                Ok(None) if !self.is_size_known => break,
                Ok(None) => Failure::passing("the response ended early"),
                Err(failure) => failure,
            };
            self.resume(failure).await?;
        }
        Ok(None)
    }

    async fn resume(&mut self, failure: Failure) -> Result<()> {
        // It frees its place among the connections.
        self.body.stream = None;
        let version = &self.found.version;
        if version.validator().is_none() {
            return Err(failure
                .error
                .context("the download cannot be resumed, since the server names no version"));
        }
        self.transport.back_off(&mut self.failures, failure).await?;
        let (transport, wanted) = (&self.transport, self.wanted.clone());
        self.body = if self.is_size_known {
            Self::start(transport, &self.place, wanted, Some(version)).await?.body
        } else {
            let next = Self::request(transport, &self.place, wanted, Some(version)).await?;
            let is_same = next.found.version.validator() == version.validator();
            is_same.then_some(next.body).ok_or_else(changed)?
        };
        Ok(())
    }
}

impl Body {
    /// The outer error is one that resuming would not cure.
    async fn next(&mut self) -> Result<Result<Option<Bytes>, Failure>> {
        let Some(stream) = &mut self.stream else { return Ok(Ok(None)) };
        let chunk = stream.next().await;
        if let Ok(bytes) = &chunk {
            self.position += bytes.as_ref().map_or(0, |bytes| bytes.len() as u64);
            let is_wrong = match self.unchecked_end {
                // The last bytes are given out only once it is certain that no more follow.
                Some(end) if bytes.is_some() && self.position == end => {
                    matches!(stream.next().await, Ok(Some(_)))
                }
                Some(end) if bytes.is_some() => self.position > end,
                end => bytes.is_none() && end.is_some_and(|end| self.position != end),
            };
            if is_wrong {
                return Err(wrong_length());
            }
        }
        Ok(chunk)
    }
}

/// The properties of the version in `found`, which some downloads do not bring.
pub(crate) fn emit_properties(
    session: &Session,
    call: &Call,
    place: &Place,
    found: &Found,
    emit: &mut Properties,
) -> Result<()> {
    let described = match place {
        Place::Store(bucket, key) if found.properties.is_none() => {
            match session.look_up(call, bucket, key) {
                Ok(described) if !described.version.contradicts(&found.version) => Some(described),
                Err(error) if error.code() != Code::NotFound => return Err(error),
                _ => return Err(changed()),
            }
        }
        _ => None,
    };
    let mut all = described.as_deref().unwrap_or(found).properties.iter().flatten();
    all.try_for_each(|(name, value)| emit(name, value))
}
