//! Log lines as plain text, for a program that has no use for `tracing`.

use crate::{Code, Result};
use plugdock_sdk::log::Level;
use std::fmt::Debug;
use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::subscriber::Interest;
use tracing::{Event, Metadata, Subscriber};

/// Becomes the process's `tracing` subscriber, unless it has one, and hands `receive` each line whose level
/// `is_wanted` at the time. A plugin's line starts with the name of its instance.
pub fn forward_logs(is_wanted: fn(Level) -> bool, receive: fn(Level, &str)) -> Result<()> {
    tracing::subscriber::set_global_default(Forwarder { is_wanted, receive })
        .map_err(|_| Code::FailedPrecondition.because("the process has a logger already"))
}

struct Forwarder {
    is_wanted: fn(Level) -> bool,
    receive: fn(Level, &str),
}

fn level_of(metadata: &Metadata) -> Level {
    match *metadata.level() {
        tracing::Level::ERROR => Level::Error,
        tracing::Level::WARN => Level::Warn,
        tracing::Level::INFO => Level::Info,
        tracing::Level::DEBUG => Level::Debug,
        _ => Level::Trace,
    }
}

impl Subscriber for Forwarder {
    /// A linked plugin's dependencies share `tracing`, and their lines may hold secrets.
    fn register_callsite(&self, metadata: &Metadata) -> Interest {
        if metadata.target().starts_with("plugdock") {
            Interest::sometimes()
        } else {
            Interest::never()
        }
    }

    fn enabled(&self, metadata: &Metadata) -> bool {
        (self.is_wanted)(level_of(metadata))
    }

    fn event(&self, event: &Event) {
        let (mut instance, mut message) = (String::new(), String::new());
        event.record(&mut |field: &Field, value: &dyn Debug| match field.name() {
            "instance" => instance = format!("{value:?}: "),
            "message" => message = format!("{value:?}"),
            _ => {}
        });
        (self.receive)(level_of(event.metadata()), &(instance + &message));
    }

    fn new_span(&self, _: &Attributes) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}
