//! The device `logging:0`. It wraps any other device, and logs, counts and traces what that does.
#![forbid(unsafe_code)]

mod device;
mod journal;
mod preview;
mod trace;

use plugdock_sdk::{OptionSpec, Plugin};

const OPTIONS: &[OptionSpec] = &[
    OptionSpec::string("device", "The device to wrap").default("cpu:0"),
    OptionSpec::string("placement", "For an op on its tensors that is not placed here: follow their type, refuse it, or pin it here")
        .one_of("type|scope|pin")
        .default("type"),
    OptionSpec::bool("wait", "Whether to wait for each op, so that an asynchronous device's times are real").default("false"),
    OptionSpec::string("trace", "The URI of a trace for Perfetto, which appears when the device is closed"),
];

/// The plugin, to register with a host in the same program.
pub const PLUGIN: Plugin = Plugin::new("logging", env!("CARGO_PKG_VERSION"))
    .description("Logs and traces what another device does")
    .options(OPTIONS)
    .device(&["logging"], |call, context| Ok(Box::new(device::Logging::new(call, context)?)))
    .enumerate(|_, context| {
        let wrapped = context.string("device").unwrap_or_default();
        Ok(vec![plugdock_sdk::DeviceInfo::new(format!("Logs what {wrapped} does"))])
    });
