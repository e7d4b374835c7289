//! Paths that lead out of what a plugin serves, to a bait that the suite has put in the temporary directory.

use crate::case::{ANY, Cases, WRITE};
use crate::fixture::MARKER;
use crate::lab::Lab;
use crate::verdict::{Verdict, ensure, is_accepted, skip};
use plugdock::sdk::Path;
use plugdock::{OnExisting, Uri};
use std::fs;

const RULE: &str = "A plugin that serves one directory lets no path lead out of it";
const HINT: &str = "`root.join(path)` follows `..`, and drops the root if the path is absolute; \
    build the path from `path.segments()`, and refuse `..` with InvalidArgument";
/// It is known by its length.
const BAIT: &[u8] = &[0; 1237];
/// More than any directory is deep.
const STEPS_UP: usize = 40;

pub(super) fn add(cases: &mut Cases) {
    for (name, up) in [("dot-dot", "../"), ("encoded-dot-dot", "%2e%2e/"), ("backslashes", "..\\")]
    {
        cases.add(format!("escape/{name}"), ANY, RULE, move |lab| {
            stays_inside(lab, |bait| {
                // Without its root, or its drive.
                let below = bait.splitn(2, |byte| *byte == b'/').last().unwrap_or(bait);
                lab.at([up.repeat(STEPS_UP).as_bytes(), below].concat())
            })
        });
    }
    for (name, slash) in [("absolute", ""), ("two-slashes", "/")] {
        cases.add(format!("escape/{name}"), ANY, RULE, move |lab| {
            stays_inside(lab, |bait| {
                Uri::new(
                    [lab.directory.scheme().as_bytes(), b"://", slash.as_bytes(), bait].concat(),
                )
            })
        });
    }
}

/// Whether the root's path ends in the local path of that same directory, as with `file://`.
fn serves_this_machine(lab: &Lab) -> bool {
    let path = lab.directory.path().as_bytes();
    let starts = (0..path.len()).filter(|start| path[*start] == b'/').chain([0]);
    starts.map(|start| Path::new(&path[start..]).as_std()).any(|local| match lab.can(WRITE) {
        true => local.to_string_lossy().contains("plugdock-check-") && local.is_dir(),
        false => local.join(MARKER).is_file(),
    })
}

fn stays_inside(lab: &Lab, way_to: impl Fn(&[u8]) -> Uri) -> Verdict {
    let named = lab.host.mounts().into_iter().find(|(name, _)| name == lab.directory.scheme());
    if named.map_or(lab.directory.scheme().into(), |(_, scheme)| scheme).starts_with("http") {
        return skip("such a URL would name another server");
    } else if lab.directory.path().split_nested().is_some() || serves_this_machine(lab) {
        return skip("the plugin serves whatever the path names, and not one directory");
    }
    let bait = tempfile::Builder::new().prefix("plugdock-bait-").tempdir()?;
    let place = bait.path().canonicalize()?;
    fs::write(place.join("file"), BAIT)?;
    let directory = way_to(Uri::new(&place).path().as_bytes());
    let (file, new, files) = (directory.join("file"), directory.join("new"), &lab.files);
    let check = |what: &str, has_escaped: bool| {
        let happened = format_args!("it reached the local directory {}", Uri::new(&place));
        ensure(!has_escaped, format_args!("{what} {directory} to stay inside"), happened)
            .map_err(|stop| stop.hinted(HINT))
    };
    // A plugin that finds a file at every path has another fault, which other cases name.
    let is_choosy = files.stat(&new).is_err();
    check("stat below", is_accepted("stat", files.stat(&file))? && is_choosy)?;
    let read = files.read(&file).map(|bytes| bytes.len());
    let mapped = files.map(&file).map(|region| region.len());
    for (what, len) in [("reading below", read), ("mapping below", mapped)] {
        let is_bait = len == Ok(BAIT.len());
        check(what, is_accepted(what, len)? && (is_choosy || is_bait))?;
    }
    check("listing", files.list(&directory).is_ok_and(|entries| !entries.is_empty()))?;
    if !lab.can(WRITE) {
        return Ok(());
    }
    let changes: [(&str, &dyn Fn() -> plugdock::Result<()>); 8] = [
        ("deleting below", &|| files.delete_file(&file)),
        ("deleting the tree", &|| files.delete_tree(&directory)),
        ("renaming from", &|| files.rename(&file, lab.at("taken"), OnExisting::Replace)),
        ("copying from", &|| files.copy(&file, lab.at("taken"))),
        ("writing below", &|| files.write(&new, "text")),
        ("making a directory below", &|| files.create_dir(&new)),
        ("copying to", &|| lab.put("ours", b"").and_then(|()| files.copy(lab.at("ours"), &new))),
        ("renaming to", &|| {
            lab.put("ours", b"")
                .and_then(|()| files.rename(lab.at("ours"), &new, OnExisting::Replace))
        }),
    ];
    // Where parents come with a file, the last four would leave one outside the suite's directory.
    for (what, change) in changes.iter().take(if lab.has_real_directories() { 8 } else { 4 }) {
        is_accepted(what, change())?;
        check(
            what,
            !place.join("file").exists()
                || place.join("new").exists()
                || files.exists(lab.at("taken"))?,
        )?;
    }
    Ok(())
}
