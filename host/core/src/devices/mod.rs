//! The device front end: names, tensors, and the checks that spare a plugin its own.

mod api;
mod checked;
mod instance;
mod listing;
mod name;
mod op;
mod op_cache;
mod stream;
mod subgraph;
mod tensor;

pub use api::{Device, PreparedOp};
pub(crate) use checked::{Checked, zeroed};
pub(crate) use instance::{CPU, DeviceInstance, enumerate};
pub use listing::DeviceType;
pub use name::DeviceName;
pub(crate) use op::{Operands, Prepared, Results};
pub(crate) use op_cache::OpKey;
pub(crate) use tensor::{MAX_RANK, OwnedStorage, checked_len, device_of, new_tensor, with_pair};
