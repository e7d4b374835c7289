//! The table of services that the host gives each instance.
#![allow(unsafe_code)]

use crate::devices::{self, Checked, OwnedStorage};
use crate::files::Front;
use crate::scope::Scope;
use crate::{Tensor, TensorSpec};
use plugdock_sdk::abi::{self, Table};
use plugdock_sdk::export::{self, guarded};
use plugdock_sdk::{Path, import, log};
use std::ffi::c_void;
use std::panic::catch_unwind;
use std::sync::Arc;
use tracing::Level;

pub(crate) static TABLE: abi::HostTable = {
    let mut table = abi::HostTable::HEADER;
    table.tables = &export::HANDLE_TABLES;
    table.retain = Some(retain);
    table.release = Some(release);
    table.log_enabled = Some(log_enabled);
    table.log = Some(log);
    table.open_files = Some(open_files);
    table.open_fallbacks = Some(open_fallbacks);
    table.open_device = Some(open_device);
    table.new_tensor = Some(new_tensor);
    table.extension = Some(extension);
    table
};

/// # Safety
///
/// `host` is that of a context which is valid or retained during `'a`.
unsafe fn scope<'a>(host: *mut c_void) -> &'a Scope {
    // SAFETY: the caller's promise.
    unsafe { &*host.cast() }
}

unsafe extern "C" fn retain(host: *mut c_void) {
    // SAFETY: `host` points into an `Arc<Scope>` that is alive.
    unsafe { Arc::increment_strong_count(host.cast::<Scope>()) };
}

unsafe extern "C" fn release(host: *mut c_void) {
    // SAFETY: the plugin gives back the count that `retain` added.
    unsafe { Arc::decrement_strong_count(host.cast::<Scope>()) };
}

/// Runs a `tracing` macro, whose level must be a constant, at a level of the ABI.
macro_rules! at_level {
    ($level:expr, $macro:ident $(, $($argument:tt)*)?) => {
        match $level {
            0 | abi::LOG_ERROR => tracing::$macro!(target: "plugdock::plugin", Level::ERROR $(, $($argument)*)?),
            abi::LOG_WARN => tracing::$macro!(target: "plugdock::plugin", Level::WARN $(, $($argument)*)?),
            abi::LOG_INFO => tracing::$macro!(target: "plugdock::plugin", Level::INFO $(, $($argument)*)?),
            abi::LOG_DEBUG => tracing::$macro!(target: "plugdock::plugin", Level::DEBUG $(, $($argument)*)?),
            _ => tracing::$macro!(target: "plugdock::plugin", Level::TRACE $(, $($argument)*)?),
        }
    };
}

unsafe extern "C" fn log_enabled(level: u32) -> u32 {
    catch_unwind(|| at_level!(level, enabled)).unwrap_or(false).into()
}

unsafe extern "C" fn log(host: *mut c_void, level: u32, message: abi::Str) {
    // The embedder's subscriber may panic, and that must not unwind into the plugin.
    let _ = catch_unwind(|| {
        // SAFETY: the message is borrowed for this call, and `host` is null or valid.
        let (message, scope) = unsafe { (import::bytes(message), host.cast::<Scope>().as_ref()) };
        let message = String::from_utf8_lossy(message.unwrap_or_default());
        let message = scope.map_or_else(|| message.to_string(), |scope| scope.redact(&message));
        if let Some(parent) = scope.and_then(|scope| scope.host.shared.parent.as_ref()) {
            let known = log::Level::iter().find(|known| *known as u32 >= level);
            return parent.log(known.unwrap_or(log::Level::Trace), &message);
        }
        let plugin = scope.map(|scope| tracing::field::display(scope.plugin_name()));
        let instance = scope.map(|scope| tracing::field::display(&scope.name));
        at_level!(level, event, plugin, instance, "{}", Path::new(message.trim_end()));
    });
}

unsafe extern "C" fn open_files(
    host: *mut c_void,
    call: *const abi::Call,
    out: *mut *mut c_void,
) -> abi::Code {
    // SAFETY: the plugin keeps this entry's contract.
    unsafe {
        guarded(call, |call| {
            let host = scope(host).host_for_wrapper();
            let files = match &host.shared.parent {
                Some(parent) => parent.files(call)?,
                None => Box::new(Front::Uris(host.clone())),
            };
            import::set(out, || Ok(export::filesystem_handle(files)))
        })
    }
}

unsafe extern "C" fn open_fallbacks(
    host: *mut c_void,
    call: *const abi::Call,
    out: *mut *mut c_void,
) -> abi::Code {
    // SAFETY: the plugin keeps this entry's contract, and the new `Arc` owns the added count.
    unsafe {
        guarded(call, |_| {
            retain(host);
            let front = Front::Fallbacks(Arc::from_raw(host.cast::<Scope>()));
            import::set(out, || Ok(export::filesystem_handle(Box::new(front))))
        })
    }
}

unsafe extern "C" fn open_device(
    host: *mut c_void,
    call: *const abi::Call,
    name: abi::Str,
    out: *mut *mut c_void,
) -> abi::Code {
    // SAFETY: the plugin keeps this entry's contract.
    unsafe {
        guarded(call, |call| {
            let device =
                Checked::wrapped(scope(host).host_for_custom_device(), call, import::text(name)?)?;
            import::set(out, || Ok(export::device_handle(Box::new(device))))
        })
    }
}

unsafe extern "C" fn new_tensor(
    host: *mut c_void,
    call: *const abi::Call,
    spec: *const abi::TensorSpec,
    storage: *const abi::Storage,
    out: *mut *const abi::Tensor,
) -> abi::Code {
    // SAFETY: the plugin keeps this entry's contract, and gives up the storage.
    unsafe {
        guarded(call, |_| {
            let storage = OwnedStorage::new(import::read(storage)?);
            let spec = TensorSpec::from_raw(spec)?;
            import::set(out, || {
                devices::new_tensor(scope(host), spec, storage).map(Tensor::into_raw)
            })
        })
    }
}

unsafe extern "C" fn extension(host: *mut c_void, name: abi::Str) -> *const c_void {
    // SAFETY: `host` is null or valid, and the name is borrowed for this call.
    match unsafe { (host.cast::<Scope>().as_ref(), import::text(name)) } {
        (Some(scope), Ok(name)) => scope.host.shared.offers.find(name),
        _ => std::ptr::null(),
    }
}
