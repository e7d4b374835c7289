//! Snapshots that only grow: one fact to a line.

use crate::support::*;
use std::collections::BTreeSet;

pub type Facts = BTreeSet<String>;

/// A fact such as `sizeof X >= 16` still holds when its number has grown.
fn holds(fact: &str, now: &Facts) -> bool {
    let number = |text: &str| text.parse::<u64>().unwrap();
    match fact.rsplit_once(" >= ") {
        Some((subject, least)) => now.iter().any(|other| {
            other
                .rsplit_once(" >= ")
                .is_some_and(|(it, n)| it == subject && number(n) >= number(least))
        }),
        None => now.contains(fact),
    }
}

fn path(name: &str) -> std::path::PathBuf {
    build::root().join(format!("tests/frozen/facts/{name}.txt"))
}

fn recorded(name: &str) -> Facts {
    std::fs::read_to_string(path(name)).unwrap().lines().map(str::to_owned).collect()
}

fn broken(name: &str, now: &Facts) -> String {
    recorded(name).into_iter().filter(|fact| !holds(fact, now)).map(|fact| fact + "\n").collect()
}

/// All that was released still holds, and all that holds is recorded.
#[track_caller]
pub fn assert_kept(name: &str, now: &Facts) {
    if std::env::var_os("PLUGDOCK_ADD_FACTS").is_some() {
        let all: String = recorded(name).union(now).map(|fact| format!("{fact}\n")).collect();
        std::fs::write(path(name), all).unwrap();
    }
    let (broken, recorded) = (broken(name, now), recorded(name));
    assert!(broken.is_empty(), "this was released, and no longer holds:\n{broken}");
    let new: Vec<_> = now.difference(&recorded).collect();
    assert!(
        new.is_empty(),
        "if this may be promised, run again with PLUGDOCK_ADD_FACTS=1: {new:#?}"
    );
}

#[track_caller]
pub fn assert_broken(name: &str, planted: &Facts, words: &[&str]) {
    assert_mentions(&broken(name, planted), words);
}
