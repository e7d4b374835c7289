//! A worker's way back to its host.

use crate::forwarded::{Channel, ForwardedDevice, ForwardedFilesystem, Link, Route};
use crate::lane::{Control, Lanes, Patience, Peer};
use crate::proto::{self, lane_request::Kind};
use crate::sync::lock;
use plugdock::forward::{self, Elsewhere};
use plugdock::sdk::log::Level;
use plugdock::sdk::{Call, Context, Filesystem};
use plugdock::{Code, DeviceName, Error, Result, Tensor};
use std::collections::HashMap;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, Weak};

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
pub(super) struct Parent {
    channel: Arc<Channel>,
    /// By their full names. The instance's host keeps them alive.
    devices: Arc<Mutex<HashMap<String, Vec<Weak<ForwardedDevice>>>>>,
}

impl Parent {
    pub(super) fn new(lanes: Arc<Lanes>, instance: u64) -> Self {
        Self { channel: Arc::new(Channel::new(lanes, instance)), devices: Arc::default() }
    }

    /// The tensor that the host has lent, on one of its devices that is open here.
    pub(super) fn borrow(&self, loan: &proto::Loan) -> Result<Tensor> {
        let candidates = lock(&self.devices).get(&loan.device).cloned().unwrap_or_default();
        let (link, spec) =
            (self.channel.clone() as Arc<dyn Link>, loan.spec.clone().unwrap_or_default());
        let device = candidates.iter().find_map(Weak::upgrade);
        device.ok_or_else(|| Code::Internal.because("the tensor's device is not open"))?.claim(
            &link,
            loan.id_in_host,
            &spec,
        )
    }
}

impl forward::Parent for Parent {
    fn files(&self, call: &Call) -> Result<Box<dyn Filesystem>> {
        let channel = self.channel.clone();
        Ok(Box::new(ForwardedFilesystem::start(
            call,
            Box::new(move |_| Ok(channel.clone())),
            false,
        )?))
    }

    fn device(&self, call: &Call, name: &DeviceName, context: Context) -> Result<Elsewhere> {
        let (channel, name) = (self.channel.clone(), name.to_string());
        let device =
            ForwardedDevice::open(call, context, &name, Box::new(move |_| Ok(channel.clone())))?;
        // Threads that race each open one, and all but one of those are dropped.
        lock(&self.devices).entry(name).or_default().push(Arc::downgrade(&device));
        Ok(device.for_host())
    }

    fn log(&self, level: Level, line: &str) {
        log(&self.channel, level, line);
    }
}
