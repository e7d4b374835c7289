//! Use after `fork`, as Python's multiprocessing and data loaders do it.

use super::write::MODES;
use crate::case::{ANY, Cases, LIST, WRITE};
use crate::child::in_child;
use crate::fixture::MIB;
use crate::lab::{Lab, reads};
use crate::verdict::{Verdict, fails, skip};
use plugdock::Code;

/// For work on the files that the parent has made.
fn in_child_with_files(lab: &Lab, work: impl FnOnce() -> Verdict) -> Verdict {
    let manifests = lab.check.manifests()?;
    let is_isolated = lab
        .host
        .plugins()
        .iter()
        .any(|plugin| plugin.isolated && manifests.contains(&plugin.manifest));
    if is_isolated
        && lab.files.exists(&lab.directory)?
        && !Lab::new(lab.check, lab.directory.clone())?.files.exists(&lab.directory)?
    {
        return skip(
            "its files are in its worker's memory, and a forked child has a worker of its own",
        );
    }
    in_child(lab.check.timeout, work)
}

pub(super) fn add(cases: &mut Cases) {
    let rule = "A reader works in both processes after a fork";
    cases.add("fork/inherited-reader", ANY, rule, |lab| {
        let (uri, content) = lab.sized(8 * MIB + 1)?;
        let file = lab.files.open(uri)?;
        reads(&file, &content, 0, 1000)?;
        in_child_with_files(lab, || {
            [1000, 7 * MIB as u64]
                .into_iter()
                .try_for_each(|offset| reads(&file, &content, offset, 1000))
        })?;
        reads(&file, &content, 1000, 1000)
    });
    let rule = "An instance works in both processes after a fork, on fresh threads and connections";
    cases.add("fork/inherited-instance", ANY, rule, |lab| {
        lab.provide("status/")?;
        let ((used, _), (uri, content)) = (lab.sized(1)?, lab.sized(4097)?);
        lab.files.read(used)?;
        let work = || {
            lab.files.stat(&uri)?;
            reads(&lab.files.open(&uri)?, &content, 0, 5000)?;
            if lab.can(LIST) { lab.lists("status/full", &["child"]) } else { Ok(()) }
        };
        in_child_with_files(lab, work).and_then(|()| work())
    });
    let rule = "Closing an inherited reader and instance does not harm the parent's";
    cases.add("fork/child-closes", ANY, rule, |lab| {
        let twin = lab.twin()?;
        let (uri, content) = twin.sized(4097)?;
        let mut owned = Some((twin.files.open(uri)?, twin));
        in_child(lab.check.timeout, || {
            owned = None;
            Ok(())
        })?;
        owned.iter().try_for_each(|(file, _)| reads(file, &content, 0, 5000))
    });
    cases.add("fork/child-writes", WRITE, "A child can write files of its own", |lab| {
        lab.put("parent", b"before")?;
        in_child_with_files(lab, || {
            lab.put("child", b"text").map_err(Into::into).and_then(|()| lab.holds("child", b"text"))
        })
    });
    for (mode, name, needs) in MODES {
        let rule = "A child cannot use its parent's writer, and dropping it touches nothing";
        cases.add(format!("fork/inherited-writer/{name}"), needs, rule, move |lab| {
            let mut writer = Some(lab.files.open_writer(lab.at("file"), mode)?);
            writer.iter_mut().try_for_each(|writer| writer.write_all(b"once"))?;
            in_child(lab.check.timeout, || {
                fails(
                    "a write",
                    writer.take().map_or(Ok(()), |mut writer| writer.write_all(b"child")),
                    &[Code::FailedPrecondition],
                )
            })?;
            writer.into_iter().try_for_each(|writer| writer.commit())?;
            lab.holds("file", b"once")
        });
    }
}
