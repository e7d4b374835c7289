//! A pattern of `sync` cuts a tree in two: the files that it includes are just those that it excludes.

use crate::{accepted, texts, tree_of};
use plugdock::{Files, SyncOptions};
use tempfile::TempDir;

const NAMES: [&str; 5] = ["a.log", "[é]", "cache/a", "cache/deep/b.log", "other/cache"];

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    texts(&["*.log", "/cache/**", "cache/", "./**/[a-c]?log", "\\[é]", "[!a]*/", "{a,b}"])
}

pub(crate) fn check(pattern: &[u8]) -> bool {
    thread_local!(static TREE: (TempDir, Files) = tree_of(&NAMES));
    TREE.with(|(tree, files)| {
        let chosen = |options: SyncOptions| {
            let nowhere = tree.path().with_extension("absent");
            let report = files.sync(tree.path(), nowhere, &options.dry_run(true), |_| Ok(()));
            accepted(report).map(|report| report.copied as usize)
        };
        let Some(included) = chosen(SyncOptions::new().include(pattern)) else { return false };
        assert_eq!(chosen(SyncOptions::new().exclude(pattern)), Some(NAMES.len() - included));
        true
    })
}
