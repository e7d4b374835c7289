//! Measures the staged build against its peers. `cargo xtask bench [FILTER]` runs it.

mod bare_grpc;
mod calls;
mod chart;
mod cloud;
mod copies;
mod devices;
mod discovery;
mod graphs;
mod measure;
#[path = "../null/src/null.rs"]
mod null;
mod page;
mod python;
mod row;
mod scale;
mod wire;

use anyhow::{Context, Result};
use plugdock::sdk;
use row::Row;
use std::cell::RefCell;
use std::path::{Path, PathBuf};

const MIB: usize = 1 << 20;

pub(crate) struct Bench {
    /// The tree that `cargo xtask dist` stages.
    dist: PathBuf,
    /// An empty directory on the disk that holds the build.
    scratch: tempfile::TempDir,
    rows: RefCell<Vec<Row>>,
}

impl Bench {
    fn new(dist: &Path) -> Result<Self> {
        let scratch = tempfile::tempdir_in(dist.join(".."))?;
        Ok(Self { dist: dist.into(), scratch, rows: RefCell::default() })
    }

    fn report(&self, row: Row) {
        println!("  {row}");
        self.rows.borrow_mut().push(row);
    }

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

/// Says that a benchmark is one of several, and leaves the page to whoever started it.
const PART: &str = "--part";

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
    ("device-arrays", devices::arrays),
    ("device-minilm", devices::minilm),
    ("graph-node", graphs::node),
    ("wire-read", wire::isolated_read),
    ("wire-stat", wire::isolated_call),
    ("wire-chain", wire::remote_chain),
    ("wire-minilm", wire::remote_minilm),
    ("cloud", cloud::speed),
    ("python-local", python::local),
    ("python-parquet", python::parquet),
    ("tensorflow", python::tfrecords),
    ("scale-local", scale::local),
    ("scale-remote", scale::remote),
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
    if let Ok(job) = std::env::var(scale::jobs::JOB) {
        return scale::jobs::run(&Bench::new(&dist)?, &job);
    }
    let (filter, results) = (arguments.next().unwrap_or_default(), dist.with_file_name("bench"));
    match ALL.iter().filter(|(name, _)| name.starts_with(&filter)).collect::<Vec<_>>()[..] {
        [] => anyhow::bail!("no benchmark's name starts with {filter:?}"),
        [(name, benchmark)] => {
            println!("{name}");
            let bench = Bench::new(&dist)?;
            benchmark(&bench)?;
            page::keep(&results, name, &bench.rows.borrow())?;
        }
        // Each in a process of its own, since the children of one that has held much are counted as large.
        ref many => {
            for (name, _) in many {
                let mut alone = std::process::Command::new(std::env::current_exe()?);
                measure::seconds(alone.arg(&dist).args([name, PART]))?;
            }
        }
    }
    if arguments.next().as_deref() == Some(PART) {
        return Ok(());
    }
    page::write(&results, ALL.iter().map(|(name, _)| *name))
}
