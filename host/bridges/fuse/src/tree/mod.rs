//! The names that the kernel knows, and those that were listed beside them.

mod node;
mod stamp;

pub(crate) use node::{Directory, Id, Moment, Name, Node, Own, Standing};
pub(crate) use stamp::Stamp;

use crate::errors::{refusal, stale};
use plugdock::{Metadata, Result};
use rustc_hash::FxHashMap;

pub(crate) const ROOT: Id = 1;

pub(crate) struct Tree {
    nodes: FxHashMap<Id, Box<Node>>,
    last_id: Id,
}

impl Tree {
    pub(crate) fn new(root: &Metadata) -> Self {
        let root = Node { lookups: 1, ..Node::new(ROOT, [].into(), root, Moment::now()) };
        Self { nodes: [(ROOT, root.into())].into_iter().collect(), last_id: ROOT }
    }

    pub(crate) fn node(&mut self, id: Id) -> Result<&mut Node> {
        self.nodes.get_mut(&id).map(Box::as_mut).ok_or_else(stale)
    }

    pub(crate) fn directory(&mut self, id: Id) -> Result<&mut Directory> {
        self.node(id)?.directory.as_deref_mut().ok_or_else(|| refusal(libc::ENOTDIR))
    }

    pub(crate) fn get(&self, id: Id) -> Option<&Node> {
        self.nodes.get(&id).map(Box::as_ref)
    }

    pub(crate) fn child(&self, parent: Id, name: &[u8]) -> Option<Id> {
        self.get(parent)?.directory.as_ref()?.children.get(name).copied()
    }

    pub(crate) fn children(&self, parent: Id) -> impl Iterator<Item = Id> {
        let directory = self.get(parent).and_then(|node| node.directory.as_ref());
        directory.into_iter().flat_map(|directory| directory.children.values().copied())
    }

    /// A node and all that is known below it.
    pub(crate) fn family(&self, id: Id) -> Vec<Id> {
        let (mut all, mut next) = (vec![id], 0);
        while let Some(&id) = all.get(next) {
            all.extend(self.children(id));
            next += 1;
        }
        all
    }

    pub(crate) fn open_files(&self) -> Vec<Id> {
        self.nodes.iter().filter(|(_, node)| node.open.is_some()).map(|(id, _)| *id).collect()
    }

    /// The path of a node, or of a name in it. There is none if it, or a directory above it, has lost its name.
    pub(crate) fn path(&self, mut id: Id, name: Option<&[u8]>) -> Option<Vec<u8>> {
        let mut names = Vec::from_iter(name);
        while id != ROOT {
            let node = self.get(id).filter(|node| node.standing == Standing::Named)?;
            names.push(&node.name);
            id = node.parent;
        }
        names.reverse();
        Some(names.join(&b'/'))
    }

    /// The name must be free.
    pub(crate) fn insert(
        &mut self,
        parent: Id,
        name: &[u8],
        metadata: &Metadata,
        checked: Moment,
    ) -> Result<Id> {
        let (id, name) = (self.last_id + 1, Name::from(name));
        self.directory(parent)?.children.insert(name.clone(), id);
        self.nodes.insert(id, Node::new(parent, name, metadata, checked).into());
        self.last_id = id;
        Ok(id)
    }

    /// Takes in what the plugin said of a name when it was `asked`, and gives the node that has the name now.
    pub(crate) fn observe(
        &mut self,
        parent: Id,
        name: &[u8],
        found: Option<&Metadata>,
        asked: Moment,
    ) -> Result<Option<Id>> {
        if let Some(id) = self.child(parent, name) {
            let node = self.node(id)?;
            match found.map(Stamp::of) {
                _ if node.is_changing || node.checked >= asked => return Ok(Some(id)),
                Some(stamp) if node.stamp.is_same_version(&stamp) => {
                    node.stamp.absorb(&stamp);
                    node.is_due = node.directory.is_none() && stamp.size().is_none();
                    node.directory.iter_mut().for_each(|directory| directory.is_kept = false);
                    node.checked = asked;
                    return Ok(Some(id));
                }
                None if node.is_kept() => {
                    node.checked = asked;
                    return Ok(Some(id));
                }
                _ => self.detach(id, Standing::Outdated),
            }
        }
        found.map(|found| self.insert(parent, name, found, asked)).transpose()
    }

    /// Takes a node's name from it.
    pub(crate) fn detach(&mut self, id: Id, standing: Standing) {
        self.unlist(id);
        self.node(id).into_iter().for_each(|node| node.standing = standing);
        self.prune(id);
    }

    /// Detaches a node of which it is not known what has its name now.
    pub(crate) fn outdate(&mut self, id: Id) {
        if let Some(node) = self.get(id).filter(|node| node.standing == Standing::Named) {
            self.doubt(node.parent);
            self.detach(id, Standing::Outdated);
        }
    }

    /// Forgets that a directory's children are all known.
    pub(crate) fn doubt(&mut self, id: Id) {
        self.directory(id).into_iter().for_each(|directory| directory.listed = None);
    }

    /// The new name must be free.
    pub(crate) fn rename(&mut self, id: Id, parent: Id, name: &[u8]) -> Result<()> {
        let name = Name::from(name);
        self.unlist(id);
        self.directory(parent)?.children.insert(name.clone(), id);
        let node = self.node(id)?;
        (node.parent, node.name, node.standing) = (parent, name, Standing::Named);
        Ok(())
    }

    /// Sets `is_kept` for a directory and those above it.
    pub(crate) fn keep(&mut self, mut id: Id, is_kept: bool) {
        while let Some(node) = self.node(id).ok().filter(|_| id != ROOT) {
            node.directory.iter_mut().for_each(|directory| directory.is_kept = is_kept);
            id = node.parent;
        }
    }

    pub(crate) fn forget(&mut self, mut id: Id, count: u64) {
        self.node(id)
            .into_iter()
            .for_each(|node| node.lookups = node.lookups.saturating_sub(count));
        // The kernel may forget a directory before its children.
        while let Some(parent) = self.get(id).map(|node| node.parent)
            && self.prune(id)
            && self.children(parent).next().is_none()
        {
            id = parent;
        }
    }

    /// Drops what nobody needs of a node and its family. Says whether the node itself has gone.
    pub(crate) fn prune(&mut self, id: Id) -> bool {
        if self.get(id).is_none_or(|node| id == ROOT || node.lookups > 0 || node.handles > 0) {
            return false;
        }
        Vec::from_iter(self.children(id)).into_iter().for_each(|child| _ = self.prune(child));
        let node = &self.nodes[&id];
        if node.is_precious() || self.children(id).next().is_some() {
            return false;
        } else if node.standing == Standing::Named {
            self.doubt(node.parent);
            self.unlist(id);
        }
        self.nodes.remove(&id).is_some()
    }

    fn unlist(&mut self, id: Id) {
        let named = self.get(id).filter(|node| node.standing == Standing::Named);
        if let Some((parent, name)) = named.map(|node| (node.parent, node.name.clone())) {
            self.directory(parent).into_iter().for_each(|parent| _ = parent.children.remove(&name));
        }
    }
}
