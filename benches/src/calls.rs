//! What the host and the C tables add to a call.

use crate::Bench;
use crate::measure::{Comparison, compare, on, per_call};
use crate::null::Null;
use crate::row::Row;
use anyhow::Result;
use plugdock::Host;
use plugdock::sdk::{Call, Filesystem, Path, Reader};
use std::hint::black_box;
use std::os::unix::fs::FileExt;

#[allow(unsafe_code)]
fn host_with(library: std::path::PathBuf) -> Result<Host> {
    let host = Host::new();
    // SAFETY: it is one of our own.
    unsafe { host.load(library) }?;
    Ok(host)
}

pub(crate) fn overhead(bench: &Bench) -> Result<()> {
    const CALLS: u64 = 2_000_000;
    let files =
        host_with(std::env::current_exe()?.with_file_name("libplugdock_null_plugin.so"))?.files();
    let (file, uri, call) = (files.open("null://a")?, plugdock::Uri::new("null://a"), Call::new());
    let (filesystem, reader): (&dyn Filesystem, &dyn Reader) = (black_box(&Null), black_box(&Null));
    let report = |name, threads, times: Comparison| {
        let (work, more) = (
            format!("`{name}` through the host, {}", on(threads)),
            (times.ours - times.peer) * 1e9,
        );
        bench.report(Row::figure(&work, more, "ns more", Some(10.0)).of("A direct call", times));
    };
    for threads in [1, 2] {
        let ours = || {
            per_call(threads, CALLS, |at| {
                assert!(black_box(&file.read_at(at, &mut [0; 8])).is_ok())
            })
        };
        let direct = || {
            per_call(threads, CALLS, |at| {
                assert!(black_box(&reader.read_at(&call, at, &mut [0; 8])).is_ok())
            })
        };
        report("read_at", threads, compare(21, ours, direct)?);
        let ours = || {
            per_call(threads, CALLS, |_| assert!(black_box(&files.stat(black_box(&uri))).is_ok()))
        };
        let direct = || {
            per_call(threads, CALLS, |_| {
                assert!(black_box(&filesystem.stat(&call, Path::new("a"))).is_ok())
            })
        };
        report("stat", threads, compare(21, ours, direct)?);
    }
    Ok(())
}

pub(crate) fn cached_read(bench: &Bench) -> Result<()> {
    const BLOCK: usize = 4096;
    const BLOCKS: u64 = 16 << 10;
    let path = bench.path("data");
    let written = std::fs::File::create(&path)?;
    (0..BLOCKS).try_for_each(|index| written.write_all_at(&[1; BLOCK], index * BLOCK as u64))?;
    let (ours, bare) =
        (host_with(bench.posix_library())?.files().open(&path)?, std::fs::File::open(&path)?);
    let timed = |threads, read: &(dyn Fn(u64, &mut [u8]) -> Option<usize> + Sync)| {
        thread_local!(static BUFFER: std::cell::RefCell<[u8; BLOCK]> = const { std::cell::RefCell::new([0; BLOCK]) });
        per_call(threads, 50_000, |index| {
            let offset = index.wrapping_mul(0x9e37_79b9) % BLOCKS * BLOCK as u64;
            assert_eq!(BUFFER.with_borrow_mut(|buffer| read(offset, buffer)), Some(BLOCK));
        })
    };
    for threads in [1, 2] {
        let times = compare(
            41,
            || timed(threads, &|offset, buffer| ours.read_at(offset, buffer).ok()),
            || timed(threads, &|offset, buffer| bare.read_at(buffer, offset).ok()),
        )?;
        let work = format!("A cached 4 KiB read, {}", on(threads));
        bench.report(Row::against(&work, "`pread`", times, Some(1.05)));
    }
    Ok(())
}
