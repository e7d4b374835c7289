//! The host's own options: which plugins are isolated, and the cluster map.

use super::{Settings, Value, invalid};
use crate::foreign::Format;
use crate::forward::{Isolated, Task};
use crate::plugins::is_identifier;
use crate::suggest::suggest;
use crate::{Code, DeviceName, OptionInfo, OptionType, Result};
use std::path::{Path, PathBuf};
use std::time::Duration;

pub(super) const ISOLATION: &str = "isolation";
pub(super) const PLUGIN: &str = "plugin.";
const JOB: &str = "job.";
const MAX_TASKS: usize = 4096;

fn declare(name: &str, kind: OptionType, default: Option<&str>) -> OptionInfo {
    OptionInfo {
        name: name.into(),
        kind,
        default: default.map(Into::into),
        help: String::new(),
        choices: Vec::new(),
        only_for: None,
        secret: name == "token",
    }
}

/// The options of `target`, if it is one of the host's own.
pub(super) fn declared(target: &str) -> Option<Vec<OptionInfo>> {
    use OptionType::{Bool, Duration, Size, String};
    let is_named = |prefix| target.strip_prefix(prefix).is_some_and(is_identifier);
    let options: &[_] = if target == ISOLATION {
        &[
            ("all", Bool, None),
            ("worker", String, None),
            ("memory", Size, None),
            ("timeout", Duration, Some("5m")),
            ("grace", Duration, Some("2s")),
        ]
    } else if is_named(PLUGIN) {
        &[
            ("isolate", Bool, None),
            ("memory", Size, None),
            ("timeout", Duration, None),
            ("grace", Duration, None),
        ]
    } else if is_named(JOB) {
        &[
            ("tasks", String, None),
            ("token", String, None),
            ("token_file", String, None),
            ("ca", String, None),
            ("timeout", Duration, Some("10s")),
        ]
    } else {
        return None;
    };
    Some(options.iter().map(|(name, kind, default)| declare(name, *kind, *default)).collect())
}

struct Section(Vec<Value>);

impl Section {
    fn find(&self, key: &str) -> Option<&Value> {
        self.0.iter().find(|value| value.name == key)
    }

    fn number(&self, key: &str) -> Option<u64> {
        self.find(key).map(|value| value.integer as u64)
    }

    fn text(&self, key: &str) -> Option<&str> {
        self.find(key).map(|value| value.text.trim()).filter(|text| !text.is_empty())
    }

    fn path(&self, key: &str) -> Option<PathBuf> {
        self.text(key).map(Into::into)
    }
}

impl Settings {
    fn section(&self, target: &str) -> Result<Section> {
        let declared = declared(target).unwrap_or_default();
        self.resolve_among(target, declared.iter(), format_args!("the host")).map(Section)
    }

    /// At once, since a misspelt `isolate` would leave a plugin in this process.
    pub(super) fn check_own(&self) -> Result<()> {
        let own = self.targets().filter(|target| declared(target).is_some());
        own.chain([ISOLATION]).try_for_each(|target| self.section(target).map(drop))?;
        self.tasks().map(drop)
    }

    /// How a plugin is to be isolated, if it is.
    pub(crate) fn isolation(
        &self,
        name: &str,
        version: &str,
        library: Option<&Path>,
        format: Option<Format>,
    ) -> Result<Option<Isolated>> {
        let (own, all) = (self.section(&format!("{PLUGIN}{name}"))?, self.section(ISOLATION)?);
        let number = |key| own.number(key).or(all.number(key));
        let limit = |key| number(key).filter(|limit| *limit != 0);
        Ok((own.number("isolate").or(all.number("all")) == Some(1)).then(|| Isolated {
            name: name.into(),
            version: version.into(),
            format: format.map(|format| format.name),
            library: library.map(Into::into),
            worker: all.path("worker"),
            memory: limit("memory"),
            timeout: limit("timeout").map(Duration::from_nanos),
            grace: Duration::from_nanos(number("grace").unwrap_or_default()),
        }))
    }

    pub(super) fn jobs(&self) -> Vec<String> {
        let from_variable = |name: &str| {
            Some(name.strip_prefix("PLUGDOCK_JOB_")?.strip_suffix("_TASKS")?.to_ascii_lowercase())
        };
        let set = self.targets().filter_map(|target| Some(target.strip_prefix(JOB)?.to_owned()));
        let mut jobs: Vec<_> = set.chain(self.variables().filter_map(from_variable)).collect();
        jobs.retain(|job| is_identifier(job));
        jobs.sort_unstable();
        jobs.dedup();
        jobs
    }

    fn tasks_of(&self, job: &str) -> Result<Vec<Task>> {
        let section = self.section(&format!("{JOB}{job}"))?;
        let addresses: Vec<_> =
            section.text("tasks").unwrap_or_default().split(',').map(str::trim).collect();
        let has_port = |address: &&str| {
            let (host, port) = address.rsplit_once(':').unwrap_or_default();
            !host.is_empty() && !host.contains(['/', '@', ' ']) && port.parse::<u16>().is_ok()
        };
        let timeout = Duration::from_nanos(section.number("timeout").unwrap_or_default());
        if job == "localhost" {
            return Err(invalid("a job cannot be called `localhost`, which is this process"));
        } else if !addresses.iter().all(has_port) || addresses.len() > MAX_TASKS {
            return Err(invalid(format!(
                "{JOB}{job}.tasks must list from 1 to {MAX_TASKS} addresses, as in 127.0.0.1:7070,127.0.0.1:7071"
            )));
        } else if timeout < Duration::from_millis(10) {
            return Err(invalid(format!("{JOB}{job}.timeout must be 10ms or more")));
        }
        let task = |(index, address): (usize, &str)| Task {
            name: format!("/job:{job}/replica:0/task:{index}"),
            address: address.into(),
            token: section.text("token").map(Into::into),
            token_file: section.path("token_file"),
            ca: section.path("ca"),
            timeout,
        };
        Ok(addresses.into_iter().enumerate().map(task).collect())
    }

    /// Every task of the cluster map.
    pub(crate) fn tasks(&self) -> Result<Vec<Task>> {
        let each = self.jobs().into_iter().map(|job| self.tasks_of(&job));
        each.collect::<Result<Vec<_>>>().map(|tasks| tasks.concat())
    }

    /// The task that has this device.
    pub(crate) fn task_of(&self, name: &DeviceName) -> Result<Task> {
        let (jobs, (job, replica, task)) = (self.jobs(), name.task());
        let reason = if !jobs.iter().any(|known| known == job) {
            let remedy = match jobs.is_empty() {
                true => format!("set {JOB}{job}.tasks"),
                false => suggest(job, "jobs", jobs.iter().map(String::as_str)),
            };
            format!("the cluster map has no job `{job}`; {remedy}")
        } else {
            let mut tasks = self.tasks_of(job)?;
            if replica == 0 && task < tasks.len() {
                return Ok(tasks.swap_remove(task));
            }
            format!("the job `{job}` has replica 0, with tasks 0 to {}", tasks.len() - 1)
        };
        Err(Code::NotFound.because(format!("{name} is not a device of this process, and {reason}")))
    }
}
