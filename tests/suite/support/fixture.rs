//! Real libraries, built from `fixtures/plugin.c` with some of its macros changed.

use super::{Finish, Scratch, build};
use std::path::PathBuf;

pub struct Fixture {
    pub scratch: Scratch,
    pub path: PathBuf,
}

impl Fixture {
    pub fn new(macros: &[(&str, &str)]) -> Self {
        Self::compiled("c", &[], macros)
    }

    pub fn compiled(language: &str, flags: &[&str], macros: &[(&str, &str)]) -> Self {
        let scratch = Scratch::with(&["lib/"]);
        scratch.chmod("lib", 0o755);
        let changes: String = macros
            .iter()
            .map(|(name, value)| format!("#undef {name}\n#define {name} {value}\n"))
            .collect();
        let (events, body) =
            (scratch.write("events", ""), build::root().join("tests/fixtures/plugin.c"));
        let source = format!(
            "#include <plugdock_plugin.h>\n#define EVENTS {events:?}\n{changes}#include {body:?}\n"
        );
        let path = scratch.path("lib/libfixture.so");
        build::compiler(language)
            .args(flags)
            .arg(scratch.write("source", source))
            .arg("-o")
            .arg(&path)
            .succeeds();
        scratch.chmod("lib/libfixture.so", 0o755);
        Self { scratch, path }
    }

    /// A plugin with another name, which serves one scheme.
    pub fn named(name: &str, scheme: &str, version: &str) -> Self {
        Self::new(&[
            ("NAME", name),
            ("RECORDS", &format!("PLUGDOCK_SCHEME({scheme:?})")),
            ("VERSION", &format!("{version:?}")),
        ])
    }

    pub fn directory(&self) -> &std::path::Path {
        self.path.parent().unwrap()
    }

    /// What of the library has run so far.
    pub fn events(&self) -> Vec<String> {
        String::from_utf8(self.scratch.read("events")).unwrap().lines().map(str::to_owned).collect()
    }
}
