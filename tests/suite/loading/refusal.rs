//! Bad libraries. Each is refused with its cause, registers nothing, and leaves the host working.

use crate::support::*;
use plugdock::{Code, Host, Manifest};
use proptest::prelude::*;
use std::path::Path;

const TABLES: [&str; 8] =
    ["plugin", "host", "filesystem", "reader", "writer", "region", "device", "editor"];

#[track_caller]
fn assert_refused(library: &Path, words: &[&str]) {
    let host = host();
    let error = load(&host, library).unwrap_err();
    assert_mentions(error.message(), words);
    assert_mentions(error.message(), &[&library.to_string_lossy()]);
    assert_eq!(host.plugins().len(), 2);
    assert_fails(host.files().stat("fixture://file"), Code::InvalidArgument, &["no plugin serves"]);
    assert!(host.files().stat("/").unwrap().is_dir());
}

#[track_caller]
fn assert_refused_unrun(macros: &[(&str, &str)], words: &[&str]) {
    let fixture = Fixture::new(macros);
    assert_refused(&fixture.path, words);
    assert_eq!(fixture.events(), [""; 0], "its code ran");
}

#[track_caller]
fn assert_entry_refused(statements: &str, words: &[&str]) {
    let fixture = Fixture::new(&[("ON_ENTRY", statements)]);
    assert_refused(&fixture.path, words);
    // This also shows that a constructor which runs is noticed.
    assert_eq!(fixture.events(), ["constructor"]);
}

#[test]
fn a_wrong_abi_number_in_any_table_runs_no_code() {
    for table in TABLES {
        let number = format!("PLUGDOCK_{}_ABI", table.to_uppercase());
        assert_refused_unrun(
            &[(&number, "7")],
            &[&format!("the {table} table has ABI 7, but this host has ABI 1")],
        );
    }
}

#[test]
fn a_table_that_contradicts_its_manifest() {
    assert_entry_refused("reader->abi = 2", &["the reader table has ABI 2"]);
    assert_entry_refused(
        "reader->api = 99",
        &["the reader table has API 99, but the manifest says"],
    );
    assert_entry_refused("plugin->device = NULL", &["lists the device table"]);
    assert_entry_refused("*out = NULL", &["the plugin table is null"]);
}

#[test]
fn a_table_of_size_zero() {
    for table in TABLES.into_iter().filter(|table| *table != "host") {
        assert_entry_refused(
            &format!("{table}->struct_size = 0"),
            &[&format!("the {table} table declares a size of 0")],
        );
    }
}

#[test]
fn a_missing_required_entry() {
    let required = [
        ("filesystem", "create destroy stat open"),
        ("reader", "close read_at"),
        ("writer", "write tell commit abort"),
        ("editor", "close read_at stat write_at set_size"),
        ("region", "close bytes"),
        ("device", "create destroy allocate copy_from_host copy_to_host"),
    ];
    for (table, entries) in required {
        for entry in entries.split(' ') {
            assert_entry_refused(
                &format!("{table}->{entry} = NULL"),
                &[&format!("the {table} table lacks the required entry `{entry}`")],
            );
        }
    }
    assert_entry_refused(
        "POISON(filesystem->open_editor)",
        &["has `open_editor` without `create_editor`"],
    );
    assert_entry_refused("POISON(device->prepare)", &["has `prepare` without `execute`"]);
    assert_entry_refused("POISON(filesystem->read_link)", &["has `read_link` without `stat_link`"]);
}

#[test]
fn an_invalid_or_duplicate_scheme() {
    for scheme in ["", "Upper", "two words", "9lives", "a/b", "s3:"] {
        assert_refused_unrun(
            &[("RECORDS", &format!("PLUGDOCK_SCHEME({scheme:?})"))],
            &[&format!("the scheme {scheme:?} is invalid")],
        );
    }
    assert_refused_unrun(
        &[("RECORDS", r#"PLUGDOCK_SCHEME("a"), PLUGDOCK_SCHEME("a")"#)],
        &["declared twice"],
    );
    let taken = r#"PLUGDOCK_SCHEME("fixture"), PLUGDOCK_SCHEME("file")"#;
    assert_refused_unrun(&[("RECORDS", taken)], &["claims the scheme `file`", "plugin posix"]);
}

#[test]
fn a_manifest_that_asks_too_much_or_is_wrong() {
    assert_refused_unrun(
        &[("PLUGDOCK_OLDEST_HOST_API", "99")],
        &["needs host API 99", "upgrade the host"],
    );
    assert_refused_unrun(&[("PLUGDOCK_MANIFEST_FORMAT", "2")], &["format 2"]);
    assert_refused_unrun(&[("PLUGDOCK_MANIFEST_MAGIC", "1")], &["magic number"]);
    assert_refused_unrun(&[("PLUGDOCK_RECORD_END", "999")], &["before its end record"]);
    let option = r#"PLUGDOCK_SCHEME("fixture"), PLUGDOCK_OPTION(PLUGDOCK_OPTION_SIZE, 0, "block", "big", "")"#;
    assert_refused_unrun(&[("RECORDS", option)], &["`block` has a wrong default"]);
}

#[test]
fn a_failing_entry_function() {
    assert_entry_refused(
        r#"return plugdock_fail(call, PLUGDOCK_UNAVAILABLE, 0, "no licence")"#,
        &["entry function failed", "no licence"],
    );
}

#[test]
fn one_bad_plugin_takes_the_rest_of_its_library_with_it() {
    let second = r#"PLUGDOCK_EXPORT_PLUGIN(second, "1", "", NULL, PLUGDOCK_SCHEME("second"), PLUGDOCK_USES(FILESYSTEM), PLUGDOCK_USES(READER))"#;
    assert_refused(&Fixture::new(&[("ALSO", second)]).path, &["plugin second", "null"]);
}

#[test]
fn an_unresolved_symbol() {
    assert_refused_unrun(
        &[("ON_READ", "extern void from_the_host(void); from_the_host()")],
        &["undefined symbol: from_the_host"],
    );
}

#[test]
fn another_architecture() {
    let fixture = Fixture::new(&[]);
    let mut bytes = std::fs::read(&fixture.path).unwrap();
    bytes[18..20].copy_from_slice(&libc::EM_S390.to_ne_bytes());
    assert_refused(
        &fixture.scratch.write("other.so", bytes),
        &["another architecture: s390x", std::env::consts::ARCH],
    );
}

#[test]
fn a_truncated_file() {
    let fixture = Fixture::new(&[]);
    let bytes = std::fs::read(&fixture.path).unwrap();
    for len in [10, 63, 200, bytes.len() / 2, bytes.len() - 1] {
        assert_refused(&fixture.scratch.write("short.so", &bytes[..len]), &["truncated"]);
    }
    assert_eq!(fixture.events(), [""; 0]);
}

#[test]
fn what_is_no_plugin_at_all() {
    let scratch = Scratch::with(&[
        "text.so=INPUT(libother.so)",
        "empty.so=",
        "directory.so/",
        "plain.c=int answer(void) { return 42; }",
    ]);
    build::compiler("c")
        .arg(scratch.path("plain.c"))
        .arg("-o")
        .arg(scratch.path("plain.so"))
        .succeeds();
    scratch.command("mkfifo").arg("pipe.so").succeeds();
    assert_refused(&scratch.path("text.so"), &["not a shared library"]);
    assert_refused(&scratch.path("empty.so"), &["not a shared library"]);
    assert_refused(&scratch.path("plain.so"), &["not a plugdock plugin"]);
    assert_refused(&scratch.path("directory.so"), &["not a regular file"]);
    assert_refused(&scratch.path("pipe.so"), &["not a regular file"]);
    assert_refused(&scratch.path("missing.so"), &["No such file"]);
}

#[test]
fn a_linked_plugin_gets_the_same_checks() {
    use plugdock::sdk::Plugin;
    static INVALID: Plugin =
        Plugin::new("linked", "1").filesystem(&["fine", "Not Fine"], |_, _| unreachable!());
    static RIVAL: Plugin = Plugin::new("rival", "1").filesystem(&["file"], |_, _| unreachable!());
    let host = Host::new();
    assert_fails(host.register(&INVALID), Code::FailedPrecondition, &["\"Not Fine\" is invalid"]);
    host.register(&plugdock_posix::PLUGIN).unwrap();
    assert_fails(host.register(&RIVAL), Code::AlreadyExists, &["claims the scheme `file`"]);
    assert_eq!(host.plugins().len(), 1);
    assert!(host.files().stat("/").unwrap().is_dir());
}

#[test]
fn results_that_break_the_contract_are_errors() {
    let host = Host::new();
    let fixture = Fixture::new(&[
        ("ON_READ", "*filled = len + 1"),
        ("ON_STAT", "metadata.version_len = 5000"),
    ]);
    load(&host, &fixture.path).unwrap();
    assert_fails(
        host.files().read("fixture://file"),
        Code::Internal,
        &["plugin fixture", "more bytes"],
    );
    assert_fails(
        host.files().stat("fixture://file"),
        Code::Internal,
        &["plugin fixture", "version"],
    );
}

#[test]
fn no_damage_to_a_library_makes_reading_it_panic() {
    let fixture = Fixture::new(&[]);
    let whole = std::fs::read(&fixture.path).unwrap();
    let manifest = whole
        .windows(4)
        .position(|word| word == plugdock::sdk::abi::MANIFEST_MAGIC.to_ne_bytes())
        .unwrap();
    // Where the headers, the symbols and the manifest are.
    let place = prop_oneof![
        0..2048usize,
        whole.len() - 2048..whole.len(),
        (0..10usize, 0..24usize).prop_map(move |(record, byte)| manifest + 512 * record + byte)
    ];
    let refused = std::cell::Cell::new(0);
    proptest!(seeded(1000), |(damage in prop::collection::vec((place, any::<u8>()), 1..8))| {
        let mut bytes = whole.clone();
        damage.into_iter().for_each(|(at, byte)| bytes[at] = byte);
        let verdict = Manifest::read(fixture.scratch.write("damaged.so", bytes)).and_then(|all| all.iter().try_for_each(Manifest::check));
        refused.set(refused.get() + u32::from(verdict.is_err()));
    });
    assert!(refused.get() > 100, "the damage missed all that is read");
}
