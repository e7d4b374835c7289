//! The instances that a host has made so far.

use crate::Result;
use crate::devices::DeviceInstance;
use crate::files::Backend;
use crate::scope::{Nesting, Scope};
use arc_swap::ArcSwap;
use std::sync::Arc;

pub(crate) trait Instance {
    fn scope(&self) -> &Scope;
}

#[derive(Default)]
pub(crate) struct Instances {
    pub(crate) backends: Cache<Backend>,
    pub(crate) devices: Cache<DeviceInstance>,
}

impl Instances {
    /// Lets go of every instance. Wrappers go first, since they may use the others as they end.
    pub(crate) fn close(&self) {
        while self.devices.drop_one(true) || self.backends.drop_one(true) {}
        while self.devices.drop_one(false) || self.backends.drop_one(false) {}
        self.devices.0.store(Arc::new(None));
        self.backends.0.store(Arc::new(None));
    }
}

/// `None` once the host is gone: an instance kept after that would never be dropped.
pub(crate) struct Cache<T>(ArcSwap<Option<Vec<Arc<T>>>>);

impl<T> Default for Cache<T> {
    fn default() -> Self {
        Self(ArcSwap::from_pointee(Some(Vec::new())))
    }
}

impl<T: Instance> Cache<T> {
    /// Threads that race each make an instance, and all but the first drop theirs. Waiting instead
    /// would be a lock held during a call into a plugin.
    pub(crate) fn get_or_create(
        &self,
        name: &str,
        ordinal: usize,
        create: impl FnOnce() -> Result<Arc<T>>,
    ) -> Result<Arc<T>> {
        let find = |all: &Option<Vec<Arc<T>>>| {
            all.iter().flatten().find(|instance| instance.scope().is(name, ordinal)).cloned()
        };
        if let Some(instance) = find(&self.0.load()) {
            return Ok(instance);
        }
        let _nesting = Nesting::enter()?;
        let made = create()?;
        let before = self.0.rcu(|all| {
            let added = find(all).is_none().then(|| made.clone());
            all.as_deref().map(|all| all.iter().cloned().chain(added).collect())
        });
        Ok(find(&before).unwrap_or(made))
    }

    pub(crate) fn all(&self) -> Vec<Arc<T>> {
        self.0.load().iter().flatten().cloned().collect()
    }

    fn drop_one(&self, wrappers_only: bool) -> bool {
        let chosen = self
            .all()
            .into_iter()
            .find(|instance| !wrappers_only || instance.scope().wraps_others());
        let Some(chosen) = chosen else { return false };
        self.0.rcu(|all| {
            all.as_deref().map(|all| {
                all.iter().filter(|other| !Arc::ptr_eq(other, &chosen)).cloned().collect()
            })
        });
        true
    }
}
