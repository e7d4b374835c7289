//! A symbol that a plugin exports by accident could take the place of another library's.

use crate::support::*;

#[test]
fn each_plugin_exports_only_its_manifest_and_its_entry() {
    for name in ["posix", "cloud", "cpu", "cuda", "logging", "memfs", "zip", "meter"] {
        let scratch = Scratch::new();
        let mut nm = scratch.command("nm");
        nm.args(["--dynamic", "--defined-only", "--format=just-symbols"]).arg(build::library(name));
        let text = nm.succeeds().text();
        let is_own = |symbol: &str| symbol.starts_with("plugdock_") && symbol.ends_with(name);
        assert!(text.lines().count() == 2 && text.lines().all(is_own), "{name}: {text}");
    }
}
