//! Asking for memory before it is read.
#![allow(unsafe_code)]

pub(crate) const CACHE_LINE: usize = 64;
/// The processor's own prefetcher stops at the end of each page.
const LEAD: usize = 4096;
/// How many elements an elementwise loop takes between two requests.
pub(crate) const STEP: usize = 128;

/// For a loop that waits for its reads: asks for what it will read a page after `values`.
#[inline(always)]
pub(crate) fn prefetch_after<T>(values: &[T]) {
    for line in 0..size_of_val(values).div_ceil(CACHE_LINE) {
        prefetch(values.as_ptr().wrapping_byte_add(LEAD + line * CACHE_LINE));
    }
}

/// Asks for a line in the second cache.
#[inline(always)]
#[allow(unused_variables)]
pub(crate) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and every x86-64 processor has SSE.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch never faults.
    unsafe {
        std::arch::asm!("prfm pldl2keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
}
