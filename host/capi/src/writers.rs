//! Writing. One thread at a time may use a writer. It ends with `plugdock_writer_commit` or `plugdock_writer_free`.

use crate::arguments::*;
use crate::errors::guarded;
use plugdock::sdk::abi;
use plugdock::{Durability, FileWriter, Files, WriteMode};
use std::ffi::c_void;
use std::io::Write;

/// Opens a file for writing. `mode` is a `PLUGDOCK_WRITE_` value.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugdock_writer_open(
    files: Option<&Files>,
    uri: Text,
    mode: u32,
    writer: *mut *mut FileWriter,
) -> abi::Code {
    let mode = match mode {
        abi::WRITE_TRUNCATE => Ok(WriteMode::Truncate),
        abi::WRITE_CREATE_NEW => Ok(WriteMode::CreateNew),
        abi::WRITE_APPEND => Ok(WriteMode::Append),
        abi::WRITE_REPLACE => Ok(WriteMode::Replace),
        _ => Err(invalid(format_args!("there is no write mode {mode}"))),
    };
    // SAFETY: the header's rules.
    guarded(|| unsafe {
        give_new(writer, "writer", || required(files, "files")?.create(uri.bytes("uri")?, mode?))
    })
}

/// Adds all of `bytes` to the end. Once this has failed, the file cannot be committed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugdock_writer_write(
    writer: Option<&mut FileWriter>,
    bytes: *const c_void,
    len: usize,
) -> abi::Code {
    // SAFETY: the header's rules.
    guarded(|| required(writer, "writer")?.append(unsafe { slice(bytes.cast(), len, "bytes") }?))
}

/// The offset at which the next byte will land.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn plugdock_writer_tell(
    writer: Option<&mut FileWriter>,
    offset: *mut u64,
) -> abi::Code {
    // SAFETY: the header's rules.
    guarded(|| unsafe { give(offset, "offset", || required(writer, "writer")?.tell()) })
}

/// Makes the bytes so far visible, on a filesystem with `PLUGDOCK_CAN_FLUSH`.
#[unsafe(no_mangle)]
pub extern "C" fn plugdock_writer_flush(writer: Option<&mut FileWriter>) -> abi::Code {
    guarded(|| Ok(required(writer, "writer")?.flush()?))
}

/// Flushes, and makes the bytes so far durable.
#[unsafe(no_mangle)]
pub extern "C" fn plugdock_writer_sync(writer: Option<&mut FileWriter>) -> abi::Code {
    guarded(|| required(writer, "writer")?.sync())
}

/// Finishes the file, and frees the writer, also after a failure. `flags` is 0 or `PLUGDOCK_DURABLE`.
#[unsafe(no_mangle)]
pub extern "C" fn plugdock_writer_commit(writer: Option<Box<FileWriter>>, flags: u32) -> abi::Code {
    guarded(|| match (required(writer, "writer")?, flags) {
        (writer, 0) => writer.commit(),
        (writer, abi::DURABLE) => writer.commit_with(Durability::Durable),
        _ => Err(invalid(format_args!("a commit has no flags {flags}"))),
    })
}

/// Aborts, which undoes the modes create-new and replace.
#[unsafe(no_mangle)]
pub extern "C" fn plugdock_writer_free(writer: Option<Box<FileWriter>>) {
    dispose(writer);
}
