//! Writing `docs/performance.md` from `page.md` and the results, which are kept so that one can be measured again.

use crate::chart;
use crate::row::Row;
use anyhow::{Context, Result};
use std::fs;
use std::path::Path;
use std::process::Command;

const TEMPLATE: &str = include_str!("../page.md");

/// Results from one machine must not stand under another's name.
fn machine() -> Result<String> {
    let field = |file: &str, name: &str| -> Result<String> {
        let text = fs::read_to_string(file)?;
        let line =
            text.lines().find(|line| line.starts_with(name)).and_then(|line| line.split_once(':'));
        Ok(line.map_or("unknown", |(_, value)| value.trim()).to_owned())
    };
    let first_line = |script: &str| -> Result<String> {
        let output = Command::new("sh")
            .args(["-c", script])
            .current_dir(env!("CARGO_MANIFEST_DIR"))
            .output()?;
        Ok(String::from_utf8(output.stdout)?.lines().next().unwrap_or("unknown").to_owned())
    };
    let flags = field("/proc/cpuinfo", "flags")?;
    let has = |flag| flags.split(' ').any(|other| other == flag);
    Ok(format!(
        "{} with {} cores of {}{}, {:.0} GiB of memory, Linux {}, {} and coreutils {}",
        if has("hypervisor") { "a virtual machine" } else { "a machine" },
        std::thread::available_parallelism()?,
        field("/proc/cpuinfo", "model name")?.replace("(R)", ""),
        if has("avx512f") { " (AVX-512)" } else { "" },
        field("/proc/meminfo", "MemTotal")?.trim_end_matches(" kB").parse::<f64>()?
            / f64::from(1 << 20),
        first_line("uname -r | cut -d. -f1,2")?,
        first_line("df --output=fstype . | tail -1")?,
        first_line("cp --version | sed 's/.* //'")?,
    ))
}

pub(crate) fn keep(results: &Path, name: &str, rows: &[Row]) -> Result<()> {
    fs::create_dir_all(results)?;
    Ok(fs::write(results.join(name), serde_json::to_vec(&(machine()?, rows))?)?)
}

pub(crate) fn write<'a>(results: &Path, names: impl Iterator<Item = &'a str>) -> Result<()> {
    let (machine, mut all) = (machine()?, Vec::new());
    let mut page = TEMPLATE.replace("{machine}", &machine);
    for name in names {
        let kept =
            fs::read(results.join(name)).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let Some((_, rows)): Option<(String, Vec<Row>)> =
            kept.filter(|(other, _): &(String, _)| *other == machine)
        else {
            println!("The page is left as it is, since {name} has not run on this machine.");
            return Ok(());
        };
        let (before, after) = page
            .split_once(&format!("{{{name}}}\n"))
            .with_context(|| format!("page.md lacks {name}"))?;
        page = format!(
            "{before}{}{after}",
            rows.iter().map(|row| format!("{row}\n")).collect::<String>()
        );
        all.extend(rows);
    }
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs");
    fs::write(docs.join("performance.svg"), chart::draw(&all))?;
    println!("Wrote docs/performance.md");
    Ok(fs::write(docs.join("performance.md"), page)?)
}
