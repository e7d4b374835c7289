use crate::support::*;
use plugdock::{Code, Files};
use proptest::prelude::*;

fn matches(files: &Files, scratch: &Scratch, pattern: &str) -> Vec<String> {
    let base = scratch.uri("file", "");
    files
        .glob(format!("{base}{pattern}"))
        .unwrap()
        .iter()
        .map(|entry| entry.uri.to_string()[base.len()..].to_owned())
        .collect()
}

#[test]
fn each_wildcard() {
    let scratch = Scratch::with(&[
        "a.txt=",
        "b.txt=",
        ".c.txt=",
        "é.txt=",
        "[x]=",
        "d/e.txt=",
        "d/f/g.txt=",
        "d/loop -> ..",
        "link -> d",
    ]);
    let files = host().files();
    let cases = [
        ("*.txt", ".c.txt a.txt b.txt é.txt"),
        ("?.txt", "a.txt b.txt é.txt"),
        ("[a-b].txt", "a.txt b.txt"),
        ("[!a].txt", "b.txt é.txt"),
        ("[[]x]", "[x]"),
        ("*/e.txt", "d/e.txt link/e.txt"),
        ("**/[eg].txt", "d/e.txt d/f/g.txt"),
        ("d/**", "d/e.txt d/f d/f/g.txt d/loop"),
        ("**/**/g.txt", "d/f/g.txt"),
        ("*/", "d link"),
        ("d/e.txt", "d/e.txt"),
        ("missing/*", ""),
        ("a.txt/*", ""),
    ];
    for (pattern, expected) in cases {
        assert_eq!(matches(&files, &scratch, pattern).join(" "), expected, "{pattern}");
    }
    assert_fails(files.glob(scratch.path("[a")), Code::InvalidArgument, &["never closed"]);
    assert_fails(
        files.glob(scratch.path("*".repeat(5000))),
        Code::InvalidArgument,
        &["longer than 4096"],
    );
}

#[test]
fn only_what_could_hold_a_match_is_listed() {
    let ((files, journal), scratch) = (
        veil::journalled(veil::BASIC),
        Scratch::with(&["other/a=", "data/x1/in/a=", "data/x1/out/a=", "data/y/in/a="]),
    );
    assert_eq!(files.glob(scratch.uri("veil", "data/x*/in/*")).unwrap().len(), 1);
    let listed: Vec<_> =
        journal().into_iter().filter(|(entry, _)| entry == "list").map(|(_, path)| path).collect();
    assert_eq!(listed, ["data", "data/x1/in"].map(|name| scratch.path(name).display().to_string()));
}

#[test]
fn a_pattern_that_would_make_a_naive_matcher_explode_ends() {
    let scratch = Scratch::with(&[&format!("{}{}=", "a/".repeat(40), "a".repeat(200))]);
    assert_eq!(
        matches(&host().files(), &scratch, &format!("{}{}b", "**/a/".repeat(20), "*a".repeat(60))),
        [""; 0]
    );
}

#[test]
fn random_patterns_agree_with_regular_expressions() {
    let names = ["a", "b", "ab", "ba", "aab", "é"];
    let directories: Vec<_> =
        names.iter().flat_map(|first| names.map(|second| format!("{first}/{second}"))).collect();
    let scratch = Scratch::with(&directories.iter().map(String::as_str).collect::<Vec<_>>());
    let (files, mut all) =
        (host().files(), [names.map(String::from).to_vec(), directories].concat());
    all.sort();
    let tokens = vec![
        ("a", "a"),
        ("b", "b"),
        ("é", "é"),
        ("?", "[^/]"),
        ("*?", "[^/]+"),
        ("[a-b]", "[ab]"),
        ("[!a]", "[^a/]"),
        ("a*", "a[^/]*"),
    ];
    let segment = prop::collection::vec(prop::sample::select(tokens), 1..4)
        .prop_map(|tokens| tokens.into_iter().unzip::<_, _, String, String>());
    proptest!(seeded(300), |(recursive in any::<bool>(), segments in prop::collection::vec(segment, 1..3))| {
        let (mut pattern, mut regex): (Vec<_>, Vec<_>) = segments.into_iter().unzip();
        if recursive {
            pattern.insert(0, "**".into());
            regex[0].insert_str(0, "([^/]+/)*");
        }
        let regex = regex_lite::Regex::new(&format!("^{}$", regex.join("/"))).unwrap();
        let expected: Vec<_> = all.iter().filter(|path| regex.is_match(path)).cloned().collect();
        prop_assert_eq!(matches(&files, &scratch, &pattern.join("/")), expected);
    });
}
