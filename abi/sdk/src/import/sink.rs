//! Closures as C sinks.

use super::call::error;
use crate::*;
use abi::{Growable, Str};
use std::any::Any;
use std::cell::RefCell;
use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

enum Stop {
    Error(Error),
    Panic(Box<dyn Any + Send>),
}

/// Holds a receiver during a call. Its first error or panic ends the call, even if the callee ignores
/// the answer, and is what the caller sees.
pub(super) struct Sink<R> {
    state: RefCell<(R, Option<Stop>)>,
}

impl<R> Sink<R> {
    pub(super) fn new(receiver: R) -> Self {
        Self { state: RefCell::new((receiver, None)) }
    }

    fn context(&self) -> *mut c_void {
        std::ptr::from_ref(self).cast_mut().cast()
    }

    /// The result of the call that fed this sink, and the receiver.
    pub(super) fn finish(self, result: Result<()>) -> Result<R> {
        match self.state.into_inner() {
            (receiver, None) => result.map(|()| receiver),
            (_, Some(Stop::Error(error))) => Err(error),
            (_, Some(Stop::Panic(payload))) => resume_unwind(payload),
        }
    }

    /// # Safety
    ///
    /// `context` came from a sink of this type that is alive, on this thread.
    unsafe fn receive(context: *mut c_void, body: impl FnOnce(&mut R) -> Result<()>) -> abi::Code {
        // SAFETY: the caller's promise.
        let Ok(mut state) = unsafe { &*context.cast::<Self>() }.state.try_borrow_mut() else {
            return abi::INTERNAL;
        };
        let (receiver, stop) = &mut *state;
        if stop.is_none() {
            *stop = match catch_unwind(AssertUnwindSafe(|| body(receiver))) {
                Ok(result) => result.err().map(Stop::Error),
                Err(payload) => Some(Stop::Panic(payload)),
            };
        }
        match stop {
            None => abi::OK,
            Some(Stop::Error(error)) => error.code().to_raw(),
            Some(Stop::Panic(_)) => abi::INTERNAL,
        }
    }
}

/// Gives `Sink<$receiver>` a method `raw`, which makes the C sink.
macro_rules! sinks {
    ($($raw:ident for $receiver:ty: |$this:ident $(, $argument:ident: $type:ty)*| $body:block)*) => {$(
        impl Sink<$receiver> {
            pub(super) fn raw(&self) -> abi::$raw {
                unsafe extern "C" fn emit(context: *mut c_void, $($argument: $type),*) -> abi::Code {
                    // SAFETY: a callee uses a sink only during its call and on its thread, and lends
                    // what it emits until the sink returns.
                    unsafe { Sink::<$receiver>::receive(context, |$this| $body) }
                }
                let mut raw = abi::$raw::EMPTY;
                raw.context = self.context();
                raw.emit = Some(emit);
                raw
            }
        }
    )*};
}

sinks! {
    TextSink for Vec<u8>: |text, emitted: Str| {
        *text = ffi::bytes(emitted)?.to_vec();
        Ok(())
    }
    EntrySink for &mut Entries<'_>: |entries, name: Str, metadata: *const abi::Metadata| {
        entries.emit(ffi::bytes(name)?, &Metadata::from_raw(ffi::read(metadata)?)?)
    }
    FailureSink for &mut Failures<'_>: |failures, path: Str, code: abi::Code, os_error: i32, message: Str| {
        failures(Path::new(ffi::bytes(path)?), error(code, os_error, message))
    }
    CounterSink for &mut Counters<'_>: |counters, name: Str, value: u64| {
        counters(ffi::text(name)?, value)
    }
    PropertySink for &mut Properties<'_>: |properties, name: Str, value: Str| {
        properties(ffi::text(name)?, ffi::text(value)?)
    }
    OpSink for &mut OpList<'_>: |ops, name: Str, dtypes: *const abi::DType, count: usize| {
        ops(ffi::text(name)?, ffi::slice(dtypes.cast(), count)?)
    }
    DeviceSink for Vec<DeviceInfo>: |devices, info: *const abi::DeviceInfo| {
        let info = ffi::read(info)?;
        let memory = Some(info.memory).filter(|bytes| *bytes != 0);
        devices.push(DeviceInfo::new(ffi::text(info.description)?).with_memory(memory));
        Ok(())
    }
}
