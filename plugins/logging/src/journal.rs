//! What happened on the device: counted, logged and traced.

use crate::trace::Trace;
use plugdock_sdk::log::Level;
use plugdock_sdk::{Call, Context, Error, Result, Tensor, TensorSpec};
use serde_json::json;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

pub(crate) enum Event<'a> {
    Arrival { spec: TensorSpec<'a>, origin: &'a str },
    Upload { spec: TensorSpec<'a>, len: usize },
    Download { spec: TensorSpec<'a>, len: usize },
    Op { name: &'a str, inputs: &'a str, outputs: Result<String, &'a Error> },
}

#[derive(Default)]
struct Counts {
    arrivals: AtomicU64,
    ops: AtomicU64,
    failed_ops: AtomicU64,
    op_nanoseconds: AtomicU64,
    bytes_uploaded: AtomicU64,
    bytes_downloaded: AtomicU64,
}

pub(crate) struct Journal {
    context: Context,
    counts: Counts,
    trace: Option<Trace>,
}

pub(crate) fn listed(tensors: &[Tensor]) -> String {
    tensors.iter().map(|tensor| tensor.spec().to_string()).collect::<Vec<_>>().join(", ")
}

impl Journal {
    pub(crate) fn new(call: &Call, context: &Context) -> Result<Self> {
        let trace = context
            .string("trace")
            .filter(|uri| !uri.is_empty())
            .map(|uri| Trace::create(call, context, uri));
        Ok(Self { context: context.clone(), counts: Counts::default(), trace: trace.transpose()? })
    }

    /// Records what began at `start`, and has just ended.
    pub(crate) fn record(&self, start: Instant, event: Event) {
        let (time, counts) = (start.elapsed(), &self.counts);
        let trace = |name: &str, details: &dyn Fn() -> serde_json::Value| {
            self.trace.iter().for_each(|trace| trace.add(name, start, time, details()))
        };
        let transfer = |count: &AtomicU64, name: &str, spec: TensorSpec, len: usize| {
            count.fetch_add(len as u64, Relaxed);
            self.context
                .log(Level::Debug, format_args!("{name} of {len} bytes of {spec} in {time:.1?}"));
            trace(name, &|| json!({"tensor": spec.to_string(), "bytes": len}));
        };
        match event {
            Event::Arrival { spec, origin } => {
                counts.arrivals.fetch_add(1, Relaxed);
                self.context.log(Level::Info, format_args!("{spec} arrives from {origin}"));
                trace("arrival", &|| json!({"tensor": spec.to_string(), "from": origin}));
            }
            Event::Upload { spec, len } => transfer(&counts.bytes_uploaded, "upload", spec, len),
            Event::Download { spec, len } => {
                transfer(&counts.bytes_downloaded, "download", spec, len)
            }
            Event::Op { name, inputs, outputs: Ok(outputs) } => {
                counts.ops.fetch_add(1, Relaxed);
                counts.op_nanoseconds.fetch_add(time.as_nanos() as u64, Relaxed);
                self.context
                    .log(Level::Info, format_args!("{name}({inputs}) -> {outputs} in {time:.1?}"));
                trace(name, &|| json!({"inputs": inputs, "outputs": outputs}));
            }
            Event::Op { name, inputs, outputs: Err(error) } => {
                counts.failed_ops.fetch_add(1, Relaxed);
                self.context.log(
                    Level::Info,
                    format_args!("{name}({inputs}) failed after {time:.1?}: {error}"),
                );
                trace(name, &|| json!({"inputs": inputs, "error": error.message()}));
            }
        }
    }

    pub(crate) fn counts(&self) -> [(&'static str, u64); 6] {
        let Counts { arrivals, ops, failed_ops, op_nanoseconds, bytes_uploaded, bytes_downloaded } =
            &self.counts;
        [
            ("arrivals", arrivals),
            ("ops", ops),
            ("failed_ops", failed_ops),
            ("op_nanoseconds", op_nanoseconds),
            ("bytes_uploaded", bytes_uploaded),
            ("bytes_downloaded", bytes_downloaded),
        ]
        .map(|(name, count)| (name, count.load(Relaxed)))
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        let counts = self.counts().map(|(name, count)| format!("{name} {count}"));
        self.context.log(Level::Info, format_args!("in all: {}", counts.join(", ")));
    }
}
