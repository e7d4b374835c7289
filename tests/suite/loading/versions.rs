//! Plugins that were built against another version of the ABI.

use crate::support::*;
use plugdock::{Code, DType, Host, TensorSpec};
use std::path::PathBuf;

fn with_api(api: &str, more: &[(&str, &str)]) -> Fixture {
    let numbers = ["PLUGIN", "HOST", "FILESYSTEM", "READER", "WRITER", "REGION", "DEVICE"]
        .map(|table| format!("PLUGDOCK_{table}_API"));
    Fixture::new(
        &numbers
            .iter()
            .map(|name| (name.as_str(), api))
            .chain(more.iter().copied())
            .collect::<Vec<_>>(),
    )
}

fn assert_works(fixture: &Fixture, note: &str) -> Host {
    let host = Host::new();
    assert_mentions(&logs_of(|| drop(load(&host, &fixture.path).unwrap())), &[note]);
    assert_eq!(host.files().read("fixture://file").unwrap(), b"version 1.0");
    assert_eq!(host.files().stat_link("fixture://file").unwrap().size(), Some(11));
    let device = host.device("fixture").unwrap();
    let tensor = device.upload(TensorSpec::new(DType::U8, &[3]), &[1, 2, 3]).unwrap();
    device.wait().unwrap();
    assert_eq!(device.download(&tensor).unwrap(), [1, 2, 3]);
    host
}

#[test]
fn an_older_api_works_and_nothing_past_its_tables_is_called() {
    let shorter = "filesystem->struct_size = offsetof(PlugdockFilesystemTable, list); POISON(filesystem->list); POISON(filesystem->stat_link); \
        reader->struct_size = offsetof(PlugdockReaderTable, stat); POISON(reader->stat); \
        device->struct_size = offsetof(PlugdockDeviceTable, list_ops); POISON(device->wait); \
        plugin->struct_size = offsetof(PlugdockPluginTable, extension); POISON(plugin->extension)";
    let short_struct = "metadata.struct_size = offsetof(PlugdockMetadata, modified_seconds); metadata.version_len = 5000";
    let fixture = with_api("0", &[("ON_ENTRY", shorter), ("ON_STAT", short_struct)]);
    let host = assert_works(&fixture, "the filesystem table has API 0, older than this host's 1");
    assert_fails(host.files().list("fixture://"), Code::Unimplemented, &["cannot list"]);
}

#[test]
fn a_newer_api_works_and_its_unknown_records_are_skipped() {
    let records = r#"PLUGDOCK_RECORD(77, 1, 2, "\xff"), PLUGDOCK_SCHEME("fixture"), PLUGDOCK_DEVICE_TYPE("fixture"), PLUGDOCK_RECORD(PLUGDOCK_RECORD_TABLE + 40, 9, 9, "")"#;
    assert_works(
        &with_api("2", &[("RECORDS", records)]),
        "the device table has API 2, newer than this host's 1",
    );
}

/// A Rust plugin, built against a copy of our crates in which each text is replaced.
fn rust_variant(
    name: &str,
    changes: &[(&str, &str, &str)],
    arguments: &[&str],
) -> (Outcome, PathBuf) {
    let scratch = Scratch::new();
    scratch
        .command("cp")
        .arg("-r")
        .args(["abi", "Cargo.lock"].map(|name| build::root().join(name)))
        .arg(".")
        .succeeds();
    let manifest = std::fs::read_to_string(build::root().join("Cargo.toml")).unwrap();
    let shared = &manifest
        [manifest.find("[workspace.package]").unwrap()..manifest.find("[profile").unwrap()];
    let package = format!(
        "[package]\nname = {name:?}\nedition = \"2024\"\n[lib]\ncrate-type = [\"cdylib\"]\n"
    );
    scratch.write(
        "Cargo.toml",
        format!("{package}[dependencies]\nplugdock-sdk = {{ path = \"abi/sdk\" }}\n{shared}"),
    );
    scratch
        .write("src/lib.rs", std::fs::read(build::root().join("tests/probe/src/lib.rs")).unwrap());
    for (file, old, new) in changes {
        let text = String::from_utf8(scratch.read(file)).unwrap();
        assert!(text.contains(old), "{file} no longer has {old:?}");
        scratch.write(file, text.replacen(old, new, 1));
    }
    let outcome = build::outside_cargo(scratch.root()).arg("build").args(arguments).finish();
    (outcome, build::outside_target().join(format!("debug/lib{name}.so")))
}

fn built_variant(name: &str, changes: &[(&str, &str, &str)]) -> PathBuf {
    let (outcome, library) = rust_variant(name, changes, &[]);
    outcome.expect(0, &[]);
    library
}

#[test]
fn a_changed_signature_is_refused_although_no_number_was_raised() {
    let changes = [
        ("abi/raw/src/file.rs", "offset: *mut u64", "offset: *mut u32"),
        (
            "abi/sdk/src/export/file.rs",
            "fn tell(out: *mut u64) {",
            "fn tell(out: *mut u32) { let out = out.cast();",
        ),
        ("abi/sdk/src/import/file.rs", "call, &mut offset)", "call, (&raw mut offset).cast())"),
    ];
    let host = Host::new();
    assert_fails(
        load(&host, built_variant("changed", &changes)),
        Code::FailedPrecondition,
        &["WriterTable.tell", "rebuild"],
    );
    assert!(host.plugins().is_empty());
}

#[test]
fn the_layout_check_allows_tables_and_structs_to_grow_and_to_be_shorter() {
    let grown = [
        ("abi/raw/src/file.rs", "READER_API: u32 = 1", "READER_API: u32 = 2"),
        (
            "abi/raw/src/file.rs",
            "ranges: Array, flags: u32) -> Code>,",
            "ranges: Array, flags: u32) -> Code>, pub later: Option<unsafe extern \"C\" fn(call: *const Call)>,",
        ),
        ("abi/raw/src/metadata.rs", "[u8; VERSION_MAX],", "[u8; VERSION_MAX], pub owner: u64,"),
        ("abi/raw/src/call.rs", "bytes: u64)>,", "bytes: u64)>, pub priority: u64,"),
    ];
    let shorter = [
        ("abi/raw/src/host.rs", "HOST_API: u32 = 1", "HOST_API: u32 = 0"),
        (
            "abi/raw/src/host.rs",
            "/// As the plugin table's `extension`, for capabilities of the host.\n        pub extension",
            "// pub extension",
        ),
    ];
    for (name, changes) in [("grown", &grown[..]), ("shorter", &shorter)] {
        let host = Host::new();
        load(&host, built_variant(name, changes)).unwrap();
        assert_eq!(host.files().stat("probe://a").unwrap().size(), Some(0));
        assert!(host.files().read("probe://a").unwrap().starts_with(b"probe as probe"));
        assert_fails(host.files().stat("probe://leak"), Code::Unauthenticated, &["was rejected"]);
    }
}

const WITHOUT_LAYOUTS: (&str, &str, &str) =
    ("Cargo.toml", "path = \"abi/sdk\" }", "path = \"abi/sdk\", default-features = false }");

#[test]
fn a_plugin_can_do_without_the_layout_check() {
    let (host, library) = (Host::new(), built_variant("lean", &[WITHOUT_LAYOUTS]));
    assert!(!std::fs::read(&library).unwrap().windows(10).any(|text| text == b"abi_stable"));
    load(&host, library).unwrap();
    assert_fails(host.files().stat("probe://panic"), Code::Internal, &["the probe gave up"]);
}

#[test]
fn a_plugin_that_would_abort_on_panic_does_not_compile() {
    let (outcome, _) =
        rust_variant("aborting", &[WITHOUT_LAYOUTS], &["--config", "profile.dev.panic='abort'"]);
    outcome.expect(101, &["would end the host's process", "allow_panic_abort"]);
}
