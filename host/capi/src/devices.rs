//! Devices.

use crate::arguments::*;
use crate::errors::guarded;
use crate::hosts::{Listing, list};
use plugdock::sdk::abi;
use plugdock::{Device, Host};
use std::ffi::{CString, c_char, c_void};

pub struct NamedDevice {
    pub(crate) device: Device,
    name: CString,
}

impl NamedDevice {
    pub(crate) fn new(device: Device) -> Self {
        Self { name: c_message(&device.name().short().to_string()), device }
    }
}

/// Lists each device by its name, and each type that has none with the reason.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugdock_host_list_devices(
    host: Option<&Host>,
    each: Listing,
    user: *mut c_void,
) -> abi::Code {
    guarded(|| {
        let items = required(host, "host")?.device_types().into_iter().flat_map(|kind| match kind
            .devices
        {
            Ok(devices) => devices
                .into_iter()
                .map(|(name, info)| (name.short().to_string(), Ok(info.description)))
                .collect(),
            Err(problem) => vec![(kind.name, Err(problem))],
        });
        list(each, user, items)
    })
}

/// Opens the device with this name, such as "cpu" or "cuda:1".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugdock_device_open(
    host: Option<&Host>,
    name: Text,
    device: *mut *mut NamedDevice,
) -> abi::Code {
    // SAFETY: the header's rules.
    guarded(|| unsafe {
        give_new(device, "device", || {
            required(host, "host")?.device(name.utf8("name")?).map(NamedDevice::new)
        })
    })
}

/// Its short name, such as "cpu:0", which lasts as long as the handle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugdock_device_name(
    device: Option<&NamedDevice>,
    name: *mut *const c_char,
) -> abi::Code {
    // SAFETY: the header's rules.
    guarded(|| unsafe { give(name, "name", || Ok(required(device, "device")?.name.as_ptr())) })
}

/// Waits until all its work so far is done, and reports the errors.
#[unsafe(no_mangle)]
pub extern "C" fn plugdock_device_wait(device: Option<&NamedDevice>) -> abi::Code {
    guarded(|| required(device, "device")?.device.wait())
}

/// How much memory its tensors take. Start `stats` with `PLUGDOCK_INIT`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugdock_device_memory_stats(
    device: Option<&NamedDevice>,
    stats: *mut abi::MemoryStats,
) -> abi::Code {
    let measure = || Ok(required(device, "device")?.device.memory_stats()?.to_raw());
    // SAFETY: the header's rules.
    guarded(|| unsafe { give_struct(stats, "stats", measure) })
}

#[unsafe(no_mangle)]
pub extern "C" fn plugdock_device_free(device: Option<Box<NamedDevice>>) {
    dispose(device);
}
