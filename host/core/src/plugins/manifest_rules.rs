//! What a manifest must say for its plugin to be loaded.

use super::{Manifest, Role, refusal};
use crate::Result;
use crate::options::Value;
use plugdock_sdk::abi::{self, Table};
use std::collections::HashSet;

const MAX_NAME: usize = 64;

fn is_name(text: &str, punctuation: &[u8]) -> bool {
    let allowed = |byte: u8| {
        byte.is_ascii_lowercase() || byte.is_ascii_digit() || punctuation.contains(&byte)
    };
    text.len() <= MAX_NAME
        && text.starts_with(|first: char| first.is_ascii_lowercase())
        && text.bytes().all(allowed)
}

pub(crate) fn is_identifier(text: &str) -> bool {
    is_name(text, b"_")
}

/// The words of a device's full name would make its short one ambiguous.
pub(crate) fn is_device_type(text: &str) -> bool {
    is_identifier(text) && !matches!(text, "job" | "replica" | "task" | "device")
}

pub(crate) const DEVICE_TYPE_RULE: &str = "`_`, and not `job`, `replica`, `task` or `device`";

pub(crate) fn is_scheme(text: &str) -> bool {
    is_name(text, b"+.-")
}

impl Manifest {
    /// Says why this host refuses the plugin, if it does.
    pub fn check(&self) -> Result<()> {
        check_names("plugin name", [&*self.name], is_identifier, "`_`")?;
        let rules = self
            .check_tables()
            .and_then(|()| self.check_kinds())
            .and_then(|()| self.check_options());
        rules.map_err(|error| error.context(format_args!("plugin {}", self.name)))
    }

    /// The differences from this host that do not stop the plugin from loading.
    pub fn notes(&self) -> Vec<String> {
        let differing = self
            .tables
            .iter()
            .filter(|table| table.abi == table.host_abi && table.api != table.host_api);
        differing
            .map(|table| {
                let (age, effect) = match table.api < table.host_api {
                    true => ("older", "what was added since is absent"),
                    false => ("newer", "what was added since is not used"),
                };
                let (name, api, ours) = (table.name, table.api, table.host_api);
                format!("the {name} table has API {api}, {age} than this host's {ours}: {effect}")
            })
            .collect()
    }

    fn check_tables(&self) -> Result<()> {
        for (index, table) in self.tables.iter().enumerate() {
            let (name, abi, ours) = (table.name, table.abi, table.host_abi);
            if abi != ours {
                let remedy = if abi > ours { "upgrade the host" } else { "rebuild the plugin" };
                return Err(refusal(format!(
                    "the {name} table has ABI {abi}, but this host has ABI {ours}; {remedy}"
                )));
            }
            if self.tables[..index].iter().any(|other| other.name == name) {
                return Err(refusal(format!("the manifest lists the {name} table twice")));
            }
        }
        if self.oldest_host_api > abi::HOST_API {
            let (needed, ours) = (self.oldest_host_api, abi::HOST_API);
            return Err(refusal(format!(
                "it needs host API {needed} or later, but this host has API {ours}; upgrade the host"
            )));
        }
        self.require::<abi::PluginTable>(true)?;
        self.require::<abi::HostTable>(true)?;
        self.require::<abi::FilesystemTable>(!self.schemes.is_empty())?;
        self.require::<abi::ReaderTable>(!self.schemes.is_empty())?;
        self.require::<abi::DeviceTable>(!self.device_types.is_empty())
    }

    fn require<T: Table>(&self, needed: bool) -> Result<()> {
        if needed && self.table::<T>().is_none() {
            return Err(refusal(format!("the manifest has no record of the {} table", T::NAME)));
        }
        Ok(())
    }

    fn check_kinds(&self) -> Result<()> {
        if self.schemes.is_empty() && self.device_types.is_empty() {
            return Err(refusal("it offers no scheme and no device type"));
        }
        check_names("scheme", self.schemes.iter().map(String::as_str), is_scheme, "`+`, `.`, `-`")?;
        check_names(
            "device type",
            self.device_types.iter().map(String::as_str),
            is_device_type,
            DEVICE_TYPE_RULE,
        )
    }

    fn check_options(&self) -> Result<()> {
        let kinds: HashSet<_> = self.schemes.iter().chain(&self.device_types).collect();
        let mut seen = HashSet::new();
        for option in &self.options {
            let (name, only_for) = (&option.name, option.only_for.as_ref());
            check_names("option", [&**name], is_identifier, "`_`")?;
            let fault = if Role::BOTH.iter().any(|role| role.alias_key() == name) {
                "has a name that is kept for named instances".to_owned()
            } else if !seen.insert((name, only_for)) {
                "is declared twice".to_owned()
            } else if let Some(kind) = only_for.filter(|kind| !kinds.contains(kind)) {
                format!("is only for {kind:?}, which the plugin does not serve")
            } else if let Some(Err(error)) =
                option.default.as_ref().map(|text| Value::parse(option, text))
            {
                format!("has a wrong default: {error}")
            } else {
                continue;
            };
            return Err(refusal(format!("the option `{name}` {fault}")));
        }
        match seen
            .iter()
            .find(|(name, only_for)| only_for.is_some() && seen.contains(&(*name, None)))
        {
            Some((name, _)) => Err(refusal(format!("the option `{name}` is declared twice"))),
            None => Ok(()),
        }
    }
}

fn check_names<'a>(
    noun: &str,
    names: impl IntoIterator<Item = &'a str>,
    is_valid: fn(&str) -> bool,
    punctuation: &str,
) -> Result<()> {
    let mut seen = HashSet::new();
    for name in names {
        if !is_valid(name) {
            return Err(refusal(format!(
                "the {noun} {name:?} is invalid: it must start with a lower-case letter, go on with those, \
                 digits or {punctuation}, and have at most {MAX_NAME} characters"
            )));
        }
        if !seen.insert(name) {
            return Err(refusal(format!("the {noun} {name:?} is declared twice")));
        }
    }
    Ok(())
}
