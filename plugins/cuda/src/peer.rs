//! Copies from one instance to another, on the same GPU or not. The host waits for neither.
//!
//! No pool is opened to another GPU: after `cuMemPoolSetAccess`, driver 590.48 is reported to drop copies into
//! the pool without a word (JuliaGPU/CUDA.jl#3112).
#![allow(unsafe_code)]

use crate::driver::cuda;
use crate::memory::Buffer;
use crate::stream::Event;
use plugdock_sdk::Result;

pub(crate) fn copy(from: &Buffer, to: &Buffer) -> Result<()> {
    let (source, target) = (&from.memory.stream, &to.memory.stream);
    let current = target.enter()?;
    current.follow(&Event::now(source)?)?;
    // SAFETY: it touches no host memory, and the handles are alive.
    unsafe {
        cuda!(cuMemcpyPeerAsync(
            to.address,
            target.context(),
            from.address,
            source.context(),
            from.len,
            current.stream()
        ))
    }?;
    // The source must not use the memory for something else before it is read.
    Event::now(target)
        .and_then(|copied| source.enter()?.follow(&copied))
        .or_else(|_| current.wait())
}
