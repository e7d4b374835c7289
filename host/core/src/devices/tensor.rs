//! The counted handles behind [`Tensor`].
#![allow(unsafe_code)]

use super::{Checked, Device};
use crate::scope::Scope;
use crate::{Code, DType, Error, Result, Tensor, TensorSpec};
use plugdock_sdk::abi::{self, Growable};
use smallvec::SmallVec;
use std::mem::ManuallyDrop;
use std::ptr::NonNull;
use std::sync::Weak;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

pub(crate) const MAX_RANK: usize = 64;

/// A device's hold on a tensor's data, released on drop.
pub(crate) struct OwnedStorage(abi::Storage);

impl OwnedStorage {
    /// # Safety
    ///
    /// The caller owns the storage, and gives it up.
    pub(crate) unsafe fn new(storage: abi::Storage) -> Self {
        Self(storage)
    }
}

impl Drop for OwnedStorage {
    fn drop(&mut self) {
        if let Some(release) = self.0.release {
            // SAFETY: the storage is ours. Its device is alive, or is itself in the call that gave it.
            unsafe { release(self.0.data) };
        }
    }
}

/// Lives in a `Box`, and is passed around as a pointer to its first field.
#[repr(C)]
struct Handle {
    raw: abi::Tensor,
    /// Not an `Arc`'s, which takes two locked instructions to free what has one holder.
    holders: AtomicUsize,
    shape: SmallVec<[usize; 4]>,
    /// From `allocate` until its first use. Any other tensor may share its memory with something.
    is_fillable: AtomicBool,
    // Dropped before the device.
    storage: OwnedStorage,
    device: Device,
}

// SAFETY: a handle is constant, and any thread may release storage.
unsafe impl Send for Handle {}
// SAFETY: as for `Send`.
unsafe impl Sync for Handle {}

/// Read from one place, so that it has one address and tells our handles from another host library's.
static RELEASE: unsafe extern "C" fn(*const abi::Tensor) = release;

/// The size in bytes of a tensor that may exist.
#[inline(always)]
pub(crate) fn checked_len(spec: TensorSpec) -> Result<usize> {
    if spec.dtype.name().is_none() || spec.shape.len() > MAX_RANK {
        return Err(impossible(spec.dtype, spec.shape.len()));
    }
    spec.byte_len()
}

#[cold]
fn impossible(dtype: DType, rank: usize) -> Error {
    Code::InvalidArgument.because(match dtype.name() {
        None => format!("{dtype} is not a type that this host knows"),
        Some(_) => format!("a tensor has at most {MAX_RANK} dimensions, not {rank}"),
    })
}

#[inline(always)]
pub(crate) fn new_tensor(scope: &Scope, spec: TensorSpec, storage: OwnedStorage) -> Result<Tensor> {
    let byte_len = checked_len(spec)?;
    let Some(device) = scope.device.get().and_then(Weak::upgrade) else {
        return Err(Code::FailedPrecondition
            .because("tensors can be made only between a device's `create` and `destroy`"));
    };
    // Built in place: copying what was only just written stalls the processor.
    let handle = Box::into_raw(Box::<Handle>::new_uninit()).cast::<Handle>();
    // SAFETY: nobody else has the handle yet, and it never moves again. `into_raw` is not null.
    unsafe {
        handle.write(Handle {
            raw: abi::Tensor::EMPTY,
            holders: 1.into(),
            shape: SmallVec::new(),
            is_fillable: false.into(),
            storage,
            device: Device(Checked(device)),
        });
        let Handle { raw, shape, storage, device, .. } = &mut *handle;
        shape.extend(spec.shape.iter().copied());
        (raw.dtype, raw.rank, raw.shape, raw.byte_len) =
            (spec.dtype.to_raw(), shape.len() as u32, shape.as_ptr(), byte_len);
        (raw.device, raw.data, raw.tag) =
            (abi::Str::new(device.0.0.full_name.as_bytes()), storage.0.data, storage.0.tag);
        raw.retain = Some(retain);
        raw.release = Some(RELEASE);
        raw.is_unique = Some(is_unique);
        Ok(Tensor::from_raw(NonNull::new_unchecked(handle.cast())))
    }
}

#[inline]
pub(crate) fn device_of(tensor: &Tensor) -> Result<&Device> {
    handle_of(tensor).map(|handle| &handle.device).ok_or_else(|| {
        Code::InvalidArgument.because("the tensor comes from another copy of the host library")
    })
}

pub(super) fn is_alone(tensor: &Tensor) -> bool {
    // SAFETY: we hold a reference to one of our handles.
    handle_of(tensor).is_some() && unsafe { is_unique(tensor.as_raw()) } != 0
}

pub(super) fn is_fillable(tensor: &Tensor) -> bool {
    handle_of(tensor).is_some_and(|handle| handle.is_fillable.load(Ordering::Relaxed))
}

pub(super) fn set_fillable(tensor: &Tensor, fillable: bool) {
    // Reading first keeps threads that share an input from contending for it.
    if let Some(handle) = handle_of(tensor).filter(|_| is_fillable(tensor) != fillable) {
        handle.is_fillable.store(fillable, Ordering::Relaxed);
    }
}

/// `None` if another copy of the host library made the tensor.
fn handle_of(tensor: &Tensor) -> Option<&Handle> {
    // SAFETY: we hold a reference, and a handle with our `release` is a `Handle`.
    unsafe {
        let is_ours = (*tensor.as_raw())
            .release
            .is_some_and(|release| std::ptr::fn_addr_eq(release, RELEASE));
        is_ours.then(|| &*tensor.as_raw().cast::<Handle>())
    }
}

/// Puts two tensors side by side without counting them again, which would take four locked instructions.
#[inline(always)]
pub(crate) fn with_pair<T>(a: &Tensor, b: &Tensor, work: impl FnOnce(&[Tensor]) -> T) -> T {
    // SAFETY: the copies are only lent while both originals are borrowed, and are never dropped.
    let pair = ManuallyDrop::new(unsafe { [std::ptr::read(a), std::ptr::read(b)] });
    work(&*pair)
}

/// # Safety
///
/// The caller holds a reference to one of our handles.
unsafe fn holders<'a>(tensor: *const abi::Tensor) -> &'a AtomicUsize {
    // SAFETY: the caller's promise.
    unsafe { &(*tensor.cast::<Handle>()).holders }
}

unsafe extern "C" fn retain(tensor: *const abi::Tensor) {
    // SAFETY: the entry's contract. No process lives long enough to overflow 64 bits.
    unsafe { holders(tensor) }.fetch_add(1, Ordering::Relaxed);
}

unsafe extern "C" fn release(tensor: *const abi::Tensor) {
    // SAFETY: the caller gives up a reference to one of our handles. Nobody can add one to a handle that has no other.
    unsafe {
        if is_unique(tensor) != 0 || holders(tensor).fetch_sub(1, Ordering::AcqRel) == 1 {
            drop(Box::from_raw(tensor.cast::<Handle>().cast_mut()));
        }
    }
}

unsafe extern "C" fn is_unique(tensor: *const abi::Tensor) -> u32 {
    // What the last other holder did must be over before the caller writes or frees.
    // SAFETY: the entry's contract.
    (unsafe { holders(tensor) }.load(Ordering::Acquire) == 1).into()
}
