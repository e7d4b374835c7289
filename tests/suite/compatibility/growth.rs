//! A rehearsal of the next release: each table gains an entry, each struct a field, and each API number goes up.

use super::{c_plugin, check, frozen};
use crate::support::variant::Variant;
use crate::support::*;
use regex_lite::{Captures, Regex};
use std::path::Path;

const PLUGIN: &str = "libplugdock_frozen_plugin.so";

/// Checks a library on the host, and says whether its tables have the new entry. The other libraries are of today.
const NEXT_HOST: &str = r#"
use plugdock::Host;

fn host() -> plugdock::Result<Host> {
    let host = Host::new();
    std::env::args().skip(2).try_for_each(|library| unsafe { host.load(library) }.map(drop))?;
    Ok(host)
}

fn main() -> plugdock::Result<()> {
    let library = std::env::args().nth(1).unwrap();
    let mut check = unsafe { plugdock_check::Check::library(&library) }.host(host).forked(true);
    if library.contains("frozen") {
        check = check.device("frozen_chip").root(format!("frozen://{}", std::env::current_dir()?.display()));
    }
    check.timeout(std::time::Duration::from_secs(300)).assert_passes();
    let host = host()?;
    for scheme in unsafe { host.load(&library) }?.into_iter().flat_map(|plugin| plugin.manifest.schemes) {
        println!("new entry: {}", host.filesystem(&scheme)?.as_raw().0.later.is_some());
    }
    Ok(())
}
"#;

/// A new entry ends the process if it is called. A new field is not zero, except in a request, which would be refused.
const FILLING: &str = r#"
unsafe extern "C" fn later() { std::process::abort() }

pub(crate) const fn later_field(name: &str) -> u64 {
    match name.as_bytes() {
        [.., b'T', b'a', b'b', b'l', b'e'] | b"WriteOptions" | b"Range" | b"TensorSpec" | b"OpRequest" | b"Attribute" => 0,
        [b'S', b'u', b'b', b'g', b'r', b'a', b'p', b'h', ..] => 0,
        _ => 0x5a5a_5a5a_5a5a_5a5a,
    }
}
"#;

/// Adds `field` or `entry` before the end of each struct that `pattern` finds, and counts them.
fn grown(text: &str, pattern: &str, field: &str, entry: &str, count: &mut usize) -> String {
    let text = Regex::new(pattern).unwrap().replace_all(text, |found: &Captures| {
        *count += 1;
        format!(
            "{}\n{}{}",
            &found[1],
            if found[2].ends_with("Table") { entry } else { field },
            &found[3]
        )
    });
    Regex::new(r"(?m)^(.*[A-Z]_API(?:: u32 =)?) \d+(;?)$")
        .unwrap()
        .replace_all(&text, |found: &Captures| {
            if found[1].contains("OLDEST") {
                found[0].to_owned()
            } else {
                format!("{} 1000{}", &found[1], &found[2])
            }
        })
        .into_owned()
}

fn next_release() -> Variant {
    let members = ["next", "tests/frozen/1.0/plugin"];
    let (variant, mut count) =
        (Variant::of(&["abi", "host/core", "host/check", members[1]], &members), 0);
    for module in
        "basics call device file filesystem host metadata op plugin subgraph tensor".split(' ')
    {
        variant.edit(&format!("abi/raw/src/{module}.rs"), |text| {
            let (field, entry) =
                ("pub later: u64,", "pub later: Option<unsafe extern \"C\" fn()>,");
            grown(text, r"(?ms)(^    pub struct (\w+) \{.*?)(\n    \})", field, entry, &mut count)
        });
    }
    assert_eq!(count, plugdock::sdk::abi::C_HEADER.matches("  size_t struct_size;").count());
    let filled = "size_of::<Self>(), later: unsafe { std::mem::transmute($crate::growable::later_field(stringify!($name))) },";
    variant.replace(&[
        ("abi/raw/src/growable.rs", "api: $api,", "api: $api, later: Some(later),"),
        ("abi/raw/src/growable.rs", "size_of::<Self>(),", filled),
        ("abi/raw/src/growable.rs", "use crate::*;", &format!("use crate::*;{FILLING}")),
    ]);
    let dependencies = "plugdock.workspace = true\nplugdock-check.workspace = true";
    variant.0.write(
        "next/Cargo.toml",
        format!(
            "[package]\nname = \"next-host\"\nedition = \"2024\"\n[dependencies]\n{dependencies}"
        ),
    );
    variant.0.write("next/src/main.rs", NEXT_HOST);
    variant.cargo(&["build", "--workspace"], &["next-host", PLUGIN]).expect(0, &[]);
    variant
}

#[test]
#[cfg_attr(not(full), ignore = "builds a second host: cargo xtask test --full")]
fn old_plugins_pass_on_a_new_host_and_new_ones_on_this() {
    let (next, scratch) = (next_release(), Scratch::new());
    let on_the_new_host = |library: &Path| {
        let mut command = scratch.command(next.0.path("next-host"));
        command.arg(library).args(["posix", "cpu"].map(build::library)).succeeds().text()
    };
    assert_mentions(&on_the_new_host(&build::library("frozen")), &["new entry: false"]);
    assert_mentions(
        &on_the_new_host(&c_plugin(&scratch, "cfs", &frozen("include"))),
        &["new entry: false"],
    );
    on_the_new_host(&c_plugin(&scratch, "cmatmul", &frozen("include")));
    assert_mentions(&on_the_new_host(&next.0.path(PLUGIN)), &["new entry: true"]);

    let inspected = scratch.plugdock("inspect").arg(next.0.path(PLUGIN)).succeeds().text();
    assert_eq!(inspected.matches("has API 1000, newer than this host's").count(), 8);
    check(&scratch, &next.0.path(PLUGIN)).expect(0, &[]);
}

#[test]
fn c_plugins_that_were_built_with_a_later_header_pass() {
    let (scratch, mut count) = (Scratch::new(), 0);
    let pattern = r"(?m)(^struct (\w+) \{\n.*\n  size_t struct_size;[^}]*)(\};)";
    let header = plugdock::sdk::abi::C_HEADER;
    scratch.write(
        "plugdock_plugin.h",
        grown(header, pattern, "uint64_t later;", "void (*later)(void);", &mut count),
    );
    assert_eq!(count, header.matches("  size_t struct_size;").count());
    for name in ["cfs", "cmatmul"] {
        check(&scratch, &c_plugin(&scratch, name, scratch.root())).expect(0, &[]);
    }
}
