//! Credentials that are fetched again before they expire.

use futures_util::future::BoxFuture;
use plugdock_sdk::{Error, Result};
use std::time::{Duration, Instant};
use tokio::sync::Mutex;

/// From this long before they expire, new ones are asked for. A source that is down for a while then does no harm.
const EARLY: Duration = Duration::from_secs(300);
/// They must last for as long as a request may take to arrive.
const LATE: Duration = Duration::from_secs(30);
/// How often a source is asked while the credentials are between the two.
const ASK_EVERY: Duration = Duration::from_secs(30);

pub(super) trait Expiring: Clone + Send + 'static {
    fn lasts(&self, time: Duration) -> bool;
}

pub(super) struct Renewed<C> {
    fetch: Box<dyn Fn() -> BoxFuture<'static, Result<C>> + Send + Sync>,
    state: Mutex<State<C>>,
}

struct State<C> {
    current: Option<C>,
    /// When the source last answered, and its error.
    last: Option<(Instant, Option<Error>)>,
}

impl<C: Expiring> Renewed<C> {
    pub(super) fn new<F: Future<Output = Result<C>> + Send + 'static>(
        fetch: impl Fn() -> F + Send + Sync + 'static,
    ) -> Self {
        let state = Mutex::new(State { current: None, last: None });
        Self { fetch: Box::new(move || Box::pin(fetch())), state }
    }

    pub(super) async fn get(&self) -> Result<C> {
        let (asked, mut state) = (Instant::now(), self.state.lock().await);
        let lasting = |time| state.current.clone().filter(|current| current.lasts(time));
        let is_rested = state.last.as_ref().is_none_or(|(when, _)| when.elapsed() >= ASK_EVERY);
        let usable = lasting(LATE);
        match (lasting(if is_rested { EARLY } else { LATE }), &state.last) {
            (Some(current), _) => return Ok(current),
            // Or each waiting request would sit through a failure of its own.
            (_, Some((when, Some(error)))) if *when > asked => return Err(error.clone()),
            _ => {}
        }
        let fetched = (self.fetch)().await;
        state.last = Some((Instant::now(), fetched.as_ref().err().cloned()));
        state.current = fetched.clone().ok().or(usable);
        state.current.clone().map_or(fetched, Ok)
    }

    pub(super) async fn discard(&self) {
        self.state.lock().await.current = None;
    }
}
