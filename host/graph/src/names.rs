//! A graph's nodes by their unique names.

use crate::invalid;
use crate::node::Node;
use plugdock::{Code, Error, Result};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

const MAX_LEN: usize = 4096;

#[derive(Default)]
pub(crate) struct Names {
    pub(crate) nodes: HashMap<Box<str>, Arc<Node>>,
    /// Every scope that holds a node, or is about to.
    scopes: HashSet<String>,
    /// For each name that was taken, the last number that was tried after it.
    suffixes: HashMap<String, usize>,
}

pub(crate) fn join(scope: &str, name: &str) -> String {
    if scope.is_empty() { name.into() } else { format!("{scope}/{name}") }
}

fn check(name: &str) -> Result<()> {
    if name.len() > MAX_LEN {
        return Err(invalid(format!("a name has at most {MAX_LEN} bytes, not {}", name.len())));
    }
    match name.split('/').any(str::is_empty) || name.contains(|c: char| c == ':' || c.is_control())
    {
        true => Err(invalid(format!(
            "the name {name:?} has an empty part, a colon or a control character"
        ))),
        false => Ok(()),
    }
}

fn taken(name: &str) -> Error {
    Code::AlreadyExists.because(format!("the graph has the name {name} already"))
}

impl Names {
    /// `wanted` itself, or unless it must be exact, that with a number.
    pub(crate) fn free(&mut self, wanted: String, is_exact: bool) -> Result<String> {
        check(&wanted)?;
        if !self.nodes.contains_key(&*wanted) {
            return Ok(wanted);
        } else if is_exact {
            return Err(taken(&wanted));
        }
        let suffix = self.suffixes.entry(wanted.clone()).or_default();
        loop {
            *suffix += 1;
            let name = format!("{wanted}_{suffix}");
            if !self.nodes.contains_key(&*name) {
                return Ok(name);
            }
        }
    }

    pub(crate) fn insert(&mut self, node: Arc<Node>) {
        for (end, _) in node.name.match_indices('/') {
            if !self.scopes.contains(&node.name[..end]) {
                self.scopes.insert(node.name[..end].into());
            }
        }
        self.nodes.insert(node.name.clone(), node);
    }

    /// Keeps an unused scope for nodes that are merged later.
    pub(crate) fn reserve(&mut self, wanted: String, is_exact: bool) -> Result<String> {
        check(&wanted)?;
        let mut scope = wanted.clone();
        while self.nodes.contains_key(&*scope) || !self.scopes.insert(scope.clone()) {
            if is_exact {
                return Err(taken(&wanted));
            }
            let suffix = self.suffixes.entry(wanted.clone()).or_default();
            *suffix += 1;
            scope = format!("{wanted}_{suffix}");
        }
        Ok(scope)
    }

    /// Its number can then be used again.
    pub(crate) fn release(&mut self, scope: &str) {
        self.scopes.remove(scope);
        scope.rsplit_once('_').map(|(stem, _)| self.suffixes.remove(stem));
    }

    /// Takes all of them, or none.
    pub(crate) fn merge(&mut self, other: &Self) -> Result<()> {
        if let Some(name) = other.nodes.keys().find(|name| self.nodes.contains_key(*name)) {
            return Err(taken(name));
        }
        other.nodes.values().for_each(|node| self.insert(node.clone()));
        Ok(())
    }
}
