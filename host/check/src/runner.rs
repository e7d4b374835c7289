//! A whole run: for each root, set up, run the cases, and clean up.

use crate::case::{Case, Process};
use crate::check::Check;
use crate::child::{self, Child, caught};
use crate::lab::Lab;
use crate::report::{CaseResult, Outcome, Report};
use crate::verdict::{Stop, Verdict, ensure, failure, skip};
use crate::{cases, fixture};
use plugdock::{Capabilities, Code, Manifest, Result, Uri};
use std::time::{Duration, Instant};

const MAX_CHILDREN: usize = 8;

struct Run<'a> {
    check: &'a Check,
    watch: &'a mut dyn FnMut(&CaseResult),
    results: Vec<CaseResult>,
    /// The root that is being checked, once there is one.
    root: Option<Uri>,
}

pub(crate) fn run(check: &Check, watch: &mut dyn FnMut(&CaseResult)) -> Result<Report> {
    let (started, cases) = (Instant::now(), cases::chosen(check)?);
    let mut run = Run { check, watch, results: Vec::new(), root: None };
    match check.manifests() {
        Err(error) => run.record(
            "setup/manifest",
            "The host accepts the manifest",
            Err(error.into()),
            Duration::ZERO,
        ),
        Ok(manifests) => {
            let schemes = manifests.iter().flat_map(|manifest| &manifest.schemes);
            for root in check.root.clone().map_or_else(
                || schemes.map(|scheme| default_root(scheme)).collect(),
                |root| vec![root],
            ) {
                run.filesystem(root, &manifests, &cases)?;
            }
            run.root = None;
            for kind in manifests.iter().flat_map(|manifest| &manifest.device_types) {
                run.record(
                    &format!("device/{kind}"),
                    "",
                    skip("the suite has no cases for devices"),
                    Duration::ZERO,
                );
            }
        }
    }
    Ok(Report { cases: run.results, seed: check.seed, duration: started.elapsed() })
}

fn default_root(scheme: &str) -> Uri {
    if scheme == "file" { Uri::new(std::env::temp_dir()) } else { Uri::new(format!("{scheme}://")) }
}

impl Run<'_> {
    fn filesystem(&mut self, root: Uri, manifests: &[Manifest], cases: &[Case]) -> Result<()> {
        let (check, home) =
            (self.check, root.join(format!("plugdock-check-{:016x}", fastrand::u64(..))));
        self.root = Some(root.clone());
        let rule =
            "The plugin loads and serves the root, in which a writable one can make a directory";
        let Some(bits) = self.chore("setup/root", rule, check.time_limit, || {
            set_up(check, &root, &home, manifests)
        })?
        else {
            return Ok(());
        };
        let capabilities = Capabilities::from_bits_retain(bits);
        if !capabilities.contains(Capabilities::WRITE) {
            return self.cases(cases, capabilities, &|_| root.clone());
        }
        let outcome = self.cases(cases, capabilities, &|index| home.join(index.to_string()));
        let rule =
            format!("All that the suite made can be deleted, so that {home} is not left behind");
        self.chore("setup/cleanup", &rule, check.time_limit.saturating_mul(10), || {
            clean_up(check, &home)
        })?;
        outcome
    }

    /// Work around the cases, which is reported only if it goes wrong.
    fn chore(
        &mut self,
        name: &str,
        rule: &str,
        limit: Duration,
        work: impl FnOnce() -> Verdict<u64>,
    ) -> Result<Option<u64>> {
        let started = Instant::now();
        let verdict = if self.check.is_isolated {
            Child::start(limit, false, work)?.wait()
        } else {
            caught(work)
        };
        Ok(verdict.map_err(|stop| self.record(name, rule, Err(stop), started.elapsed())).ok())
    }

    fn cases(
        &mut self,
        cases: &[Case],
        capabilities: Capabilities,
        directory: &dyn Fn(usize) -> Uri,
    ) -> Result<()> {
        let (check, first) = (self.check, self.results.len());
        let room = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_CHILDREN);
        let (mut waiting, mut running) =
            (cases.iter().enumerate().peekable(), Vec::<(&Case, Instant, Child)>::new());
        while waiting.peek().is_some() || !running.is_empty() {
            if check.observer.as_ref().is_some_and(|observer| observer.is_cancelled()) {
                return Err(Code::Cancelled.into());
            }
            running.retain_mut(|(case, started, child)| {
                child
                    .poll()
                    .map(|verdict| {
                        self.record(&case.name, &case.rule, verdict.map(drop), started.elapsed())
                    })
                    .is_none()
            });
            let Some((index, case)) = waiting.next_if(|_| running.len() < room) else {
                std::thread::sleep(child::POLL);
                continue;
            };
            let (started, work) = (Instant::now(), || run_case(check, case, directory(index)));
            match applies(check, case, capabilities) {
                Ok(()) if check.is_isolated => {
                    let limit = check.time_limit.saturating_mul(
                        if check.large && case.name == cases::HUGE { 100 } else { 1 },
                    );
                    running.push((
                        case,
                        started,
                        Child::start(limit, case.process == Process::Exits, || work().map(|()| 0))?,
                    ));
                }
                verdict => self.record(
                    &case.name,
                    &case.rule,
                    verdict.and_then(|()| caught(work)),
                    started.elapsed(),
                ),
            }
        }
        self.results[first..]
            .sort_by_cached_key(|result| cases.iter().position(|case| case.name == result.name));
        Ok(())
    }

    fn record(&mut self, name: &str, rule: &str, verdict: Verdict, duration: Duration) {
        let outcome = match verdict {
            Ok(()) => Outcome::Passed,
            Err(Stop::Skip(reason)) => Outcome::Skipped { reason },
            Err(Stop::Fail { expected, happened, replay }) => {
                Outcome::Failed { expected, happened, repeat: self.repeat(name, replay) }
            }
        };
        let scheme = self.root.as_ref().map(|root| root.scheme().to_owned());
        let result = CaseResult { name: name.into(), scheme, rule: rule.into(), outcome, duration };
        (self.watch)(&result);
        self.results.push(result);
    }

    fn repeat(&self, name: &str, replay: Option<String>) -> String {
        let mut settings = match replay {
            Some(steps) => vec![("replay", steps)],
            None if name.starts_with("setup/") => Vec::new(),
            None => vec![("filter", name.to_owned())],
        };
        settings.extend((self.check.seed != 0).then(|| ("seed", self.check.seed.to_string())));
        let quoted = |text: &str| shlex::try_quote(text).unwrap_or_default().into_owned();
        let Some(command) = &self.check.command else {
            let variables = settings.iter().map(|(key, value)| {
                format!("PLUGDOCK_CHECK_{}={} ", key.to_uppercase(), quoted(value))
            });
            return variables.collect::<String>() + "cargo test";
        };
        let root = self
            .root
            .as_ref()
            .map(|root| ("root", String::from_utf8_lossy(&root.to_bytes()).into_owned()));
        let flags =
            root.iter().chain(&settings).map(|(key, value)| format!(" --{key} {}", quoted(value)));
        command.clone() + &flags.collect::<String>()
    }
}

fn applies(check: &Check, case: &Case, capabilities: Capabilities) -> Verdict {
    match case.needs.difference(capabilities).iter_names().next() {
        Some((name, _)) => skip(format_args!("the capability {name} is not declared")),
        None if case.process != Process::Any && !check.is_isolated => {
            skip("it needs a process of its own, as `plugdock check` gives it")
        }
        None => Ok(()),
    }
}

fn run_case(check: &Check, case: &Case, directory: Uri) -> Verdict {
    let lab = Lab::new(check, directory)?;
    if lab.can(Capabilities::WRITE) {
        // With its parent, which an instance that keeps its files in memory has not seen.
        lab.files.create_dirs(&lab.directory)?;
    }
    let verdict = (case.body)(&lab);
    if lab.can(Capabilities::WRITE) && !lab.can(Capabilities::LIST) {
        lab.delete_unlisted();
    }
    verdict
}

/// Gives the capabilities.
fn set_up(check: &Check, root: &Uri, home: &Uri, manifests: &[Manifest]) -> Verdict<u64> {
    let lab = Lab::new(check, root.clone())?;
    let mounted = lab.host.mounts().into_iter().find(|(name, _)| name == root.scheme());
    let scheme = mounted.map_or(root.scheme().to_owned(), |(_, scheme)| scheme);
    let schemes: Vec<_> = manifests.iter().flat_map(|manifest| &manifest.schemes).collect();
    ensure(
        schemes.contains(&&scheme),
        format_args!("a root with one of the plugin's schemes, {schemes:?}"),
        format_args!("{root} is another plugin's"),
    )?;
    if lab.can(Capabilities::WRITE) {
        lab.files.create_dir(home).map_err(|error| {
            failure(
                "the root to be a directory that may be written to; check --root and the plugin's options",
                error,
            )
        })?;
    } else if let Err(error) = lab.files.stat(root.join(fixture::MARKER)) {
        return skip(format_args!(
            "the plugin is read-only, and does not serve the fixture: write it with `plugdock check --write-fixture DIR`, \
             and name its place with --root ({error})"
        ));
    }
    Ok(lab.capabilities.bits())
}

fn clean_up(check: &Check, home: &Uri) -> Verdict<u64> {
    let lab = Lab::new(check, home.clone())?;
    if lab.files.exists(home)? {
        if lab.can(Capabilities::LIST) {
            lab.files.delete_tree(home)
        } else {
            lab.files.delete_dir(home)
        }?;
    }
    lab.lacks("").map(|()| 0)
}
