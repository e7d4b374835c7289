//! Copies of our crates with changes, built outside the workspace.

use super::{Finish, Outcome, Scratch, build};
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;

pub struct Variant(pub Scratch);

impl Variant {
    /// A workspace of these directories, and of the crates among them that `members` depend on.
    pub fn of(directories: &[&str], members: &[&str]) -> Self {
        let scratch = Scratch::new();
        let mut copy = Command::new("cp");
        copy.args(["-r", "--parents", "Cargo.lock"]).args(directories).arg(scratch.root());
        copy.current_dir(build::root()).succeeds();
        let manifest = std::fs::read_to_string(build::root().join("Cargo.toml")).unwrap();
        let shared = &manifest[manifest.find("[workspace.package]").unwrap()..];
        scratch.write(
            "Cargo.toml",
            format!("[workspace]\nresolver = \"3\"\nmembers = {members:?}\n{shared}"),
        );
        Self(scratch)
    }

    pub fn edit(&self, file: &str, change: impl FnOnce(&str) -> String) {
        let old = String::from_utf8(self.0.read(file)).unwrap();
        let new = change(&old);
        assert!(new != old, "{file} no longer has what was to be changed");
        self.0.write(file, new);
    }

    pub fn replace(&self, changes: &[(&str, &str, &str)]) {
        changes
            .iter()
            .for_each(|(file, old, new)| self.edit(file, |text| text.replacen(old, new, 1)));
    }

    /// Runs cargo, and takes these files from what it has built.
    pub fn cargo(&self, arguments: &[&str], outputs: &[&str]) -> Outcome {
        // Cargo takes two copies of a crate for the same one, and judges them by their files' times.
        static ONE_AT_A_TIME: std::sync::Mutex<()> = std::sync::Mutex::new(());
        let _turn = ONE_AT_A_TIME.lock();
        self.0.script("", "find . -name '*.rs' -exec touch {} +").succeeds();
        let outcome = build::outside_cargo(self.0.root()).args(arguments).finish();
        for name in outputs.iter().filter(|_| outcome.status.success()) {
            std::fs::copy(build::outside_target().join("debug").join(name), self.0.path(name))
                .unwrap();
        }
        outcome
    }

    /// The plugin `probe`, on an ABI and an SDK in which each text is replaced.
    pub fn of_probe(changes: &[(&str, &str, &str)]) -> Self {
        let variant = Self::of(&["abi", "tests/probe"], &["tests/probe"]);
        variant.replace(changes);
        variant
    }

    /// As `build_probe`, but without cargo, which would build all the dependencies again.
    fn compile_probe(&self) -> PathBuf {
        let mut built = dependencies();
        let crates: [(_, _, _, &[&str]); 3] = [
            ("plugdock-abi", "abi/raw", "rlib", &["abi_stable"]),
            (
                "plugdock-sdk",
                "abi/sdk",
                "rlib",
                &["plugdock_abi", "bitflags", "libc", "log", "rustix", "smallvec"],
            ),
            ("probe", "tests/probe", "cdylib", &["plugdock_sdk"]),
        ];
        for (package, directory, kind, needed) in crates {
            let (name, mut rustc) = (package.replace('-', "_"), build::rustc(&[]));
            rustc.args([
                "--crate-name",
                &name,
                "--crate-type",
                kind,
                "--cfg=feature=\"layouts\"",
                "-L.",
            ]);
            rustc.args(needed.iter().map(|name| format!("--extern={name}={}", built[*name])));
            rustc
                .env("CARGO_PKG_NAME", package)
                .env("CARGO_PKG_VERSION", env!("CARGO_PKG_VERSION"));
            rustc.arg(format!("{directory}/src/lib.rs")).current_dir(self.0.root()).succeeds();
            built.insert(name.clone(), format!("lib{name}.rlib"));
        }
        self.0.path("libprobe.so")
    }

    pub fn build_probe(&self) -> PathBuf {
        const NAME: &str = "libplugdock_probe_plugin.so";
        self.cargo(&["build", "-p", "plugdock-probe-plugin"], &[NAME]).expect(0, &[]);
        self.0.path(NAME)
    }
}

/// The probe, built with a signature that differs although no number does.
pub fn probe_with_a_changed_signature() -> &'static PathBuf {
    static LIBRARY: std::sync::OnceLock<PathBuf> = std::sync::OnceLock::new();
    LIBRARY.get_or_init(|| {
        let variant = Variant::of_probe(&[
            ("abi/raw/src/file.rs", "offset: *mut u64", "offset: *mut u32"),
            (
                "abi/sdk/src/export/file.rs",
                "fn tell(out: *mut u64) {",
                "fn tell(out: *mut u32) { let out = out.cast();",
            ),
            ("abi/sdk/src/import/file.rs", "call, &mut offset)", "call, (&raw mut offset).cast())"),
        ]);
        let kept = build::scratch_space().join("libchanged.so");
        std::fs::copy(variant.compile_probe(), &kept).unwrap();
        kept
    })
}

/// The workspace's own build of each crate. Where a build script has a second one, that has fewer features.
fn dependencies() -> BTreeMap<String, String> {
    let mut cargo = build::cargo(build::root());
    let messages =
        cargo.args(["build", "--workspace", "--locked", "--message-format=json"]).succeeds().text();
    let mut built =
        Vec::from_iter(messages.lines().map(|line| line.parse::<serde_json::Value>().unwrap()));
    built.sort_by_key(|message| message["features"].as_array().map(Vec::len));
    let named = |message: &serde_json::Value| {
        Some((message["target"]["name"].as_str()?.into(), message["filenames"][0].as_str()?.into()))
    };
    built.iter().filter_map(named).collect()
}
