//! A whole run: for each root and device, set up, run the cases, and clean up.

use crate::case::Case;
use crate::check::Check;
use crate::child::{Child, Process, caught};
use crate::devices::{self, DeviceCase, Rig};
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
    /// The root or the device that is being checked, once there is one.
    root: Option<Uri>,
    device: Option<String>,
}

/// A case, ready to run on one root or device.
struct Job<'a> {
    name: &'a str,
    rule: &'a str,
    process: Process,
    /// The capabilities that it needs and that are not declared.
    lacking: Capabilities,
    /// Whether `--large` makes it much slower.
    grows: bool,
    work: Box<dyn Fn() -> Verdict + 'a>,
}

impl Check {
    /// Runs the suite, and tells `each` of each case as it ends. A fault of the plugin is in the
    /// report; an error means that the run could not be made.
    pub fn run(self, mut each: impl FnMut(&CaseResult)) -> Result<Report> {
        // By value: cases fork, and a child reuses the stacks of all other threads.
        run(&self, &mut each)
    }

    /// Runs the suite in a test. `PLUGDOCK_CHECK_FILTER`, `PLUGDOCK_CHECK_SEED` and
    /// `PLUGDOCK_CHECK_REPLAY` outrank the methods of those names.
    ///
    /// # Panics
    ///
    /// With every failure, unless the plugin passes.
    #[track_caller]
    pub fn assert_passes(self) {
        match self.with_environment().and_then(|check| check.run(|_| ())) {
            Ok(report) if report.passed() => print!("{report}"),
            Ok(report) => panic!(
                "\n{}{report}",
                report.failures().map(|case| format!("{case}\n")).collect::<String>()
            ),
            Err(error) => panic!("{error}"),
        }
    }
}

fn run(check: &Check, watch: &mut dyn FnMut(&CaseResult)) -> Result<Report> {
    let (started, (file_cases, device_cases)) = (Instant::now(), chosen(check)?);
    let mut run = Run { check, watch, results: Vec::new(), root: None, device: None };
    match check.manifests() {
        Err(error) => run.record(
            "setup/manifest",
            "The host accepts the manifest",
            Err(error.into()),
            Duration::ZERO,
        ),
        Ok(manifests) => {
            let offered =
                manifests.iter().filter(|_| check.root.is_none() && check.device.is_none());
            let roots = offered
                .clone()
                .flat_map(|manifest| &manifest.schemes)
                .map(|scheme| default_root(scheme));
            for root in roots.chain(check.root.clone()).filter(|_| !file_cases.is_empty()) {
                run.filesystem(root, &manifests, &file_cases)?;
            }
            run.root = None;
            let devices =
                offered.flat_map(|manifest| &manifest.device_types).map(|kind| format!("{kind}:0"));
            for device in devices.chain(check.device.clone()).filter(|_| !device_cases.is_empty()) {
                run.device(&device, &manifests, &device_cases)?;
            }
        }
    }
    Ok(Report { cases: run.results, seed: check.seed, duration: started.elapsed() })
}

fn chosen(check: &Check) -> Result<(Vec<Case>, Vec<DeviceCase>)> {
    let (mut files, mut devices) = (cases::all(check)?, devices::all());
    if check.replay.is_some() {
        return Ok((files, Vec::new()));
    }
    let filter = check.filter.as_deref().unwrap_or_default();
    let is_name = files
        .iter()
        .map(|case| &case.name)
        .chain(devices.iter().map(|case| &case.name))
        .any(|name| name == filter);
    let is_chosen = |name: &str| if is_name { name == filter } else { name.contains(filter) };
    files.retain(|case| is_chosen(&case.name));
    devices.retain(|case| is_chosen(&case.name));
    if files.is_empty() && devices.is_empty() {
        return Err(Code::InvalidArgument.because(format!("no case has {filter:?} in its name")));
    }
    Ok((files, devices))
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
        let Some(bits) = self
            .chore("setup/root", rule, check.timeout, || set_up(check, &root, &home, manifests))?
        else {
            return Ok(());
        };
        let capabilities = Capabilities::from_bits_retain(bits);
        let is_writable = capabilities.contains(Capabilities::WRITE);
        let jobs = cases.iter().enumerate().map(|(index, case)| {
            let directory = if is_writable { home.join(index.to_string()) } else { root.clone() };
            let (lacking, grows) = (case.needs.difference(capabilities), case.name == cases::HUGE);
            let work = Box::new(move || run_case(check, case, directory.clone()));
            Job { name: &case.name, rule: &case.rule, process: case.process, lacking, grows, work }
        });
        let outcome = self.jobs(&jobs.collect::<Vec<_>>());
        if !is_writable {
            return outcome;
        }
        let rule =
            format!("All that the suite made can be deleted, so that {home} is not left behind");
        self.chore("setup/cleanup", &rule, check.timeout.saturating_mul(10), || {
            clean_up(check, &home)
        })?;
        outcome
    }

    fn device(&mut self, name: &str, manifests: &[Manifest], cases: &[DeviceCase]) -> Result<()> {
        let check = self.check;
        self.device = Some(name.into());
        let rule = "The plugin loads, and makes an instance of the device";
        if self
            .chore("setup/device", rule, check.timeout, || set_up_device(check, name, manifests))?
            .is_none()
        {
            return Ok(());
        }
        let jobs = cases.iter().map(|case| {
            let work = Box::new(move || (case.body)(&Rig::new(check, name)?));
            Job {
                name: &case.name,
                rule: case.rule,
                process: case.process,
                lacking: Capabilities::empty(),
                grows: true,
                work,
            }
        });
        self.jobs(&jobs.collect::<Vec<_>>())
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
        let verdict = if self.check.is_forked {
            Child::start(limit, false, work)?.wait()
        } else {
            caught(work)
        };
        Ok(verdict.map_err(|stop| self.record(name, rule, Err(stop), started.elapsed())).ok())
    }

    fn jobs(&mut self, cases: &[Job]) -> Result<()> {
        let (check, first) = (self.check, self.results.len());
        let room = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_CHILDREN);
        let (mut waiting, mut running) =
            (cases.iter().peekable(), Vec::<(&Job, Instant, Child)>::new());
        while waiting.peek().is_some() || !running.is_empty() {
            if check.observer.as_ref().is_some_and(|observer| observer.is_cancelled()) {
                return Err(Code::Cancelled.into());
            }
            running.retain_mut(|(case, started, child)| {
                child
                    .poll()
                    .map(|verdict| {
                        self.record(case.name, case.rule, verdict.map(drop), started.elapsed())
                    })
                    .is_none()
            });
            let Some(case) = waiting.next_if(|_| running.len() < room) else {
                let pause = running.iter().map(|(_, _, child)| child.pause()).min();
                std::thread::sleep(pause.unwrap_or_default());
                continue;
            };
            let (started, work) = (Instant::now(), &case.work);
            match applies(check, case) {
                Ok(()) if check.is_forked => {
                    let limit = check.timeout.saturating_mul(if check.large && case.grows {
                        100
                    } else {
                        1
                    });
                    running.push((
                        case,
                        started,
                        Child::start(limit, case.process == Process::Exits, || work().map(|()| 0))?,
                    ));
                }
                verdict => self.record(
                    case.name,
                    case.rule,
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
        let result = CaseResult {
            name: name.into(),
            scheme,
            device: self.device.clone(),
            rule: rule.into(),
            outcome,
            duration,
        };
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
        let device = self.device.clone().map(|name| ("device", name));
        let flags = root
            .iter()
            .chain(&device)
            .chain(&settings)
            .map(|(key, value)| format!(" --{key} {}", quoted(value)));
        command.clone() + &flags.collect::<String>()
    }
}

fn applies(check: &Check, case: &Job) -> Verdict {
    match case.lacking.names().next() {
        Some(name) => skip(format_args!("the capability {name} is not declared")),
        None if case.process != Process::Any && !check.is_forked => {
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
    let named = lab.host.mounts().into_iter().find(|(name, _)| name == root.scheme());
    let scheme = named.map_or(root.scheme().to_owned(), |(_, scheme)| scheme);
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

fn set_up_device(check: &Check, name: &str, manifests: &[Manifest]) -> Verdict<u64> {
    let rig = Rig::new(check, name)?;
    let plugin = rig.device.plugin();
    let is_ours = manifests.iter().any(|manifest| manifest.name == plugin);
    ensure(
        is_ours,
        "a device of the plugin that is being checked",
        format_args!("{name} is served by {plugin}"),
    )
    .map(|()| 0)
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
