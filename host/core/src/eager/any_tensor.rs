//! A tensor whose type is known only at run time.

use super::promise::Promise;
use super::{Element, Tensor, scope};
use crate::devices::{Results, device_of};
use crate::{Code, DType, Device, File, Result, TensorSpec, sdk};
use plugdock_sdk::Call;
use smallvec::smallvec;
use std::fmt;
use std::sync::Arc;

/// A handle to a tensor of any type, which may not have been computed yet. Its type, shape and device
/// are known at once. Clones share the data, which never changes.
#[derive(Clone)]
pub struct AnyTensor(State);

/// Tells tensors apart for as long as they last: see [`AnyTensor::id`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TensorId(usize);

#[derive(Clone)]
enum State {
    /// Made by this copy of the host library.
    Ready(sdk::Tensor),
    Pending(Arc<Promise>),
}

impl AnyTensor {
    /// A copy of `bytes`: dense, row-major, and in this machine's byte order.
    pub fn from_bytes(device: &Device, spec: TensorSpec, bytes: &[u8]) -> Result<Self> {
        device.upload(spec, bytes).map(Self::ready)
    }

    /// As [`AnyTensor::from_bytes`], but without a copy if the device can use the memory as it is.
    pub fn adopt(device: &Device, spec: TensorSpec, memory: sdk::HostMemory) -> Result<Self> {
        device.adopt(spec, memory).map(Self::ready)
    }

    /// Streams the bytes from `offset` in a file. One chunk is read while the one before it is copied, so the
    /// host holds 8 MiB at most.
    pub fn load(device: &Device, spec: TensorSpec, file: &File, offset: u64) -> Result<Self> {
        device.load(spec, file, offset).map(Self::ready)
    }

    /// Takes a tensor that was made through [`Device::interface`].
    pub fn from_handle(handle: sdk::Tensor) -> Result<Self> {
        device_of(&handle).map(drop).map(|()| Self::ready(handle))
    }

    pub(super) fn ready(handle: sdk::Tensor) -> Self {
        Self(State::Ready(handle))
    }

    pub(super) fn pending(promise: Arc<Promise>) -> Self {
        Self(State::Pending(promise))
    }

    /// The device's own tensor, once the executor has made it; or the error that it depends on.
    #[inline]
    pub fn handle(&self) -> Result<&sdk::Tensor> {
        match &self.0 {
            State::Ready(handle) => Ok(handle),
            State::Pending(promise) => promise.wait(),
        }
    }

    /// The type and the shape.
    #[inline]
    pub fn spec(&self) -> TensorSpec<'_> {
        match &self.0 {
            State::Ready(handle) => handle.spec(),
            State::Pending(promise) => TensorSpec::new(promise.dtype, &promise.shape),
        }
    }

    /// The element type.
    #[inline]
    pub fn dtype(&self) -> DType {
        match &self.0 {
            State::Ready(handle) => handle.dtype(),
            State::Pending(promise) => promise.dtype,
        }
    }

    /// The dimensions; none for a scalar.
    pub fn shape(&self) -> &[usize] {
        self.spec().shape
    }

    /// The device that holds it, or will.
    #[inline]
    pub fn device(&self) -> &Device {
        match &self.0 {
            State::Ready(handle) => device_of(handle).expect("it was checked when it was taken"),
            State::Pending(promise) => &promise.device,
        }
    }

    /// The same for its clones, and for no other tensor while one of them lasts.
    #[doc(hidden)]
    pub fn id(&self) -> TensorId {
        TensorId(match &self.0 {
            State::Ready(handle) => handle.as_raw().addr(),
            State::Pending(promise) => Arc::as_ptr(promise).addr(),
        })
    }

    /// Waits for it, and gives the same data under another id. Recorders take that for a copy.
    #[doc(hidden)]
    pub fn alias(&self) -> Self {
        self.recorded(self.rewrapped())
    }

    fn rewrapped(&self) -> Self {
        let promise = Promise::new(self.dtype(), self.shape().into(), self.device().clone());
        promise.keep(self.handle().cloned());
        Self::pending(Arc::new(promise))
    }

    #[inline]
    pub(super) fn holds(&self, handle: &sdk::Tensor) -> bool {
        matches!(&self.0, State::Ready(own) if own.as_raw() == handle.as_raw())
    }

    /// With an id that no other tensor of the same handle has.
    #[cold]
    pub(super) fn apart(self) -> Self {
        if matches!(self.0, State::Ready(_)) { self.rewrapped() } else { self }
    }

    fn recorded(&self, copy: Self) -> Self {
        let recorders = scope::recorders();
        let copy = if recorders.is_empty() { copy } else { copy.apart() };
        recorders.iter().for_each(|recorder| recorder.copied(self, &copy));
        copy
    }

    /// Whether an executor has yet to run the op that makes it.
    pub fn is_pending(&self) -> bool {
        matches!(&self.0, State::Pending(promise) if !promise.is_kept())
    }

    /// Waits until it is computed, and reports the error if it could not be.
    pub fn wait(&self) -> Result<()> {
        self.device().interface().wait(&Call::new(), Some(self.handle()?))
    }

    /// The same tensor with its type known to the compiler, or an error if it has another.
    pub fn typed<T: Element>(self) -> Result<Tensor<T>> {
        if self.dtype() == T::DTYPE {
            return Ok(Tensor::assume(self));
        }
        Err(Code::InvalidArgument.because(format!(
            "the tensor is {}, not {}",
            self.spec(),
            T::DTYPE
        )))
    }

    /// A copy on `device`, or itself if it is there already.
    pub fn to(&self, device: &Device) -> Result<Self> {
        if self.device() == device {
            return Ok(self.clone());
        }
        self.copy_to(device).map(|copy| self.recorded(copy))
    }

    fn copy_to(&self, device: &Device) -> Result<Self> {
        let Some(executor) = scope::queue_for(device)? else {
            return device.copy(self.handle()?).map(Self::ready);
        };
        let (source, target) = (self.clone(), device.clone());
        let work =
            move || -> Result<Results> { Ok(smallvec![Some(target.copy(source.handle()?)?)]) };
        Ok(executor.submit(device, smallvec![(self.dtype(), self.shape().into())], work)?.remove(0))
    }

    /// Waits for it, and gives its bytes: dense, row-major, and in this machine's byte order.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        self.device().download(self.handle()?)
    }

    /// What its device says of it, for people.
    pub fn summarize(&self) -> Result<String> {
        self.device().interface().summarize(&Call::new(), self.handle()?)
    }

    /// One tensor of a custom device, from one tensor of each device that it wraps.
    pub fn pack(device: &Device, parts: &[&Self]) -> Result<Self> {
        let parts = parts.iter().map(|part| part.handle().cloned()).collect::<Result<Vec<_>>>()?;
        device.interface().pack(&Call::new(), &parts).map(Self::ready)
    }
}

impl fmt::Debug for AnyTensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} on {}", self.spec(), self.device().name().short())
    }
}
