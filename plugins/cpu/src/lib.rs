//! The plugin for the processor: the device `cpu:0`.
#![forbid(unsafe_code)]

mod device;
mod element;
mod kernels;
mod memory;

use plugdock_sdk::Plugin;

/// The plugin, to register with a host in the same program.
pub const PLUGIN: Plugin = Plugin::new("cpu", env!("CARGO_PKG_VERSION"))
    .description("Tensors in host memory")
    .device(&["cpu"], |_, context| Ok(Box::new(device::Cpu::new(context))))
    .enumerate(|_, _| Ok(vec![device::describe()]));
