//! The host's side of an isolated plugin: one worker for all its instances, started again after a fault.

mod callbacks;
mod keeper;
mod life;
mod program;
mod running;
mod settled;

use crate::forwarded::{Channel, Follower, Source};
use crate::policy::Isolated;
use crate::proto::{NewInstance, Setting};
use crate::renewed::Renewed;
use arc_swap::{ArcSwap, ArcSwapOption};
use plugdock::Result;
use plugdock::forward::Options;
use plugdock::sdk::{Call, Context};
use running::Worker;
use std::ffi::OsString;
use std::sync::{Arc, Weak};

pub(crate) struct Supervisor {
    plugin: ArcSwap<Isolated>,
    command: Vec<OsString>,
    worker: Renewed<Worker>,
    followers: ArcSwap<Vec<Weak<dyn Follower>>>,
}

/// Through a worker that is started for just this.
pub(crate) fn manifest_of(plugin: &Isolated, command: &[OsString]) -> Result<Vec<u8>> {
    Ok(Worker::start(&Call::new(), plugin, command)?.manifest)
}

impl Supervisor {
    pub(crate) fn new(plugin: Isolated, command: Vec<OsString>) -> Self {
        Self {
            plugin: ArcSwap::from_pointee(plugin),
            command,
            worker: Renewed::default(),
            followers: ArcSwap::default(),
        }
    }

    /// A library that never loaded does not keep another from taking its plugin's name.
    pub(crate) fn stands_for(&self, plugin: &Isolated) -> bool {
        self.worker.has_started() || **self.plugin.load() == *plugin
    }

    fn worker(&self, call: &Call) -> Result<Arc<Worker>> {
        self.worker.get(call, |call| Worker::start(call, &self.plugin.load_full(), &self.command))
    }

    pub(crate) fn start(&self) -> Result<()> {
        if self.worker.has_started() { Ok(()) } else { self.worker(&Call::new()).map(drop) }
    }

    /// Starts a worker with another build, and gives what makes it take over.
    pub(crate) fn successor(self: Arc<Self>, plugin: Isolated) -> Result<Box<dyn FnOnce()>> {
        let worker = Worker::start(&Call::new(), &plugin, &self.command)?;
        Ok(Box::new(move || {
            self.worker.set(worker, || self.plugin.store(Arc::new(plugin)));
            self.followers
                .load_full()
                .iter()
                .filter_map(Weak::upgrade)
                .for_each(|instance| instance.follow());
        }))
    }

    pub(crate) fn add_follower(&self, instance: Weak<dyn Follower>) {
        self.followers.rcu(|all| {
            all.iter()
                .chain([&instance])
                .filter(|one| one.strong_count() > 0)
                .cloned()
                .collect::<Vec<_>>()
        });
    }

    /// An instance, which each new worker makes again on first use.
    pub(crate) fn instance(
        self: Arc<Self>,
        context: Context,
        is_device: bool,
        options: Options,
    ) -> Source<Channel> {
        let options = options.into_iter().map(|(key, value)| Setting { key, value }).collect();
        let request = NewInstance {
            kind: context.kind().into(),
            name: context.name().into(),
            is_device,
            options,
        };
        let made = ArcSwapOption::<Channel>::empty();
        Box::new(move |call| {
            loop {
                let (worker, old) = (self.worker(call)?, made.load_full());
                let is_current = |channel: &&Arc<Channel>| {
                    std::ptr::addr_eq(Arc::as_ptr(&channel.route), Arc::as_ptr(&worker))
                };
                if let Some(channel) = old.as_ref().filter(is_current) {
                    return Ok(channel.clone());
                }
                // Threads that race each make one, as in the host, and all but the first drop theirs.
                let new = Arc::new(worker.create(call, context.clone(), request.clone())?);
                let found = made.compare_and_swap(&old, Some(new.clone()));
                if found.as_ref().map(Arc::as_ptr) == old.as_ref().map(Arc::as_ptr) {
                    return Ok(new);
                }
            }
        })
    }
}
