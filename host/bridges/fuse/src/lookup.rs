//! Finding a name, from what is known or else from the plugin.

use crate::attributes::Entry;
use crate::claims::Purpose;
use crate::errors::{Outcome, is_outage, refusal};
use crate::job::Job;
use crate::names::NAME_MAX;
use crate::tree::{Id, Moment, Node, ROOT, Standing, Tree};
use crate::volume::Volume;
use plugdock::{Capabilities, Code, Kind, Metadata, Result};
use std::time::Duration;

/// How long a file that was opened ahead waits for the kernel to repeat its call.
pub(crate) const RESERVATION: Duration = Duration::from_secs(1);

pub(crate) enum Found<T> {
    There(T),
    /// With how long that may be believed.
    Absent(Duration),
}

impl Volume {
    /// How much longer a node's stamp may be believed.
    pub(crate) fn freshness(&self, node: &Node) -> Option<Duration> {
        let is_reserved =
            node.open.is_some() && node.handles == 0 && node.checked.age() < RESERVATION;
        match node.checked.left_of(self.settings.cache_time).filter(|_| !node.is_due) {
            _ if node.is_changing => Some(self.settings.cache_time),
            None if is_reserved => Some(Duration::ZERO),
            left => left,
        }
    }

    /// Describes a node in an answer from which the kernel learns its name.
    pub(crate) fn introduce(&self, tree: &mut Tree, id: Id) -> Result<Entry> {
        let node = tree.node(id)?;
        node.lookups += 1;
        Ok(Entry {
            attributes: self.attributes(id, node),
            valid: self.freshness(node).unwrap_or_default(),
        })
    }

    pub(crate) fn look_up(&self, job: &Job, parent: Id, name: &[u8]) -> Result<Found<Entry>> {
        match self.find(job, parent, name, |tree, id| self.introduce(tree, id))? {
            Found::Absent(_) if name.len() > NAME_MAX => Err(refusal(libc::ENAMETOOLONG)),
            found => Ok(found),
        }
    }

    pub(crate) fn describe(&self, job: &Job, id: Id) -> Result<Entry> {
        let due = {
            let mut tree = self.tree.lock();
            let node = tree.node(id)?;
            // An open file keeps to its version. Whether a bare directory still exists shows when it is looked up.
            let is_bare =
                node.directory.is_some() && (node.stamp.mode, node.stamp.modified) == (None, None);
            let is_final = node.handles > 0 || is_bare || node.standing != Standing::Named;
            if is_final {
                return Ok(Entry {
                    attributes: self.attributes(id, node),
                    valid: self.settings.cache_time,
                });
            }
            self.freshness(node).is_none().then(|| (node.parent, node.name.clone()))
        };
        match due {
            Some(_) if id == ROOT => {
                let found = self.stat(job, Some(&[]))?;
                self.tree.lock().node(ROOT)?.settle(&found);
            }
            Some((parent, name)) => {
                self.find(job, parent, &name, |_, _| Ok(())).unless(Code::Aborted)?;
            }
            None => {}
        }
        let mut tree = self.tree.lock();
        let node = tree.node(id)?;
        Ok(Entry {
            attributes: self.attributes(id, node),
            valid: self.freshness(node).unwrap_or_default(),
        })
    }

    /// `then` runs before anything else can happen to the node.
    fn find<T>(
        &self,
        job: &Job,
        parent: Id,
        name: &[u8],
        then: impl Fn(&mut Tree, Id) -> Result<T>,
    ) -> Result<Found<T>> {
        let known = || {
            let tree = &mut *self.tree.lock();
            Ok::<_, plugdock::Error>(match tree.child(parent, name) {
                Some(id) if self.freshness(tree.node(id)?).is_some() => {
                    Some(Found::There(then(tree, id)?))
                }
                Some(_) => None,
                None => {
                    let listed =
                        tree.directory(parent)?.listed.filter(|_| self.can(Capabilities::LIST));
                    listed
                        .and_then(|listed| listed.left_of(self.settings.cache_time))
                        .map(Found::Absent)
                }
            })
        };
        if let Some(found) = known()? {
            return Ok(found);
        } else if self.is_worth_listing(parent)? {
            // The right to read need not come with the right to list.
            self.list_if_small(job, parent)
                .or_else(|error| if is_outage(&error) { Err(error) } else { Ok(()) })?;
            if let Some(found) = known()? {
                return Ok(found);
            }
        }
        let claim = self.claim(job, [(parent, Some(name))], Purpose::Use)?;
        let asked = Moment::now();
        let found = match self.stat(job, claim.path(0)) {
            // No file can have a name that the store cannot spell.
            Err(error) if error.code() == Code::InvalidArgument && error.os_error().is_none() => {
                None
            }
            found => {
                found.meaning(Code::FailedPrecondition, libc::ENOTDIR).unless(Code::NotFound)?
            }
        };
        let found = found.map(|found| self.with_size(job, claim.path(0), found)).transpose()?;
        let tree = &mut *self.tree.lock();
        match tree.observe(parent, name, found.as_ref(), asked)? {
            Some(id) => then(tree, id).map(Found::There),
            None => Ok(Found::Absent(self.settings.cache_time)),
        }
    }

    /// A store takes one request for a small directory, and two to say that a name is missing or a directory's. So the
    /// second name that is asked for brings all its neighbours.
    fn is_worth_listing(&self, id: Id) -> Result<bool> {
        let mut tree = self.tree.lock();
        let directory = tree.directory(id)?;
        let is_recent = |then: Moment| then.left_of(self.settings.cache_time).is_some();
        let is_second = directory.missed.replace(Moment::now()).is_some_and(is_recent);
        Ok(is_second && self.is_store() && !directory.is_large)
    }

    /// The kernel reads no further than a file's size, so one that the plugin leaves out must be found.
    pub(crate) fn with_size(
        &self,
        job: &Job,
        path: Option<&[u8]>,
        found: Metadata,
    ) -> Result<Metadata> {
        if found.kind() != Kind::File || found.size().is_some() {
            return Ok(found);
        }
        let reader = self.ask(job, path, |fs, call, uri| fs.open(call, uri))?;
        if let Some(size) = reader.stat(&job.call())?.size() {
            return Ok(found.with_size(size));
        }
        let is_at_least = |size: u64| {
            Ok::<_, plugdock::Error>(reader.read_at(&job.call(), size - 1, &mut [0])? == 1)
        };
        let mut too_large = 1;
        while too_large < 1 << 62 && is_at_least(too_large)? {
            too_large *= 2;
        }
        let mut size = too_large / 2;
        while size + 1 < too_large {
            let middle = size.midpoint(too_large);
            *(if is_at_least(middle)? { &mut size } else { &mut too_large }) = middle;
        }
        Ok(found.with_size(size))
    }
}
