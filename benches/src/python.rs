//! The wheel against fsspec, PyTorch, s3fs and pyarrow's own S3 filesystem. The work is in `python/embedding.py`,
//! and for TensorFlow in `python/tfrecords.py`.

use crate::Bench;
use crate::cloud::{Cloud, minio};
use anyhow::{Result, ensure};
use plugdock_test_servers::Proxy;
use std::time::Duration;

fn run(bench: &Bench, endpoint: String, job: &str) -> Result<()> {
    let mut command =
        Cloud { bench, endpoint }.command(&bench.built("servers/pytorch-cpu/bin/python"), "");
    command.args([concat!(env!("CARGO_MANIFEST_DIR"), "/python/embedding.py"), job]);
    ensure!(command.status()?.success(), "`{job}` failed");
    Ok(())
}

pub(crate) fn start(bench: &Bench) -> Result<()> {
    run(bench, String::new(), "start")
}

pub(crate) fn op(bench: &Bench) -> Result<()> {
    run(bench, String::new(), "op")
}

pub(crate) fn training(bench: &Bench) -> Result<()> {
    run(bench, String::new(), "training")
}

pub(crate) fn parquet(bench: &Bench) -> Result<()> {
    let server = minio(bench);
    run(bench, server.url(), "upload")?;
    let proxy = Proxy::shaped(server.port, Duration::from_millis(30), 50e6);
    run(bench, proxy.server.url(), "parquet")
}

pub(crate) fn tfrecords(bench: &Bench) -> Result<()> {
    let server = minio(bench);
    let proxy = Proxy::shaped(server.port, Duration::from_millis(30), 50e6);
    for (endpoint, job) in [(server.url(), "upload"), (proxy.server.url(), "measure")] {
        let mut command = Cloud { bench, endpoint }.command(&bench.built("venv/bin/python"), "");
        command
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/python/tfrecords.py"))
            .arg(&bench.dist)
            .arg(job);
        command.envs([("TF_CPP_MIN_LOG_LEVEL", "3"), ("NO_GCE_CHECK", "true")]);
        ensure!(command.status()?.success(), "`{job}` failed");
    }
    Ok(())
}
