//! The optional table for files that are changed in place.

use super::moving::offered;
use super::write::has_mode;
use crate::case::{Cases, WRITE};
use crate::child::in_child;
use crate::fixture::{MIB, content};
use crate::lab::{Lab, reads, together};
use crate::verdict::{Verdict, ensure, equal, fails, same_bytes, skip};
use plugdock::sdk::{Call, Editor, Filesystem};
use plugdock::{Capabilities as C, Code, Durability, OnExisting, Result};

const CALL: &Call = &Call::new();

fn open(lab: &Lab, name: &str) -> Verdict<Result<Box<dyn Editor>>> {
    offered("open_editor", lab.raw()?.open_editor(CALL, lab.at(name).path()))
}

fn create(lab: &Lab, name: &str, mode: Option<u32>) -> Verdict<Result<Box<dyn Editor>>> {
    offered("create_editor", lab.raw()?.create_editor(CALL, lab.at(name).path(), mode))
}

fn editing(lab: &Lab, bytes: &[u8]) -> Verdict<Box<dyn Editor>> {
    lab.put("file", bytes)?;
    Ok(open(lab, "file")??)
}

fn shows(editor: &dyn Editor, expected: &[u8]) -> Verdict {
    let mut bytes = vec![0xa5; expected.len() + 1];
    let filled = editor.read_at(CALL, 0, &mut bytes)?;
    same_bytes("reading through the editor", &bytes[..filled], expected)?;
    equal("the size that the editor gives", editor.stat(CALL)?.size(), Some(expected.len() as u64))
}

/// The editor, a later reader and `stat` all agree, with no flush.
fn all_show(lab: &Lab, editor: &dyn Editor, expected: &[u8]) -> Verdict {
    shows(editor, expected).and(lab.holds("file", expected))?;
    let (ours, found) = (editor.stat(CALL)?, lab.files.stat(lab.at("file"))?);
    ensure(
        ours.is_same_version(&found),
        format_args!("the editor to describe its file as `stat` does, {found:?}"),
        format_args!("it was {ours:?}"),
    )
}

pub(super) fn add(cases: &mut Cases) {
    let rule = "Opening an editor changes nothing, and a write changes only its own bytes";
    cases.add("edit/in-the-middle", WRITE, rule, |lab| {
        let editor = editing(lab, b"0123456789")?;
        all_show(lab, &*editor, b"0123456789")?;
        editor.write_at(CALL, 2, b"ab")?;
        all_show(lab, &*editor, b"01ab456789")
    });
    let rule = "A write past the end leaves zeros in the gap, also where the file was cut before";
    cases.add("edit/gap", WRITE, rule, |lab| {
        let editor = editing(lab, b"0123456789")?;
        editor.set_size(CALL, 2)?;
        all_show(lab, &*editor, b"01")?;
        editor.write_at(CALL, 4, b"a")?;
        editor.set_size(CALL, 7)?;
        all_show(lab, &*editor, b"01\0\0a\0\0")
    });
    let rule = "Any run of writes and changes of size gives what an array in memory gives";
    cases.add("edit/model", WRITE, rule, |lab| {
        let (editor, mut model) = (editing(lab, b"")?, Vec::new());
        let (source, mut random) = (content("edit", MIB), fastrand::Rng::with_seed(lab.check.seed));
        for _ in 0..60 {
            let (at, len) = (random.usize(..MIB), random.usize(1..MIB) >> random.u32(..16) | 1);
            if random.u8(..4) == 0 {
                editor.set_size(CALL, at as u64)?;
                model.resize(at, 0);
            } else {
                editor.write_at(CALL, at as u64, &source[MIB - len..])?;
                model.resize(model.len().max(at + len), 0);
                model[at..][..len].copy_from_slice(&source[MIB - len..]);
            }
        }
        all_show(lab, &*editor, &model)
    });
    let rule = "Changes stay when the editor is closed, with or without a flush";
    cases.add("edit/flush", WRITE, rule, |lab| {
        let editor = editing(lab, b"")?;
        editor.write_at(CALL, 0, b"one")?;
        editor.flush(CALL, Durability::Eventual).and(editor.flush(CALL, Durability::Durable))?;
        editor.write_at(CALL, 3, b" two")?;
        drop(editor);
        lab.holds("file", b"one two")
    });
    let rule = "A version token changes with an edit, even at the same size";
    cases.add("edit/version", WRITE, rule, |lab| {
        let editor = editing(lab, b"one")?;
        let before = editor.stat(CALL)?;
        if before.version().is_none() {
            return skip("the plugin gives no version tokens");
        }
        // A kernel's file times move only with its tick.
        std::thread::sleep(std::time::Duration::from_millis(20));
        editor.write_at(CALL, 0, b"two")?;
        ensure(editor.stat(CALL)?.version() != before.version(), "another token", "it is the same")
    });
    let rule = "`open_editor` opens only a file that exists";
    cases.add("edit/open-status", WRITE, rule, |lab| {
        lab.put_all(&["directory/file"])?;
        fails("opening a missing file", open(lab, "missing")?, &[Code::NotFound])?;
        lab.lacks("missing")?;
        let codes = [Code::FailedPrecondition, Code::NotFound];
        let codes = &codes[..if lab.has_real_directories() { 1 } else { 2 }];
        fails("opening a directory", open(lab, "directory")?, codes)
    });
    let rule = "`create_editor` makes an empty file at once, and leaves an existing one alone";
    cases.add("edit/create", WRITE, rule, |lab| {
        let editor = create(lab, "file", None)??;
        all_show(lab, &*editor, b"")?;
        editor.write_at(CALL, 0, b"kept")?;
        fails("creating it again", create(lab, "file", None)?, &[Code::AlreadyExists])?;
        lab.holds("file", b"kept")
    });
    let rule = "A new file gets exactly the given permissions, which do not bind its editor";
    cases.add("edit/permissions", WRITE | C::PERMISSIONS, rule, |lab| {
        create(lab, "file", Some(0o446))??.write_at(CALL, 0, b"text")?;
        has_mode(lab, "file", 0o446).and(lab.holds("file", b"text"))
    });
    let rule = "An editor follows its file through a rename";
    cases.add("edit/after-rename", WRITE | C::RENAME, rule, |lab| {
        let editor = editing(lab, b"old")?;
        lab.files.rename(lab.at("file"), lab.at("renamed"), OnExisting::Replace)?;
        editor.write_at(CALL, 0, b"new")?;
        lab.holds("renamed", b"new").and(lab.lacks("file"))
    });
    let rule = "An editor and a reader outlive their file, and never touch its successor";
    cases.add("edit/after-delete", WRITE, rule, |lab| {
        let (editor, reader) = (editing(lab, b"old")?, lab.files.open(lab.at("file"))?);
        lab.files.delete_file(lab.at("file"))?;
        lab.put("file", b"successor")?;
        reads(&reader, b"old", 0, 10)?;
        editor.write_at(CALL, 3, b"er")?;
        shows(&*editor, b"older").and(lab.holds("file", b"successor"))
    });
    cases.add("edit/threads", WRITE, "Several threads may write through one editor", |lab| {
        let (editor, bytes) = (editing(lab, b"")?, content("threads", 256 << 10));
        together(4, |thread| {
            let mut own = bytes.chunks(1024).zip((0..).step_by(1024)).skip(thread).step_by(4);
            Ok(own.try_for_each(|(piece, offset)| editor.write_at(CALL, offset, piece))?)
        })?;
        all_show(lab, &*editor, &bytes)
    });
    let rule = "A child cannot use its parent's editor, and dropping it touches nothing";
    cases.add("edit/fork", WRITE, rule, |lab| {
        let mut editor = Some(editing(lab, b"old")?);
        in_child(lab.check.timeout, || {
            let written = editor.take().map_or(Ok(()), |editor| editor.write_at(CALL, 0, b"child"));
            fails("a write", written, &[Code::FailedPrecondition])
        })?;
        editor.iter().try_for_each(|editor| editor.write_at(CALL, 0, b"new"))?;
        lab.holds("file", b"new")
    });
}
