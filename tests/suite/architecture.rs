//! The rules of docs/architecture.md for what each crate may depend on.

use crate::support::*;
use std::collections::{BTreeMap, BTreeSet};

/// A directory, and the directories of our crates that those in it may depend on. The first that matches counts.
const RULES: &[(&str, &[&str])] = &[
    ("abi/raw", &[]),
    ("abi/sdk", &["abi/raw"]),
    ("plugins/", &["abi/sdk"]),
    ("host/core", &["abi/sdk"]),
    ("host/check", &["host/core"]),
    ("host/graph", &["host/core"]),
    ("host/wire", &["host/core"]),
    ("host/bridges/onnxruntime/library", &["host/", "plugins/"]),
    ("host/bridges/tensorflow/library", &["host/", "plugins/"]),
    ("host/bridges/", &["host/core"]),
    ("host/", &["host/", "plugins/"]),
    ("examples/minilm", &["host/", "plugins/"]),
    ("examples/", &["abi/sdk"]),
];

/// Each of our crates, by its directory, with the directories of those that it depends on.
fn dependencies() -> BTreeMap<String, Vec<String>> {
    let mut cargo = build::cargo(build::root());
    let metadata = cargo.args(["metadata", "--no-deps", "--format-version=1"]).succeeds().json();
    let directory = |path: &serde_json::Value| {
        let path = path.as_str()?.trim_end_matches("/Cargo.toml");
        Some(std::path::Path::new(path).strip_prefix(build::root()).ok()?.display().to_string())
    };
    let packages = metadata["packages"].as_array().unwrap().iter().map(|package| {
        let all = package["dependencies"].as_array().unwrap().iter();
        let ours = all.filter_map(|dependency| directory(&dependency["path"]));
        (directory(&package["manifest_path"]).unwrap(), ours.collect())
    });
    packages.collect()
}

fn is_allowed(from: &str, to: &str) -> bool {
    let rule = RULES.iter().find(|(directory, _)| from.starts_with(directory));
    from.strip_suffix("/library") == Some(to)
        || rule.is_none_or(|(_, allowed)| allowed.iter().any(|allowed| to.starts_with(allowed)))
}

#[test]
fn each_crate_depends_only_on_those_below_it() {
    let all = dependencies();
    assert_eq!(all["host/graph"], ["host/core"]);
    for (from, to) in all.iter().flat_map(|(from, all)| all.iter().map(move |to| (from, to))) {
        assert!(is_allowed(from, to), "{from} must not depend on {to}");
    }
    assert!(!is_allowed("plugins/cloud", "host/core") && !is_allowed("host/core", "plugins/posix"));
}

#[test]
fn the_core_has_no_async_runtime_and_no_network_client() {
    let heavy = |package: &str| {
        let mut cargo = build::cargo(build::root());
        cargo.args([
            "tree",
            "--locked",
            "--offline",
            "--edges=normal",
            "--prefix=none",
            "-p",
            package,
        ]);
        let text = cargo.succeeds().text();
        let names: BTreeSet<_> = text.lines().filter_map(|line| line.split(' ').next()).collect();
        ["tokio", "futures-core", "hyper", "rustls", "socket2"].map(|name| names.contains(name))
    };
    assert_eq!(heavy("plugdock"), [false; 5]);
    assert_eq!(heavy("plugdock-wire"), [true; 5]);
}

#[test]
fn each_entry_of_the_filesystem_table_is_described() {
    use plugdock::sdk::abi::FilesystemTable;
    macro_rules! offsets {
        ($($(#[$doc:meta])* $verb:ident: fn $name:ident $arguments:tt $(-> $answer:ty)? $(, or $absent:ident)?;)*) => {
            [$(std::mem::offset_of!(FilesystemTable, $name)),*]
        };
    }
    let described = plugdock_sdk::filesystem_entries!(offsets);
    let own = std::mem::offset_of!(FilesystemTable, create) + 3 * size_of::<usize>();
    assert_eq!(
        size_of::<FilesystemTable>(),
        own + size_of_val(&described),
        "see entries.rs in the SDK"
    );
}

#[test]
fn only_a_module_named_sys_makes_system_calls() {
    let script =
        "cd \"$1\"; grep -rlE 'rustix::|libc::[a-z_0-9]+\\(' --include=*.rs abi host plugins";
    let files = Scratch::new().script("", script).arg(build::root()).succeeds().text();
    // TensorFlow frees what it is given with the C library's allocator.
    let elsewhere: Vec<_> = files.lines().filter(|file| !file.contains("/src/sys")).collect();
    assert_eq!(elsewhere, ["host/bridges/tensorflow/src/offer/entries.rs"]);
}
