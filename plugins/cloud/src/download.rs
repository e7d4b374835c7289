//! One range of one version of an object, as a stream that resumes when it is cut.

use crate::net::{Body, Transport};
use crate::object::Version;
use crate::session::Place;
use bytes::Bytes;
use http::{Request, StatusCode, header};
use opendal::raw::{Operation, parse_content_length, parse_content_range, parse_last_modified};
use plugdock_sdk::{Code, Error, Metadata, Result};
use std::ops::Range;

pub(crate) struct Download {
    transport: Transport,
    place: Place,
    body: Body,
    pub(crate) version: Version,
    pub(crate) is_size_known: bool,
    /// Whether the server ignored the range, and is sending everything.
    pub(crate) is_whole: bool,
    /// What is still wanted, and where in the object the body's next byte is.
    wanted: Range<u64>,
    position: u64,
    /// Since the last byte that was wanted.
    failures: u32,
}

pub(crate) fn changed() -> Error {
    Code::Aborted.because("the object has changed since it was opened")
}

impl Download {
    /// Waits for the response's headers. With `pinned`, any other version is an error.
    pub(crate) async fn start(
        transport: &Transport,
        place: &Place,
        wanted: Range<u64>,
        pinned: Option<&Version>,
    ) -> Result<Self> {
        let tag = pinned.and_then(|version| version.tag.as_deref());
        let answer = match &place.bucket {
            Some(bucket) => bucket.get(&place.key, wanted.clone(), tag).await,
            None => transport.follow(web_request(&place.url, &wanted, tag)?).await,
        };
        let (parts, body) = match answer {
            Err(error)
                if pinned.is_some() && matches!(error.code(), Code::NotFound | Code::Aborted) =>
            {
                return Err(changed());
            }
            answer => answer?.into_parts(),
        };
        let (headers, text) =
            (&parts.headers, |name| parts.headers.get(name).and_then(|value| value.to_str().ok()));
        let (position, size) = match (parts.status, parse_content_range(headers).ok().flatten()) {
            // Only an empty object has no first byte.
            (StatusCode::RANGE_NOT_SATISFIABLE, _) if pinned.is_none() => (0, Some(0)),
            (StatusCode::RANGE_NOT_SATISFIABLE, _) => return Err(changed()),
            (StatusCode::PARTIAL_CONTENT, range) => {
                match range.and_then(|range| range.range().zip(range.size())) {
                    Some((range, size)) if range.start <= wanted.start => (range.start, Some(size)),
                    // Some servers answer so for an empty object.
                    None if pinned.is_none() && text("content-length") == Some("0") => (0, Some(0)),
                    _ => {
                        return Err(Code::DataLoss
                            .because("the server sent another range than was asked for"));
                    }
                }
            }
            _ => (0, parse_content_length(headers).ok().flatten()),
        };
        let tag = text("x-goog-generation")
            .filter(|_| place.bucket.as_ref().is_none_or(|bucket| bucket.has_generations()))
            .or(text("etag"));
        let modified = parse_last_modified(headers).ok().flatten().map(Into::into);
        let version = Version { size: size.unwrap_or(0), tag: tag.map(str::to_owned), modified };
        // Not every server honours the condition.
        let is_other = |pinned: &Version| {
            size.is_some_and(|size| size != pinned.size)
                || version.validator() != pinned.validator()
        };
        if pinned.is_some_and(is_other) {
            return Err(changed());
        }
        let is_whole = parts.status == StatusCode::OK;
        let wanted = wanted.start..wanted.end.min(size.unwrap_or(u64::MAX));
        Ok(Self {
            transport: transport.clone(),
            place: place.clone(),
            body,
            version,
            is_size_known: size.is_some(),
            is_whole,
            wanted,
            position,
            failures: 0,
        })
    }

    /// Goes on to the end of a body that holds everything.
    pub(crate) fn want_all(&mut self) {
        self.wanted.end = if self.is_size_known { self.version.size } else { i64::MAX as u64 };
    }

    pub(crate) async fn next(&mut self) -> Result<Option<Bytes>> {
        while !self.wanted.is_empty() {
            let failure = match self.body.next().await {
                Ok(Some(bytes)) => {
                    let (start, len) = (self.position, bytes.len() as u64);
                    self.position += len;
                    let useful = self.wanted.start.saturating_sub(start).min(len)
                        ..(self.wanted.end - start).min(len);
                    if useful.is_empty() {
                        continue;
                    }
                    (self.wanted.start, self.failures) = (start + useful.end, 0);
                    return Ok(Some(bytes.slice(useful.start as usize..useful.end as usize)));
                }
                Ok(None) if !self.is_size_known => break,
                Ok(None) => crate::net::Failure::passing("the response ended early"),
                Err(failure) => failure,
            };
            self.resume(failure).await?;
        }
        Ok(None)
    }

    async fn resume(&mut self, failure: crate::net::Failure) -> Result<()> {
        self.body.close();
        if self.version.validator().is_none() {
            return Err(failure
                .error
                .context("the download cannot be resumed, since the server names no version"));
        }
        self.transport.back_off(&mut self.failures, failure).await?;
        let next =
            Self::start(&self.transport, &self.place, self.wanted.clone(), Some(&self.version))
                .await?;
        (self.body, self.position) = (next.body, next.position);
        Ok(())
    }
}

fn web_request(
    url: &str,
    range: &Range<u64>,
    tag: Option<&str>,
) -> Result<Request<opendal::Buffer>> {
    let mut request = Request::get(url)
        .extension(Operation::Read)
        .header(header::RANGE, format!("bytes={}-{}", range.start, range.end - 1));
    // A weak tag never matches.
    if let Some(tag) = tag.filter(|tag| tag.starts_with('"')) {
        request = request.header(header::IF_MATCH, tag);
    }
    request
        .body(opendal::Buffer::new())
        .map_err(|error| Code::InvalidArgument.because(format!("it is not a valid URL: {error}")))
}

/// By one byte, not by HEAD, which a signed URL does not allow.
pub(crate) async fn describe(transport: &Transport, place: &Place) -> Result<Metadata> {
    let download = Download::start(transport, place, 0..1, None).await?;
    Ok(if download.is_size_known {
        download.version.metadata(&place.url)
    } else {
        Metadata::new(plugdock_sdk::Kind::File)
    })
}
