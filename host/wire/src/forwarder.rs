//! One host's workers and connections.

use crate::forwarded::{ForwardedDevice, ForwardedFilesystem, Link, Source};
use crate::isolation::{self, Supervisor};
use crate::proto::{DeviceCall, Nothing, device_call, lane_request::Kind};
use crate::remote::Connection;
use crate::renewed::Renewed;
use arc_swap::ArcSwap;
use plugdock::forward::{self, Elsewhere, Isolated, Options, Task};
use plugdock::sdk::{Call, Context, Device, Filesystem};
use plugdock::{DeviceInfo, Result};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::sync::Arc;

/// By name, with no lock that a forked child could find taken.
type Named<T> = ArcSwap<BTreeMap<String, Arc<T>>>;

pub(crate) struct Forwarder {
    worker: Vec<OsString>,
    supervisors: Named<Supervisor>,
    connections: Named<Renewed<Connection>>,
}

fn find_or_add<T>(
    all: &Named<T>,
    name: &str,
    suits: impl Fn(&T) -> bool,
    make: impl Fn() -> T,
) -> Arc<T> {
    loop {
        let old = all.load();
        if let Some(found) = old.get(name).filter(|found| suits(found)) {
            return found.clone();
        }
        let mut new = BTreeMap::clone(&old);
        new.insert(name.into(), Arc::new(make()));
        all.compare_and_swap(&old, Arc::new(new));
    }
}

impl Forwarder {
    pub(crate) fn new(worker: Vec<OsString>) -> Self {
        Self { worker, supervisors: Named::default(), connections: Named::default() }
    }

    fn supervisor(&self, plugin: &Isolated) -> Arc<Supervisor> {
        let make = || Supervisor::new(plugin.clone(), self.worker.clone());
        find_or_add(&self.supervisors, &plugin.name, |known| known.stands_for(plugin), make)
    }

    fn connection(&self, task: &Task) -> Source<dyn Link> {
        let (renewed, task) =
            (find_or_add(&self.connections, &task.name, |_| true, Renewed::default), task.clone());
        Box::new(move |call| Ok(renewed.get(call, |call| Connection::open(call, &task))?))
    }
}

impl forward::Forwarder for Forwarder {
    fn start(&self, plugin: &Isolated) -> Result<()> {
        self.supervisor(plugin).start()
    }

    fn describe(&self, plugin: &Isolated) -> Result<Vec<u8>> {
        isolation::manifest_of(plugin, &self.worker)
    }

    fn replace(&self, plugin: &Isolated) -> Result<Box<dyn FnOnce()>> {
        self.supervisor(plugin).successor(plugin.clone())
    }

    fn filesystem(
        &self,
        call: &Call,
        plugin: &Isolated,
        context: Context,
        options: Options,
    ) -> Result<Box<dyn Filesystem>> {
        let (is_local, supervisor) = (context.kind() == "file", self.supervisor(plugin));
        let source = Arc::new(supervisor.clone().instance(context, false, options));
        supervisor.add_follower(Arc::downgrade(&source) as _);
        Ok(Box::new(ForwardedFilesystem::start(call, source, is_local)?))
    }

    fn enumerate(
        &self,
        call: &Call,
        plugin: &Isolated,
        context: Context,
        options: Options,
    ) -> Result<Vec<DeviceInfo>> {
        let channel = self.supervisor(plugin).instance(context, true, options)(call)?;
        let listed = channel.ask_device(call, Kind::Enumerate(Nothing {}))?.types.pop();
        listed.ok_or_else(|| channel.breach("no list of devices"))?.listed()
    }

    fn device(
        &self,
        call: &Call,
        plugin: &Isolated,
        context: Context,
        options: Options,
    ) -> Result<Box<dyn Device>> {
        let (name, supervisor) =
            (format!("{}:{}", context.name(), context.ordinal()), self.supervisor(plugin));
        let source = supervisor.clone().instance(context.clone(), true, options);
        let device =
            ForwardedDevice::open(call, context, &name, Box::new(move |call| Ok(source(call)?)))?;
        supervisor.add_follower(Arc::downgrade(&device) as _);
        Ok(device.for_host().device)
    }

    fn remote_types(&self, task: &Task) -> Result<Vec<forward::RemoteType>> {
        let request = DeviceCall {
            kind: Some(device_call::Kind::ListTypes(Nothing {})),
            ..DeviceCall::default()
        };
        let types = self.connection(task)(&Call::new())?.ask(&Call::new(), request)?.types;
        Ok(types
            .into_iter()
            .map(|listed| (listed.name.clone(), listed.plugin.clone(), listed.listed()))
            .collect())
    }

    fn remote_device(
        &self,
        call: &Call,
        task: &Task,
        name: &str,
        context: Context,
    ) -> Result<Elsewhere> {
        Ok(ForwardedDevice::open(call, context, name, self.connection(task))?.for_host())
    }
}
