//! Tensor handles, and the storage that a device keeps behind them.
#![allow(unsafe_code)]

use crate::{Code, DType, Error, Result, ffi};
use plugdock_abi::{self as abi, Growable};
use std::any::TypeId;
use std::ffi::c_void;
use std::fmt;
use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::atomic::AtomicU8;

/// The type and shape of a tensor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TensorSpec<'a> {
    /// The element type.
    pub dtype: DType,
    /// The dimensions; none for a scalar.
    pub shape: &'a [usize],
}

impl<'a> TensorSpec<'a> {
    /// A dense, row-major tensor of this type and shape.
    pub const fn new(dtype: DType, shape: &'a [usize]) -> Self {
        Self { dtype, shape }
    }

    /// The size of the data in bytes, or [`Code::InvalidArgument`] if no memory could hold it.
    #[inline]
    pub fn byte_len(self) -> Result<usize> {
        let (mut bytes, mut is_empty) = (self.dtype.size(), false);
        for size in self.shape {
            // Zeros are left out, so that no part of an empty tensor's shape overflows either.
            (bytes, is_empty) = (bytes.saturating_mul((*size).max(1)), is_empty | (*size == 0));
        }
        if bytes > isize::MAX as usize {
            Err(Self::overflow(self.dtype, self.shape))
        } else {
            Ok(if is_empty { 0 } else { bytes })
        }
    }

    #[cold]
    fn overflow(dtype: DType, shape: &[usize]) -> Error {
        Code::InvalidArgument.because(format!("the size of {dtype}{shape:?} overflows"))
    }

    /// The C form, which borrows the shape.
    #[inline]
    pub fn to_raw(self) -> abi::TensorSpec {
        let mut raw = abi::TensorSpec::EMPTY;
        raw.dtype = self.dtype.to_raw();
        raw.rank = self.shape.len().try_into().unwrap_or(u32::MAX);
        raw.shape = self.shape.as_ptr();
        raw
    }

    /// Reads the C form.
    ///
    /// # Safety
    ///
    /// `raw` is null or a valid `PlugdockTensorSpec`, whose shape lasts for `'a`.
    #[inline]
    pub unsafe fn from_raw(raw: *const abi::TensorSpec) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe {
            let of = |raw: &abi::TensorSpec| {
                Ok(Self::new(DType::from_raw(raw.dtype), ffi::slice(raw.shape, raw.rank as usize)?))
            };
            match ffi::whole(raw) {
                Some(raw) if raw.struct_size == size_of_val(raw) => of(raw),
                _ => of(&ffi::read_request(raw)?),
            }
        }
    }
}

impl fmt::Display for TensorSpec<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:?}", self.dtype, self.shape)
    }
}

/// A counted handle to data on a device. It keeps its device alive, and never changes once filled.
#[repr(transparent)]
pub struct Tensor(NonNull<abi::Tensor>);

// SAFETY: the handle is constant, its count is atomic, and storage is `Send + Sync`.
unsafe impl Send for Tensor {}
// SAFETY: as for `Send`.
unsafe impl Sync for Tensor {}

/// Its address marks the storage that this copy of the SDK made. It is mutable so that the linker
/// merges it with nothing.
static OUR_STORAGE: AtomicU8 = AtomicU8::new(0);

#[repr(C)]
struct Stored<T> {
    type_id: TypeId,
    value: T,
}

/// Boxes `value` so that [`Tensor::storage`] finds it.
#[inline]
pub(crate) fn store<T: Send + Sync + 'static>(value: T) -> abi::Storage {
    let mut storage = abi::Storage::EMPTY;
    storage.data = Box::into_raw(Box::new(Stored { type_id: TypeId::of::<T>(), value })).cast();
    storage.tag = OUR_STORAGE.as_ptr().cast();
    storage.release = Some(crate::export::drop_boxed::<Stored<T>>);
    storage
}

/// Reads a field that ABI 1 has. Not through a reference, which would span past the end of an older host's handle.
macro_rules! field {
    ($tensor:ident.$name:ident) => {
        // SAFETY: we hold a reference, and the handle is constant.
        unsafe { (*$tensor.as_raw()).$name }
    };
}

impl Tensor {
    /// Takes over one reference.
    ///
    /// # Safety
    ///
    /// `raw` is a handle that a host made, and the caller gives up a reference to it.
    pub unsafe fn from_raw(raw: NonNull<abi::Tensor>) -> Self {
        Self(raw)
    }

    /// The C handle, borrowed.
    pub fn as_raw(&self) -> *const abi::Tensor {
        self.0.as_ptr()
    }

    /// The C handle, with this reference.
    pub fn into_raw(self) -> *const abi::Tensor {
        std::mem::ManuallyDrop::new(self).as_raw()
    }

    /// The element type.
    #[inline]
    pub fn dtype(&self) -> DType {
        DType::from_raw(field!(self.dtype))
    }

    /// The dimensions; none for a scalar.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        // SAFETY: the shape lasts as long as the handle.
        unsafe { ffi::slice((*self.as_raw()).shape, (*self.as_raw()).rank as usize) }
            .unwrap_or_default()
    }

    /// The type and the shape.
    #[inline]
    pub fn spec(&self) -> TensorSpec<'_> {
        TensorSpec::new(self.dtype(), self.shape())
    }

    /// The size of the data in bytes.
    pub fn byte_len(&self) -> usize {
        field!(self.byte_len)
    }

    /// The full name of its device.
    pub fn device_name(&self) -> &str {
        // SAFETY: the name lasts as long as the handle.
        unsafe { ffi::text((*self.as_raw()).device) }.unwrap_or_default()
    }

    /// What its device passed to [`Context::new_tensor`](crate::Context::new_tensor), or
    /// [`Code::InvalidArgument`] if that was not a `T` of this plugin.
    #[inline]
    pub fn storage<T: 'static>(&self) -> Result<&T> {
        // SAFETY: the storage lasts as long as the handle, and changes only through `TensorMut`.
        self.stored::<T>().map(|stored| unsafe { &(*stored).value })
    }

    #[inline]
    fn stored<T: 'static>(&self) -> Result<*mut Stored<T>> {
        let (data, tag) = (field!(self.data), field!(self.tag));
        let ours = tag == OUR_STORAGE.as_ptr().cast::<c_void>();
        // SAFETY: with our tag, `data` is a `Stored`, which starts with its type.
        if ours && unsafe { *data.cast::<TypeId>() } == TypeId::of::<T>() {
            return Ok(data.cast());
        }
        Err(self.foreign())
    }

    #[cold]
    fn foreign(&self) -> Error {
        Code::InvalidArgument
            .because(format!("the tensor belongs to another device, {}", self.device_name()))
    }

    fn is_unique(&self) -> bool {
        // SAFETY: we hold a reference.
        field!(self.is_unique).is_some_and(|is_unique| unsafe { is_unique(self.as_raw()) } != 0)
    }

    /// Lends the tensor out to be filled. Fails if there is another reference to it.
    pub fn to_mut(&mut self) -> Result<TensorMut<'_>> {
        if self.is_unique() { Ok(TensorMut(self)) } else { Err(shared()) }
    }
}

fn shared() -> Error {
    Code::FailedPrecondition.because("a tensor cannot be filled once it is shared")
}

impl Clone for Tensor {
    #[inline]
    fn clone(&self) -> Self {
        if let Some(retain) = field!(self.retain) {
            // SAFETY: we hold a reference.
            unsafe { retain(self.as_raw()) };
        }
        Self(self.0)
    }
}

impl Drop for Tensor {
    #[inline]
    fn drop(&mut self) {
        if let Some(release) = field!(self.release) {
            // SAFETY: we hold a reference, and do not use it again.
            unsafe { release(self.as_raw()) };
        }
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} on {}", self.spec(), self.device_name())
    }
}

/// A tensor that is being filled. Unlike `&mut Tensor`, it cannot be swapped for another.
pub struct TensorMut<'a>(&'a mut Tensor);

impl TensorMut<'_> {
    /// As [`Tensor::storage`], to write to.
    pub fn storage_mut<T: 'static>(&mut self) -> Result<&mut T> {
        let stored = self.0.stored::<T>()?;
        // It may have been cloned through `Deref`.
        if !self.0.is_unique() {
            return Err(shared());
        }
        // SAFETY: this is the only reference to the tensor, and it is borrowed mutably.
        Ok(unsafe { &mut (*stored).value })
    }
}

impl Deref for TensorMut<'_> {
    type Target = Tensor;

    fn deref(&self) -> &Tensor {
        self.0
    }
}
