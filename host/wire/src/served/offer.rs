//! What the other side may open.

use plugdock::sdk::{Call, Filesystem};
use plugdock::{Code, Device, Result, sdk};
use std::ops::Deref;
use std::sync::Arc;

pub(crate) enum Offered {
    /// A device of a host in this process.
    Own(Device),
    /// One that a plugin's context gave.
    Wrapped(Box<dyn sdk::Device>),
}

impl Deref for Offered {
    type Target = dyn sdk::Device;

    fn deref(&self) -> &Self::Target {
        match self {
            Self::Own(device) => device.interface(),
            Self::Wrapped(device) => &**device,
        }
    }
}

/// What the other side of a lane may open.
pub(crate) trait Offer: Send + Sync {
    fn filesystem(&self, call: &Call) -> Result<Arc<SomeFilesystem>>;
    fn device(&self, call: &Call, name: &str) -> Result<Offered>;
}
pub(crate) type SomeFilesystem = dyn AsRef<dyn Filesystem> + Send + Sync;

pub(crate) fn unknown_call() -> plugdock::Error {
    Code::Unimplemented.because("the other side does not know this call")
}
