//! `plugdock cp` and `plugdock mv`

use super::cat;
use crate::args::{Transfer, wrong_usage};
use crate::operands::{self, is_dash};
use crate::{progress, report, sys};
use plugdock::{Capabilities, Code, Error, Files, Result, Uri};
use std::collections::HashMap;

pub(super) fn copy(files: &Files, transfer: &Transfer, recursive: bool) -> Result<()> {
    let sources = operands::expand(files, &transfer.sources, transfer.expansion);
    let target = Uri::new(&transfer.target);
    if is_dash(&target) {
        return cat::run(files, &sources, None);
    }
    if sources.len() > 1 && sources.iter().any(is_dash) {
        wrong_usage("standard input (-) must be the only source");
    }
    sys::catch_signals();
    let _bar = progress::show(|| total_size(files, &sources));
    if sources.first().is_some_and(is_dash) {
        return cat::stdin_to(files, &target);
    }
    each_pair(files, "copy", &sources, transfer, |from, to| {
        if recursive {
            return files.copy_tree(from, to);
        }
        files.copy(from, to).map_err(|error| match error.code() {
            Code::FailedPrecondition | Code::NotFound if is_dir(files, from) => {
                refusal("copy", from, to, "it is a directory; add -r")
            }
            _ => error,
        })
    })
}

pub(super) fn move_all(files: &Files, transfer: &Transfer) -> Result<()> {
    if transfer.target == "-" || transfer.sources.iter().any(|source| source == "-") {
        wrong_usage(
            "standard input and output (-) cannot be moved; use cp, or write ./- for a file",
        );
    }
    let mut sources = operands::expand(files, &transfer.sources, transfer.expansion);
    if transfer.expansion.glob {
        sources = operands::outermost(sources);
    }
    sys::catch_signals();
    let _bar = progress::show(|| total_size(files, &sources));
    each_pair(files, "move", &sources, transfer, |from, to| {
        files.move_path(from, to).or_else(|error| {
            if error.code() != Code::FailedPrecondition
                || !takes_place_of_empty_directory(files, from, to)
            {
                return Err(error);
            }
            files.delete_dir(to).or(Err(error))?;
            files.move_path(from, to).inspect_err(|_| drop(files.create_dir(to)))
        })
    })
}

/// As in coreutils, a directory may be moved onto an empty one.
fn takes_place_of_empty_directory(files: &Files, from: &Uri, to: &Uri) -> bool {
    let (Ok(source), Ok(target)) = (files.stat_link(from), files.stat_link(to)) else {
        return false;
    };
    let is_named = !matches!(from.path().file_name(), None | Some(b"." | b".."));
    let is_another =
        from != to && (source.identity().is_none() || source.identity() != target.identity());
    is_named && is_another && source.is_dir() && target.is_dir()
}

fn is_dir(files: &Files, uri: &Uri) -> bool {
    files.stat(uri).is_ok_and(|metadata| metadata.is_dir())
}

fn refusal(verb: &str, from: &Uri, to: &Uri, reason: &str) -> Error {
    Code::FailedPrecondition.because(format!("cannot {verb} {from:#} to {to:#}: {reason}"))
}

fn total_size(files: &Files, sources: &[Uri]) -> Option<u64> {
    const WORTH_ASKING: usize = 100;
    let size = |uri| files.stat(uri).ok().filter(|metadata| metadata.is_file())?.size();
    (sources.len() <= WORTH_ASKING)
        .then(|| sources.iter().try_fold(0, |total: u64, uri| total.checked_add(size(uri)?)))?
}

/// Works out where each source goes, as coreutils does.
fn each_pair(
    files: &Files,
    verb: &str,
    sources: &[Uri],
    transfer: &Transfer,
    work: impl Fn(&Uri, &Uri) -> Result<()>,
) -> Result<()> {
    // A pattern that matched nothing must not turn a directory's name into a file's.
    let (target, is_several) =
        (&Uri::new(&transfer.target), sources.len().max(transfer.sources.len()) > 1);
    let ends_in_slash = target.path().as_bytes().ends_with(b"/");
    let is_directory = match files.stat(target) {
        Ok(metadata) => metadata.is_dir(),
        // In an object store, a directory comes with its first file, and the right to look may be missing.
        Err(error) if matches!(error.code(), Code::NotFound | Code::PermissionDenied) => {
            (ends_in_slash || is_several)
                && !files.capabilities(target)?.contains(Capabilities::DIRECTORIES)
        }
        Err(_) => files.capabilities(target).map(|_| false)?,
    };
    match sources {
        _ if is_directory => {}
        [] => return Ok(()),
        [source]
            if ends_in_slash && files.stat(source).is_ok_and(|metadata| !metadata.is_dir()) =>
        {
            return Err(refusal(verb, source, target, "there is no such directory"));
        }
        [source] if !is_several => return work(source, target),
        _ => {
            return Err(Code::FailedPrecondition.because(format!(
                "cannot {verb} several files to {target:#}: it is not a directory"
            )));
        }
    }
    // By name in lower case, since the target may ignore case.
    let mut filled = HashMap::<String, Vec<(&Uri, Uri)>>::new();
    report::each(sources, |source| {
        let Some(name) = files.name_of(source).filter(|name| !matches!(&name[..], b"." | b".."))
        else {
            return work(source, target);
        };
        let (to, alike) = (
            target.join(&name),
            filled.entry(String::from_utf8_lossy(&name).to_lowercase()).or_default(),
        );
        let identity = |uri| files.stat_link(uri).ok()?.identity();
        let earlier = alike.iter().find(|(_, taken)| {
            *taken == to || identity(taken).is_some_and(|taken| Some(taken) == identity(&to))
        });
        // Directories may be merged, but a file must not wipe out one that has only just arrived.
        if let Some((earlier, _)) =
            earlier.filter(|_| !files.stat_link(source).is_ok_and(|metadata| metadata.is_dir()))
        {
            return Err(refusal(
                verb,
                source,
                &to,
                &format!("{earlier:#} has just been put there"),
            ));
        }
        work(source, &to)?;
        alike.push((source, to));
        Ok(())
    });
    Ok(())
}
