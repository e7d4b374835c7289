//! Patterns, whether the plugin or the host expands them.

use crate::case::{Cases, LIST};
use crate::verdict::same_names;

const PATTERNS: [(&str, &str, &str); 17] = [
    ("star", "*", ".c.txt a.txt ab.log b.txt d d.txt d2"),
    ("suffix", "*.txt", ".c.txt a.txt b.txt d.txt"),
    ("star-matches-nothing", "d*", "d d.txt d2"),
    ("question-mark", "?.txt", "a.txt b.txt d.txt"),
    ("question-mark-is-no-slash", "d?e.txt", ""),
    ("set", "[ad].txt", "a.txt d.txt"),
    ("range", "[a-c]*", "a.txt ab.log b.txt"),
    ("negated-set", "[!a].txt", "b.txt d.txt"),
    ("in-a-directory", "*/*.txt", "d/e.txt d2/h.txt"),
    ("then-a-literal", "d*/f/g.txt", "d/f/g.txt"),
    ("recursive", "**/[agh].txt", "a.txt d/f/g.txt d2/h.txt"),
    ("all-below", "d/**", "d/e.txt d/f d/f/g.txt"),
    ("directories-only", "*/", "d d2"),
    ("literal", "d/e.txt", "d/e.txt"),
    ("no-match", "*.none", ""),
    ("missing-directory", "missing/*", ""),
    ("through-a-file", "a.txt/*", ""),
];

pub(super) fn add(cases: &mut Cases) {
    for (name, pattern, expected) in PATTERNS {
        let rule = "A glob gives each whole path that matches, once; no match is a success";
        cases.add(format!("glob/{name}"), LIST, rule, move |lab| {
            lab.provide("tree/")?;
            let found = lab
                .files
                .glob(lab.at(format!("tree/{pattern}")))?
                .into_iter()
                .map(|entry| entry.uri.to_string());
            let expected =
                expected.split_whitespace().map(|name| lab.at(format!("tree/{name}")).to_string());
            same_names(format_args!("tree/{pattern}"), found.collect(), expected.collect())
        });
    }
    let rule = "Every name matches *, and a set matches a wildcard itself";
    cases.add("glob/awkward-names", LIST, rule, |lab| {
        lab.provide("names/")?;
        let found = |pattern| {
            lab.files
                .glob(lab.at(pattern))
                .map(|all| all.iter().map(|entry| entry.uri.to_string()).collect())
        };
        let whole = |names: &[&str]| {
            names.iter().map(|name| lab.at(format!("names/{name}")).to_string()).collect()
        };
        same_names(
            "names/*",
            found("names/*")?,
            whole(&crate::fixture::NAMES.map(|(_, name)| name)),
        )?;
        same_names("names/nam[*]", found("names/nam[*]")?, whole(&["nam*"]))?;
        same_names("names/é????", found("names/é????")?, whole(&["é日本語🦀"]))
    });
}
