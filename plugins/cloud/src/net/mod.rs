//! HTTP for everything: time limits, retries, and what a status means.

mod answer;
mod attempt;
mod connect;
mod failure;
mod pause;
mod payload;
mod request;
mod socket;

pub(crate) use answer::{Answer, http_date};
pub(crate) use attempt::Stream;
pub(crate) use payload::{Payload, Piece};
pub(crate) use request::{Purpose, Request, Sign, WHOLE, encoded, encoded_path};

use crate::cache::lock;
use crate::counters::Counters;
use crate::settings::Settings;
use connect::Connector;
pub(crate) use failure::Failure;
use hyper_util::client::legacy::Client;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use plugdock_sdk::{Code, Context, Error, Result, log};
use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::Instant;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// So that with the default timeout, an endpoint that says nothing is given up within 30 seconds.
const MAX_STALLS: u32 = 3;

#[derive(Clone)]
pub(crate) struct Transport(Arc<Shared>);

struct Shared {
    client: Client<Connector, attempt::Outgoing>,
    connector: Connector,
    slots: Arc<Semaphore>,
    timeout: Duration,
    retries: u32,
    longest_wait: Duration,
    /// Until when each server has asked us to stay away. That holds for all requests, not only the one that was told.
    resting: Mutex<HashMap<String, Instant>>,
    /// Whether any request but one for credentials has been answered.
    has_answered: AtomicBool,
    counters: Arc<Counters>,
    context: Context,
}

impl Transport {
    pub(crate) fn new(settings: &Settings, counters: Arc<Counters>) -> Self {
        let connector = Connector::new();
        let mut client = Client::builder(TokioExecutor::new());
        // Each connection's buffer is outside the memory budget, and a larger one is no faster.
        client.http1_max_buf_size(128 << 10);
        client.pool_timer(TokioTimer::new()).pool_max_idle_per_host(settings.connections);
        Self(Arc::new(Shared {
            client: client.build(connector.clone()),
            connector,
            slots: Arc::new(Semaphore::new(settings.connections)),
            timeout: settings.timeout,
            retries: settings.retries,
            longest_wait: settings.longest_wait,
            resting: Mutex::default(),
            has_answered: false.into(),
            counters,
            context: settings.context.clone(),
        }))
    }

    /// Trusts the certificates in this file, and not the system's. It must come before the first request.
    pub(crate) fn trust_only(&self, bundle: String) {
        self.0.connector.trust_only(bundle);
    }

    /// Sends a request until it gets an answer that trying again would not change.
    pub(crate) async fn send(&self, request: &Request) -> Result<Answer> {
        let uri = request.head()?.uri;
        let server = uri.authority().map_or("", |authority| authority.as_str());
        // Most machines have no metadata service, and asking again would only delay the news.
        let is_probe =
            uri.host().is_some_and(connect::is_metadata) && !self.0.has_answered.load(Relaxed);
        let (mut failures, mut stalls, mut is_in_doubt, mut has_renewed) = (0, 0, false, false);
        loop {
            self.rest(server).await;
            let failure = match self.attempt_apart(request.clone()).await? {
                Ok(answer) => match (answer.passing_failure(), &request.signer) {
                    (Some(failure), _) => failure,
                    (_, Some(signer)) if !has_renewed && answer.says_credentials_expired() => {
                        signer.discard().await;
                        has_renewed = true;
                        continue;
                    }
                    _ => return Ok(Answer { is_in_doubt, ..answer }),
                },
                Err(failure) if is_probe => return Err(failure.error),
                Err(failure) => failure,
            };
            stalls += u32::from(failure.is_stall);
            is_in_doubt |= failure.may_have_landed;
            if stalls == MAX_STALLS {
                return Err(failure
                    .error
                    .context(format_args!("gave up after {} attempts", failures + 1)));
            }
            if let Some(pause) = failure.asked_pause.filter(|_| failures < self.0.retries) {
                self.stay_away(server, pause, &failure.error)?;
            }
            self.back_off(&mut failures, failure).await?;
        }
    }

    /// As a task of its own. The caller's thread may be held up, say by a signal handler that uses this instance too,
    /// and must not keep a connection or a lock meanwhile.
    async fn attempt_apart(&self, request: Request) -> Result<Result<Answer, Failure>> {
        let mut task = JoinSet::new();
        task.spawn(self.clone().attempt(request));
        joined(task.join_next().await)
    }

    fn stay_away(&self, server: &str, pause: Duration, error: &Error) -> Result<()> {
        let (seconds, limit) = (pause.as_secs(), self.0.longest_wait);
        if pause > limit {
            return Err(error.clone().context(format_args!(
                "{server} asks for a pause of {seconds}s, and the option `longest_wait` allows {limit:?}"
            )));
        }
        let (mut resting, now) = (lock(&self.0.resting), Instant::now());
        resting.retain(|_, until| *until > now);
        if pause > LONGEST_PAUSE && !resting.contains_key(server) {
            let note = format_args!("{server} asks for a pause of {seconds}s: {error}");
            self.0.context.log(log::Level::Warn, note);
        }
        let until = resting.entry(server.into()).or_insert(now);
        *until = (now + pause).max(*until);
        Ok(())
    }

    async fn rest(&self, server: &str) {
        let until = lock(&self.0.resting).get(server).copied();
        if let Some(until) = until {
            tokio::time::sleep_until(until).await;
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
        tokio::time::sleep(pause).await;
        Ok(())
    }
}

/// What a task gave, or an error if it panicked.
pub(crate) fn joined<T>(outcome: Option<Result<Result<T>, tokio::task::JoinError>>) -> Result<T> {
    outcome.ok_or(Code::Internal)?.map_err(|error| Code::Internal.because(error.to_string()))?
}
