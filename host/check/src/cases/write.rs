//! Every write mode, with commit and abort.

use crate::case::{Cases, WRITE};
use crate::fixture::{MIB, SIZES, content};
use crate::lab::Lab;
use crate::verdict::{Verdict, ensure, equal, fails};
use plugdock::{Capabilities as C, Code, Durability, FileWriter, WriteMode, WriteOptions};

pub(super) const MODES: [(WriteMode, &str, C); 4] = [
    (WriteMode::Truncate, "truncate", WRITE),
    (WriteMode::Append, "append", WRITE.union(C::APPEND)),
    (WriteMode::CreateNew, "create-new", WRITE.union(C::CREATE_NEW)),
    (WriteMode::Replace, "replace", WRITE.union(C::REPLACE)),
];

const OLD: &[u8] = b"the old, longer content";
const WHOLE: &str = "After a commit, the file holds exactly what was written";

type Body = fn(&Lab, WriteMode) -> Verdict;

pub(super) fn add(cases: &mut Cases) {
    use WriteMode::{Append, CreateNew, Replace, Truncate};
    let all = &[Truncate, Append, CreateNew, Replace][..];
    let table: [(&str, &[WriteMode], C, &str, Body); _] = [
        ("sizes", all, WRITE, WHOLE, sizes),
        (
            "pieces",
            all,
            WRITE,
            "Writes of any sizes add up in order, and tell gives their sum",
            pieces,
        ),
        ("nothing", all, WRITE, "A commit with no write makes an empty file", nothing),
        (
            "many-flushes",
            &[Truncate, Replace],
            WRITE,
            "The number of writes and flushes has no limit",
            many_flushes,
        ),
        (
            "durable",
            all,
            WRITE,
            "sync and a durable commit work, even where they have nothing to add",
            durable,
        ),
        ("wrong-size-hint", all, WRITE, "A size hint may be wrong", wrong_size_hint),
        (
            "over-a-longer-file",
            &[Truncate, Append, Replace],
            WRITE,
            "Only appending keeps any of the old content, and no cache hides the new",
            over_longer,
        ),
        (
            "after-a-miss",
            all,
            WRITE,
            "That a file was missing is not remembered once it is written",
            after_a_miss,
        ),
        (
            "two-at-once",
            all,
            WRITE,
            "Writers of different files do not disturb each other",
            two_at_once,
        ),
        (
            "flush",
            &[Truncate, Append],
            C::FLUSH,
            "Readers see what has been flushed, and an abort keeps it",
            flush,
        ),
        (
            "abort",
            &[CreateNew, Replace],
            WRITE,
            "An abort, or dropping the writer, leaves no trace of a new file",
            abort_new,
        ),
        (
            "abort-keeps-old",
            &[Append, Replace],
            WRITE,
            "An abort keeps the content that was there before",
            abort_keeps_old,
        ),
        (
            "abort",
            &[Truncate],
            WRITE,
            "After an abort, the path can be written again",
            |lab, mode| {
                started(lab, "file", mode, OLD)?.abort()?;
                lab.put("file", b"new")?;
                lab.holds("file", b"new")
            },
        ),
        (
            "hidden-until-commit",
            &[Replace],
            WRITE,
            "The path is as it was until the commit, even after a flush",
            hidden_until_commit,
        ),
        (
            "last-commit-wins",
            &[Replace],
            WRITE,
            "Of two replacements at once, the later commit wins whole",
            last_commit_wins,
        ),
        (
            "one-winner",
            &[CreateNew],
            WRITE,
            "Of two writers that create one file, exactly one succeeds",
            one_winner,
        ),
        (
            "permissions",
            all,
            C::PERMISSIONS,
            "A new file gets exactly the given permissions",
            new_permissions,
        ),
        (
            "keeps-permissions",
            &[Truncate, Append, Replace],
            C::PERMISSIONS,
            "An existing file keeps its permissions",
            kept_permissions,
        ),
    ];
    let rule = "A file that is being written can be opened to append, and then to read";
    cases.add("write/append/beside-another-writer", WRITE | C::APPEND, rule, |lab| {
        lab.put("file", b"")?;
        let first = lab.files.open_writer(lab.at("file"), Truncate)?;
        let second = lab.files.open_writer(lab.at("file"), Append)?;
        lab.holds("file", b"")?;
        Ok(second.abort().and(first.commit())?)
    });
    for (mode, mode_name, needs) in MODES {
        for (name, _, more, rule, body) in
            table.into_iter().filter(|(_, modes, ..)| modes.contains(&mode))
        {
            cases.add(format!("write/{mode_name}/{name}"), needs | more, rule, move |lab| {
                body(lab, mode)
            });
        }
    }
}

fn started(
    lab: &Lab,
    name: &str,
    options: impl Into<WriteOptions>,
    bytes: &[u8],
) -> Verdict<FileWriter> {
    let mut writer = lab.files.open_writer(lab.at(name), options)?;
    writer.write_all(bytes)?;
    Ok(writer)
}

fn sizes(lab: &Lab, mode: WriteMode) -> Verdict {
    SIZES.into_iter().try_for_each(|len| {
        let (name, bytes) = (len.to_string(), content("sizes", len));
        lab.write(&name, mode, &bytes)?;
        lab.holds(&name, &bytes)
    })
}

fn pieces(lab: &Lab, mode: WriteMode) -> Verdict {
    let lengths = [1, 0, 4095, 1, 61_439, 65_536, 3, MIB, 65_535, 2, 5 * MIB, 7];
    let (bytes, mut writer, mut written) =
        (content("pieces", lengths.iter().sum()), lab.files.open_writer(lab.at("file"), mode)?, 0);
    for len in lengths {
        equal("the offset from tell", writer.tell()?, written as u64)?;
        writer.write_all(&bytes[written..][..len])?;
        written += len;
    }
    writer.commit()?;
    lab.holds("file", &bytes)
}

fn nothing(lab: &Lab, mode: WriteMode) -> Verdict {
    lab.files.open_writer(lab.at("file"), mode)?.commit()?;
    lab.holds("file", b"")
}

/// An object store takes at most 10,000 parts.
fn many_flushes(lab: &Lab, mode: WriteMode) -> Verdict {
    let (bytes, mut writer) =
        (content("flushes", 10_100), lab.files.open_writer(lab.at("file"), mode)?);
    bytes.chunks(1).try_for_each(|byte| writer.write_all(byte).and_then(|()| writer.flush()))?;
    writer.commit()?;
    lab.holds("file", &bytes)
}

fn durable(lab: &Lab, mode: WriteMode) -> Verdict {
    let mut writer = started(lab, "file", mode, b"one ")?;
    writer.sync()?;
    writer.write_all(b"two")?;
    writer.commit_with(Durability::Durable)?;
    lab.holds("file", b"one two")
}

fn wrong_size_hint(lab: &Lab, mode: WriteMode) -> Verdict {
    let bytes = content("hint", 5000);
    [1, 4999, 5001, 2 * MIB as u64].into_iter().try_for_each(|hint| {
        lab.write(hint.to_string(), WriteOptions::new(mode).with_size_hint(hint), &bytes)?;
        lab.holds(hint.to_string(), &bytes)
    })
}

fn over_longer(lab: &Lab, mode: WriteMode) -> Verdict {
    lab.put("file", OLD)?;
    lab.files.stat(lab.at("file"))?;
    lab.holds("file", OLD)?;
    let expected = [if mode == WriteMode::Append { OLD } else { b"" }, b"new"].concat();
    let mut writer = lab.files.open_writer(lab.at("file"), mode)?;
    equal("the offset from tell before any write", writer.tell()?, expected.len() as u64 - 3)?;
    writer.write_all(b"new")?;
    equal("the offset from tell", writer.tell()?, expected.len() as u64)?;
    writer.commit()?;
    lab.holds("file", &expected)?;
    lab.files
        .stat(lab.at("file"))?
        .size()
        .map_or(Ok(()), |size| equal("the size", size, expected.len() as u64))?;
    lab.lists("", &["file"])
}

fn after_a_miss(lab: &Lab, mode: WriteMode) -> Verdict {
    lab.put("other", b"")?;
    lab.lacks("file")?;
    fails("reading a missing file", lab.read("file", 1), &[Code::NotFound])?;
    lab.lists("", &["other"])?;
    lab.write("file", mode, b"new")?;
    lab.files.stat(lab.at("file"))?;
    lab.holds("file", b"new")?;
    lab.lists("", &["file", "other"])
}

fn two_at_once(lab: &Lab, mode: WriteMode) -> Verdict {
    let (mut first, mut second) =
        (started(lab, "first", mode, b"1")?, started(lab, "second", mode, b"2")?);
    first.write_all(b"a").and(second.write_all(b"b"))?;
    second.commit().and(first.commit())?;
    lab.holds("first", b"1a").and(lab.holds("second", b"2b"))
}

fn flush(lab: &Lab, mode: WriteMode) -> Verdict {
    let mut writer = started(lab, "file", mode, b"one")?;
    writer.flush()?;
    lab.holds("file", b"one")?;
    writer.write_all(b" two").and_then(|()| writer.sync())?;
    lab.holds("file", b"one two")?;
    writer.abort()?;
    lab.holds("file", b"one two")
}

fn abort_new(lab: &Lab, mode: WriteMode) -> Verdict {
    lab.put("other", b"")?;
    let mut writer = started(lab, "aborted", mode, &content("abort", 9 * MIB))?;
    writer.flush()?;
    writer.abort()?;
    drop(started(lab, "dropped", mode, b"new")?);
    lab.lacks("aborted").and(lab.lacks("dropped"))?;
    lab.lists("", &["other"])
}

fn abort_keeps_old(lab: &Lab, mode: WriteMode) -> Verdict {
    lab.put("file", OLD)?;
    started(lab, "file", mode, b"new")?.abort()?;
    // What was appended may have become visible already.
    let found = lab.read("file", if mode == WriteMode::Append { OLD.len() } else { 100 })?;
    crate::verdict::same_bytes("reading the file", &found, OLD)?;
    lab.lists("", &["file"])
}

fn hidden_until_commit(lab: &Lab, mode: WriteMode) -> Verdict {
    lab.put("old", OLD)?;
    let mut writers = [started(lab, "old", mode, b"new")?, started(lab, "new", mode, b"new")?];
    writers.iter_mut().try_for_each(FileWriter::sync)?;
    lab.holds("old", OLD).and(lab.lacks("new"))?;
    writers.into_iter().try_for_each(FileWriter::commit)?;
    lab.holds("old", b"new").and(lab.holds("new", b"new"))
}

fn last_commit_wins(lab: &Lab, mode: WriteMode) -> Verdict {
    let (first, second, third) = (
        started(lab, "file", mode, b"short")?,
        started(lab, "file", mode, OLD)?,
        started(lab, "file", mode, b"never")?,
    );
    second.commit()?;
    lab.holds("file", OLD)?;
    first.commit().and(third.abort())?;
    lab.holds("file", b"short")?;
    lab.lists("", &["file"])
}

fn one_winner(lab: &Lab, mode: WriteMode) -> Verdict {
    let first = started(lab, "file", mode, b"first")?;
    let ends = [(lab.write("file", mode, b"second"), "second"), (first.commit(), "first")];
    let [(won, winner), (lost, _)] =
        if ends[0].0.is_ok() { ends } else { [ends[1].clone(), ends[0].clone()] };
    won?;
    fails("the other writer", lost, &[Code::AlreadyExists])?;
    lab.holds("file", winner.as_bytes())
}

pub(super) fn has_mode(lab: &Lab, name: &str, expected: u32) -> Verdict {
    let mode = lab.files.stat(lab.at(name))?.mode();
    // A directory may inherit the setgid bit.
    let happened = mode.map_or("none is known".into(), |mode| format!("it is {mode:04o}"));
    ensure(
        mode.is_some_and(|mode| mode & 0o777 == expected),
        format_args!("the mode of {name:?} to be {expected:04o}"),
        happened,
    )
}

fn new_permissions(lab: &Lab, mode: WriteMode) -> Verdict {
    [0o600, 0o777].into_iter().try_for_each(|bits: u32| {
        lab.write(bits.to_string(), WriteOptions::new(mode).with_permissions(bits), b"new")?;
        has_mode(lab, &bits.to_string(), bits)
    })
}

fn kept_permissions(lab: &Lab, mode: WriteMode) -> Verdict {
    lab.write("file", WriteOptions::new(WriteMode::Truncate).with_permissions(0o640), OLD)?;
    lab.write("file", WriteOptions::new(mode).with_permissions(0o755), b"new")?;
    has_mode(lab, "file", 0o640)
}
