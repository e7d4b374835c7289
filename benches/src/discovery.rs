//! Finding plugins from their manifests alone.

use crate::Bench;
use crate::measure::median;
use anyhow::{Result, ensure};
use plugdock::Host;
use std::fs;
use std::time::Instant;

const PLUGINS: usize = 100;

#[allow(unsafe_code)]
pub(crate) fn run(bench: &Bench) -> Result<()> {
    // Copies of the POSIX library, each with another name of the same length.
    let original = fs::read(bench.posix_library())?;
    let places: Vec<_> =
        (0..original.len()).filter(|at| original[*at..].starts_with(b"posix")).collect();
    for index in 0..PLUGINS {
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
            host.plugins().len() == PLUGINS,
            "some were skipped: {:?}",
            host.skipped_files().first()
        );
        Ok(elapsed * 1e3 / PLUGINS as f64)
    };
    let each = median((0..21).map(timed).collect::<Result<_>>()?);
    let loaded =
        fs::read_to_string("/proc/self/maps")?.matches(&*bench.path("").to_string_lossy()).count();
    println!("  {PLUGINS} plugins: {each:.3} ms each, {loaded} mapped into the process");
    Ok(())
}
