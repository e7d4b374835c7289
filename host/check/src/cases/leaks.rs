//! What is left behind in the process.

use super::{ANY, LIST, WRITE};
use crate::case::{Cases, Process};
use crate::fixture::MIB;
use crate::lab::{Lab, read_range};
use crate::verdict::{Verdict, ensure};
use plugdock::{Capabilities, Code, WriteMode};
use std::fs;

const ROUNDS: usize = 100;

type Round = fn(&Lab) -> Verdict;

/// Pools and other tests take a few of each, so only what grows with the rounds is a leak.
fn does_not_leak(work: impl Fn() -> Verdict) -> Verdict {
    let count = |directory| fs::read_dir(directory).map(Iterator::count);
    let mappings = || {
        fs::read_to_string("/proc/self/maps")
            .map(|maps| maps.lines().filter(|line| line.contains('/')).count())
    };
    let measure = || {
        Ok::<_, std::io::Error>([count("/proc/self/fd")?, count("/proc/self/task")?, mappings()?])
    };
    work()?;
    let before = measure()?;
    (0..ROUNDS).try_for_each(|_| work())?;
    ["descriptors", "threads", "mapped files"].iter().zip(before).zip(measure()?).try_for_each(
        |((what, before), after)| {
            ensure(
                after < before + ROUNDS * 3 / 4,
                format_args!("about as many {what} after {ROUNDS} rounds"),
                format_args!("they went from {before} to {after}"),
            )
        },
    )
}

pub(super) fn add(cases: &mut Cases) {
    let table: [(&str, Capabilities, Round); _] = [
        ("instance", ANY, |lab| {
            Ok(Lab::new(lab.check, lab.directory.clone())?
                .files
                .exists(lab.at("status/file"))
                .map(drop)?)
        }),
        ("stat", ANY, |lab| Ok(lab.files.stat(lab.at("status/file")).map(drop)?)),
        ("read", ANY, |lab| Ok(lab.read("status/file", 10).map(drop)?)),
        ("failed-open", ANY, |lab| {
            ensure(
                lab.read("status/full", 1).and(lab.read("status/missing", 1)).is_err(),
                "an error",
                "a missing file was read",
            )
        }),
        ("map", ANY, |lab| Ok(lab.files.map(lab.at("status/file")).map(drop)?)),
        ("list", LIST, |lab| Ok(lab.walk("status").map(drop)?)),
        ("stopped-list", LIST, |lab| {
            ensure(
                lab.files.list_each(lab.at("status"), |_| Err(Code::Aborted.into())).is_err(),
                "an entry",
                "there was none",
            )
        }),
        ("commit", WRITE, |lab| Ok(lab.files.write(lab.at("new"), "text")?)),
        ("abort", WRITE, |lab| {
            Ok(lab.files.create(lab.at("new"), WriteMode::Truncate)?.abort()?)
        }),
        ("copy", WRITE, |lab| Ok(lab.files.copy(lab.at("status/file"), lab.at("new"))?)),
    ];
    for (name, needs, work) in table {
        cases.add(
            format!("leaks/{name}"),
            needs,
            "What is closed leaves no descriptor, thread or mapping behind",
            move |lab| {
                lab.provide("status/")?;
                does_not_leak(|| work(lab))
            },
        );
    }
    let rule = "Memory does not grow by a file's size for each reader that is open on it";
    cases.add("leaks/memory-of-open-files", ANY, rule, memory_of_open_files).process = Process::Own;
}

fn memory_of_open_files(lab: &Lab) -> Verdict {
    const FILES: usize = 64;
    let resident = || {
        let status = fs::read_to_string("/proc/self/status")?;
        let kibibytes = status.lines().find_map(|line| {
            line.strip_prefix("RssAnon:")?.split_whitespace().next()?.parse::<usize>().ok()
        });
        kibibytes
            .map(|count| count >> 10)
            .ok_or_else(|| std::io::Error::other("the kernel does not report RssAnon"))
    };
    let (uri, before) = (lab.sized(8 * MIB + 1)?.0, resident()?);
    let files = (0..FILES)
        .map(|_| lab.files.open(&uri).and_then(|file| read_range(&file, 0, 1).map(|_| file)))
        .collect::<Result<Vec<_>, _>>()?;
    let grown = resident()?.saturating_sub(before);
    ensure(
        grown < 4 * files.len(),
        format_args!("{FILES} readers of one 8 MiB file to take less than 4 MiB each"),
        format_args!("they took {grown} MiB in all"),
    )
}
