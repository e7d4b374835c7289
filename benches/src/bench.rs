//! What the benchmarks share.

use crate::row::Row;
use anyhow::Result;
use std::cell::RefCell;
use std::path::{Path, PathBuf};

pub(crate) const MIB: usize = 1 << 20;

pub(crate) struct Bench {
    /// The tree that `cargo xtask dist` stages.
    pub(crate) dist: PathBuf,
    /// An empty directory on the disk that holds the build.
    pub(crate) scratch: tempfile::TempDir,
    pub(crate) rows: RefCell<Vec<Row>>,
}

impl Bench {
    pub(crate) fn new(dist: &Path) -> Result<Self> {
        let scratch = tempfile::tempdir_in(dist.join(".."))?;
        Ok(Self { dist: dist.into(), scratch, rows: RefCell::default() })
    }

    pub(crate) fn report(&self, row: Row) {
        println!("  {row}");
        self.rows.borrow_mut().push(row);
    }

    pub(crate) fn posix_library(&self) -> PathBuf {
        self.dist.join("lib/plugdock/libplugdock_posix_plugin.so")
    }

    /// Something that xtask has put beside the staged tree.
    pub(crate) fn built(&self, name: &str) -> PathBuf {
        self.dist.with_file_name(name)
    }

    pub(crate) fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.scratch.path().join(name)
    }
}
