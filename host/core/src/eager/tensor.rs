//! A tensor whose type the compiler knows: making one, and reading it.

use super::{AnyTensor, Element};
use crate::devices::zeroed;
use crate::{Code, Device, File, Result, TensorSpec};
use plugdock_sdk::Call;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

/// A handle to a tensor of `T`s. It has a method for most standard ops; [`Op`](super::Op) runs any.
#[derive(Clone)]
pub struct Tensor<T: Element>(AnyTensor, PhantomData<T>);

impl<T: Element> Tensor<T> {
    pub(super) fn assume(tensor: AnyTensor) -> Self {
        Self(tensor, PhantomData)
    }

    /// A copy of `values`, in row-major order.
    pub fn new(device: &Device, shape: &[usize], values: &[T]) -> Result<Self> {
        let spec = TensorSpec::new(T::DTYPE, shape);
        AnyTensor::from_bytes(device, spec, bytemuck::cast_slice(values)).map(Self::assume)
    }

    /// One value, with no dimensions.
    pub fn scalar(device: &Device, value: T) -> Result<Self> {
        Self::new(device, &[], &[value])
    }

    /// Streams the elements from `offset` in a file: see [`AnyTensor::load`].
    pub fn load(device: &Device, shape: &[usize], file: &File, offset: u64) -> Result<Self> {
        AnyTensor::load(device, TensorSpec::new(T::DTYPE, shape), file, offset).map(Self::assume)
    }

    /// A copy on `device`, or itself if it is there already.
    pub fn to(&self, device: &Device) -> Result<Self> {
        self.0.to(device).map(Self::assume)
    }

    /// Waits for it, and gives its elements in row-major order.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let handle = self.handle()?;
        let mut raw = zeroed::<T::Raw>(handle.byte_len() / T::DTYPE.size())?;
        self.device().interface().copy_to_host(
            &Call::new(),
            handle,
            0,
            bytemuck::cast_slice_mut(&mut raw),
        )?;
        Ok(T::from_raw(raw))
    }

    /// Waits for it, and gives its only element.
    pub fn item(&self) -> Result<T> {
        if self.shape().iter().any(|size| *size != 1) {
            return Err(
                Code::InvalidArgument.because(format!("{} is not one element", self.spec()))
            );
        }
        Ok(self.to_vec()?[0])
    }
}

impl<T: Element> Deref for Tensor<T> {
    type Target = AnyTensor;

    fn deref(&self) -> &AnyTensor {
        &self.0
    }
}

impl<T: Element> From<Tensor<T>> for AnyTensor {
    fn from(tensor: Tensor<T>) -> Self {
        tensor.0
    }
}

impl<T: Element> fmt::Debug for Tensor<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
