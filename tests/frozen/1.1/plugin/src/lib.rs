//! `kept://`, `one://` and `kept_chip:0`: files in memory, one local file and a wrapper of the CPU, with every method
//! that SDK 1.1 has added.
#![allow(deprecated)]

mod device;
mod memory;
mod one_file;

use plugdock_sdk::{Extension, GrantSpec, Offer, OptionSpec, Plugin, export_plugin};

#[repr(C)]
struct Number {
    get: extern "C" fn() -> u64,
}

// SAFETY: the name is ours, and the struct is frozen.
const NUMBER: Extension<Number> = unsafe { Extension::new("frozen.number/1") };

extern "C" fn eleven() -> u64 {
    11
}

const OFFERS: &[Offer] = &[NUMBER.offer(&Number { get: eleven })];
const OPTIONS: &[OptionSpec] =
    &[OptionSpec::path("file", "What every path names").required().only_for("one")];
const GRANTS: &[GrantSpec] = &[
    GrantSpec::read("/srv/in", "To read"),
    GrantSpec::write("/srv/out", "To write"),
    GrantSpec::connect("443", "To connect"),
    GrantSpec::env("FROZEN_*", "To see"),
    GrantSpec::scheme("cpu", "To wrap"),
];

export_plugin!(
    frozen11,
    Plugin::new("frozen11", "1.1.0")
        .description("Written for SDK 1.1")
        .options(OPTIONS)
        .asks_for(GRANTS)
        .extensions(OFFERS)
        .filesystem(&["kept", "one"], |_, context| match context.kind() {
            "kept" => Ok(Box::new(memory::Memory::new())),
            _ => Ok(Box::new(one_file::OneFile(context))),
        })
        .device(&["kept_chip"], device::create)
);
