//! Sends a plugin's log lines to its host. A library has its own copy of the `log` crate, so without
//! this they would vanish.

use crate::ffi;
use plugdock_abi as abi;
use std::ffi::c_void;
use std::fmt::Display;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};

/// The services of the host that last made an instance. They last as long as the process.
static SERVICES: AtomicPtr<abi::HostTable> = AtomicPtr::new(ptr::null_mut());

pub(crate) fn send_logs_to(services: *const abi::HostTable) {
    SERVICES.store(services.cast_mut(), Ordering::Release);
}

fn services() -> Option<abi::HostTable> {
    // SAFETY: it is null, or a host's table.
    unsafe { ffi::read(SERVICES.load(Ordering::Acquire)) }.ok()
}

fn enabled(services: &abi::HostTable, level: log::Level) -> bool {
    // SAFETY: it takes a number; `log` numbers its levels as the ABI does.
    services.log_enabled.is_some_and(|enabled| unsafe { enabled(level as u32) } != 0)
}

/// # Safety
///
/// `host` is null, or valid for `services`.
pub(crate) unsafe fn log_line(
    services: &abi::HostTable,
    host: *mut c_void,
    level: log::Level,
    message: &dyn Display,
) {
    if let Some(log) = services.log.filter(|_| enabled(services, level)) {
        // SAFETY: the caller's promise; the host copies the line.
        unsafe { log(host, level as u32, abi::Str::new(message.to_string().as_bytes())) };
    }
}

struct Forwarder;

impl log::Log for Forwarder {
    fn enabled(&self, metadata: &log::Metadata) -> bool {
        services().is_some_and(|services| enabled(&services, metadata.level()))
    }

    fn log(&self, record: &log::Record) {
        if let Some(services) = services() {
            let line = format_args!("{}: {}", record.target(), record.args());
            // SAFETY: null says that the line belongs to no instance.
            unsafe { log_line(&services, ptr::null_mut(), record.level(), &line) };
        }
    }

    fn flush(&self) {}
}

/// Sends each line to the host that last made an instance.
pub static LOGGER: &dyn log::Log = &Forwarder;

/// Makes that the logger of the `log` crate, unless it has one.
pub fn forward_logs() {
    if log::set_logger(LOGGER).is_ok() {
        log::set_max_level(log::LevelFilter::Trace);
    }
}
