//! The plugin for the processor: the device `cpu:0`.

mod activations;
mod blocks;
mod device;
mod element;
mod fused;
mod kernels;
mod machine;
mod math;
mod matrix;
mod memory;
mod micro;
mod number;
mod packed;
mod pool;
mod prefetch;
mod sys;

use plugdock_sdk::{OptionSpec, Plugin};

const OPTIONS: &[OptionSpec] = &[
    OptionSpec::integer(
        "threads",
        "How many threads work on one op; by default, one for each core",
    ),
    OptionSpec::size(
        "memory",
        "The most that tensors may take; by default, the machine's or the container's memory",
    ),
    OptionSpec::size("spare", "How much freed memory is kept for the next tensors")
        .default("256MiB"),
    OptionSpec::bool(
        "simd",
        "Whether to fuse subgraphs, and to use AVX2 and AVX-512 outside of matrix products",
    )
    .default("true"),
];

/// The plugin, to register with a host in the same program.
pub const PLUGIN: Plugin = Plugin::new("cpu", env!("CARGO_PKG_VERSION"))
    .description("Tensors in host memory")
    .options(OPTIONS)
    .device(&["cpu"], |_, context| Ok(Box::new(device::Cpu::new(context)?)))
    .enumerate(|_, _| Ok(vec![sys::describe()]));
