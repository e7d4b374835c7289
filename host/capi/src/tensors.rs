//! Tensors. They are dense and row-major, and never change. One may not have been computed yet, but its type, shape
//! and device are known at once.

use crate::arguments::*;
use crate::devices::NamedDevice;
use crate::errors::guarded;
use plugdock::eager::AnyTensor;
use plugdock::sdk::{Call, Tensor, abi};
use plugdock::{DType, Device, File, Result, TensorSpec};
use std::ffi::c_void;
use std::sync::Arc;

/// # Safety
///
/// The header's rules.
unsafe fn make(
    device: Option<&NamedDevice>,
    (dtype, shape, rank): (abi::DType, *const usize, usize),
    tensor: *mut *mut AnyTensor,
    make: impl FnOnce(&Device, TensorSpec) -> Result<Tensor>,
) -> abi::Code {
    // SAFETY: the caller's promise.
    guarded(|| unsafe {
        give_new(tensor, "tensor", || {
            let spec = TensorSpec::new(DType::from_raw(dtype), slice(shape, rank, "shape")?);
            AnyTensor::from_handle(make(&required(device, "device")?.device, spec)?)
        })
    })
}

/// Makes a tensor of a copy of `data`, whose `len` must be its size in bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugdock_tensor_new(
    device: Option<&NamedDevice>,
    dtype: abi::DType,
    shape: *const usize,
    rank: usize,
    data: *const c_void,
    len: usize,
    tensor: *mut *mut AnyTensor,
) -> abi::Code {
    // SAFETY: the header's rules.
    unsafe {
        make(device, (dtype, shape, rank), tensor, |device, spec| {
            device.upload(spec, slice(data.cast(), len, "data")?)
        })
    }
}

/// Is called once, on any thread.
pub type Release = Option<unsafe extern "C" fn(user: *mut c_void)>;

struct Adopted {
    bytes: &'static [u8],
    release: Release,
    user: UserData,
}

impl AsRef<[u8]> for Adopted {
    fn as_ref(&self) -> &[u8] {
        self.bytes
    }
}

impl Drop for Adopted {
    fn drop(&mut self) {
        if let Some(release) = self.release {
            // SAFETY: the caller of `plugdock_tensor_adopt` vouched for both.
            unsafe { release(self.user.0) }
        }
    }
}

/// Likewise, but without a copy if the device can use the memory as it is. `data` must not change until `release`
/// is called, which happens also after a failure.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugdock_tensor_adopt(
    device: Option<&NamedDevice>,
    dtype: abi::DType,
    shape: *const usize,
    rank: usize,
    data: *const c_void,
    len: usize,
    release: Release,
    user: *mut c_void,
    tensor: *mut *mut AnyTensor,
) -> abi::Code {
    let mut memory = Adopted { bytes: &[], release, user: UserData(user) };
    // SAFETY: the header's rules, and the bytes last until they are released.
    unsafe {
        make(device, (dtype, shape, rank), tensor, move |device, spec| {
            required(memory.release, "release")?;
            memory.bytes = slice(data.cast(), len, "data")?;
            device.adopt(spec, Arc::new(memory))
        })
    }
}

/// Streams a tensor's bytes onto a device from `offset` in a file.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugdock_tensor_load(
    device: Option<&NamedDevice>,
    dtype: abi::DType,
    shape: *const usize,
    rank: usize,
    reader: Option<&File>,
    offset: u64,
    tensor: *mut *mut AnyTensor,
) -> abi::Code {
    // SAFETY: the header's rules.
    unsafe {
        make(device, (dtype, shape, rank), tensor, |device, spec| {
            device.load(spec, required(reader, "reader")?, offset)
        })
    }
}

/// Its element type.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugdock_tensor_dtype(
    tensor: Option<&AnyTensor>,
    dtype: *mut abi::DType,
) -> abi::Code {
    // SAFETY: the header's rules.
    guarded(|| unsafe { give(dtype, "dtype", || Ok(required(tensor, "tensor")?.dtype().to_raw())) })
}

/// Its dimensions, which last as long as the handle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugdock_tensor_shape(
    tensor: Option<&AnyTensor>,
    shape: *mut *const usize,
    rank: *mut usize,
) -> abi::Code {
    guarded(|| {
        let sizes = required(tensor, "tensor")?.shape();
        // SAFETY: the header's rules.
        unsafe {
            give(shape, "shape", || Ok(sizes.as_ptr())).and(give(rank, "rank", || Ok(sizes.len())))
        }
    })
}

/// Its size in bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugdock_tensor_byte_len(
    tensor: Option<&AnyTensor>,
    len: *mut usize,
) -> abi::Code {
    // SAFETY: the header's rules.
    guarded(|| unsafe { give(len, "len", || required(tensor, "tensor")?.spec().byte_len()) })
}

/// Makes a handle to the device that holds it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugdock_tensor_device(
    tensor: Option<&AnyTensor>,
    device: *mut *mut NamedDevice,
) -> abi::Code {
    // SAFETY: the header's rules.
    guarded(|| unsafe {
        give_new(device, "device", || {
            Ok(NamedDevice::new(required(tensor, "tensor")?.device().clone()))
        })
    })
}

/// Copies it to a device. If it is there already, this is only another handle to it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugdock_tensor_to(
    tensor: Option<&AnyTensor>,
    device: Option<&NamedDevice>,
    copy: *mut *mut AnyTensor,
) -> abi::Code {
    // SAFETY: the header's rules.
    guarded(|| unsafe {
        give_new(copy, "copy", || {
            required(tensor, "tensor")?.to(&required(device, "device")?.device)
        })
    })
}

/// Waits until it is computed, and reports the error if it could not be.
#[unsafe(no_mangle)]
pub extern "C" fn plugdock_tensor_wait(tensor: Option<&AnyTensor>) -> abi::Code {
    guarded(|| required(tensor, "tensor")?.wait())
}

/// Waits likewise, and copies `len` of its bytes from `offset`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugdock_tensor_read(
    tensor: Option<&AnyTensor>,
    offset: usize,
    buffer: *mut c_void,
    len: usize,
) -> abi::Code {
    guarded(|| {
        require!(tensor);
        // SAFETY: the header's rules.
        let buffer = unsafe { cleared(buffer.cast(), len, "buffer") }?;
        tensor.device().interface().copy_to_host(&Call::new(), tensor.handle()?, offset, buffer)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn plugdock_tensor_free(tensor: Option<Box<AnyTensor>>) {
    dispose(tensor);
}
