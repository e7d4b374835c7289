//! Reading and writing what crosses the ABI, whichever side is newer.
#![allow(unsafe_code)]

use crate::{Code, Error, Result};
use plugdock_abi::{self as abi, Growable};

#[cold]
pub(crate) fn breach(what: &'static str) -> Error {
    Code::Internal.because(what)
}

#[cold]
pub(crate) fn unknown_request() -> Error {
    Code::Unimplemented.because("the request uses a flag or a field that is unknown here")
}

/// Borrows `len` items, checking what can be checked.
///
/// # Safety
///
/// `data` is null, misaligned, or points to `len` initialised items that last for `'a`.
#[inline]
pub(crate) unsafe fn slice<'a, T>(data: *const T, len: usize) -> Result<&'a [T]> {
    if len == 0 {
        return Ok(&[]);
    }
    check_span(data, len)?;
    // SAFETY: the caller's promise, and the checks above.
    Ok(unsafe { std::slice::from_raw_parts(data, len) })
}

#[inline]
fn check_span<T>(data: *const T, len: usize) -> Result<()> {
    if data.is_null() || !data.is_aligned() || len > isize::MAX as usize / size_of::<T>() {
        return Err(breach(
            "a null or misaligned pointer, or an impossible length, crossed the ABI",
        ));
    }
    Ok(())
}

/// Borrows a string's bytes.
///
/// # Safety
///
/// Its pointer is null, or valid for its length during `'a`.
#[inline]
pub unsafe fn bytes<'a>(text: abi::Str) -> Result<&'a [u8]> {
    // SAFETY: the caller's promise.
    unsafe { slice(text.data, text.len) }
}

/// Borrows a string that must be UTF-8.
///
/// # Safety
///
/// As for [`bytes`].
pub unsafe fn text<'a>(text: abi::Str) -> Result<&'a str> {
    // SAFETY: the caller's promise.
    str::from_utf8(unsafe { bytes(text) }?)
        .map_err(|_| breach("text that is not UTF-8 crossed the ABI"))
}

/// Borrows a destination buffer, clearing it first unless `flags` says that it is initialised.
///
/// # Safety
///
/// `data` is null, or writable for `len` bytes during `'a` and used by nobody else.
#[inline]
pub(crate) unsafe fn buffer<'a>(data: *mut u8, len: usize, flags: u32) -> Result<&'a mut [u8]> {
    let initialized = flag(flags, abi::BUFFER_INITIALIZED)?;
    if len == 0 {
        return Ok(&mut []);
    }
    check_span(data, len)?;
    // SAFETY: the caller's promise; the bytes are initialised before the slice is made.
    unsafe {
        if !initialized {
            data.write_bytes(0, len);
        }
        Ok(std::slice::from_raw_parts_mut(data, len))
    }
}

/// Whether `known`, the only flag that a call has, is set.
#[inline]
pub(crate) fn flag(flags: u32, known: u32) -> Result<bool> {
    if flags & !known == 0 { Ok(flags != 0) } else { Err(unknown_request()) }
}

/// Copies the fields that both sides know; the others are absent. The size stays the sender's.
///
/// # Safety
///
/// `source` is null, or points to a struct of this kind that is as long as it says.
#[inline]
pub unsafe fn read<T: Growable>(source: *const T) -> Result<T> {
    // SAFETY: the caller's promise.
    unsafe { whole(source).map_or_else(|| read_shorter(source), |value| Ok(*value)) }
}

/// Borrows a struct that has every field which this side knows. Copying one that was only just
/// written would stall the processor for longer than the rest of a call takes.
///
/// # Safety
///
/// As for [`read`], during `'a`.
#[inline(always)]
pub(crate) unsafe fn whole<'a, T: Growable>(source: *const T) -> Option<&'a T> {
    let is_usable = !source.is_null() && source.is_aligned();
    // SAFETY: the struct starts with its size, and is that long.
    unsafe { (is_usable && source.cast::<usize>().read() >= size_of::<T>()).then(|| &*source) }
}

/// [`read`] for what [`whole`] refuses.
///
/// # Safety
///
/// As for [`read`].
#[cold]
#[inline(never)]
pub(crate) unsafe fn read_shorter<T: Growable>(source: *const T) -> Result<T> {
    check_span(source, 1)?;
    // SAFETY: the struct starts with its size.
    let size = unsafe { source.cast::<usize>().read() }.min(size_of::<T>());
    // Half a pointer must not be copied.
    if size == 0 || !size.is_multiple_of(size_of::<usize>()) {
        return Err(breach("a struct with an impossible size crossed the ABI"));
    }
    let mut value = T::EMPTY;
    // SAFETY: `source` has `size` bytes, and any prefix of its fields followed by zeros is valid.
    unsafe { (&raw mut value).cast::<u8>().copy_from_nonoverlapping(source.cast(), size) };
    Ok(value)
}

/// As [`read`], but refuses a request that sets a field which this side does not know.
///
/// # Safety
///
/// As for [`read`].
#[inline]
pub(crate) unsafe fn read_request<T: Growable>(source: *const T) -> Result<T> {
    // SAFETY: the caller's promise; a growable struct has no padding, so all of it is initialised.
    unsafe {
        let value = read(source)?;
        let unknown = source.cast::<usize>().read().saturating_sub(size_of::<T>());
        if slice(source.wrapping_add(1).cast::<u8>(), unknown)?.iter().any(|byte| *byte != 0) {
            return Err(unknown_request());
        }
        Ok(value)
    }
}

/// Writes as much of `value` as the caller's struct has room for, leaving its size alone.
///
/// # Safety
///
/// `target` is null, or points to a writable struct of this kind that is as long as it says.
#[inline]
pub unsafe fn write<T: Growable>(target: *mut T, value: &T) -> Result<()> {
    check_span(target, 1)?;
    const SIZE_FIELD: usize = size_of::<usize>();
    // SAFETY: the caller's promise; at most the smaller of the two sizes is written.
    unsafe {
        let fields = std::ptr::from_ref(value).cast::<u8>().add(SIZE_FIELD);
        let copy = |len| target.cast::<u8>().add(SIZE_FIELD).copy_from_nonoverlapping(fields, len);
        match target.cast::<usize>().read() {
            // A constant length needs no call to `memcpy`.
            size if size >= size_of::<T>() => copy(size_of::<T>() - SIZE_FIELD),
            size => copy(size.saturating_sub(SIZE_FIELD)),
        }
    }
    Ok(())
}

/// Sets an out parameter to a value that is only made once the parameter is known to be usable.
///
/// # Safety
///
/// `target` is null or writable.
#[inline]
pub unsafe fn set<T>(target: *mut T, value: impl FnOnce() -> Result<T>) -> Result<()> {
    check_span(target, 1)?;
    let value = value()?;
    // SAFETY: the caller's promise, and the check above.
    unsafe { target.write(value) };
    Ok(())
}

/// The address of each element. Reading them is up to the caller.
pub(crate) fn elements<T>(array: abi::Array) -> impl ExactSizeIterator<Item = *const T> {
    (0..array.count).map(move |index| {
        if array.data.is_null() {
            return std::ptr::null();
        }
        array.data.wrapping_byte_add(index.wrapping_mul(array.stride)).cast()
    })
}

pub(crate) fn permissions_from_raw(raw: u32) -> Result<Option<u32>> {
    Ok(flag(raw & !0o7777, abi::PERMISSIONS_GIVEN)?.then_some(raw & 0o7777))
}

pub(crate) fn permissions_to_raw(permissions: Option<u32>) -> u32 {
    permissions.map_or(0, |bits| bits & 0o7777 | abi::PERMISSIONS_GIVEN)
}
