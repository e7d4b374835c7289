//! Many deletions in one `multipart/mixed` request, as Google and Azure take them.

use crate::net::{Answer, Request};
use http::request::Parts;
use plugdock_sdk::{Code, Result};
use std::fmt::Write;

/// A key cannot forge it, since it counts only at the start of a line and keys are encoded.
const BOUNDARY: &str = "batch_plugdock.0123456789";

pub(super) fn request(deletions: &[Parts]) -> Request {
    let mut body = String::new();
    for (index, head) in deletions.iter().enumerate() {
        let target = head.uri.path_and_query().map_or("", |target| target.as_str());
        let _ = write!(
            body,
            "--{BOUNDARY}\r\nContent-Type: application/http\r\nContent-Transfer-Encoding: binary\r\n\
             Content-ID: {index}\r\n\r\nDELETE {target} HTTP/1.1\r\n"
        );
        for (name, value) in &head.headers {
            let _ = write!(body, "{name}: {}\r\n", value.to_str().unwrap_or_default());
        }
        body += "\r\n";
    }
    Request::new(http::Method::POST)
        .header("content-type", format_args!("multipart/mixed; boundary={BOUNDARY}"))
        .body(format!("{body}--{BOUNDARY}--\r\n"))
        .patience(8)
}

/// Fails unless each of `count` objects is gone.
pub(super) fn judge(answer: Answer, count: usize) -> Result<()> {
    let body = answer.success()?.body;
    let text = String::from_utf8_lossy(&body);
    let statuses = text.lines().filter_map(|line| line.strip_prefix("HTTP/1.1 "));
    match statuses.filter(|status| status.starts_with('2') || status.starts_with("404")).count() {
        gone if gone == count => Ok(()),
        _ => Err(Code::FailedPrecondition.because("not all of the batch was deleted")),
    }
}
