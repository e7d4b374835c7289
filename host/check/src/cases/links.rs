//! Symbolic links.

use crate::case::{Cases, LIST, WRITE};
use crate::lab::{Lab, names};
use crate::verdict::{Verdict, equal, fails, same_names};
use plugdock::{Capabilities as C, Code, Kind, OnExisting, WriteMode};

/// A case with a file, a directory, and in `d` a link to each and one to nothing.
fn linked(cases: &mut Cases, name: &str, needs: C, rule: &str, body: fn(&Lab) -> Verdict) {
    cases.add(format!("links/{name}"), WRITE | C::LINK | needs, rule, move |lab| {
        lab.put_all(&["file", "directory/child", "d/plain"])?;
        for (link, target) in
            [("d/to-file", "../file"), ("d/to-directory", "../directory"), ("d/broken", "nothing")]
        {
            lab.files.create_link(lab.at(link), target)?;
        }
        body(lab)
    });
}

fn untouched(lab: &Lab) -> Verdict {
    lab.holds("file", b"file").and(lab.holds("directory/child", b"directory/child"))
}

fn is_link(lab: &Lab, name: &str, target: &str) -> Verdict {
    equal(
        format_args!("the kind of {name:?}"),
        lab.files.stat_link(lab.at(name))?.kind(),
        Kind::Link,
    )?;
    equal("its target", &*String::from_utf8_lossy(&lab.files.read_link(lab.at(name))?), target)
}

pub(super) fn add(cases: &mut Cases) {
    linked(cases, "read", WRITE, "stat_link and read_link describe the link itself", |lab| {
        is_link(lab, "d/to-file", "../file").and(is_link(lab, "d/broken", "nothing"))?;
        fails(
            "read_link of a file",
            lab.files.read_link(lab.at("file")),
            &[Code::FailedPrecondition, Code::InvalidArgument],
        )?;
        fails(
            "read_link of a missing path",
            lab.files.read_link(lab.at("missing")),
            &[Code::NotFound],
        )
    });
    linked(cases, "followed", WRITE, "Other entries follow links", |lab| {
        equal(
            "the kind from stat",
            lab.files.stat(lab.at("d/to-directory"))?.kind(),
            Kind::Directory,
        )?;
        fails("stat of a broken link", lab.files.stat(lab.at("d/broken")), &[Code::NotFound])?;
        lab.holds("d/to-file", b"file")
            .and(lab.holds("d/to-directory/child", b"directory/child"))?;
        lab.lists("d/to-directory", &["child"])
    });
    linked(cases, "taken", WRITE, "A link is not made where anything exists", |lab| {
        ["file", "directory", "d/broken"].iter().try_for_each(|name| {
            fails(
                format_args!("making a link at {name:?}"),
                lab.files.create_link(lab.at(name), "other"),
                &[Code::AlreadyExists],
            )
        })
    });
    linked(cases, "loop", WRITE, "A loop of links is an error, not a hang", |lab| {
        lab.files.create_link(lab.at("loop"), "loop")?;
        fails("reading it", lab.read("loop", 1), &[Code::FailedPrecondition])
    });
    let rule = "A listing, a walk and ** give a link as a link, and do not follow it";
    linked(cases, "listed", LIST, rule, |lab| {
        let walked = lab.walk("d")?;
        same_names(
            "the walk",
            names(&walked),
            ["broken", "plain", "to-directory", "to-file"].map(String::from).into(),
        )?;
        equal(
            "the number of links in the listing",
            lab.list("d")?.iter().filter(|entry| entry.metadata.kind() == Kind::Link).count(),
            3,
        )?;
        equal("the number of matches of d/**", lab.files.glob(lab.at("d/**"))?.len(), 4)
    });
    linked(cases, "delete", WRITE, "Deleting a link leaves what it leads to", |lab| {
        ["d/to-file", "d/to-directory", "d/broken"].iter().try_for_each(|name| {
            lab.files.delete_file(lab.at(name)).map_err(Into::into).and_then(|()| lab.lacks(name))
        })?;
        untouched(lab)
    });
    let rule = "Deleting a tree follows no link, in it or at its root";
    linked(cases, "delete-tree", LIST, rule, |lab| {
        lab.files.create_link(lab.at("root"), "directory")?;
        ["root", "d"].iter().try_for_each(|name| lab.files.delete_tree(lab.at(name)))?;
        lab.lacks("d").and(lab.lacks("root")).and(untouched(lab))
    });
    linked(cases, "rename", C::RENAME, "A rename follows no link at either end", |lab| {
        lab.files.rename(lab.at("d/to-directory"), lab.at("d/to-file"), OnExisting::Replace)?;
        is_link(lab, "d/to-file", "../directory").and(untouched(lab))
    });
    linked(cases, "replace", C::REPLACE, "Replacing a link's content keeps the link", |lab| {
        lab.write("d/to-file", WriteMode::Replace, b"new")?;
        is_link(lab, "d/to-file", "../file").and(lab.holds("file", b"new"))
    });
    let rule = "A file is not copied onto itself by way of a link";
    linked(cases, "copy-onto-itself", WRITE, rule, |lab| {
        fails(
            "the copy",
            lab.files.copy(lab.at("file"), lab.at("d/to-file")),
            &[Code::FailedPrecondition],
        )?;
        untouched(lab)
    });
}
