//! Measuring what the process holds.

use crate::verdict::{Verdict, ensure};
use std::{fs, io};

const ROUNDS: usize = 100;

/// Pools and other tests take a few of each, so only what grows with the rounds is a leak.
pub(crate) fn does_not_leak(work: impl Fn() -> Verdict) -> Verdict {
    let count = |directory| fs::read_dir(directory).map(Iterator::count);
    let mappings = || {
        fs::read_to_string("/proc/self/maps")
            .map(|maps| maps.lines().filter(|line| line.contains('/')).count())
    };
    let measure =
        || Ok::<_, io::Error>([count("/proc/self/fd")?, count("/proc/self/task")?, mappings()?]);
    work()?;
    let before = measure()?;
    (0..ROUNDS).try_for_each(|_| work())?;
    ["descriptors", "threads", "mapped files"].iter().zip(before).zip(measure()?).try_for_each(
        |((what, before), after)| {
            ensure(
                after < before + ROUNDS * 3 / 4,
                format_args!("about as many {what} after {ROUNDS} rounds"),
                format_args!("they went from {before} to {after}"),
            )
        },
    )
}

pub(crate) fn resident_mib() -> io::Result<usize> {
    let status = fs::read_to_string("/proc/self/status")?;
    let kibibytes = status.lines().find_map(|line| {
        line.strip_prefix("RssAnon:")?.split_whitespace().next()?.parse::<usize>().ok()
    });
    kibibytes
        .map(|count| count >> 10)
        .ok_or_else(|| io::Error::other("the kernel does not report RssAnon"))
}
