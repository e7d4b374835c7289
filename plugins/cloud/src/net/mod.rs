//! HTTP for everything: time limits, retries, and what a status means. The client library only builds
//! and signs requests, and parses the answers that succeed.

mod attempt;
mod bridge;
mod status;

pub(crate) use attempt::Body;
pub(crate) use bridge::{Tap, from_client};

use crate::counters::Counters;
use crate::settings::Settings;
use crate::upload::Spill;
use http::{Request, Response, header};
use opendal::Buffer;
use plugdock_sdk::{Code, Error, Result, log};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use tokio::sync::Semaphore;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// So that with the default timeout, an endpoint that says nothing is given up within 30 seconds.
const MAX_STALLS: u32 = 3;
const MAX_REDIRECTS: usize = 10;

#[derive(Clone)]
pub(crate) struct Transport(Arc<Shared>);

struct Shared {
    /// By whether they speak TLS, which takes long to set up, and whether they may use a proxy.
    clients: [[OnceLock<Result<reqwest::Client>>; 2]; 2],
    slots: Arc<Semaphore>,
    timeout: Duration,
    retries: u32,
    has_answered: AtomicBool,
    counters: Arc<Counters>,
    spill: Arc<Spill>,
}

/// An attempt that failed, and may be made again.
pub(crate) struct Failure {
    pub(crate) error: Error,
    is_stall: bool,
    /// Whether the server may have done what was asked all the same.
    may_have_landed: bool,
    retry_after: Option<Duration>,
}

impl Failure {
    pub(crate) fn passing(reason: impl Into<String>) -> Self {
        Self {
            error: Code::Unavailable.because(reason.into()),
            is_stall: false,
            may_have_landed: true,
            retry_after: None,
        }
    }
}

pub(crate) fn web_url(text: &str) -> Result<String> {
    // The parser would drop these, and so fetch another file.
    if text.contains(char::is_control) || text.ends_with(' ') {
        return Err(Code::InvalidArgument.because(
            "a URL cannot hold a control character, or end in a space; percent-encode it",
        ));
    }
    let mut url = reqwest::Url::parse(text).map_err(|error| {
        Code::InvalidArgument.because(format!("it is not a valid URL: {error}"))
    })?;
    url.set_fragment(None);
    Ok(url.into())
}

impl Transport {
    pub(crate) fn new(settings: &Settings, counters: Arc<Counters>, spill: Arc<Spill>) -> Self {
        let (slots, &Settings { timeout, retries, .. }) =
            (Arc::new(Semaphore::new(settings.connections)), settings);
        Self(Arc::new(Shared {
            clients: Default::default(),
            slots,
            timeout,
            retries,
            has_answered: false.into(),
            counters,
            spill,
        }))
    }

    /// Sends a request until it gets an answer that trying again would not change.
    pub(crate) async fn send(&self, request: &Request<Buffer>) -> Result<Response<Body>> {
        let (mut failures, mut stalls, mut is_in_doubt) = (0, 0, false);
        loop {
            let failure = match self.attempt(request).await? {
                Ok(response) if is_in_doubt && status::is_refused_creation(request, &response) => {
                    return Err(Code::Unavailable.because("the object exists now, but an answer was lost, so this write may be what made it"));
                }
                Ok(response) if is_in_doubt && status::is_vanished_upload(request, &response) => {
                    return Err(Code::Unavailable.because("the answer to the upload's last request was lost, so the object may have been written, whole"));
                }
                Ok(response) => match status::passing_failure(&response) {
                    Some(failure) => failure,
                    None => return Ok(response),
                },
                Err(failure) => failure,
            };
            (stalls, is_in_doubt) =
                (stalls + u32::from(failure.is_stall), is_in_doubt || failure.may_have_landed);
            if stalls == MAX_STALLS {
                return Err(failure
                    .error
                    .context(format_args!("gave up after {} attempts", failures + 1)));
            }
            self.back_off(&mut failures, failure).await?;
        }
    }

    /// Counts a failure, and either pauses or gives it back for good.
    pub(crate) async fn back_off(&self, failures: &mut u32, failure: Failure) -> Result<()> {
        *failures += 1;
        if *failures > self.0.retries || (failure.is_stall && *failures > MAX_STALLS) {
            return Err(failure.error.context(format_args!("gave up after {failures} attempts")));
        }
        // Jitter keeps the requests that failed together from coming back together.
        let pause = FIRST_PAUSE
            .saturating_mul(1 << (*failures - 1).min(16))
            .min(LONGEST_PAUSE)
            .mul_f64(0.5 + fastrand::f64() / 2.0);
        log::debug!("trying again: {}", failure.error);
        self.0.counters.retries.add(1);
        tokio::time::sleep(pause.max(failure.retry_after.unwrap_or_default().min(LONGEST_PAUSE)))
            .await;
        Ok(())
    }

    /// For the web. An object store's redirect is an error, since the request is signed for one place.
    pub(crate) async fn follow(&self, mut request: Request<Buffer>) -> Result<Response<Body>> {
        for _ in 0..=MAX_REDIRECTS {
            let response = self.send(&request).await?;
            let location =
                response.headers().get(header::LOCATION).and_then(|value| value.to_str().ok());
            let Some(location) = location.filter(|_| response.status().is_redirection()) else {
                return status::judge(&request, response);
            };
            let next = reqwest::Url::parse(&request.uri().to_string())
                .and_then(|url| url.join(location))
                .ok();
            let next = next.filter(|next| {
                next.scheme() == "https" || Some(next.scheme()) == request.uri().scheme_str()
            });
            *request.uri_mut() = next
                .and_then(|next| web_url(next.as_str()).ok()?.parse().ok())
                .ok_or_else(|| {
                    Code::FailedPrecondition
                        .because("the server redirects to a URL that is invalid or less secure")
                })?;
        }
        Err(Code::FailedPrecondition
            .because(format!("the server redirects more than {MAX_REDIRECTS} times")))
    }
}
