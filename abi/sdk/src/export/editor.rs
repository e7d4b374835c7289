//! The editor table over its trait.

use super::file::{durability, within};
use super::trampoline::{drop_boxed, entries, guarded};
use crate::*;
use abi::{Str, Table};

pub(super) static TABLE: abi::EditorTable = {
    let mut table = abi::EditorTable::HEADER;
    table.close = Some(drop_boxed::<Box<dyn Editor>>);
    table.read_at = Some(read_at);
    table.stat = Some(stat);
    table.write_at = Some(write_at);
    table.set_size = Some(set_size);
    table.flush = Some(flush);
    table
};

entries! {
    editor: &Box<dyn Editor>, call;

    fn read_at(offset: u64, buffer: *mut u8, len: usize, flags: u32, filled: *mut usize) {
        let buffer = ffi::buffer(buffer, len, flags)?;
        ffi::set(filled, || within(editor.read_at(call, offset, buffer)?, len))
    }
    fn stat(out: *mut abi::Metadata) {
        ffi::write(out, &editor.stat(call)?.0)
    }
    fn write_at(offset: u64, bytes: Str) {
        editor.write_at(call, offset, ffi::bytes(bytes)?)
    }
    fn set_size(size: u64) {
        editor.set_size(call, size)
    }
    fn flush(flags: u32) {
        editor.flush(call, durability(flags)?)
    }
}
