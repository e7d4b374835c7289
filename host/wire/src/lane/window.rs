//! A lane's shared memory.
//!
//! The other process can change it at any time. So a host only ever copies to and from it, and trusts no
//! number in it.
#![allow(unsafe_code)]

use crate::sys;
use memmap2::{MmapOptions, MmapRaw};
use std::io;
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicU64, Ordering::*};
use std::time::{Duration, Instant};

/// The most bulk data in one request. Pages take memory only once they are used.
pub(crate) const WINDOW: usize = 8 << 20;
const HEADER: usize = 4096;
const LAST: u64 = 1 << 63;
const STALL: Duration = Duration::from_micros(300);

#[repr(C)]
struct Header {
    is_cancelled: AtomicU64,
    progress: AtomicU64,
    ready: AtomicU64,
}

pub(crate) struct Window(MmapRaw);

impl Window {
    pub(super) fn create() -> io::Result<(Self, OwnedFd)> {
        let file = sys::sealed_memory(HEADER + WINDOW)?;
        Ok((Self::open(&file)?, file))
    }

    pub(super) fn open(file: &OwnedFd) -> io::Result<Self> {
        // Touching a page past the end of a file raises SIGBUS.
        if !sys::is_sealed_at(file, HEADER + WINDOW)? {
            return Err(io::Error::other("the window is not sealed at its size"));
        }
        MmapOptions::new().len(HEADER + WINDOW).map_raw(file).map(Self)
    }

    fn header(&self) -> &Header {
        // SAFETY: the mapping is aligned and large enough, and any bits make atomics.
        unsafe { &*self.0.as_ptr().cast() }
    }

    fn span(&self, offset: usize, len: usize) -> *mut u8 {
        assert!(offset <= WINDOW && len <= WINDOW - offset, "outside the window");
        self.0.as_mut_ptr().wrapping_add(HEADER + offset)
    }

    pub(super) fn reset(&self) {
        let Header { is_cancelled, progress, ready } = self.header();
        [is_cancelled, progress, ready].iter().for_each(|word| word.store(0, Relaxed));
    }

    pub(super) fn cancel(&self) {
        self.header().is_cancelled.store(1, Relaxed);
    }

    pub(super) fn is_cancelled(&self) -> bool {
        self.header().is_cancelled.load(Relaxed) != 0
    }

    pub(super) fn add_progress(&self, bytes: u64) {
        self.header().progress.fetch_add(bytes, Relaxed);
    }

    pub(super) fn take_progress(&self) -> u64 {
        self.header().progress.swap(0, Relaxed)
    }

    /// Says that this many bytes of a read are there, and whether no more will be announced.
    pub(crate) fn announce(&self, len: usize, is_last: bool) {
        self.header().ready.store(len as u64 | if is_last { LAST } else { 0 }, Release);
    }

    /// Copies what the other side announces while it reads on, until that stalls. Gives how much it was.
    pub(super) fn follow(&self, buffer: &mut [u8]) -> usize {
        let (mut copied, mut since) = (0, Instant::now());
        loop {
            let word = self.header().ready.load(Acquire);
            let ready = ((word & !LAST) as usize).min(buffer.len());
            if ready > copied {
                self.copy_out(copied, &mut buffer[copied..ready]);
                (copied, since) = (ready, Instant::now());
            } else if word & LAST != 0 || since.elapsed() > STALL {
                return copied;
            } else {
                std::thread::yield_now();
            }
        }
    }

    pub(crate) fn copy_in(&self, offset: usize, bytes: &[u8]) {
        // SAFETY: the span is mapped, and only `lend` makes references into it.
        unsafe {
            self.span(offset, bytes.len()).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len())
        };
    }

    pub(crate) fn copy_out(&self, offset: usize, buffer: &mut [u8]) {
        // SAFETY: as above. If the other side writes meanwhile, the bytes are wrong, and still bytes.
        unsafe {
            self.span(offset, buffer.len())
                .copy_to_nonoverlapping(buffer.as_mut_ptr(), buffer.len())
        };
    }

    /// # Safety
    ///
    /// Nobody else writes to these bytes during `work`, nor reads those that it writes.
    pub(super) unsafe fn lend<T>(
        &self,
        offset: usize,
        len: usize,
        work: impl FnOnce(&mut [u8]) -> T,
    ) -> T {
        // SAFETY: the span is mapped and initialised, and the caller's promise.
        work(unsafe { std::slice::from_raw_parts_mut(self.span(offset, len), len) })
    }
}
