//! From our log lines to `logging`.
//!
//! A plugin's threads must never wait for the GIL, so lines are queued, and handed over when a call returns.

use crossbeam_channel::{Receiver, Sender, bounded};
use plugdock::sdk::log::Level;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyDict;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::*};

const MOST_WAITING: usize = 10_000;

type Line = (Level, String);

static QUEUE: LazyLock<(Sender<Line>, Receiver<Line>)> = LazyLock::new(|| bounded(MOST_WAITING));
static HAS_LINES: AtomicBool = AtomicBool::new(false);
static DROPPED: AtomicUsize = AtomicUsize::new(0);
/// Lines up to `Info` are few, and are always queued, so that an op need not ask.
static FINEST: AtomicUsize = AtomicUsize::new(Level::Info as usize);

/// Not on import: the command has a logger of its own.
pub(crate) fn start() {
    let receive = |level, line: &str| {
        DROPPED.fetch_add(QUEUE.0.try_send((level, line.to_owned())).is_err().into(), Relaxed);
        HAS_LINES.store(true, Release);
    };
    // It fails only if it has been done.
    let _ = plugdock::forward_logs(|level| level as usize <= FINEST.load(Relaxed), receive);
}

fn number_of(level: Level) -> u32 {
    [40, 30, 20, 10, 5][level as usize - 1]
}

/// Importing `logging` takes longer than all of plugdock does, so it is left until the program or a warning needs it.
fn logger(py: Python<'_>, is_needed: bool) -> PyResult<Option<&Bound<'_, PyAny>>> {
    static LOGGER: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    static MODULES: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
    if LOGGER.get(py).is_none()
        && !is_needed
        && !MODULES.import(py, "sys", "modules")?.contains(intern!(py, "logging"))?
    {
        return Ok(None);
    }
    let get = || py.import("logging")?.call_method1("getLogger", ("plugdock",)).map(Bound::unbind);
    LOGGER.get_or_try_init(py, get).map(|logger| Some(logger.bind(py)))
}

/// Finds out whether the finer levels are wanted.
pub(crate) fn refresh(py: Python) -> PyResult<()> {
    let Some(logger) = logger(py, false)? else { return Ok(()) };
    let mut finest = Level::Info;
    for level in [Level::Debug, Level::Trace] {
        if !logger.call_method1(intern!(py, "isEnabledFor"), (number_of(level),))?.is_truthy()? {
            break;
        }
        finest = level;
    }
    FINEST.store(finest as usize, Relaxed);
    Ok(())
}

#[pyfunction]
#[inline]
pub(crate) fn deliver_logs(py: Python) -> PyResult<()> {
    if !HAS_LINES.load(Relaxed) || !HAS_LINES.swap(false, Acquire) {
        return Ok(());
    }
    crate::ending::guard_this_thread();
    let dropped = Some(DROPPED.swap(0, Relaxed)).filter(|count| *count > 0);
    let note = dropped
        .map(|count| (Level::Warn, format!("{count} log lines came too fast, and were dropped")));
    for (level, line) in QUEUE.1.try_iter().take(MOST_WAITING).chain(note) {
        if let Some(logger) = logger(py, level <= Level::Warn)? {
            logger.call_method1("log", (number_of(level), "%s", line))?;
        }
    }
    Ok(())
}
