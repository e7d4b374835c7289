//! The model: a filesystem as a sorted map.

use super::table::{Allowed, Role, State, allowed};
use super::{Op, Step};
use plugdock::{Capabilities, Code, WriteMode};
use std::collections::BTreeMap;

pub(crate) struct Tree {
    /// `None` for a directory.
    nodes: BTreeMap<String, Option<Vec<u8>>>,
    /// Without them, a directory that has lost its last file may or may not still be there.
    has_real_directories: bool,
}

fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(end, _)| &path[..end])
}

fn relative<'a>(path: &'a str, directory: &str) -> Option<&'a str> {
    path.strip_prefix(directory)?.strip_prefix('/')
}

impl Tree {
    pub(crate) fn new(has_real_directories: bool) -> Self {
        Self { nodes: BTreeMap::new(), has_real_directories }
    }

    /// Adds a file or, without content, a directory, and all above it.
    pub(crate) fn insert(&mut self, path: &str, content: Option<Vec<u8>>) {
        self.nodes.extend(ancestors(path).map(|parent| (parent.to_owned(), None)));
        self.nodes.insert(path.to_owned(), content);
    }

    pub(super) fn content(&self, path: &str) -> Option<&[u8]> {
        self.nodes.get(path)?.as_deref()
    }

    pub(super) fn files(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.nodes.iter().filter_map(|(path, content)| Some((path.as_str(), content.as_deref()?)))
    }

    pub(super) fn paths(&self) -> impl ExactSizeIterator<Item = &str> {
        self.nodes.keys().map(String::as_str)
    }

    pub(super) fn state(&self, path: &str) -> State {
        let counts = |content: &Option<_>| self.has_real_directories || content.is_some();
        match self.nodes.get(path) {
            Some(Some(_)) => State::File,
            Some(None)
                if self
                    .nodes
                    .iter()
                    .any(|(other, content)| relative(other, path).is_some() && counts(content)) =>
            {
                State::FullDirectory
            }
            Some(None) => State::EmptyDirectory,
            None if ancestors(path).any(|parent| self.content(parent).is_some()) => {
                State::ThroughFile
            }
            None if ancestors(path).all(|parent| self.nodes.contains_key(parent)) => State::Missing,
            None => State::ParentMissing,
        }
    }

    fn is_leftover(&self, path: &str) -> bool {
        !self.has_real_directories && self.state(path) == State::EmptyDirectory
    }

    /// As a listing or a walk gives them, a directory's name with a slash after it.
    pub(super) fn names_below(&self, directory: &str, is_deep: bool) -> Vec<String> {
        let names = self.nodes.iter().filter_map(|(path, content)| {
            let name = relative(path, directory)
                .filter(|name| (is_deep || !name.contains('/')) && !self.is_leftover(path))?;
            Some(format!("{name}{}", if content.is_some() { "" } else { "/" }))
        });
        names.collect()
    }

    pub(super) fn without_leftovers(&self, directory: &str, mut names: Vec<String>) -> Vec<String> {
        names.retain(|name| {
            !name
                .strip_suffix('/')
                .is_some_and(|name| self.is_leftover(&format!("{directory}/{name}")))
        });
        names
    }

    pub(super) fn judge(&self, step: &Step, capabilities: Capabilities) -> Allowed {
        let (op, state) = (step.op, self.state(&step.path));
        let subject = allowed(op, Role::Subject, state, capabilities);
        match subject {
            _ if !capabilities.contains(op.needs()) => return Allowed::Anything,
            // A filesystem may find out only at the commit that the file exists.
            Allowed::Failure(codes) if op == Op::Abandon(WriteMode::CreateNew) => {
                return Allowed::NothingOr(codes);
            }
            _ if !op.has_target() => return subject,
            Allowed::Success if step.path == step.target => {
                return match op {
                    Op::Copy => Allowed::Failure(vec![Code::FailedPrecondition]),
                    Op::Move => Allowed::NothingOr(vec![Code::FailedPrecondition]),
                    _ => subject,
                };
            }
            _ => {}
        }
        let (is_directory, target_state) = (
            matches!(state, State::EmptyDirectory | State::FullDirectory),
            self.state(&step.target),
        );
        let mut faults = Vec::new();
        for side in [subject, allowed(op, Role::Target, target_state, capabilities)] {
            match side {
                Allowed::Anything => return side,
                Allowed::Failure(codes) => faults.extend(codes),
                _ => {}
            }
        }
        // With two things wrong, either may be reported.
        if is_directory && relative(&step.target, &step.path).is_some() {
            faults.extend([Code::FailedPrecondition, Code::InvalidArgument]);
        } else if is_directory && target_state == State::File {
            faults.push(Code::FailedPrecondition);
        }
        faults.sort_by_key(|code| code.to_raw());
        faults.dedup();
        if faults.is_empty() { Allowed::Success } else { Allowed::Failure(faults) }
    }

    /// The effect of a step that has succeeded.
    pub(super) fn apply(&mut self, step: &Step) {
        let Step { path, target, .. } = step;
        let old = self.content(path).unwrap_or_default().to_vec();
        match step.op {
            Op::Write(WriteMode::Append) => self.insert(path, Some([old, step.content()].concat())),
            Op::Write(_) => self.insert(path, Some(step.content())),
            // Its parents may have been made on the way.
            Op::Abandon(_) => {
                self.nodes.extend(ancestors(path).map(|parent| (parent.to_owned(), None)))
            }
            Op::CreateDir | Op::CreateDirs => self.insert(path, None),
            Op::Copy => self.insert(target, Some(old)),
            Op::DeleteFile | Op::DeleteDir | Op::DeleteTree => drop(self.take(path)),
            Op::Rename | Op::Move => self
                .take(path)
                .into_iter()
                .for_each(|(rest, content)| self.insert(&format!("{target}{rest}"), content)),
            _ => {}
        }
    }

    /// Removes a path with all below it, and gives each by what follows `path` in it.
    fn take(&mut self, path: &str) -> Vec<(String, Option<Vec<u8>>)> {
        let (taken, kept) =
            std::mem::take(&mut self.nodes).into_iter().partition::<BTreeMap<_, _>, _>(
                |(other, _)| other == path || relative(other, path).is_some(),
            );
        self.nodes = kept;
        taken
            .into_iter()
            .map(|(other, content)| (other[path.len()..].to_owned(), content))
            .collect()
    }
}
