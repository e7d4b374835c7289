//! Listing and walking.

use crate::case::{Cases, LIST, WRITE};
use crate::fixture::MANY;
use crate::lab::{Lab, names};
use crate::verdict::{Verdict, ensure, equal, fails, same_names};
use plugdock::sdk::{Call, Entries, Filesystem, Path};
use plugdock::{Code, Metadata};

const ONCE: &str = "A listing gives each child once, by its name alone, and nothing else";
const CHILDREN: [&str; 7] = ["a.txt", "b.txt", ".c.txt", "ab.log", "d/", "d.txt", "d2/"];

fn on_tree(cases: &mut Cases, name: &str, rule: &str, body: fn(&Lab) -> Verdict) {
    cases.add(format!("list/{name}"), LIST, rule, move |lab| {
        lab.provide("tree/").and_then(|()| body(lab))
    });
}

pub(super) fn add(cases: &mut Cases) {
    on_tree(cases, "children", ONCE, |lab| lab.lists("tree", &CHILDREN));
    let rule = "A directory does not hold the names that merely start with its own";
    on_tree(cases, "beside-longer-names", rule, |lab| {
        lab.lists("tree/d", &["e.txt", "f/"])?;
        lab.lacks("tree/a")?;
        fails("listing the start of a name", lab.list("tree/ab"), &[Code::NotFound])
    });
    let rule = "What a listing says of an entry is what stat says, before and after";
    on_tree(cases, "metadata", rule, |lab| {
        let before = lab.files.stat(lab.at("tree/d"))?.kind();
        for entry in lab.list("tree")? {
            let (stat, what) = (
                lab.files.stat_link(&entry.uri)?,
                format!("the listed kind and size of {}", entry.uri),
            );
            let size = entry.metadata.size().filter(|_| stat.is_file());
            equal(
                what,
                (entry.metadata.kind(), size),
                (stat.kind(), size.and(stat.size().or(size))),
            )?;
        }
        equal("the kind of \"tree/d\" at first", before, plugdock::Kind::Directory)
    });
    let rule = "A listing that is asked only for kinds still gives them all";
    on_tree(cases, "kinds-only", rule, |lab| {
        let mut found = Vec::new();
        let mut receive = |name: Path, metadata: &Metadata| {
            found.push(format!("{name}{}", if metadata.is_dir() { "/" } else { "" }));
            if found.len() < 100 { Ok(()) } else { Err(Code::ResourceExhausted.into()) }
        };
        let listed = lab.raw()?.list(
            &Call::new(),
            lab.at("tree").path(),
            &mut Entries::new(&mut receive).with_kind_only(true),
        );
        equal("the result", listed.map_err(|error| error.code()), Ok(()))?;
        same_names("the listing", found, CHILDREN.map(String::from).into())
    });
    let rule = "A sink may use the filesystem, so a listing holds no lock";
    on_tree(cases, "sink-reads", rule, |lab| {
        Ok(lab.files.list_each(lab.at("tree"), |entry| match entry.metadata.is_dir() {
            true => lab.files.list(entry.uri).map(drop),
            false => lab.files.read(entry.uri).map(drop),
        })?)
    });
    let rule = "A walk gives all that is below once, each directory before its content";
    on_tree(cases, "walk", rule, |lab| {
        let found = names(&lab.walk("tree")?);
        let below = ["d/e.txt", "d/f/", "d/f/g.txt", "d2/h.txt"];
        same_names(
            "the walk",
            found.clone(),
            CHILDREN.iter().chain(&below).map(ToString::to_string).collect(),
        )?;
        let early = found.iter().enumerate().find(|(index, name)| {
            found[index + 1..].iter().any(|later| later.ends_with('/') && name.starts_with(later))
        });
        ensure(
            early.is_none(),
            "each directory before its content",
            format_args!("the order was {found:?}"),
        )
    });
    cases.add("list/deep", LIST, "Directories nest 40 deep", |lab| {
        lab.provide("deep/")?;
        equal("the number of entries in the walk", lab.walk("deep")?.len(), 41)
    });
    cases.add("list/large", LIST, format!("{ONCE}, however many there are"), |lab| {
        lab.provide("many/")?;
        let expected: Vec<_> = (0..MANY).map(|index| format!("{index:04}")).collect();
        lab.lists("many", &expected)?;
        same_names("the walk", names(&lab.walk("many")?), expected)?;
        equal(
            "the number of matches of many/*9",
            lab.files.glob(lab.at("many/*9"))?.len(),
            MANY / 10,
        )?;
        if lab.can(WRITE) {
            lab.files.delete_tree(lab.at("many"))?;
            lab.lacks("many")?;
        }
        Ok(())
    });
    let rule = "A sink may delete the entry that it is given, and no other is then missed";
    cases.add("list/sink-deletes", LIST | WRITE, rule, |lab| {
        lab.put_all(&["d/kept/file"])?;
        (0..50).try_for_each(|index| lab.put(format!("d/{index}"), b""))?;
        lab.files.list_each(lab.at("d"), |entry| {
            if entry.metadata.is_dir() { Ok(()) } else { lab.files.delete_file(entry.uri) }
        })?;
        lab.lists("d", &["kept/"])
    });
}
