//! `plugdock cp` against coreutils' `cp`, from the page cache to a target that does not exist.

use crate::measure::{compare, seconds};
use crate::row::Row;
use crate::{Bench, MIB};
use anyhow::Result;
use std::cell::Cell;
use std::fs::{self, File};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::process::Command;

struct Copies<'a> {
    bench: &'a Bench,
    source: PathBuf,
    made: Cell<u32>,
}

impl<'a> Copies<'a> {
    fn of(bench: &'a Bench, source: PathBuf) -> Self {
        Self { bench, source, made: Cell::new(0) }
    }

    fn latest(&self) -> PathBuf {
        self.source.with_extension(self.made.get().to_string())
    }

    /// Each run starts with nothing waiting to be written. Trees are not deleted between runs: ext4
    /// is slow to hand out inodes that were freed moments ago, and that would be all that is measured.
    fn command(&self, mut program: Command) -> Result<Command> {
        if self.latest().is_file() {
            fs::remove_file(self.latest())?;
        }
        self.made.set(self.made.get() + 1);
        seconds(Command::new("sync").arg("--file-system").arg(&self.source))?;
        program.arg("-r").args([&self.source, &self.latest()]);
        Ok(program)
    }

    fn ours(&self) -> Result<Command> {
        let mut plugdock = Command::new(self.bench.dist.join("bin/plugdock"));
        plugdock.env_clear().arg("cp");
        self.command(plugdock)
    }

    fn report(&self, work: &str, rounds: usize, target: Option<f64>) -> Result<()> {
        let times = compare(
            rounds,
            || seconds(&mut self.ours()?),
            || seconds(&mut self.command(Command::new("cp"))?),
        )?;
        self.bench.report(Row::against(work, "`cp`", times, target));
        Ok(())
    }
}

pub(crate) fn write_blocks(path: &Path, offsets: impl Iterator<Item = usize>) -> Result<File> {
    let (file, block) =
        (File::create(path)?, (0..MIB).map(|index| (index % 251) as u8).collect::<Vec<_>>());
    offsets.into_iter().try_for_each(|offset| file.write_all_at(&block, offset as u64))?;
    Ok(file)
}

/// Of files of 4 KiB.
pub(crate) fn write_tree(tree: &Path, count: usize) -> Result<()> {
    const PER_DIRECTORY: usize = 200;
    (0..count).try_for_each(|index| {
        let directory = tree.join((index / PER_DIRECTORY).to_string());
        fs::create_dir_all(&directory)?;
        Ok(fs::write(directory.join(index.to_string()), [index as u8; 4096])?)
    })
}

/// With a MiB of data in each GiB.
pub(crate) fn write_sparse(path: &Path, gibibytes: usize) -> Result<()> {
    let len = gibibytes * 1024 * MIB;
    Ok(write_blocks(path, (0..len).step_by(1024 * MIB))?.set_len(len as u64)?)
}

pub(crate) fn large(bench: &Bench) -> Result<()> {
    write_blocks(&bench.path("large"), (0..1024 * MIB).step_by(MIB))?;
    Copies::of(bench, bench.path("large")).report("Copy 1 GiB", 11, Some(0.9))
}

pub(crate) fn small(bench: &Bench) -> Result<()> {
    write_tree(&bench.path("tree"), 20_000)?;
    Copies::of(bench, bench.path("tree")).report("Copy 20,000 files of 4 KiB", 11, Some(0.7))
}

pub(crate) fn sparse(bench: &Bench) -> Result<()> {
    write_sparse(&bench.path("sparse"), 3)?;
    let copies = Copies::of(bench, bench.path("sparse"));
    copies.report("Copy 3 MiB of data in a file of 3 GiB", 21, None)?;
    let taken = fs::metadata(copies.latest())?.blocks() as f64 / 2048.0;
    bench.report(Row::figure("The disk that this copy takes", taken, "MiB", None));
    Ok(())
}
