//! Measures the staged build against its peers. `cargo xtask bench [FILTER]` runs it.

mod bare_grpc;
mod calls;
mod cloud;
mod copies;
mod devices;
mod discovery;
mod graphs;
mod measure;
#[path = "../null/src/null.rs"]
mod null;
mod python;
mod wire;

use anyhow::{Context, Result};
use plugdock::sdk;
use std::path::{Path, PathBuf};

pub(crate) struct Bench {
    /// The tree that `cargo xtask dist` stages.
    dist: PathBuf,
    /// An empty directory on the disk that holds the build.
    scratch: tempfile::TempDir,
}

impl Bench {
    fn posix_library(&self) -> PathBuf {
        self.dist.join("lib/plugdock/libplugdock_posix_plugin.so")
    }

    /// Something that xtask has put beside the staged tree.
    fn built(&self, name: &str) -> PathBuf {
        self.dist.with_file_name(name)
    }

    fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.scratch.path().join(name)
    }
}

type Benchmark = fn(&Bench) -> Result<()>;

const ALL: &[(&str, Benchmark)] = &[
    ("call", calls::overhead),
    ("read", calls::cached_read),
    ("copy-large", copies::large),
    ("copy-small", copies::small),
    ("copy-sparse", copies::sparse),
    ("discovery", discovery::run),
    ("device-add", devices::tiny_add),
    ("device-matmul", devices::matmul),
    ("device-arrays-f32", devices::arrays_f32),
    ("device-arrays-f64", devices::arrays_f64),
    ("device-arrays-one-thread", devices::arrays_on_one_thread),
    ("device-minilm", devices::minilm),
    ("graph-loop", graphs::loop_memory),
    ("graph-node", graphs::node),
    ("wire-read", wire::isolated_read),
    ("wire-stat", wire::isolated_call),
    ("wire-chain", wire::remote_chain),
    ("wire-minilm", wire::remote_minilm),
    ("cloud-speed", cloud::speed),
    ("cloud-memory", cloud::memory),
    ("python-start", python::start),
    ("python-op", python::op),
    ("python-training", python::training),
    ("python-parquet", python::parquet),
    ("tensorflow-records", python::tfrecords),
    // Last, since the children of a process that has held much are counted as large.
    ("graph-chain", graphs::chain),
];

fn main() -> Result<()> {
    if let Ok(job) = std::env::var(cloud::JOB) {
        return cloud::job(&job);
    } else if std::env::var_os(bare_grpc::SERVER).is_some() {
        return bare_grpc::serve();
    }
    let mut arguments = std::env::args().skip(1);
    let dist = PathBuf::from(arguments.next().context("usage: plugdock-bench DIST [FILTER]")?)
        .canonicalize()?;
    let filter = arguments.next().unwrap_or_default();
    let chosen: Vec<_> = ALL.iter().filter(|(name, _)| name.starts_with(&filter)).collect();
    anyhow::ensure!(!chosen.is_empty(), "no benchmark's name starts with {filter:?}");
    for (name, benchmark) in chosen {
        println!("{name}");
        benchmark(&Bench { scratch: tempfile::tempdir_in(dist.join(".."))?, dist: dist.clone() })?;
    }
    Ok(())
}
