//! The `OrtEpFactory`, which makes a provider for each session.

use super::api::{Api, Object, VERSION, call, owned};
use super::provider::{self, NAME, Unused};
use crate::target::Target;
use plugdock::{Code, Result};
use std::ffi::{CStr, c_char, c_int};
use std::ptr::null;
use std::sync::Arc;

/// Finds the target that a session names.
type Find = fn(&str) -> Result<Arc<Target>>;
type Text = unsafe extern "C" fn(Object) -> *const c_char;

/// ONNX Runtime puts this prefix before a provider's options.
const DEVICE_OPTION: &CStr = c"ep.plugdock.device";
const CPU_HARDWARE: c_int = 0;

#[repr(C)]
struct Factory {
    version: u32,
    name: Text,
    vendor: Text,
    supported_devices: unsafe extern "C" fn(
        &Factory,
        *const Object,
        usize,
        *mut Object,
        usize,
        *mut usize,
    ) -> Object,
    create_provider: unsafe extern "C" fn(
        &Factory,
        Object,
        Object,
        usize,
        Object,
        Object,
        *mut Object,
    ) -> Object,
    release_provider: unsafe extern "C" fn(Object, Object),
    vendor_id: extern "C" fn(Object) -> u32,
    release_number: Text,
    validate_compiled_model: Unused<1>,
    create_allocator: unsafe extern "C" fn(Object, Object, Object, *mut Object) -> Object,
    release_allocator: extern "C" fn(Object, Object),
    create_data_transfer: unsafe extern "C" fn(Object, *mut Object) -> Object,
    is_stream_aware: extern "C" fn(Object) -> bool,
    create_stream: unsafe extern "C" fn(Object, Object, Object, *mut Object) -> Object,
    later: Unused<64>,
    api: Api,
    find: Find,
}

/// The body of `CreateEpFactories`.
///
/// # Safety
///
/// The arguments after the first are those that ONNX Runtime gave that.
pub unsafe fn create_factories(
    find: Find,
    base: Object,
    factories: *mut Object,
    room: usize,
    count: *mut usize,
) -> Object {
    // SAFETY: the caller's promise.
    unsafe {
        let Some(api) = Api::new(base, VERSION).filter(|_| room > 0) else {
            let too_old =
                || Err(Code::FailedPrecondition.because("it needs ONNX Runtime 1.24 or later"));
            return Api::new(base, 1).map_or(null(), |oldest| oldest.answer(too_old));
        };
        let factory = Factory {
            version: VERSION,
            name: provider::name,
            vendor: provider::name,
            supported_devices,
            create_provider,
            release_provider,
            vendor_id,
            release_number,
            validate_compiled_model: [None],
            create_allocator: make_nothing,
            release_allocator: release_nothing,
            create_data_transfer: transfer_nothing,
            is_stream_aware,
            create_stream: make_nothing,
            later: [None; _],
            api,
            find,
        };
        factories.write(Box::into_raw(Box::new(factory)).cast());
        count.write(1);
    }
    null()
}

/// The body of `ReleaseEpFactory`.
///
/// # Safety
///
/// `factory` is from `create_factories`, and is not used again.
pub unsafe fn release_factory(factory: Object) -> Object {
    // SAFETY: the caller's promise.
    drop(unsafe { Box::from_raw(factory.cast::<Factory>().cast_mut()) });
    null()
}

/// It offers itself for the processor, since it takes and gives tensors in host memory whatever the device.
unsafe extern "C" fn supported_devices(
    factory: &Factory,
    hardware: *const Object,
    len: usize,
    offers: *mut Object,
    room: usize,
    count: *mut usize,
) -> Object {
    let (api, this) = (factory.api, std::ptr::from_ref(factory).cast());
    // SAFETY: the lists have these lengths. The functions are `HardwareDevice_Type` and `CreateEpDevice`.
    api.answer(|| unsafe {
        let mut all = (0..len).map(|index| hardware.add(index).read());
        let processor = all.find(|hardware| call!(api, 307, fn(*hardware => Object) -> c_int) == CPU_HARDWARE);
        count.write(0);
        if let Some(processor) = processor.filter(|_| room > 0) {
            api.check(call!(api.for_providers(), 0, fn(this => Object, processor => Object, null() => Object, null() => Object, offers => *mut Object) -> Object))?;
            count.write(1);
        }
        Ok(())
    })
}

unsafe extern "C" fn create_provider(
    factory: &Factory,
    _: Object,
    _: Object,
    _: usize,
    options: Object,
    _: Object,
    made: *mut Object,
) -> Object {
    let (api, key) = (factory.api, DEVICE_OPTION.as_ptr());
    // SAFETY: that is `GetSessionConfigEntry`, which without a buffer tells the size that it needs, with the NUL.
    api.answer(|| unsafe {
        let entry = |buffer, size| call!(api, 238, fn(options => Object, key => *const c_char, buffer => *mut c_char, size => *mut usize) -> Object);
        let size = api.written(|size| entry(std::ptr::null_mut(), size));
        let mut size = size.map_err(|_| {
            Code::InvalidArgument.because(format!("give the provider {NAME:?} the option `device`, such as cpu:0"))
        })?;
        let mut name = vec![0; size + 1];
        api.check(entry(name.as_mut_ptr(), &raw mut size))?;
        made.write(provider::new(api, (factory.find)(&owned(name.as_ptr()))?));
        Ok(())
    })
}

unsafe extern "C" fn release_provider(_: Object, made: Object) {
    // SAFETY: ONNX Runtime gives back what `create_provider` made.
    unsafe { provider::release(made) }
}

extern "C" fn vendor_id(_: Object) -> u32 {
    0
}

extern "C" fn release_number(_: Object) -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

extern "C" fn is_stream_aware(_: Object) -> bool {
    false
}

unsafe extern "C" fn make_nothing(
    factory: Object,
    _: Object,
    _: Object,
    made: *mut Object,
) -> Object {
    // SAFETY: the same promise.
    unsafe { transfer_nothing(factory, made) }
}

unsafe extern "C" fn transfer_nothing(_: Object, made: *mut Object) -> Object {
    // SAFETY: ONNX Runtime gives a place for the result.
    unsafe { made.write(null()) };
    null()
}

extern "C" fn release_nothing(_: Object, _: Object) {}
