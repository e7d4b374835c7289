//! A worker's way back to its host.

use crate::forwarded::{Channel, ForwardedDevice, ForwardedFilesystem, Handle, Link, Route};
use crate::lane::{Lanes, Patience, Peer};
use crate::proto::{self, lane_request::Kind};
use crate::sys::Control;
use plugdock::forward::{self, Elsewhere};
use plugdock::sdk::log::Level;
use plugdock::sdk::{Call, Context, Filesystem};
use plugdock::{Code, DeviceName, Error, Result};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

/// The finest level that the host records.
static LOG_LEVEL: AtomicU32 = AtomicU32::new(0);
/// For the lines that belong to no instance.
static LOG: OnceLock<Channel> = OnceLock::new();

/// The host. A worker never gives up on it, since it dies with it.
pub(super) struct Trusted;

impl Peer for Trusted {
    fn loss(&self) -> Option<Error> {
        None
    }

    fn condemn(&self, _: Error) -> Error {
        Code::Internal.because("the host gave an impossible answer")
    }

    fn loss_soon(&self) -> Option<Error> {
        None
    }

    fn explain(&self, symptom: &str) -> Error {
        Code::Unavailable.because(format!("the host cannot be reached: {symptom}"))
    }

    fn patience(&self) -> Option<Patience> {
        None
    }
}

impl Route for Lanes {
    fn lanes(&self) -> Result<&Lanes> {
        Ok(self)
    }
}

pub(super) fn connect(control: Arc<Control>) -> Result<Arc<Lanes>> {
    let lanes = Arc::new(Lanes::new(control, Arc::new(Trusted)));
    LOG.get_or_init(|| Channel::new(lanes.clone(), 0));
    let receive =
        |level, line: &str| LOG.get().into_iter().for_each(|channel| log(channel, level, line));
    plugdock::forward_logs(|level| level as u32 <= LOG_LEVEL.load(Relaxed), receive).map(|()| lanes)
}

pub(super) fn set_log_level(level: u32) {
    LOG_LEVEL.store(level, Relaxed);
}

/// It waits for the host, so that the last line before a crash is not lost.
fn log(channel: &Channel, level: Level, line: &str) {
    let _ = channel
        .order(&Call::new(), Kind::Log(proto::LogLine { level: level as u32, text: line.into() }));
}

/// The host, as one instance sees it.
#[derive(Clone)]
pub(super) struct Parent(Arc<Channel>);

impl Parent {
    pub(super) fn new(lanes: Arc<Lanes>, instance: u64) -> Self {
        Self(Arc::new(Channel::new(lanes, instance)))
    }

    /// The storage of a tensor that the host has lent.
    pub(super) fn borrowed(&self, id: u64) -> Handle {
        Handle::<dyn Link>::urgent(self.0.clone(), id)
    }
}

impl forward::Parent for Parent {
    fn files(&self, call: &Call) -> Result<Box<dyn Filesystem>> {
        let channel = self.0.clone();
        Ok(Box::new(ForwardedFilesystem::start(
            call,
            Arc::new(Box::new(move |_| Ok(channel.clone()))),
            false,
        )?))
    }

    fn device(&self, call: &Call, name: &DeviceName, context: Context) -> Result<Elsewhere> {
        let channel = self.0.clone();
        Ok(ForwardedDevice::open(
            call,
            context,
            &name.to_string(),
            Box::new(move |_| Ok(channel.clone())),
        )?
        .for_host())
    }

    fn log(&self, level: Level, line: &str) {
        log(&self.0, level, line);
    }
}
