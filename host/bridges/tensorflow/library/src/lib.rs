//! What TensorFlow loads. It finds plugins and options as the `plugdock` command does.
#![allow(unsafe_code)]

use plugdock_tensorflow::{Offer, PluginInfo};
use plugdock_wire::host_of_library;

/// # Safety
///
/// `info` is writable, as TensorFlow's is.
#[unsafe(export_name = "TF_InitPlugin")]
pub unsafe extern "C" fn init_plugin(info: *mut PluginInfo) {
    // SAFETY: the caller's promise.
    unsafe {
        Offer::answer(info, || {
            Offer::from_environment(&host_of_library()?, &Offer::TENSORFLOWS_OWN)
        })
    }
}
