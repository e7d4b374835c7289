//! `plugdock cp` against coreutils' `cp`, from the page cache to a target that does not exist.

use crate::Bench;
use crate::measure::{Comparison, compare, peak_memory, seconds};
use anyhow::Result;
use std::cell::Cell;
use std::fs::{self, File};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::process::Command;

const MIB: usize = 1 << 20;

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

    fn report(&self, what: &str, rounds: usize) -> Result<()> {
        let Comparison { ours, peer, ratio } = compare(
            rounds,
            || seconds(&mut self.ours()?),
            || seconds(&mut self.command(Command::new("cp"))?),
        )?;
        let memory = peak_memory(&mut self.ours()?)?;
        println!(
            "  {what}: {ratio:.2}x cp ({:.1} ms; cp {:.1} ms), {memory:.1} MiB resident",
            ours * 1e3,
            peer * 1e3
        );
        Ok(())
    }
}

pub(crate) fn write_blocks(path: &Path, offsets: impl Iterator<Item = usize>) -> Result<File> {
    let (file, block) =
        (File::create(path)?, (0..MIB).map(|index| (index % 251) as u8).collect::<Vec<_>>());
    offsets.into_iter().try_for_each(|offset| file.write_all_at(&block, offset as u64))?;
    Ok(file)
}

pub(crate) fn large(bench: &Bench) -> Result<()> {
    write_blocks(&bench.path("large"), (0..1024 * MIB).step_by(MIB))?;
    Copies::of(bench, bench.path("large")).report("1 GiB", 11)
}

pub(crate) fn small(bench: &Bench) -> Result<()> {
    const PER_DIRECTORY: usize = 200;
    for (count, rounds) in [(20_000, 7), (200_000, 1)] {
        let tree = bench.path(count.to_string());
        for index in 0..count {
            let directory = tree.join((index / PER_DIRECTORY).to_string());
            fs::create_dir_all(&directory)?;
            fs::write(directory.join(index.to_string()), [index as u8; 4096])?;
        }
        Copies::of(bench, tree).report(&format!("{count} files of 4 KiB"), rounds)?;
    }
    Ok(())
}

pub(crate) fn sparse(bench: &Bench) -> Result<()> {
    for gibibytes in [3, 300] {
        let (path, len) = (bench.path(gibibytes.to_string()), gibibytes * 1024 * MIB);
        write_blocks(&path, [0, len / 3, len / 3 * 2].into_iter())?.set_len(len as u64)?;
        let copies = Copies::of(bench, path);
        copies.report(&format!("3 MiB of data in {gibibytes} GiB"), 21)?;
        println!(
            "    the copy takes {} KiB of the disk",
            fs::metadata(copies.latest())?.blocks() / 2
        );
    }
    Ok(())
}
