//! Awkward names.

use crate::case::{ANY, Cases, LIST, WRITE};
use crate::fixture::{NAMES, content};
use crate::lab::Lab;
use crate::verdict::{Verdict, ensure, equal, fails, same_bytes};
use plugdock::{Capabilities, Code};

const LITERAL: &str = "A path is literal: no character is an escape, a pattern, or trimmed away";

pub(super) fn add(cases: &mut Cases) {
    for (label, name) in NAMES {
        cases.add(format!("names/{label}"), ANY, LITERAL, move |lab| {
            if lab.can(WRITE) {
                return round_trip(lab, name.as_bytes());
            }
            let path = format!("names/{name}");
            lab.files.stat(lab.at(&path))?;
            lab.holds(&path, &content(&path, 20))
        });
    }
    let rule = "A backslash is literal, or is refused where the storage would take it for a slash";
    cases.add("names/backslash", WRITE, rule, |lab| {
        let name = "back\\slash";
        match lab.files.stat(lab.at(name)) {
            Err(error) if error.code() == Code::InvalidArgument => {
                let written = lab.files.write(lab.at(name), b"text");
                fails("writing it", written, &[Code::InvalidArgument]).and(lab.lacks("back"))
            }
            _ => round_trip(lab, name.as_bytes()),
        }
    });
    cases.add("names/all-distinct", ANY, LITERAL, |lab| {
        lab.provide("names/")?;
        NAMES
            .iter()
            .map(|(_, name)| format!("names/{name}"))
            .try_for_each(|path| lab.holds(&path, &content(&path, 20)))?;
        lab.lists("names", &NAMES.map(|(_, name)| name))
    });
    cases
        .add("names/long", WRITE, "A name may have 255 bytes", |lab| round_trip(lab, &[b'n'; 255]));
    let rule = "With BYTE_NAMES, a name is any bytes";
    cases.add("names/not-utf-8", WRITE | Capabilities::BYTE_NAMES, rule, |lab| {
        round_trip(lab, b"caf\xe9")?;
        lab.put(b"\xfe", b"")?;
        lab.lacks(b"\xff")
    });
    let rule = "A path with `.`, `..` or `//` gives the file that it resolves to, or an error";
    cases.add("names/dots-and-double-slashes", ANY, rule, |lab| {
        lab.provide("status/")?;
        ["status/./file", "status//file", "status/full/../file", "./status/full/.././/file"]
            .into_iter()
            .try_for_each(|path| match lab.read(path, 101) {
                Ok(bytes) => same_bytes(
                    format_args!("reading {path:?}"),
                    &bytes,
                    &content("status/file", 100),
                ),
                refused => fails(
                    format_args!("reading {path:?}"),
                    refused,
                    &[Code::NotFound, Code::InvalidArgument],
                ),
            })
    });
    let lookalikes = [
        ("nul", "\0.txt".to_owned()),
        ("very-long", "x".repeat(100_000)),
        ("stray-space", " ".into()),
        ("stray-fragment", "#1".into()),
        ("stray-query", "?a".into()),
    ];
    for (label, suffix) in lookalikes {
        let rule = "A name is never cut short, and so taken for another";
        cases.add(format!("names/{label}"), ANY, rule, move |lab| {
            lab.provide("status/file")?;
            let name = lab.at(format!("status/file{suffix}"));
            ensure(
                lab.files.stat(&name).is_err()
                    && lab.read(format!("status/file{suffix}"), 1).is_err(),
                "an error",
                "it reached \"status/file\"",
            )
        });
    }
    let rule = "A directory may be named with a slash after it";
    cases.add("names/directory-with-slash", LIST, rule, |lab| {
        lab.provide("status/")?;
        equal("whether it is a directory", lab.files.stat(lab.at("status/full/"))?.is_dir(), true)?;
        lab.lists("status/full/", &["child"])
    });
}

/// The name works for a file and for a directory, in every operation.
fn round_trip(lab: &Lab, name: &[u8]) -> Verdict {
    let inside = |last: &[u8]| [name, b"/", last].concat();
    let (first, second) = (inside(name), inside(b"copy"));
    if lab.has_real_directories() {
        lab.files.create_dir(lab.at(name))?;
    }
    lab.put(&first, name)?;
    lab.files.copy(lab.at(&first), lab.at(&second))?;
    lab.files.delete_file(lab.at(&first))?;
    lab.lacks(&first)?;
    lab.files.move_path(lab.at(&second), lab.at(&first))?;
    lab.holds(&first, name)?;
    if lab.can(LIST) {
        let mut found: Vec<_> =
            lab.walk("")?.into_iter().map(|entry| entry.name.escape_ascii().to_string()).collect();
        found.sort();
        equal(
            "the names in a walk",
            found,
            [name, &first].map(|name| name.escape_ascii().to_string()).into(),
        )?;
    }
    Ok(())
}
