//! Open files: readers, writers, editors and mapped regions.
//!
//! Their filesystem outlives them. After `fork`, readers and regions work in the child. The host
//! never calls an inherited writer or editor there, not even to end it.

use crate::*;
use std::ffi::c_void;

/// The ABI number of the reader table.
pub const READER_ABI: u32 = 1;
/// The API number of the reader table.
pub const READER_API: u32 = 2;
/// The ABI number of the writer table.
pub const WRITER_ABI: u32 = 1;
/// The API number of the writer table.
pub const WRITER_API: u32 = 2;
/// The ABI number of the region table.
pub const REGION_ABI: u32 = 1;
/// The API number of the region table.
pub const REGION_API: u32 = 1;
/// The ABI number of the editor table.
pub const EDITOR_ABI: u32 = 1;
/// The API number of the editor table.
pub const EDITOR_API: u32 = 1;

/// A flag of `commit`, `copy` and an editor's `flush`: the file and its name survive a power cut once the call returns.
/// Storage that cannot be more durable than it always is accepts the flag and does nothing more.
pub const DURABLE: u32 = 1;

growable! {
    /// One range of a `read_ranges` call. No two buffers overlap.
    pub struct Range {
        /// The size of this struct.
        pub struct_size: usize,
        /// Where in the file to start.
        pub offset: u64,
        /// Where the bytes go.
        pub buffer: *mut u8,
        /// How many are wanted.
        pub len: usize,
        /// Set by the callee: how many were read, as for `read_at`.
        pub filled: usize,
    }

    /// Receives a file's properties: what a store keeps beside the bytes. A name is that of an HTTP header
    /// in lower case, such as `content-type`, or is `meta-` and the name of the user's own metadata.
    pub struct PropertySink {
        /// The size of this struct.
        pub struct_size: usize,
        /// Passed to `emit`.
        pub context: *mut c_void,
        /// Takes one property. Never null.
        pub emit: Option<unsafe extern "C" fn(context: *mut c_void, name: Str, value: Str) -> Code>,
    }

    /// A file that is open for reading. Any number of threads may use one reader at once.
    pub struct ReaderTable {
        /// The size of this table.
        pub struct_size: usize,
        /// `PLUGDOCK_READER_ABI`.
        pub abi: u32,
        /// `PLUGDOCK_READER_API`.
        pub api: u32,
        /// Required. Frees the reader. No other call on it is running.
        pub close: Option<unsafe extern "C" fn(reader: *mut c_void)>,
        /// Required. Reads `len` bytes at `offset`, and sets `*filled`. It reads fewer only at the end of
        /// the file; at or past the end it succeeds with 0. `flags`: `PLUGDOCK_BUFFER_INITIALIZED`.
        /// After a failure the buffer's content is unspecified, and the reader is still usable.
        pub read_at: Option<unsafe extern "C" fn(reader: *mut c_void, call: *const Call, offset: u64, buffer: *mut u8, len: usize, flags: u32, filled: *mut usize) -> Code>,
        /// Describes the file that was opened, whatever its path names by now. Null: the host stats the path.
        pub stat: Option<unsafe extern "C" fn(reader: *mut c_void, call: *const Call, metadata: *mut Metadata) -> Code>,
        /// Does `read_at` for each `PlugdockRange`, in any order, and writes its `filled`. One failure fails
        /// the call. Null: the host reads them one by one.
        pub read_ranges: Option<unsafe extern "C" fn(reader: *mut c_void, call: *const Call, ranges: Array, flags: u32) -> Code>,
        /// Since API 2. Emits the properties of the file that was opened, for a copy to keep. Null: it has none.
        pub properties: Option<unsafe extern "C" fn(reader: *mut c_void, call: *const Call, properties: *const PropertySink) -> Code>,
    }

    /// A file that is open for writing. One thread at a time uses a writer, not always the same one.
    /// Exactly one of `commit`, `commit_described` and `abort` ends it. Once `write`, `flush` or `sync` has failed, only
    /// `abort` is called.
    pub struct WriterTable {
        /// The size of this table.
        pub struct_size: usize,
        /// `PLUGDOCK_WRITER_ABI`.
        pub abi: u32,
        /// `PLUGDOCK_WRITER_API`.
        pub api: u32,
        /// Required. Adds all of `bytes` to the end of the file.
        pub write: Option<unsafe extern "C" fn(writer: *mut c_void, call: *const Call, bytes: Str) -> Code>,
        /// Required. Gives the offset at which the next byte will land.
        pub tell: Option<unsafe extern "C" fn(writer: *mut c_void, call: *const Call, offset: *mut u64) -> Code>,
        /// Required. Finishes the file and frees the writer, also on failure, which leaves things as
        /// `abort` would. Only a failure to make a finished file durable leaves the new content in
        /// place. `flags`: `PLUGDOCK_DURABLE`.
        pub commit: Option<unsafe extern "C" fn(writer: *mut c_void, call: *const Call, flags: u32) -> Code>,
        /// Required. Frees the writer, also on failure. It undoes the modes create-new and replace;
        /// the others keep what was already visible. It runs to its end even if the call is cancelled.
        pub abort: Option<unsafe extern "C" fn(writer: *mut c_void, call: *const Call) -> Code>,
        /// Hands buffered bytes on, so that readers see them where `PLUGDOCK_CAN_FLUSH` is declared.
        /// Null: nothing is buffered.
        pub flush: Option<unsafe extern "C" fn(writer: *mut c_void, call: *const Call) -> Code>,
        /// Flushes, and makes the bytes so far durable. Null: the host calls `flush`.
        pub sync: Option<unsafe extern "C" fn(writer: *mut c_void, call: *const Call) -> Code>,
        /// Since API 2. Gives the new file `count` more properties, before the first `write`. If one cannot
        /// be stored: `PLUGDOCK_INVALID_ARGUMENT`, none is set, and the writer is still usable. A count
        /// of 0 asks whether any can be. Null: none can.
        pub set_properties: Option<unsafe extern "C" fn(writer: *mut c_void, call: *const Call, names: *const Str, values: *const Str, count: usize) -> Code>,
        /// Since API 2. Says that the file is the moved copy of `source`, in the replace mode and before the
        /// first `write`. It gets that mode and time before it shows, as far as they are stored. With
        /// the flag `PLUGDOCK_RENAME_NO_REPLACE`, the commit is `PLUGDOCK_ALREADY_EXISTS` if the path is
        /// taken by then, as nearly at once as the storage allows. Null: the host looks before it
        /// writes, and calls `set_metadata` afterwards.
        pub inherit: Option<unsafe extern "C" fn(writer: *mut c_void, call: *const Call, source: *const Metadata, flags: u32) -> Code>,
        /// Since API 2. As `commit`, and describes the version that it made, whatever the path names by now.
        /// If that is not known, it leaves `metadata` alone. It frees the writer even if it answers
        /// `PLUGDOCK_UNIMPLEMENTED`. Null: the host calls `commit` and then `stat`.
        pub commit_described: Option<unsafe extern "C" fn(writer: *mut c_void, call: *const Call, flags: u32, metadata: *mut Metadata) -> Code>,
        /// Since API 2. Makes the commit depend on what the path names by then, in the replace mode and before
        /// the first `write`. Anything but the version in `expected` is `PLUGDOCK_ABORTED`. If `expected` is null,
        /// anything at all is `PLUGDOCK_ALREADY_EXISTS`. Null: the host looks just before it commits.
        pub expect_version: Option<unsafe extern "C" fn(writer: *mut c_void, call: *const Call, expected: *const Metadata) -> Code>,
    }

    /// The whole content of a file, in read-only memory.
    pub struct RegionTable {
        /// The size of this table.
        pub struct_size: usize,
        /// `PLUGDOCK_REGION_ABI`.
        pub abi: u32,
        /// `PLUGDOCK_REGION_API`.
        pub api: u32,
        /// Required. Frees the region. Any thread.
        pub close: Option<unsafe extern "C" fn(region: *mut c_void)>,
        /// Required. Gives the content, which stays where it is until `close`. Any thread.
        pub bytes: Option<unsafe extern "C" fn(region: *mut c_void) -> Str>,
    }

    /// A file that is open to be changed in place, which spares a mount a copy of it. Any number of threads may
    /// use one editor at once. A change shows to the editor, to `stat` and to readers that are opened later as
    /// soon as its call returns. In a filesystem that has editors, an editor or a reader keeps working when
    /// its file is renamed, replaced or deleted. After a failed change, part of it may have been made.
    pub struct EditorTable {
        /// The size of this table.
        pub struct_size: usize,
        /// `PLUGDOCK_EDITOR_ABI`.
        pub abi: u32,
        /// `PLUGDOCK_EDITOR_API`.
        pub api: u32,
        /// Required. Frees the editor, and keeps its changes. No other call on it is running.
        pub close: Option<unsafe extern "C" fn(editor: *mut c_void)>,
        /// Required. As a reader's.
        pub read_at: Option<unsafe extern "C" fn(editor: *mut c_void, call: *const Call, offset: u64, buffer: *mut u8, len: usize, flags: u32, filled: *mut usize) -> Code>,
        /// Required. Describes the file as it is now, with its size, whatever its path names.
        pub stat: Option<unsafe extern "C" fn(editor: *mut c_void, call: *const Call, metadata: *mut Metadata) -> Code>,
        /// Required. Puts all of `bytes` at `offset`. If that is past the end, the gap reads as zeros.
        pub write_at: Option<unsafe extern "C" fn(editor: *mut c_void, call: *const Call, offset: u64, bytes: Str) -> Code>,
        /// Required. Cuts the file, or extends it with zeros.
        pub set_size: Option<unsafe extern "C" fn(editor: *mut c_void, call: *const Call, size: u64) -> Code>,
        /// Hands all changes to the storage, and reports one that failed late. `flags`: `PLUGDOCK_DURABLE`.
        /// Null: each change is stored when its call returns.
        pub flush: Option<unsafe extern "C" fn(editor: *mut c_void, call: *const Call, flags: u32) -> Code>,
    }
}
