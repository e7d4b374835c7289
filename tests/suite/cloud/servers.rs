//! The compliance suite and whole jobs, on each kind of server.

use super::*;
use plugdock_test_servers::{AZURE_KEY, Fault};
use std::io::Write;
use std::os::unix::process::ExitStatusExt;

pub(super) fn assert_conforms(mut command: Command, least: u64) {
    let report =
        command.args(["--json", "--timeout", "900s"]).arg(build::library("cloud")).finish().json();
    let failed: Vec<_> = report["cases"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|case| case["outcome"] == "failed")
        .map(ToString::to_string)
        .collect();
    assert!(
        report["ok"] == true && report["passed"].as_u64() >= Some(least),
        "{} passed; {}",
        report["passed"],
        failed.join("\n")
    );
}

/// Filters for the cases in which one server differs most from another. The flat S3 server gets all the cases in every run.
const QUICK: [&str; 8] =
    ["status/stat", "read/at", "write/replace/", "move/", "mount/", "tree/", "metadata/", "copy/1"];

/// With `--full`, all cases.
fn assert_server_conforms(command: impl Fn() -> Command) {
    let (filters, least) = if cfg!(full) { (&[""][..], 280) } else { (&QUICK[..], 1) };
    for filter in filters {
        let mut command = command();
        command.args(["--filter", filter]);
        assert_conforms(command, least);
    }
}

#[test]
#[cfg_attr(
    not(has_minio),
    ignore = "needs MinIO, which `cargo xtask test` installs with micromamba"
)]
fn s3_conforms() {
    let (scratch, options) = (Scratch::new(), s3_options(&minio().url()));
    assert_server_conforms(|| command_with(&scratch, &options, "check --root s3://bucket/suite"));
}

#[test]
#[cfg_attr(not(all(full, has_minio)), ignore = "slow, and needs MinIO: cargo xtask test --full")]
fn s3_conforms_in_a_worker() {
    let (scratch, line) = (Scratch::new(), "check --isolate --root s3://bucket/isolated");
    assert_conforms(command_with(&scratch, &s3_options(&minio().url()), line), 280);
}

#[test]
fn gs_conforms() {
    let (scratch, store) = (Scratch::new(), Gcs::start(Some("dummy-token")));
    let options = options("gs", &store.server.url(), &[("token", "dummy-token")]);
    assert_server_conforms(|| command_with(&scratch, &options, "check --root gs://bucket"));
    assert_eq!((store.keys(), store.unfinished_uploads()), (vec![], 0));
}

#[test]
#[cfg_attr(not(has_azurite), ignore = "needs Azurite, which `cargo xtask test` installs with npm")]
fn az_conforms_with_a_connection_string() {
    let (scratch, server) =
        (Scratch::new(), Installed::azurite(&tools("PLUGDOCK_TEST_AZURITE"), &data("azurite")));
    let connection = format!(
        "DefaultEndpointsProtocol=http;AccountName=dummy;AccountKey={AZURE_KEY};BlobEndpoint={}/dummy;",
        server.url()
    );
    assert_server_conforms(|| {
        let mut command = scratch.plugdock("check --root az://bucket -o az.metadata=false");
        // On a busy machine, Azurite's one thread can stay silent for longer than the default allows.
        command.args(["-o", "az.timeout=120s"]);
        command.env("AZURE_STORAGE_CONNECTION_STRING", &connection);
        command
    });
}

#[test]
#[cfg_attr(
    not(has_python),
    ignore = "needs gcp-storage-emulator, which `cargo xtask test` installs"
)]
fn googles_emulator_agrees_on_what_it_can_do() {
    let server =
        Installed::gcs_emulator(tools("PLUGDOCK_TEST_PYTHON").parent().unwrap(), &data("gcs"));
    let scratch = Scratch::new();
    scratch.write("source", noise(3 * MIB));
    let run = |line: &str| {
        scratch
            .plugdock(line)
            .env("STORAGE_EMULATOR_HOST", format!("127.0.0.1:{}", server.port))
            .env("PLUGDOCK_GS_METADATA", "false")
            .succeeds()
    };
    run("cp source gs://bucket/d/a");
    run("cp gs://bucket/d/a gs://bucket/d/b");
    run("rm gs://bucket/d/a");
    assert_eq!(run("ls gs://bucket/d").text(), "b\n");
    assert_eq!(run("stat --json gs://bucket/d/b").json()["size"], 3 * MIB);
    assert!(run("cat --range 5: gs://bucket/d/b").stdout == noise(3 * MIB)[5..]);
}

#[test]
#[cfg_attr(
    not(has_minio),
    ignore = "needs MinIO, which `cargo xtask test` installs with micromamba"
)]
fn tensors_are_read_from_s3() {
    let (scratch, options, sample) = (
        Scratch::new(),
        s3_options(&minio().url()),
        build::root().join("examples/sample.safetensors"),
    );
    let model = std::env::var_os("PLUGDOCK_TEST_MODEL").map_or(sample, PathBuf::from);
    command_with(&scratch, &options, "cp").arg(&model).arg("s3://bucket/model").succeeds();
    let remote = command_with(&scratch, &options, "tensors --json -v s3://bucket/model")
        .finish()
        .expect(0, &["requests=", "bytes_fetched=", "hits="]);
    assert_eq!(remote.json(), scratch.plugdock("tensors --json").arg(model).succeeds().json());
}

#[test]
#[cfg_attr(
    not(has_minio),
    ignore = "needs MinIO, which `cargo xtask test` installs with micromamba"
)]
fn ctrl_c_leaves_no_parts_on_s3() {
    let (scratch, uploads) = (Scratch::new(), || {
        minio().s3("GET", "bucket?prefix=interrupted&uploads=").unwrap().matches("<Upload>").count()
    });
    let mut child =
        command_with(&scratch, &s3_options(&minio().url()), "cp - s3://bucket/interrupted").start();
    let mut input = child.stdin.take().unwrap();
    input.write_all(&vec![1; 30 * MIB]).unwrap();
    assert_eq!(uploads(), 1);
    signal(&child, libc::SIGINT);
    assert_eq!(
        (Outcome::of(child).status.signal(), uploads(), minio().s3("GET", "bucket/interrupted")),
        (Some(libc::SIGINT), 0, None)
    );
}

#[test]
#[cfg_attr(
    not(has_minio),
    ignore = "needs MinIO, which `cargo xtask test` installs with micromamba"
)]
fn s3_refuses_a_second_creation_in_parts_and_retries_a_failure_inside_a_200() {
    let proxy = Proxy::new(minio().port);
    let mut is_first = true;
    proxy.inject(move |head| {
        let error = plugdock_test_servers::Response::new(
            200,
            "<?xml version=\"1.0\"?>\n<Error><Code>InternalError</Code></Error>",
        );
        (head.method == "POST" && head.query("uploadId").is_some() && std::mem::take(&mut is_first))
            .then_some(Fault::Answer(error))
    });
    let (files, content) = (files_with(&s3_options(&proxy.server.url())), noise(17 * MIB));
    let create = || {
        let mut writer = files.open_writer("s3://bucket/once", plugdock::WriteMode::CreateNew)?;
        writer.write_all(&content).and_then(|()| writer.commit())
    };
    create().unwrap();
    assert_fails(create(), plugdock::Code::AlreadyExists, &[]);
    assert!(files.read("s3://bucket/once").unwrap() == content);
    assert!(!minio().s3("GET", "bucket?prefix=once&uploads=").unwrap().contains("<Upload>"));
}

#[test]
#[cfg_attr(not(all(full, has_minio)), ignore = "writes 10 GiB to MinIO: cargo xtask test --full")]
fn the_server_copies_more_than_5_gib() {
    const LEN: u64 = (5 << 30) + 5;
    let (scratch, proxy) = (Scratch::new(), Proxy::new(minio().port));
    std::os::unix::fs::FileExt::write_all_at(
        &std::fs::File::create(scratch.path("huge")).unwrap(),
        b"the end",
        LEN - 7,
    )
    .unwrap();
    files_with(&s3_options(&minio().url()))
        .copy(scratch.path("huge"), "s3://bucket/huge/a")
        .unwrap();
    let (files, mut end) = (files_with(&s3_options(&proxy.server.url())), [0; 8]);
    files.copy("s3://bucket/huge/a", "s3://bucket/huge/b").unwrap();
    assert!(proxy.take_bytes_down() < MIB as u64);
    assert_eq!(
        (files.open("s3://bucket/huge/b").unwrap().read_at(LEN - 7, &mut end), &end),
        (Ok(7), b"the end\0")
    );
    files.delete_tree("s3://bucket/huge").unwrap();
}
