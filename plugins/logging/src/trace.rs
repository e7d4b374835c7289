//! A trace in the JSON format that Perfetto and Chrome open. It streams, so it takes little memory however
//! long it is, and it replaces its file only when it is complete.

use plugdock_sdk::log::Level;
use plugdock_sdk::{Call, Code, Context, Durability, Path, Process, Result, WriteMode, Writer};
use serde_json::{Value, json};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

const BUFFER: usize = 256 << 10;

/// Shared by all instances, so that the traces of a stack of them line up.
static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);

pub(crate) struct Trace {
    context: Context,
    process: Process,
    /// Gone after a failure.
    output: Mutex<Option<Output>>,
}

struct Output {
    writer: Box<dyn Writer>,
    pending: String,
    has_events: bool,
}

impl Output {
    fn write_out(&mut self) -> Result<()> {
        self.writer.write(&Call::new(), self.pending.as_bytes()).map(|()| self.pending.clear())
    }
}

impl Trace {
    pub(crate) fn create(call: &Call, context: &Context, uri: &str) -> Result<Self> {
        LazyLock::force(&EPOCH);
        let files = context.files(call)?;
        let open = |mode: WriteMode| files.open_writer(call, Path::new(uri), mode.into());
        let writer = open(WriteMode::Replace).or_else(|error| {
            if error.code() == Code::Unimplemented { open(WriteMode::Truncate) } else { Err(error) }
        });
        let title = json!({"ph": "M", "name": "process_name", "pid": std::process::id(), "args": {"name": context.name()}});
        let pending = format!("{{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n{title}");
        let output = Output {
            writer: writer.map_err(|error| error.context("the trace"))?,
            pending,
            has_events: false,
        };
        Ok(Self {
            context: context.clone(),
            process: Process::current(),
            output: Mutex::new(Some(output)),
        })
    }

    pub(crate) fn add(&self, name: &str, start: Instant, time: Duration, details: Value) {
        static THREADS: AtomicU64 = AtomicU64::new(1);
        thread_local!(static THREAD: u64 = THREADS.fetch_add(1, Relaxed));
        // The file is the parent's, and the lock may be held for good.
        if !self.process.is_current() {
            return;
        }
        let microseconds = |time: Duration| time.as_nanos() as f64 / 1e3;
        let event = json!({
            "ph": "X", "name": name, "ts": microseconds(start.duration_since(*EPOCH)), "dur": microseconds(time),
            "pid": std::process::id(), "tid": THREAD.with(|thread| *thread), "args": details,
        });
        let mut slot = self.output.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(output) = slot.as_mut() else { return };
        output.pending += &format!(",\n{event}");
        output.has_events = true;
        if output.pending.len() >= BUFFER
            && let Err(error) = output.write_out()
        {
            // The work matters more than its trace.
            *slot = None;
            drop(slot);
            self.context.log(Level::Error, format_args!("the trace is given up: {error}"));
        }
    }
}

impl Drop for Trace {
    fn drop(&mut self) {
        let output = self.output.get_mut().unwrap_or_else(PoisonError::into_inner).take();
        // An instance that was never used, such as the loser of a race to open the device, leaves the file alone.
        let is_due = |output: &Output| output.has_events && self.process.is_current();
        let Some(mut output) = output.filter(is_due) else { return };
        output.pending += "\n]}\n";
        if let Err(error) = output
            .write_out()
            .and_then(|()| output.writer.commit(&Call::new(), Durability::Eventual))
        {
            self.context.log(Level::Error, format_args!("the trace is lost: {error}"));
        }
    }
}
