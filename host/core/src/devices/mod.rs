//! The device front end: names, tensors, and the checks that spare a plugin its own.

mod api;
mod checked;
mod instance;
mod name;
mod op;
mod tensor;

pub use api::{Device, DeviceType, PreparedOp};
pub(crate) use checked::Checked;
pub(crate) use instance::DeviceInstance;
pub use name::DeviceName;
pub(crate) use tensor::{OwnedStorage, new_tensor};
