//! An op that is kept for many runs.

use super::op::{execute, hand_out};
use super::{AnyTensor, Op, scope};
use crate::devices::{Prepared, Results};
use crate::{Code, DType, Device, OpRequest, Result};
use std::sync::{Arc, OnceLock};

/// An [`Op`] that owns its attributes, for inputs of fixed types. It runs just as that does, but does not look for its
/// prepared form each time.
pub struct KeptOp {
    request: OpRequest,
    device: Option<Device>,
    /// For the device of its first run, unless that lacks it.
    prepared: OnceLock<(Device, Option<Arc<Prepared>>)>,
}

impl Op<'_> {
    /// Keeps it for inputs of these types, and for `device` if it has not asked for one itself.
    #[doc(hidden)]
    pub fn keep(&self, dtypes: impl IntoIterator<Item = DType>, device: Option<&Device>) -> KeptOp {
        let request = self.key(&Vec::from_iter(dtypes)).request();
        KeptOp { request, device: self.device().or(device).cloned(), prepared: OnceLock::new() }
    }
}

impl KeptOp {
    /// Its name, its attributes and the types of its inputs.
    pub fn request(&self) -> &OpRequest {
        &self.request
    }

    /// Runs it, and gives each output to `emit`.
    #[inline]
    pub fn run(&self, inputs: &[&AnyTensor], emit: &mut dyn FnMut(AnyTensor)) -> Result<()> {
        if let Some((device, prepared)) = self.shortcut(inputs) {
            let mut results = Results::new();
            match scope::queue_for(device)
                .and_then(|_| execute(prepared, device, inputs, None, &mut results))
            {
                // Soft placement may yet find a way.
                Err(declined) if declined.code() == Code::Unimplemented => {}
                outcome => return outcome.map(|()| hand_out(&mut results, inputs, emit)),
            }
        }
        self.op().run_each(inputs, emit)
    }

    fn op(&self) -> Op<'_> {
        Op::of(&self.request, self.device.as_ref())
    }

    /// Where no scope is open, and there is nothing to decide about its place.
    #[inline]
    fn shortcut(&self, inputs: &[&AnyTensor]) -> Option<(&Device, &Prepared)> {
        let device = self
            .device
            .as_ref()
            .or_else(|| Some(inputs.first()?.device()).filter(|device| !device.is_custom()))?;
        if scope::any_is_open() || inputs.iter().any(|input| input.device() != device) {
            return None;
        }
        // Not `get_or_init`: a plugin may take long, and a fork meanwhile would leave it locked.
        if self.prepared.get().is_none() {
            let cached = device.cached(self.op().key(self.request.dtypes())).ok()?;
            let _ = self.prepared.set((device.clone(), cached.prepared().ok().cloned()));
        }
        let (first, prepared) = self.prepared.get()?;
        Some((first, prepared.as_deref().filter(|_| first == device)?))
    }
}

impl std::fmt::Debug for KeptOp {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.op().fmt(f)
    }
}
