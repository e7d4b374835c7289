//! Where tensors keep their bytes.

use bytemuck::Pod;
use plugdock_sdk::{Code, Context, HostMemory, MemoryStats, Result, Tensor, TensorSpec};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Makes the tensors of one device, and counts their bytes.
#[derive(Clone)]
pub(crate) struct Memory {
    context: Context,
    usage: Arc<Usage>,
}

#[derive(Default)]
struct Usage {
    in_use: AtomicU64,
    peak: AtomicU64,
}

pub(crate) struct Buffer(Bytes);

enum Bytes {
    /// Words, so that they are aligned for every element type.
    Owned {
        words: Vec<u64>,
        len: usize,
        usage: Arc<Usage>,
    },
    Adopted(HostMemory),
}

impl Memory {
    pub(crate) fn new(context: Context) -> Self {
        Self { context, usage: Arc::default() }
    }

    pub(crate) fn stats(&self) -> MemoryStats {
        MemoryStats::new(self.usage.in_use.load(Relaxed), self.usage.peak.load(Relaxed))
    }

    /// A tensor whose elements start as zeros, and are then given to `fill`.
    pub(crate) fn tensor<T: Pod>(
        &self,
        spec: TensorSpec,
        fill: impl FnOnce(&mut [T]) -> Result<()>,
    ) -> Result<Tensor> {
        let len = spec.byte_len()?;
        let words =
            bytemuck::allocation::try_zeroed_vec(len.div_ceil(size_of::<u64>())).map_err(|()| {
                Code::ResourceExhausted.because(format!("{len} bytes do not fit in memory"))
            })?;
        let before = self.usage.in_use.fetch_add(len as u64, Relaxed);
        self.usage.peak.fetch_max(before + len as u64, Relaxed);
        let mut buffer = Buffer(Bytes::Owned { words, len, usage: self.usage.clone() });
        if len > 0 {
            fill(bytemuck::cast_slice_mut(buffer.bytes_mut()?))?;
        }
        self.context.new_tensor(spec, buffer)
    }

    pub(crate) fn adopt(&self, spec: TensorSpec, memory: HostMemory) -> Result<Tensor> {
        if (*memory).as_ref().as_ptr().align_offset(spec.dtype.size()) != 0 {
            return Err(Code::Unimplemented.because("the memory is not aligned for its elements"));
        }
        self.context.new_tensor(spec, Buffer(Bytes::Adopted(memory)))
    }
}

impl Buffer {
    pub(crate) fn bytes(&self) -> &[u8] {
        match &self.0 {
            Bytes::Owned { words, len, .. } => &bytemuck::cast_slice(words)[..*len],
            Bytes::Adopted(memory) => (**memory).as_ref(),
        }
    }

    pub(crate) fn bytes_mut(&mut self) -> Result<&mut [u8]> {
        match &mut self.0 {
            Bytes::Owned { words, len, .. } => Ok(&mut bytemuck::cast_slice_mut(words)[..*len]),
            Bytes::Adopted(_) => {
                Err(Code::FailedPrecondition.because("adopted memory is read-only"))
            }
        }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if let Bytes::Owned { len, usage, .. } = &self.0 {
            usage.in_use.fetch_sub(*len as u64, Relaxed);
        }
    }
}

pub(crate) fn elements<T: Pod>(tensor: &Tensor) -> Result<&[T]> {
    Ok(bytemuck::cast_slice(tensor.storage::<Buffer>()?.bytes()))
}
