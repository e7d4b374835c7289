//! `frozen://` and `frozen_chip:0`: wrappers of local files and of the CPU, with every method that SDK 1.0 has.
#![forbid(unsafe_code)]
#![allow(deprecated)]

mod device;
mod files;

use plugdock_sdk::{DeviceInfo, OptionSpec, Plugin, export_plugin};

const OPTIONS: &[OptionSpec] = &[
    OptionSpec::string("device", "What to wrap").default("cpu:0").only_for("frozen_chip"),
    OptionSpec::string("colour", "A choice").one_of("red|green").default("red"),
    OptionSpec::string("token", "A secret").secret(),
    OptionSpec::bool("flag", "A switch").default("true"),
    OptionSpec::integer("count", "A number").default("1"),
    OptionSpec::float("ratio", "A fraction").default("0.5"),
    OptionSpec::size("block", "A size").default("4KiB"),
    OptionSpec::duration("wait", "A duration").default("1s"),
];

export_plugin!(
    frozen,
    Plugin::new("frozen", "1.0.0")
        .description("Written for SDK 1.0")
        .options(OPTIONS)
        .filesystem(&["frozen"], files::create)
        .device(&["frozen_chip"], device::create)
        .enumerate(|_, _| Ok(vec![DeviceInfo::new("A frozen chip").with_memory(1 << 30)]))
);
