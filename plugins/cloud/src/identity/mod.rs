//! Whose credentials sign the requests, and where those go. Each vendor's own tools set the order of the sources.
//!
//! The first source that the user has configured is the only one that is asked. If it fails, so does the request:
//! going on to the next would act as somebody whom the user did not choose.

pub(crate) mod amazon;
pub(crate) mod azure;
pub(crate) mod google;
mod profiles;
mod renewed;
mod saved;
mod smithy;
mod surroundings;

use plugdock_sdk::{Code, Error, Result};
use std::fmt::Display;

fn invalid(reason: impl Into<String>) -> Error {
    Code::InvalidArgument.because(reason.into())
}

fn failed(source: impl Display, cause: impl Display) -> Error {
    Code::Unauthenticated.because(format!("cannot get credentials from {source}: {cause}"))
}

fn none_found() -> Error {
    Code::Unauthenticated
        .because("no usable credentials were found; for public data, set the option `anonymous`")
}

/// An environment variable, unless it is blank.
fn variable(name: &str) -> Option<String> {
    Some(std::env::var(name).ok()?.trim().to_owned()).filter(|text| !text.is_empty())
}

/// An endpoint as a URL with no slash at its end. `scheme` is added if it has none.
fn endpoint_url(endpoint: &str, scheme: &str) -> Result<String> {
    let prefix = if endpoint.contains("://") { String::new() } else { format!("{scheme}://") };
    // Not quoted: what is wrong with it may be a password or a signature.
    match url::Url::parse(&(prefix + endpoint)) {
        Ok(url)
            if matches!(url.scheme(), "http" | "https")
                && url.query().is_none()
                && url.username().is_empty() =>
        {
            Ok(url.as_str().trim_end_matches('/').into())
        }
        _ => Err(invalid("the endpoint is not a plain http or https URL")),
    }
}

/// Whether it can be one label of a host's name.
pub(crate) fn is_label(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}
