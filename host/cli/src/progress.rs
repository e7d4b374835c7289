//! The progress bar, which is drawn only on a terminal.

use crate::sys;
use indicatif::{ProgressBar, ProgressStyle};
use plugdock::Observer;
use std::io::IsTerminal;
use std::sync::OnceLock;

static BAR: OnceLock<ProgressBar> = OnceLock::new();

/// Shows the bar until it is dropped. A command has at most one.
pub(crate) struct Shown;

/// `total` is asked for only if there is a terminal, since finding it may cost requests.
pub(crate) fn show(total: impl FnOnce() -> Option<u64>) -> Shown {
    if std::io::stderr().is_terminal() {
        let (bar, template) = match total() {
            Some(total) => (
                ProgressBar::new(total),
                "{wide_bar} {bytes} of {total_bytes}, {bytes_per_sec}, {eta} left",
            ),
            None => (ProgressBar::no_length(), "{spinner} {bytes}, {bytes_per_sec}"),
        };
        let style =
            ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
        let _ = BAR.set(bar.with_style(style));
    }
    Shown
}

impl Drop for Shown {
    fn drop(&mut self) {
        BAR.get().inspect(|bar| bar.finish_and_clear());
    }
}

pub(crate) fn advance(bytes: u64) {
    BAR.get().inspect(|bar| bar.inc(bytes));
}

pub(crate) fn suspended<T>(print: impl FnOnce() -> T) -> T {
    match BAR.get() {
        Some(bar) => bar.suspend(print),
        None => print(),
    }
}

/// Moves the bar, and cancels calls after Ctrl-C.
pub(crate) struct Watcher;

impl Observer for Watcher {
    fn is_cancelled(&self) -> bool {
        sys::is_interrupted()
    }

    fn progress(&self, bytes: u64) {
        advance(bytes);
    }
}
