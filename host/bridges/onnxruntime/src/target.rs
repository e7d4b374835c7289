//! The device that a session is to use, and the CPU beside it.

use plugdock::{DType, Device, OpRequest, Result};
use rustc_hash::FxHashMap;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, PoisonError};

/// What became of one node.
#[derive(Clone, Debug)]
pub struct Placed {
    /// Its name.
    pub node: String,
    /// Its op.
    pub op: String,
    /// Why it is left to ONNX Runtime, if it is.
    pub refusal: Option<String>,
}

/// A device with the ops that it lists.
pub(crate) struct Listed {
    pub(crate) device: Device,
    ops: FxHashMap<String, Vec<DType>>,
}

/// A device, and what the latest session has placed on it.
pub struct Target {
    pub(crate) chosen: Listed,
    /// It does the shape arithmetic, and the steps of a lowered node that the chosen device lacks.
    pub(crate) cpu: Listed,
    /// Goes up whenever the device may have lost its tensors, as with a worker's death.
    pub(crate) era: AtomicU64,
    report: Mutex<Vec<Placed>>,
}

impl Listed {
    fn new(device: Device) -> Result<Self> {
        Ok(Self { ops: device.ops()?.into_iter().collect(), device })
    }

    pub(crate) fn has(&self, op: &str, dtype: DType) -> bool {
        self.ops.get(op).is_some_and(|dtypes| dtypes.contains(&dtype))
    }
}

impl Target {
    /// Fails unless the device's host has `cpu:0` too.
    pub fn new(device: Device) -> Result<Arc<Self>> {
        let cpu = device.host().device("cpu");
        let cpu = cpu.map_err(|error| error.context("the provider needs the CPU plugin too"))?;
        Ok(Arc::new(Self {
            chosen: Listed::new(device)?,
            cpu: Listed::new(cpu)?,
            era: 0.into(),
            report: Mutex::default(),
        }))
    }

    /// The nodes of the latest session, in their order.
    pub fn report(&self) -> Vec<Placed> {
        self.report.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub(crate) fn set_report(&self, report: Vec<Placed>) {
        *self.report.lock().unwrap_or_else(PoisonError::into_inner) = report;
    }

    pub(crate) fn device_for(&self, request: &OpRequest) -> &Device {
        let main = request.dtypes()[main_input(request.name())];
        if self.chosen.has(request.name(), main) { &self.chosen.device } else { &self.cpu.device }
    }
}

/// The input by whose type a device lists the op.
pub(crate) fn main_input(op: &str) -> usize {
    usize::from(op == "Where")
}
