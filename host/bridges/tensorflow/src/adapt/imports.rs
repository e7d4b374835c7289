//! What a library needs of TensorFlow, found without loading it.

use crate::runtime::Runtime;
use plugdock::{Code, Error, Result, foreign};
use std::path::Path;

/// TensorFlow's namespaces, as they are in mangled names.
const NAMESPACES: [&str; 3] = ["10tensorflow", "3tsl", "3xla"];
const SHOWN: usize = 20;

/// Whether a library is one of TensorFlow's plugins, and not one of ours.
pub fn is_plugin(path: &Path) -> bool {
    let mut is_found = false;
    let read = foreign::symbols(path, &mut |name, is_needed| {
        is_found |= name == "TF_InitPlugin" && !is_needed
    });
    read.is_ok() && is_found && plugdock::Manifest::read(path).is_err()
}

/// Gives the C functions that it needs.
pub(super) fn read(path: &Path) -> Result<Vec<String>> {
    let (mut is_plugin, mut c, mut cpp) = (false, Vec::new(), Vec::new());
    foreign::symbols(path, &mut |name, is_needed| match name {
        "TF_InitPlugin" => is_plugin = !is_needed,
        _ if !is_needed => {}
        _ if name.starts_with("TF_") => c.push(name.to_owned()),
        _ if name.starts_with("_Z")
            && NAMESPACES.iter().any(|namespace| name.contains(namespace)) =>
        {
            cpp.push(name.to_owned())
        }
        _ => {}
    })?;
    if !is_plugin {
        return Err(Code::FailedPrecondition.because(
            "it is not one of TensorFlow's filesystem plugins: it exports no TF_InitPlugin",
        ));
    }
    if cpp.is_empty() {
        Ok(c)
    } else {
        Err(lacking("TensorFlow's C++ symbols, which change with each release", &cpp))
    }
}

pub(super) fn check(needed: &[String], runtime: &Runtime) -> Result<()> {
    let missing: Vec<_> = needed.iter().filter(|name| !runtime.has(name)).cloned().collect();
    if missing.is_empty() {
        Ok(())
    } else {
        Err(lacking(
            "C functions that neither TensorFlow nor its stand-in has in this process",
            &missing,
        ))
    }
}

fn lacking(what: &str, symbols: &[String]) -> Error {
    let readable = |name: &String| {
        cpp_demangle::Symbol::new(name)
            .ok()
            .and_then(|symbol| symbol.demangle().ok())
            .unwrap_or_else(|| name.clone())
    };
    let mut names: Vec<_> = symbols.iter().take(SHOWN).map(readable).collect();
    names.extend((symbols.len() > SHOWN).then(|| format!("and {} more", symbols.len() - SHOWN)));
    Code::FailedPrecondition.because(format!("it needs {what}: {}", names.join("; ")))
}
