//! What must hold for any input to the parsers. `cargo xtask fuzz` searches for an input that breaks it, and
//! the tests try seeded mutations.

mod attributes;
mod checkpoint;
mod chosen;
mod device_name;
mod disk_cache;
mod lock_file;
mod manifest;
mod sync_pattern;
mod uri;
mod wire;

pub use chosen::CHOSEN;

use plugdock::{Code, Files, Host, Result};
use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::Path;
use tempfile::TempDir;

pub struct Target {
    pub name: &'static str,
    /// Inputs to start from.
    pub seeds: fn() -> Vec<Vec<u8>>,
    /// Panics if a rule is broken. True if the input got past the parser.
    pub check: fn(&[u8]) -> bool,
}

macro_rules! targets {
    ($($name:ident)*) => {
        &[$(Target { name: stringify!($name), seeds: $name::seeds, check: $name::check }),*]
    };
}

pub const TARGETS: &[Target] =
    targets!(manifest uri device_name attributes disk_cache lock_file wire checkpoint sync_pattern);

/// A refusal is fine. `Internal` is a panic that was caught.
#[track_caller]
fn accepted<T>(result: Result<T>) -> Option<T> {
    let error = result.as_ref().err();
    assert!(error.is_none_or(|error| error.code() != Code::Internal), "{error:?}");
    result.ok()
}

/// Its tensors are small, so that no input takes long.
fn host_with_cpu() -> Host {
    let host = Host::builder().option("cpu.threads", 1).option("cpu.memory", "256KiB");
    let host = host.build().unwrap();
    host.register(&plugdock_cpu::PLUGIN).unwrap();
    host
}

/// A directory in memory with these files, and a host that reaches it.
fn tree_of(names: &[&str]) -> (TempDir, Files) {
    let (tree, host) = (tempfile::tempdir_in("/dev/shm").unwrap(), Host::new());
    host.register(&plugdock_posix::PLUGIN).unwrap();
    for path in names.iter().map(|name| tree.path().join(name)) {
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, "").unwrap();
    }
    (tree, host.files())
}

fn as_file<T>(bytes: &[u8], work: impl FnOnce(&Path) -> T) -> T {
    thread_local!(static FILE: File = tempfile::tempfile_in("/dev/shm").unwrap());
    FILE.with(|file| {
        file.set_len(0).and_then(|()| file.write_all_at(bytes, 0)).unwrap();
        work(format!("/proc/self/fd/{}", file.as_raw_fd()).as_ref())
    })
}

fn texts(texts: &[&str]) -> Vec<Vec<u8>> {
    texts.iter().map(|text| text.as_bytes().to_vec()).collect()
}
