//! What a server's answer means.

use super::{Body, Failure};
use http::{Method, Request, Response, header};
use opendal::Buffer;
use opendal::raw::{Operation, ServiceOperation};
use plugdock_sdk::{Code, Error, Result};
use std::time::Duration;

pub(super) fn header_text<'a>(response: &'a Response<Body>, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

/// The text after `start`, up to any of `ends`. An error's body is only quoted, so this need not be a parser.
fn excerpt(response: &Response<Body>, start: &str, ends: &[char]) -> Option<String> {
    let body = &response.body().whole;
    let text = String::from_utf8_lossy(&body[..body.len().min(4096)]);
    Some(
        text.split_once(start)?
            .1
            .trim_start_matches([' ', '"'])
            .split(ends)
            .next()?
            .chars()
            .take(300)
            .collect(),
    )
}

/// The vendor's own name for the error.
fn reason(response: &Response<Body>) -> Option<String> {
    header_text(response, "x-ms-error-code")
        .map(str::to_owned)
        .or_else(|| excerpt(response, "<Error><Code>", &['<']))
        .or_else(|| {
            (!response.status().is_success()).then(|| excerpt(response, "<Code>", &['<']))?
        })
}

fn describe(response: &Response<Body>, code: Code) -> Error {
    let message = excerpt(response, "<Message>", &['<', '\n'])
        .or_else(|| excerpt(response, "\"message\":", &['"']));
    let details: String =
        [reason(response), message].iter().flatten().map(|text| format!(": {text}")).collect();
    code.because(format!("the server says {}{details}", response.status()))
}

pub(super) fn passing_failure(response: &Response<Body>) -> Option<Failure> {
    let status = response.status().as_u16();
    // S3 can report a failure inside a 200 that it has begun already.
    let passing = [
        "InternalError",
        "SlowDown",
        "ServiceUnavailable",
        "RequestTimeout",
        "ConditionalRequestConflict",
    ];
    let is_passing = matches!(status, 408 | 429 | 500 | 502..=504 | 520..=529)
        || reason(response).is_some_and(|reason| passing.contains(&&*reason));
    is_passing.then(|| Failure {
        error: describe(response, Code::Unavailable),
        is_stall: false,
        may_have_landed: !matches!(status, 400..=499 | 503),
        retry_after: header_text(response, "retry-after")
            .and_then(|seconds| seconds.parse().ok())
            .map(Duration::from_secs),
    })
}

pub(super) fn is_refused_creation(request: &Request<Buffer>, response: &Response<Body>) -> bool {
    let query = request.uri().query().unwrap_or_default();
    let is_conditional = request.headers().contains_key(header::IF_NONE_MATCH)
        || query.contains("ifGenerationMatch=0")
        || query.contains("upload_id=");
    let exists = reason(response).is_some_and(|reason| reason == "BlobAlreadyExists");
    is_conditional && (response.status() == 412 || exists)
}

/// A server may forget an upload once it is complete, and also does when somebody aborts it.
pub(super) fn is_vanished_upload(request: &Request<Buffer>, response: &Response<Body>) -> bool {
    request.extensions().get() == Some(&ServiceOperation("CompleteMultipartUpload"))
        && response.status() == 404
}

/// Passes on the answers that the caller knows how to read, and turns the others into errors.
pub(super) fn judge(request: &Request<Buffer>, response: Response<Body>) -> Result<Response<Body>> {
    let operation = request.extensions().get::<Operation>();
    let code = match response.status().as_u16() {
        200..=299 => return Ok(response),
        416 if operation == Some(&Operation::Read) => return Ok(response),
        // Google's resumable uploads go on with 308, and are cancelled with 499.
        308 if request.uri().query().is_some_and(|query| query.contains("upload_id=")) => {
            return Ok(response);
        }
        499 if request.method() == Method::DELETE => return Ok(response),
        404 if operation == Some(&Operation::Delete) => return Ok(response),
        _ if is_refused_creation(request, &response) => return Err(Code::AlreadyExists.into()),
        300..=399 => {
            let remedy = header_text(&response, "x-amz-bucket-region")
                .map_or("check the endpoint".into(), |region| {
                    format!("the bucket is in the region {region}")
                });
            return Err(Code::FailedPrecondition
                .because(format!("{}; {remedy}", describe(&response, Code::Unknown))));
        }
        400 | 411 | 414 | 431 => Code::InvalidArgument,
        401 => Code::Unauthenticated,
        403 => Code::PermissionDenied,
        404 | 410 => Code::NotFound,
        412 => Code::Aborted,
        413 | 507 => Code::ResourceExhausted,
        _ => Code::FailedPrecondition,
    };
    Err(describe(&response, code))
}
