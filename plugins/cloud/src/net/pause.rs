//! How long a server asks us to stay away.

use super::{Answer, http_date};
use std::time::{Duration, SystemTime};

fn seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.trim().parse().ok()?).ok()
}

pub(super) fn asked_for(answer: &Answer) -> Option<Duration> {
    retry_after(answer).or_else(|| rate_limit(answer))
}

/// Seconds, or a date. A date is by the server's clock, which need not be ours.
fn retry_after(answer: &Answer) -> Option<Duration> {
    let text = answer.header("retry-after")?;
    let now = answer.header("date").and_then(http_date).unwrap_or_else(SystemTime::now);
    seconds(text).or_else(|| http_date(text)?.duration_since(now).ok())
}

/// The IETF's drafts have had three forms: `RateLimit: "api";r=0;t=55` with an item for each quota,
/// `RateLimit: limit=100, remaining=0, reset=55`, and `RateLimit-Reset: 55`.
fn rate_limit(answer: &Answer) -> Option<Duration> {
    fn value<'a>(item: &'a str, name: &str) -> Option<&'a str> {
        item.split([';', ',']).find_map(|part| part.trim().strip_prefix(name)?.strip_prefix('='))
    }
    let fields = answer.headers.get_all("ratelimit").iter().filter_map(|field| field.to_str().ok());
    let resets = fields.flat_map(|field| {
        let used_up =
            field.split(',').filter(|item| value(item, "r").is_none_or(|left| left == "0"));
        used_up.filter_map(|item| value(item, "t")).chain(value(field, "reset"))
    });
    resets.chain(answer.header("ratelimit-reset")).filter_map(seconds).max()
}
