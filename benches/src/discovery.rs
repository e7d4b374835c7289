//! Finding plugins from their manifests alone.

use crate::Bench;
use crate::measure::median;
use crate::row::Row;
use anyhow::{Result, ensure};
use plugdock::Host;
use std::fs;
use std::time::Instant;

#[allow(unsafe_code)]
pub(crate) fn seconds(bench: &Bench, plugins: usize) -> Result<f64> {
    // Copies of the POSIX library, each with another name of the same length.
    let original = fs::read(bench.posix_library())?;
    let places: Vec<_> =
        (0..original.len()).filter(|at| original[*at..].starts_with(b"posix")).collect();
    for index in 0..plugins {
        let (mut library, name) = (original.clone(), format!("p{index:04}"));
        places.iter().for_each(|at| library[*at..][..name.len()].copy_from_slice(name.as_bytes()));
        fs::write(bench.path(name).with_extension("so"), library)?;
    }
    let timed = |_| {
        let (host, start) = (Host::new(), Instant::now());
        // SAFETY: none of them is used, so none is loaded.
        unsafe { host.discover([bench.path("")]) };
        let elapsed = start.elapsed().as_secs_f64();
        ensure!(
            host.plugins().len() == plugins,
            "some were skipped: {:?}",
            host.skipped_files().first()
        );
        Ok(elapsed)
    };
    let times = (0..21).map(timed).collect::<Result<_>>()?;
    let is_mapped =
        fs::read_to_string("/proc/self/maps")?.contains(&*bench.path("").to_string_lossy());
    ensure!(!is_mapped, "one of them was loaded");
    Ok(median(times))
}

pub(crate) fn run(bench: &Bench) -> Result<()> {
    let each = seconds(bench, 100)? * 1e3 / 100.0;
    bench.report(Row::figure("Discover one of 100 plugins, loading none", each, "ms", Some(0.2)));
    Ok(())
}
