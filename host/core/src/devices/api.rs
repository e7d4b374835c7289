//! What embedders call.

use super::checked::zeroed;
use super::op::CheckedOp;
use super::{Checked, DeviceInstance, stream};
use crate::*;
use plugdock_sdk::{Call, Device as _, HostMemory};
use std::sync::{Arc, Weak};

impl Host {
    /// The device with this name, such as `cpu` or `cuda:1`: see [`DeviceName`].
    pub fn device(&self, name: &str) -> Result<Device> {
        Checked::open(self, &Call::new(), name).map(Device)
    }
}

/// One device. It stays alive for as long as a clone, a tensor or an op of it does.
#[derive(Clone, PartialEq)]
pub struct Device(pub(super) Checked);

impl Device {
    /// Its name.
    pub fn name(&self) -> &DeviceName {
        &self.0.0.name
    }

    /// The name of the plugin that serves it.
    pub fn plugin(&self) -> &str {
        self.0.0.scope.plugin_name()
    }

    /// The host that it belongs to. Once the embedder has dropped that, it keeps no instance that it makes.
    pub fn host(&self) -> &Host {
        &self.0.0.scope.host
    }

    /// What its plugin says of it.
    pub fn info(&self) -> &DeviceInfo {
        &self.0.0.info
    }

    /// The supported ops, each with the types that its main input may have.
    pub fn ops(&self) -> Result<Vec<(String, Vec<DType>)>> {
        let mut ops = Vec::new();
        self.0.list_ops(&Call::new(), &mut |name, dtypes| {
            ops.push((name.to_owned(), dtypes.to_vec()));
            Ok(())
        })?;
        Ok(ops)
    }

    /// Waits until all work so far is done, and reports its errors.
    pub fn wait(&self) -> Result<()> {
        self.0.wait(&Call::new(), None)
    }

    /// How much memory its tensors take.
    pub fn memory_stats(&self) -> Result<MemoryStats> {
        self.0.memory_stats(&Call::new())
    }

    /// Its plugin's counters, such as how many ops it has run.
    pub fn counters(&self) -> Result<Vec<(String, u64)>> {
        let mut counters = Vec::new();
        self.0.counters(&Call::new(), &mut |name, value| {
            counters.push((name.to_owned(), value));
            Ok(())
        })?;
        Ok(counters)
    }

    /// The whole interface that a plugin implements, behind the host's checks and fallbacks: partial
    /// copies, staging memory, and calls with a deadline.
    pub fn interface(&self) -> &dyn sdk::Device {
        &self.0
    }
}

/// Shorthands for the [interface](Device::interface), for plugdock's other crates.
#[doc(hidden)]
impl Device {
    /// Makes a tensor of a copy of `bytes`: dense, row-major, and in this machine's byte order.
    pub fn upload(&self, spec: TensorSpec, bytes: &[u8]) -> Result<Tensor> {
        self.0.upload(&Call::new(), spec, bytes)
    }

    /// As [`Device::upload`], but without a copy if the device can use the memory as it is.
    pub fn adopt(&self, spec: TensorSpec, memory: HostMemory) -> Result<Tensor> {
        self.0.adopt(&Call::new(), spec, memory)
    }

    /// Waits for one of this device's tensors, and gives its bytes.
    pub fn download(&self, tensor: &Tensor) -> Result<Vec<u8>> {
        let mut bytes = zeroed(tensor.byte_len())?;
        self.0.copy_to_host(&Call::new(), tensor, 0, &mut bytes)?;
        Ok(bytes)
    }

    /// A tensor of any device, on this one.
    pub fn copy(&self, source: &Tensor) -> Result<Tensor> {
        self.0.copy_from_device(&Call::new(), source)
    }

    /// Checks an op's types and attributes, and readies it for any number of runs.
    pub fn prepare(&self, request: &OpRequest) -> Result<PreparedOp> {
        CheckedOp::prepare(&self.0, &Call::new(), request).map(PreparedOp)
    }

    /// Streams a tensor's bytes from `offset` in a file.
    pub fn load(&self, spec: TensorSpec, file: &File, offset: u64) -> Result<Tensor> {
        stream::load(&self.0, spec, file, offset)
    }
}

/// What placement needs to know.
impl Device {
    pub(crate) fn is_cpu(&self) -> bool {
        self.0.0.is_cpu
    }

    /// Whether it wraps other devices.
    pub(crate) fn is_custom(&self) -> bool {
        self.0.0.scope.wraps_devices()
    }

    pub(crate) fn instance(&self) -> &Arc<DeviceInstance> {
        &self.0.0
    }

    pub(crate) fn of(instance: Arc<DeviceInstance>) -> Self {
        Self(Checked(instance))
    }

    pub(crate) fn upgrade(instance: &Weak<DeviceInstance>) -> Option<Self> {
        instance.upgrade().map(Self::of)
    }
}

impl std::fmt::Debug for Device {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Device({})", self.name())
    }
}

/// An op that is ready to run on inputs of any shape, from any number of threads.
pub struct PreparedOp(CheckedOp);

impl PreparedOp {
    /// Runs the op on tensors of its device, and gives its first output.
    pub fn run(&self, inputs: &[Tensor]) -> Result<Tensor> {
        let first = self.0.run(&Call::new(), inputs)?.into_iter().flatten().next();
        first.ok_or_else(|| Code::InvalidArgument.because("the op has no output; use `run_all`"))
    }

    /// As [`PreparedOp::run`], but gives every output.
    pub fn run_all(&self, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        Ok(self.0.run(&Call::new(), inputs)?.into_iter().flatten().collect())
    }
}

impl std::fmt::Debug for PreparedOp {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("PreparedOp").finish_non_exhaustive()
    }
}
