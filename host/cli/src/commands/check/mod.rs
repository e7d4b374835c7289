//! `plugdock check`

mod formats;

use crate::args::{Checking, HostOptions, wrong_usage};
use crate::{output, progress, report, setup, sys};
use plugdock::{Manifest, Result};
use plugdock_check::{Check, Outcome};
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

pub(super) fn run(options: &HostOptions, checking: &Checking) -> Result<()> {
    let library =
        match (&checking.write_fixture, &checking.library, &options.tensorflow_plugins[..]) {
            (Some(directory), ..) => {
                return plugdock_check::write_fixture(directory, checking.large);
            }
            (None, Some(library), _) | (None, None, [library]) => library,
            _ => wrong_usage("check needs the library to check: <LIB>"),
        };
    // Before the run, so that a wrong path does not waste it.
    let junit = checking.junit.as_deref().map(formats::JunitFile::create).transpose()?;
    sys::catch_signals();
    let mut out = output::stdout()?;
    let results =
        configure(subject(options, library)?, options, checking, library).run(|case| {
            if !checking.format.json
                && (options.verbose > 0 || matches!(case.outcome, Outcome::Failed { .. }))
            {
                // The run must go on to clean up. The summary meets the same error, and reports it.
                let _ = write!(out, "{case}");
            }
        })?;
    if !results.passed() {
        report::fail_quietly();
    }
    junit.into_iter().try_for_each(|file| file.write(&results))?;
    match checking.format.json {
        true => output::print_json(&formats::json(&results)),
        false => output::print(|out| write!(out, "{results}")),
    }
}

/// Only children make hosts that load it, so none of the plugin's code runs in this process.
#[allow(unsafe_code)]
fn subject(options: &HostOptions, library: &Path) -> Result<Check> {
    let mut with_library = options.clone();
    let check = if plugdock_tensorflow::is_plugin(library) {
        with_library.tensorflow_plugins.insert(0, library.into());
        // Its schemes are known only once it has run.
        let host = setup::wire(options).option("isolation.all", true).build()?;
        // SAFETY: the user vouches for a library by naming it.
        Check::registered(unsafe { plugdock_tensorflow::load(&host, library) }?.manifest)
    } else {
        with_library.plugins.insert(0, library.into());
        // SAFETY: as above.
        unsafe { Check::library(library) }
    };
    Ok(check.host(move || setup::host(&with_library)))
}

fn configure(check: Check, options: &HostOptions, checking: &Checking, library: &Path) -> Check {
    let mut check = check
        .forked(true)
        .seed(checking.seed)
        .large(checking.large)
        .observer(Arc::new(progress::Watcher))
        .command(command_line(options, checking, library));
    check = checking.root.iter().fold(check, Check::root);
    check = checking.device.iter().fold(check, Check::device);
    check = checking.filter.iter().fold(check, Check::filter);
    check = checking.replay.iter().fold(check, Check::replay);
    checking.timeout.iter().fold(check, |check, timeout| check.timeout(*timeout))
}

/// This run, without what picks its cases.
fn command_line(options: &HostOptions, checking: &Checking, library: &Path) -> String {
    let text = |path: &Path| path.to_string_lossy().into_owned();
    let mut words = vec![text(&options.program), "check".into(), text(library)];
    let mut flag = |name: &str, value| words.extend([name.to_owned(), value]);
    options.plugins.iter().for_each(|path| flag("--plugin", text(path)));
    options
        .tensorflow_plugins
        .iter()
        .filter(|path| *path != library)
        .for_each(|path| flag("--tensorflow-plugin", text(path)));
    options.config.iter().for_each(|path| flag("--config", text(path)));
    let declared: Vec<_> = Manifest::read(library)
        .into_iter()
        .flatten()
        .flat_map(|manifest| manifest.options)
        .collect();
    for (name, value) in options.settings() {
        // What the library does not declare may be another plugin's secret.
        let key = name.rsplit('.').next().unwrap_or(name).trim().to_ascii_lowercase();
        let mut alike = declared.iter().filter(|option| option.name == key).peekable();
        let is_own = ["isolation.", "plugin.", "job."].iter().any(|own| name.starts_with(own));
        let is_plain = ["scheme", "type"].contains(&&*key)
            || (is_own && key != "token")
            || (alike.peek().is_some() && alike.all(|option| !option.secret));
        flag("-o", format!("{name}={}", if is_plain { value } else { "***" }));
    }
    checking
        .timeout
        .iter()
        .for_each(|timeout| flag("--timeout", format!("{}s", timeout.as_secs_f64())));
    words.extend(options.isolate.then(|| "--isolate".into()));
    words.extend(checking.large.then(|| "--large".into()));
    shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
}
