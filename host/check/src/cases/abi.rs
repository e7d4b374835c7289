//! What only shows in the C tables: the rules that let a plugin and a host of different ages work together.
#![allow(unsafe_code)]

use crate::case::{ANY, Cases, LIST, WRITE};
use crate::fixture::content;
use crate::lab::Lab;
use crate::verdict::{Verdict, ensure, equal, failure, same_bytes};
use plugdock::sdk::abi::{self, Growable, Str};
use plugdock::sdk::{Call, Filesystem};
use plugdock::{Capabilities, Code, Uri};
use std::ffi::c_void;

/// It has no way to report a message, no deadline and no observer, all of which is allowed.
const BARE: abi::Call = abi::Call::EMPTY;
const UNKNOWN_FLAG: u32 = 1 << 30;
const FLAG_RULE: &str =
    "A flag, a mode or a field that the plugin does not know is Unimplemented, and nothing is done";

/// So many words that not even a plugin which is newer than this suite knows the last.
const LATER: usize = 512;

/// A struct as a later host would pass it.
#[repr(C)]
struct Longer<T>(T, [u64; LATER]);

fn text(uri: &Uri) -> Str {
    Str::new(uri.path().as_bytes())
}

fn present<F>(entry: Option<F>) -> Verdict<F> {
    entry.ok_or_else(|| failure("the entry that goes with the declared capability", "it is null"))
}

fn gives(what: &str, code: abi::Code, expected: abi::Code) -> Verdict {
    let name = |code| {
        (code != abi::OK)
            .then(|| Code::from_raw(code))
            .map_or("Ok".into(), |code| format!("{code:?}"))
    };
    ensure(
        code == expected,
        format_args!("{what} to give {}", name(expected)),
        format_args!("it gave {}", name(code)),
    )
}

/// # Safety
///
/// `metadata` is writable for the size that it declares.
unsafe fn stat(lab: &Lab, path: Str, metadata: *mut abi::Metadata) -> Verdict<abi::Code> {
    let instance = lab.raw()?;
    let (table, handle) = instance.as_raw();
    // SAFETY: the instance is alive, and the caller's promise.
    Ok(unsafe { present(table.stat)?(handle, &BARE, path, metadata) })
}

fn read_at(lab: &Lab, uri: &Uri, buffer: &mut [u8], flags: u32) -> Verdict<(abi::Code, usize)> {
    let reader = lab
        .raw()?
        .open_reader(&Call::new(), uri.path())
        .map_err(|error| failure("the file to open", format_args!("{:?}", error.code())))?;
    // Not zero, so that a callee which only adds to it shows.
    let ((table, handle), mut filled) = (reader.as_raw(), 1 << 40);
    // SAFETY: the reader is open, and both results are writable.
    let code = unsafe {
        present(table.read_at)?(
            handle,
            &BARE,
            0,
            buffer.as_mut_ptr(),
            buffer.len(),
            flags,
            &mut filled,
        )
    };
    Ok((code, filled))
}

fn refuses_options(
    lab: &Lab,
    what: &str,
    change: impl Fn(&mut Longer<abi::WriteOptions>),
) -> Verdict {
    lab.put("file", b"kept")?;
    let (instance, uri, mut options) =
        (lab.raw()?, lab.at("file"), Longer(abi::WriteOptions::EMPTY, [0; LATER]));
    (options.0.struct_size, options.0.mode) = (size_of_val(&options), abi::WRITE_TRUNCATE);
    change(&mut options);
    let (table, handle) = instance.as_raw();
    // SAFETY: the instance is alive, and the options are as long as they say. A writer would only leak.
    let code = unsafe {
        present(table.open_writer)?(
            handle,
            &BARE,
            text(&uri),
            (&raw const options).cast(),
            &mut std::ptr::null_mut(),
        )
    };
    gives(what, code, abi::UNIMPLEMENTED)?;
    lab.holds("file", b"kept")
}

type TwoPaths = unsafe extern "C" fn(*mut c_void, *const abi::Call, Str, Str, u32) -> abi::Code;

fn refuses_flag(lab: &Lab, pick: fn(&abi::FilesystemTable) -> Option<TwoPaths>) -> Verdict {
    lab.put_all(&["from", "to"])?;
    let (instance, from, to) = (lab.raw()?, lab.at("from"), lab.at("to"));
    let (table, handle) = instance.as_raw();
    // SAFETY: the instance is alive, and the paths outlive the call.
    let code = pick(table).map_or(abi::UNIMPLEMENTED, |entry| unsafe {
        entry(handle, &BARE, text(&from), text(&to), UNKNOWN_FLAG)
    });
    gives("an unknown flag", code, abi::UNIMPLEMENTED)?;
    lab.holds("to", b"to")
}

pub(super) fn add(cases: &mut Cases) {
    let rule = "A callee writes at most the caller's size of a struct, and leaves that size alone";
    cases.add("abi/shorter-metadata", ANY, rule, |lab| {
        let (uri, mut metadata) = (lab.sized(1)?.0, abi::Metadata::EMPTY);
        let size = std::mem::offset_of!(abi::Metadata, modified_seconds);
        (metadata.struct_size, metadata.modified_seconds, metadata.version_len) = (size, -77, 77);
        // SAFETY: it is longer than it says.
        gives("stat", unsafe { stat(lab, text(&uri), &mut metadata) }?, abi::OK)?;
        equal(
            "the struct's size, and two fields past it,",
            (metadata.struct_size, metadata.modified_seconds, metadata.version_len),
            (size, -77, 77),
        )
    });
    let rule =
        "A callee accepts a longer struct, and leaves the fields that it does not know absent";
    cases.add("abi/longer-metadata", ANY, rule, |lab| {
        let (uri, mut metadata) = (lab.sized(1)?.0, Longer(abi::Metadata::EMPTY, [0; LATER]));
        metadata.0.struct_size = size_of_val(&metadata);
        // SAFETY: it is as long as it says.
        gives("stat", unsafe { stat(lab, text(&uri), (&raw mut metadata).cast()) }?, abi::OK)?;
        let is_newer = lab.raw()?.as_raw().0.api > abi::FILESYSTEM_API;
        let unknown = &metadata.1[if is_newer { LATER / 2 } else { 0 }..];
        equal(
            "the kind, and how many of the later fields are set,",
            (metadata.0.kind, unknown.iter().filter(|word| **word != 0).count()),
            (abi::KIND_FILE, 0),
        )
    });
    let rule = "A call object that is all zero but for its size is valid";
    cases.add("abi/call-without-callbacks", ANY, rule, |lab| {
        // SAFETY: it is as long as it says.
        gives(
            "stat of a missing file",
            unsafe { stat(lab, text(&lab.at("missing")), &mut { abi::Metadata::EMPTY }) }?,
            abi::NOT_FOUND,
        )
    });
    cases.add("abi/path-without-nul", ANY, "A path ends at its length, not at a NUL", |lab| {
        let uri = lab.sized(1)?.0;
        let longer = [uri.path().as_bytes(), b"-and-more\0"].concat();
        // SAFETY: it is as long as it says.
        gives(
            "stat",
            unsafe {
                stat(lab, Str::new(&longer[..text(&uri).len]), &mut { abi::Metadata::EMPTY })
            }?,
            abi::OK,
        )
    });
    let rule = "read_at sets the count, and needs no initialised buffer";
    cases.add("abi/read-without-flags", ANY, rule, |lab| {
        let ((uri, expected), mut buffer) = (lab.sized(4095)?, content("", 4096));
        equal("the code and the count", read_at(lab, &uri, &mut buffer, 0)?, (abi::OK, 4095))?;
        same_bytes("the read", &buffer[..4095], &expected)
    });
    cases.add("abi/unknown-read-flag", ANY, FLAG_RULE, |lab| {
        gives(
            "an unknown flag",
            read_at(lab, &lab.sized(1)?.0, &mut [0], UNKNOWN_FLAG)?.0,
            abi::UNIMPLEMENTED,
        )
    });
    cases.add("abi/unknown-write-mode", WRITE, FLAG_RULE, |lab| {
        refuses_options(lab, "an unknown mode", |options| options.0.mode = UNKNOWN_FLAG)
    });
    cases.add("abi/unknown-write-option", WRITE, FLAG_RULE, |lab| {
        refuses_options(lab, "an unknown field that is set", |options| options.1[LATER - 1] = 1)
    });
    cases.add("abi/unknown-rename-flag", WRITE | Capabilities::RENAME, FLAG_RULE, |lab| {
        refuses_flag(lab, |table| table.rename)
    });
    cases.add("abi/unknown-copy-flag", WRITE, FLAG_RULE, |lab| {
        refuses_flag(lab, |table| table.copy)
    });
    let rule = "When a sink gives a code, the callee emits no more and returns that code";
    cases.add("abi/sink-stops-listing", LIST, rule, sink_stops_listing);
    let rule = "Flushing caches and reading counters succeed, and change no file";
    cases.add("abi/optional-entries", ANY, rule, |lab| {
        let (uri, content) = lab.sized(1)?;
        lab.files.flush_caches(&uri).and(lab.files.counters(&uri))?;
        if lab.can(WRITE | Capabilities::DIRECTORIES) {
            equal(
                "the result of sync_dir",
                lab.raw()?
                    .sync_dir(&Call::new(), lab.directory.path())
                    .map_err(|error| error.code()),
                Ok(()),
            )?;
        }
        same_bytes("a read afterwards", &lab.files.read(uri)?, &content)
    });
}

fn sink_stops_listing(lab: &Lab) -> Verdict {
    unsafe extern "C" fn refuse(count: *mut c_void, _: Str, _: *const abi::Metadata) -> abi::Code {
        // SAFETY: it is the counter below, on this thread.
        unsafe { *count.cast::<u32>() += 1 };
        abi::ABORTED
    }
    lab.provide("tree/")?;
    let (instance, uri, mut count, mut sink) =
        (lab.raw()?, lab.at("tree"), 0u32, abi::EntrySink::EMPTY);
    sink.context = (&raw mut count).cast();
    sink.emit = Some(refuse);
    let (table, handle) = instance.as_raw();
    // SAFETY: the instance is alive, and the sink outlives the call.
    let code = unsafe { present(table.list)?(handle, &BARE, text(&uri), &sink) };
    gives("the listing", code, abi::ABORTED)?;
    equal("the number of entries emitted", count, 1)
}
