//! Host memory that the GPU reads and writes by itself, while the host does something else.
#![allow(unsafe_code)]

use crate::driver::cuda;
use crate::stream::{Address, Current, Stream};
use plugdock_sdk::Result;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// The size of the host's chunks when it streams a file.
pub(crate) const BLOCK: usize = 4 << 20;
/// Pinning takes milliseconds and unpinning waits for the GPU, so some blocks are kept.
const KEPT_BLOCKS: usize = 4;

pub(crate) struct Pinned {
    stream: Arc<Stream>,
    start: *mut u8,
    len: usize,
}

// SAFETY: it owns its memory.
unsafe impl Send for Pinned {}

impl Pinned {
    pub(crate) fn new(stream: &Arc<Stream>, len: usize) -> Result<Self> {
        let (_current, mut start) = (stream.enter()?, std::ptr::null_mut());
        // SAFETY: the pointer is writable, and then points to `len` bytes.
        unsafe {
            cuda!(cuMemHostAlloc(&mut start, len, 0))?;
            start.cast::<u8>().write_bytes(0, len);
        }
        Ok(Self { stream: stream.clone(), start: start.cast(), len })
    }

    /// For the GPU, which may be at work on any part of it.
    pub(crate) fn pointer(&self, offset: usize) -> *mut u8 {
        self.start.wrapping_add(offset)
    }

    /// # Safety
    ///
    /// No copy that is under way touches the range.
    pub(crate) unsafe fn part(&mut self, range: Range<usize>) -> &mut [u8] {
        assert!(range.start <= range.end && range.end <= self.len);
        // SAFETY: it is inside our memory, which is initialised, and the caller vouches for the GPU.
        unsafe { std::slice::from_raw_parts_mut(self.pointer(range.start), range.len()) }
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        // SAFETY: it is ours, and after the wait no copy is under way. If that fails, the context and its work are lost.
        self.stream.release(|current| unsafe {
            current.wait().and(cuda!(cuMemFreeHost(self.start.cast())))
        });
    }
}

/// # Safety
///
/// `from` is `len` pinned bytes, which do not change until the stream has passed this point.
pub(crate) unsafe fn send(
    current: &Current,
    from: *const u8,
    to: Address,
    len: usize,
) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe { cuda!(cuMemcpyHtoDAsync_v2(to, from.cast(), len, current.stream())) }
}

/// # Safety
///
/// `to` is `len` pinned bytes, which are not touched until the stream has passed this point.
pub(crate) unsafe fn fetch(
    current: &Current,
    from: Address,
    to: *mut u8,
    len: usize,
) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe { cuda!(cuMemcpyDtoHAsync_v2(to.cast(), from, len, current.stream())) }
}

/// The pinned memory that the host borrows.
pub(crate) struct Lender {
    stream: Arc<Stream>,
    books: Mutex<Books>,
}

#[derive(Default)]
struct Books {
    lent: Vec<Range<usize>>,
    kept: Vec<Pinned>,
}

pub(crate) struct Loan {
    lender: Arc<Lender>,
    block: Option<Pinned>,
    len: usize,
}

impl Lender {
    pub(crate) fn new(stream: &Arc<Stream>) -> Arc<Self> {
        Arc::new(Self { stream: stream.clone(), books: Mutex::default() })
    }

    fn books(&self) -> MutexGuard<'_, Books> {
        self.books.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn lend(self: &Arc<Self>, _: &Current, len: usize) -> Result<Loan> {
        let kept = if len <= BLOCK { self.books().kept.pop() } else { None };
        let block = kept.map_or_else(|| Pinned::new(&self.stream, len.max(BLOCK)), Ok)?;
        self.books().lent.push(block.start.addr()..block.start.addr() + len);
        Ok(Loan { lender: self.clone(), block: Some(block), len })
    }

    pub(crate) fn has_lent(&self, bytes: &[u8]) -> bool {
        let start = bytes.as_ptr().addr();
        self.books().lent.iter().any(|lent| lent.start <= start && start + bytes.len() <= lent.end)
    }
}

impl AsMut<[u8]> for Loan {
    fn as_mut(&mut self) -> &mut [u8] {
        // SAFETY: a copy to or from a loan is waited for before its call returns.
        self.block.as_mut().map_or(&mut [], |block| unsafe { block.part(0..self.len) })
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        if let Some(block) = self.block.take().filter(|block| block.stream.process.is_current()) {
            let mut books = self.lender.books();
            books.lent.retain(|lent| lent.start != block.start.addr());
            if block.len == BLOCK && books.kept.len() < KEPT_BLOCKS {
                books.kept.push(block);
            }
        }
    }
}
