//! DLPack 1, as dlpack.h and Python's array API define it. Only host memory crosses.
#![allow(unsafe_code)]

use crate::calls::on_device;
use plugdock::eager::AnyTensor;
use plugdock::sdk::{Call, HostMemory};
use plugdock::{Code, DType, Device, TensorSpec};
use pyo3::exceptions::PyBufferError;
use pyo3::ffi;
use pyo3::prelude::*;
use std::ffi::{CStr, c_void};
use std::sync::Arc;

pub(crate) const CPU: i32 = 1;
/// Pinned by CUDA.
const CUDA_HOST: i32 = 3;
const READ_ONLY: u64 = 1;
const IS_COPIED: u64 = 2;
const MAX_RANK: usize = 64;
/// What dlpack.h asks of `data`. TensorFlow relies on it, and aborts otherwise.
const ALIGNMENT: usize = 256;

#[repr(C)]
struct DlTensor {
    data: *mut u8,
    device: [i32; 2],
    rank: i32,
    code: u8,
    bits: u8,
    lanes: u16,
    shape: *const i64,
    /// In elements. Null for a dense, row-major tensor.
    strides: *const i64,
    byte_offset: u64,
}

#[repr(C)]
struct Legacy {
    tensor: DlTensor,
    owner: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Self)>,
}

#[repr(C)]
struct Versioned {
    version: [u32; 2],
    owner: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Self)>,
    flags: u64,
    tensor: DlTensor,
}

trait Managed: Sized + 'static {
    /// The name of its capsule, and what the consumer changes that to.
    const NAMES: [&CStr; 2];

    fn new(tensor: DlTensor, flags: u64, owner: *mut c_void) -> Self;
    /// None if it has a version that we do not know.
    fn tensor(&self) -> Option<&DlTensor>;
    fn owner(&self) -> *mut c_void;
    fn deleter(&self) -> Option<unsafe extern "C" fn(*mut Self)>;
}

impl Managed for Legacy {
    const NAMES: [&CStr; 2] = [c"dltensor", c"used_dltensor"];

    fn new(tensor: DlTensor, _: u64, owner: *mut c_void) -> Self {
        Self { tensor, owner, deleter: Some(delete::<Self>) }
    }

    fn tensor(&self) -> Option<&DlTensor> {
        Some(&self.tensor)
    }

    fn owner(&self) -> *mut c_void {
        self.owner
    }

    fn deleter(&self) -> Option<unsafe extern "C" fn(*mut Self)> {
        self.deleter
    }
}

impl Managed for Versioned {
    const NAMES: [&CStr; 2] = [c"dltensor_versioned", c"used_dltensor_versioned"];

    fn new(tensor: DlTensor, flags: u64, owner: *mut c_void) -> Self {
        Self { version: [1, 0], owner, deleter: Some(delete::<Self>), flags, tensor }
    }

    fn tensor(&self) -> Option<&DlTensor> {
        (self.version[0] == 1).then_some(&self.tensor)
    }

    fn owner(&self) -> *mut c_void {
        self.owner
    }

    fn deleter(&self) -> Option<unsafe extern "C" fn(*mut Self)> {
        self.deleter
    }
}

/// What an exported tensor points to.
struct Owner {
    lent: Option<HostMemory>,
    /// The elements start at the first place in it that has the `ALIGNMENT`.
    copy: Vec<u8>,
    shape: Vec<i64>,
    strides: Vec<i64>,
}

unsafe extern "C" fn delete<M: Managed>(managed: *mut M) {
    // SAFETY: `capsule` boxed both, and the consumer calls this once.
    unsafe { drop(Box::from_raw(Box::from_raw(managed).owner().cast::<Owner>())) }
}

unsafe extern "C" fn delete_if_unused<M: Managed>(capsule: *mut ffi::PyObject) {
    // SAFETY: a capsule that still has its first name owns its tensor. Neither call sets an exception.
    unsafe {
        if ffi::PyCapsule_IsValid(capsule, M::NAMES[0].as_ptr()) != 0 {
            delete::<M>(ffi::PyCapsule_GetPointer(capsule, M::NAMES[0].as_ptr()).cast());
        }
    }
}

fn aligned(bytes: &mut [u8]) -> &mut [u8] {
    let padding = bytes.as_ptr().addr().wrapping_neg() % ALIGNMENT;
    &mut bytes[padding..]
}

fn dense_strides(shape: &[i64]) -> Vec<i64> {
    let from_end = shape.iter().rev().scan(1i64, |stride, size| {
        Some(std::mem::replace(stride, stride.saturating_mul(*size.max(&1))))
    });
    from_end.collect::<Vec<_>>().into_iter().rev().collect()
}

fn capsule<'py, M: Managed>(
    py: Python<'py>,
    mut owner: Box<Owner>,
    dtype: DType,
) -> PyResult<Bound<'py, PyAny>> {
    let (data, flags) = match &owner.lent {
        Some(memory) => ((**memory).as_ref().as_ptr().cast_mut(), READ_ONLY),
        None => (aligned(&mut owner.copy).as_mut_ptr(), IS_COPIED),
    };
    let [code, bits, low, high] = dtype.to_raw().to_le_bytes();
    let (rank, lanes) = (owner.shape.len() as i32, u16::from_le_bytes([low, high]));
    let (shape, strides) = (owner.shape.as_ptr(), owner.strides.as_ptr());
    let tensor = DlTensor {
        data,
        device: [CPU, 0],
        rank,
        code,
        bits,
        lanes,
        shape,
        strides,
        byte_offset: 0,
    };
    let managed = Box::into_raw(Box::new(M::new(tensor, flags, Box::into_raw(owner).cast())));
    // SAFETY: the name is static, and the capsule takes over the tensor unless it cannot be made.
    unsafe {
        let capsule =
            ffi::PyCapsule_New(managed.cast(), M::NAMES[0].as_ptr(), Some(delete_if_unused::<M>));
        Bound::from_owned_ptr_or_err(py, capsule).inspect_err(|_| delete(managed))
    }
}

/// A consumer from before version 1 cannot be told not to write, and so gets a copy.
pub(crate) fn export<'py>(
    py: Python<'py>,
    tensor: &AnyTensor,
    is_versioned: bool,
    copy: Option<bool>,
) -> PyResult<Bound<'py, PyAny>> {
    let lent = if is_versioned && copy != Some(true) {
        on_device(py, || crate::buffers::lent(tensor))?
    } else {
        None
    };
    let mut bytes = Vec::new();
    if lent.is_none() {
        if copy == Some(false) {
            return Err(PyBufferError::new_err(
                "only a copy can be exported: the tensor is not in host memory, or the consumer is from before DLPack 1",
            ));
        }
        on_device(py, || {
            let len = tensor.spec().byte_len()?;
            bytes = bytemuck::allocation::try_zeroed_vec(len.saturating_add(ALIGNMENT)).map_err(
                |()| Code::ResourceExhausted.because(format!("no room for {len} bytes")),
            )?;
            tensor.device().interface().copy_to_host(
                &Call::new(),
                tensor.handle()?,
                0,
                &mut aligned(&mut bytes)[..len],
            )
        })?;
    }
    let shape: Vec<_> = tensor.shape().iter().map(|size| *size as i64).collect();
    let owner = Box::new(Owner { lent, copy: bytes, strides: dense_strides(&shape), shape });
    if is_versioned {
        capsule::<Versioned>(py, owner, tensor.dtype())
    } else {
        capsule::<Legacy>(py, owner, tensor.dtype())
    }
}

/// Another library's tensor, which is ours to delete.
struct Imported<M: Managed>(*mut M, &'static [u8]);

// SAFETY: DLPack lets any thread call the deleter, and the bytes are only read.
unsafe impl<M: Managed> Send for Imported<M> {}
// SAFETY: as for `Send`.
unsafe impl<M: Managed> Sync for Imported<M> {}

impl<M: Managed> AsRef<[u8]> for Imported<M> {
    fn as_ref(&self) -> &[u8] {
        self.1
    }
}

impl<M: Managed> Drop for Imported<M> {
    fn drop(&mut self) {
        // NumPy's deleter asks for the GIL.
        crate::ending::guard_this_thread();
        // SAFETY: it is ours, and its bytes are no longer borrowed.
        unsafe { (*self.0).deleter().map(|deleter| deleter(self.0)) };
    }
}

pub(crate) fn import(capsule: &Bound<PyAny>, device: &Device) -> PyResult<AnyTensor> {
    // SAFETY: it takes any object.
    let is = |name: &CStr| unsafe { ffi::PyCapsule_IsValid(capsule.as_ptr(), name.as_ptr()) != 0 };
    // SAFETY: a capsule of that name holds such a tensor.
    unsafe {
        match (is(Versioned::NAMES[0]), is(Legacy::NAMES[0])) {
            (true, _) => take::<Versioned>(capsule, device),
            (_, true) => take::<Legacy>(capsule, device),
            _ => Err(PyBufferError::new_err("it is no DLPack capsule, or one that has been used")),
        }
    }
}

/// # Safety
///
/// The capsule holds an `M` that keeps DLPack's rules.
unsafe fn take<M: Managed>(capsule: &Bound<PyAny>, device: &Device) -> PyResult<AnyTensor> {
    let refuse = |reason: &'static str| PyBufferError::new_err(reason);
    // SAFETY: the caller's promise. The new name makes it ours.
    let (mut imported, tensor) = unsafe {
        let managed = ffi::PyCapsule_GetPointer(capsule.as_ptr(), M::NAMES[0].as_ptr()).cast::<M>();
        ffi::PyCapsule_SetName(capsule.as_ptr(), M::NAMES[1].as_ptr());
        (Imported(managed, &[]), (*managed).tensor())
    };
    let tensor = tensor.ok_or_else(|| refuse("its version of DLPack is not 1"))?;
    if ![CPU, CUDA_HOST].contains(&tensor.device[0]) {
        return Err(refuse("it is not in host memory"));
    }
    let [low, high] = tensor.lanes.to_le_bytes();
    let dtype = DType::from_raw(u32::from_le_bytes([tensor.code, tensor.bits, low, high]));
    let rank = usize::try_from(tensor.rank)
        .ok()
        .filter(|rank| *rank <= MAX_RANK && dtype.name().is_some());
    let rank = rank.ok_or_else(|| {
        refuse("its element type is none of ours, or it has more than 64 dimensions")
    })?;
    let numbers = |start: *const i64| {
        // SAFETY: each that is not null has `rank` numbers.
        (rank > 0 && !start.is_null()).then(|| unsafe { std::slice::from_raw_parts(start, rank) })
    };
    let sizes = numbers(tensor.shape).unwrap_or_default();
    let shape: Vec<_> = sizes.iter().map(|size| *size as usize).collect();
    let spec = TensorSpec::new(dtype, &shape);
    let len = spec.byte_len().map_err(|_| refuse("its size overflows"))?;
    if len > 0 {
        let mut strides =
            numbers(tensor.strides).into_iter().flatten().zip(dense_strides(sizes)).zip(sizes);
        if strides.any(|((given, dense), size)| *size > 1 && *given != dense) {
            return Err(refuse("it is not contiguous; Host.tensor makes a copy that is"));
        }
        if tensor.data.is_null() {
            return Err(refuse("it has no data"));
        }
        // SAFETY: it is dense, so that is its memory, which lasts until `imported` is dropped.
        imported.1 = unsafe {
            std::slice::from_raw_parts(tensor.data.add(tensor.byte_offset as usize), len)
        };
    }
    on_device(capsule.py(), || AnyTensor::adopt(device, spec, Arc::new(imported)))
}
