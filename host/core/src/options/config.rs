//! Reading the TOML file.
//!
//! No message quotes the file's lines or values: any of them may be a secret.

use super::invalid;
use crate::Result;
use crate::plugins::Role;
use std::collections::HashSet;
use std::env;
use std::io::Read;
use std::path::{Path, PathBuf};
use toml::{Table, Value};

const FORMAT: i64 = 1;
const MAX_LEN: u64 = 1 << 20;

/// The config file that the `plugdock` command reads if none is named: `PLUGDOCK_CONFIG`, or else
/// `plugdock/config.toml` in the user's directory for such files, if it exists.
pub fn default_config() -> Option<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let absolute = |name| variable(name).filter(|path| path.is_absolute());
    variable("PLUGDOCK_CONFIG").or_else(|| {
        let directory =
            absolute("XDG_CONFIG_HOME").or_else(|| Some(absolute("HOME")?.join(".config")))?;
        Some(directory.join("plugdock/config.toml")).filter(|path| path.exists())
    })
}

/// Each setting in the file, as its target, key and value.
pub(super) fn read(path: &Path) -> Result<Vec<[String; 3]>> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(MAX_LEN + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_LEN {
        return Err(invalid("it is larger than the limit of 1 MiB"));
    }
    // This follows a byte order mark, also one of UTF-16.
    let (text, _, false) = encoding_rs::UTF_8.decode(&bytes) else {
        return Err(invalid("it is not UTF-8 text; save it as UTF-8"));
    };
    // TOML has no other use for a CR, and an old editor may end its lines with nothing else.
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let table: Table = text.parse().map_err(|error: toml::de::Error| {
        let before = &text.as_bytes()[..error.span().map_or(0, |span| span.start).min(text.len())];
        let line = 1 + before.iter().filter(|byte| **byte == b'\n').count();
        invalid(format!("line {line} is not valid TOML: {}", error.message()))
    })?;
    let mut entries = lower_cased(table)?;
    // The version goes first, since another format's sections may mean something else.
    if let Some(index) =
        entries.iter().position(|(name, value)| name == "version" && !value.is_table())
    {
        match entries.remove(index).1 {
            Value::Integer(FORMAT) => {}
            Value::Integer(other) => {
                return Err(invalid(format!(
                    "it has version {other}, but this host reads version {FORMAT}"
                )));
            }
            _ => {
                return Err(invalid(format!(
                    "`version` must be a number, as in `version = {FORMAT}`"
                )));
            }
        }
    }
    let mut sections = Sections::default();
    for (name, value) in entries {
        match name.as_str() {
            "mount" => sections.add_named(Role::Filesystem, &name, value)?,
            "device" => sections.add_named(Role::Device, &name, value)?,
            "plugin" | "job" => {
                for (member, value) in section(&name, value)? {
                    let target = format!("{name}.{member}");
                    sections.add(&target, section(&target, value)?, None)?;
                }
            }
            _ => sections.add(&name, section(&name, value)?, None)?,
        }
    }
    Ok(sections.settings)
}

fn lower_cased(table: Table) -> Result<Vec<(String, Value)>> {
    let mut seen = HashSet::new();
    let entries = table.into_iter().map(|(name, value)| {
        let name = name.to_ascii_lowercase();
        if !seen.insert(name.clone()) {
            return Err(invalid(format!("{name:?} is given twice, in different letter case")));
        }
        Ok((name, value))
    });
    entries.collect()
}

fn section(name: &str, value: Value) -> Result<Vec<(String, Value)>> {
    match value {
        Value::Table(table) => lower_cased(table),
        _ => Err(invalid(format!(
            "{name:?} is not a section; options go under [SCHEME], [mount.NAME], [device.NAME], [plugin.NAME] or [job.NAME]"
        ))),
    }
}

#[derive(Default)]
struct Sections {
    names: HashSet<String>,
    settings: Vec<[String; 3]>,
}

impl Sections {
    fn add_named(&mut self, role: Role, group: &str, value: Value) -> Result<()> {
        for (name, value) in section(group, value)? {
            let (title, key) = (format!("{group}.{name}"), role.alias_key());
            let entries = section(&title, value)?;
            if !entries.iter().any(|(other, _)| other == key) {
                return Err(invalid(format!(
                    "[{title}] needs `{key} = \"...\"`, to say which {} it is an instance of",
                    role.noun()
                )));
            }
            self.add(&name, entries, Some(key))?;
        }
        Ok(())
    }

    fn add(
        &mut self,
        target: &str,
        entries: Vec<(String, Value)>,
        alias_key: Option<&str>,
    ) -> Result<()> {
        if !self.names.insert(target.to_owned()) {
            return Err(invalid(format!("{target:?} has two sections")));
        }
        for (key, value) in entries {
            if alias_key != Some(&key) && Role::BOTH.iter().any(|role| role.alias_key() == key) {
                return Err(invalid(format!(
                    "{target}.{key} is misplaced: `scheme` belongs in [mount.NAME], and `type` in [device.NAME]"
                )));
            }
            let text = match value {
                Value::String(text) => text,
                Value::Integer(number) => number.to_string(),
                Value::Float(number) => number.to_string(),
                Value::Boolean(flag) => flag.to_string(),
                Value::Array(items) if target.starts_with("job.") && key == "tasks" => items
                    .iter()
                    .map(|item| item.as_str().unwrap_or_default())
                    .collect::<Vec<_>>()
                    .join(","),
                _ => {
                    return Err(invalid(format!(
                        "{target}.{key} must be a string, a number, true or false"
                    )));
                }
            };
            self.settings.push([target.to_owned(), key, text]);
        }
        Ok(())
    }
}
