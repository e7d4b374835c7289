//! TensorFlow both ways: [`load`] brings one of its filesystem plugins into a host, and
//! `libplugdock_for_tensorflow.so` makes a host's filesystems one of its plugins. Neither needs TensorFlow to build.
//!
//! ```no_run
//! # fn main() -> plugdock::Result<()> {
//! let host = plugdock::Host::new();
//! // SAFETY: we trust this library as we do our own code.
//! unsafe { plugdock_tensorflow::load(&host, "libdemo.so")? };
//! println!("{:?}", host.files().stat("demo://host/file")?);
//! # Ok(())
//! # }
//! ```
#![allow(unsafe_code)]

mod adapt;
mod interface;
mod offer;
mod runtime;
mod sys;

pub use adapt::load;
#[doc(hidden)]
pub use {
    adapt::{FORMAT, is_plugin},
    interface::PluginInfo,
    offer::Offer,
};

/// An array of `$function::<N>` for each `N` below [`SLOTS`]. Neither side's way to make a filesystem takes an
/// argument that says which one, so each gets a function of its own.
macro_rules! slots {
    ($function:ident) => { slots!($function: 0 1 2 3 4 5 6 7) };
    ($function:ident: $($row:literal)*) => {[$(
        $function::<{ 8 * $row }>, $function::<{ 8 * $row + 1 }>, $function::<{ 8 * $row + 2 }>, $function::<{ 8 * $row + 3 }>,
        $function::<{ 8 * $row + 4 }>, $function::<{ 8 * $row + 5 }>, $function::<{ 8 * $row + 6 }>, $function::<{ 8 * $row + 7 }>,
    )*]};
}
use slots;

const SLOTS: usize = 64;
