//! Reading. Any number of threads may read one file at once.

use crate::arguments::*;
use crate::errors::guarded;
use plugdock::sdk::abi;
use plugdock::{File, Files, ReadRange, Region};
use std::ffi::c_void;

/// Opens a file for reading.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugdock_reader_open(
    files: Option<&Files>,
    uri: Text,
    reader: *mut *mut File,
) -> abi::Code {
    // SAFETY: the header's rules.
    guarded(|| unsafe {
        give_new(reader, "reader", || required(files, "files")?.open(uri.bytes("uri")?))
    })
}

/// Fills `buffer` from `offset`. `*filled` is less than `len` only at the end of the file.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugdock_reader_read_at(
    reader: Option<&File>,
    offset: u64,
    buffer: *mut c_void,
    len: usize,
    filled: *mut usize,
) -> abi::Code {
    // SAFETY: the header's rules.
    guarded(|| unsafe {
        give(filled, "filled", || {
            required(reader, "reader")?.read_at(offset, cleared(buffer.cast(), len, "buffer")?)
        })
    })
}

/// Does that for `count` ranges, which some plugins do faster than one by one. The buffers must not overlap.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugdock_reader_read_ranges(
    reader: Option<&File>,
    count: usize,
    offsets: *const u64,
    buffers: *const *mut c_void,
    lens: *const usize,
    filled: *mut usize,
) -> abi::Code {
    // SAFETY: the header's rules.
    guarded(|| unsafe {
        let (reader, filled) = (required(reader, "reader")?, cleared(filled, count, "filled")?);
        let spans = slice(buffers, count, "buffers")?.iter().zip(slice(lens, count, "lens")?);
        let ranges =
            slice(offsets, count, "offsets")?.iter().zip(spans).map(|(offset, (buffer, len))| {
                cleared(buffer.cast(), *len, "buffers")
                    .map(|buffer| ReadRange::new(*offset, buffer))
            });
        let mut ranges = ranges.collect::<plugdock::Result<Vec<_>>>()?;
        reader.read_ranges(&mut ranges)?;
        filled.iter_mut().zip(ranges).for_each(|(filled, range)| *filled = range.filled);
        Ok(())
    })
}

/// Describes the file that was opened. Start `metadata` with `PLUGDOCK_INIT`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugdock_reader_stat(
    reader: Option<&File>,
    metadata: *mut abi::Metadata,
) -> abi::Code {
    // SAFETY: the header's rules.
    guarded(|| unsafe { give_metadata(metadata, || required(reader, "reader")?.stat()) })
}

#[unsafe(no_mangle)]
pub extern "C" fn plugdock_reader_free(reader: Option<Box<File>>) {
    dispose(reader);
}

/// Maps a file or, if the plugin cannot, reads it whole.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugdock_region_map(
    files: Option<&Files>,
    uri: Text,
    region: *mut *mut Region,
) -> abi::Code {
    // SAFETY: the header's rules.
    guarded(|| unsafe {
        give_new(region, "region", || required(files, "files")?.map(uri.bytes("uri")?))
    })
}

/// Its bytes, which last as long as it does. They may change, or fault, if the file does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugdock_region_bytes(
    region: Option<&Region>,
    data: *mut *const c_void,
    len: *mut usize,
) -> abi::Code {
    // SAFETY: the header's rules. The bytes are not read here.
    guarded(|| unsafe {
        require!(region);
        give(data, "data", || Ok(region.bytes().as_ptr().cast()))
            .and(give(len, "len", || Ok(region.len())))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn plugdock_region_free(region: Option<Box<Region>>) {
    dispose(region);
}
