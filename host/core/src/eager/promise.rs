//! A result that an asynchronous executor has yet to compute.

use crate::ops::Shape;
use crate::{Code, DType, Device, Error, Result, Tensor};
use plugdock_sdk::Process;
use std::sync::OnceLock;

/// It holds none of its inputs, so a long chain of results drops without recursion.
pub(super) struct Promise {
    result: OnceLock<Result<Tensor>>,
    pub(super) dtype: DType,
    pub(super) shape: Shape,
    pub(super) device: Device,
    process: Process,
}

impl Promise {
    pub(super) fn new(dtype: DType, shape: Shape, device: Device) -> Self {
        Self { result: OnceLock::new(), dtype, shape, device, process: Process::current() }
    }

    pub(super) fn keep(&self, result: Result<Tensor>) {
        // Only its one job sets it.
        let _ = self.result.set(result);
    }

    pub(super) fn is_kept(&self) -> bool {
        self.result.get().is_some()
    }

    pub(super) fn wait(&self) -> Result<&Tensor> {
        if !self.is_kept() && !self.process.is_current() {
            return Err(Code::FailedPrecondition
                .because("the tensor was still being computed when this process was forked"));
        }
        self.result.wait().as_ref().map_err(Error::clone)
    }
}
