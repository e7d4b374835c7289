//! One host's workers and connections.

use crate::forwarded::{ForwardedDevice, ForwardedFilesystem, Link, Source};
use crate::isolation::{self, Supervisor};
use crate::policy::{Cluster, Isolated, Task};
use crate::proto::{self, DeviceCall, Nothing, device_call, lane_request::Kind};
use crate::remote::Connection;
use crate::renewed::Renewed;
use arc_swap::ArcSwap;
use plugdock::forward::{self, Build, Elsewhere, RemoteType, Sections, Wanted};
use plugdock::sdk::{Call, Context, Device, Filesystem};
use plugdock::{Code, DeviceInfo, DeviceName, Result};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

/// How many tasks are asked for their devices at a time.
const AT_ONCE: usize = 64;

/// By name, with no lock that a forked child could find taken.
type Named<T> = ArcSwap<BTreeMap<String, Arc<T>>>;

pub(crate) struct Forwarder {
    worker: Vec<OsString>,
    sections: Sections,
    cluster: Cluster,
    is_replacing: AtomicBool,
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
    pub(crate) fn new(worker: Vec<OsString>, sections: Sections) -> Result<Self> {
        Ok(Self {
            worker,
            cluster: Cluster::new(&sections)?,
            sections,
            is_replacing: false.into(),
            supervisors: Named::default(),
            connections: Named::default(),
        })
    }

    fn supervisor(&self, plugin: Build) -> Result<Arc<Supervisor>> {
        let plugin = Isolated::new(&self.sections, plugin)?;
        let make = || Supervisor::new(plugin.clone(), self.worker.clone());
        Ok(find_or_add(&self.supervisors, &plugin.name, |known| known.stands_for(&plugin), make))
    }

    fn connection(&self, task: &Task) -> Source<dyn Link> {
        let (renewed, task) =
            (find_or_add(&self.connections, &task.name, |_| true, Renewed::default), task.clone());
        Box::new(move |call| Ok(renewed.get(call, |call| Connection::open(call, &task))?))
    }

    fn types_of(&self, task: &Task) -> Vec<RemoteType> {
        let kind = Some(device_call::Kind::ListTypes(Nothing {}));
        let (call, request) = (&Call::new(), DeviceCall { kind, ..DeviceCall::default() });
        let describe = |listed: proto::DeviceType| {
            let name = format!("{}/device:{}", task.name, listed.name.to_ascii_uppercase());
            (name, Some(listed.plugin.clone()).filter(|plugin| !plugin.is_empty()), listed.listed())
        };
        match self.connection(task)(call).and_then(|link| link.ask(call, request)) {
            Ok(answer) => answer.types.into_iter().map(describe).collect(),
            Err(error) => vec![(task.name.clone(), None, Err(error))],
        }
    }
}

impl forward::Forwarder for Forwarder {
    fn start(&self, plugin: Build) -> Result<()> {
        self.supervisor(plugin)?.start()
    }

    fn describe(&self, plugin: Build) -> Result<Vec<u8>> {
        isolation::manifest_of(&Isolated::new(&self.sections, plugin)?, &self.worker)
    }

    fn replace(&self, plugins: &[Build], register: &mut dyn FnMut() -> bool) -> Result<bool> {
        // Two at once could leave the registry with one build, and the workers with the other.
        if self.is_replacing.swap(true, SeqCst) {
            return Err(Code::Aborted.because("another replacement is under way"));
        }
        let successor = |plugin: &Build| {
            self.supervisor(*plugin)?.successor(Isolated::new(&self.sections, *plugin)?)
        };
        let switches = plugins.iter().map(successor).collect::<Result<Vec<_>>>();
        let outcome = switches.map(|switches| {
            register().then(|| switches.into_iter().for_each(|switch| switch())).is_some()
        });
        self.is_replacing.store(false, SeqCst);
        outcome
    }

    fn filesystem(&self, call: &Call, wanted: Wanted) -> Result<Box<dyn Filesystem>> {
        let Wanted { plugin, context, options } = wanted;
        let (is_local, supervisor) = (context.kind() == "file", self.supervisor(plugin)?);
        let source = Arc::new(supervisor.clone().instance(context, false, options));
        supervisor.add_follower(Arc::downgrade(&source) as _);
        Ok(Box::new(ForwardedFilesystem::start(call, source, is_local)?))
    }

    fn enumerate(&self, call: &Call, wanted: Wanted) -> Result<Vec<DeviceInfo>> {
        let Wanted { plugin, context, options } = wanted;
        let channel = self.supervisor(plugin)?.instance(context, true, options)(call)?;
        let listed = channel.ask_device(call, Kind::Enumerate(Nothing {}))?.types.pop();
        listed.ok_or_else(|| channel.breach("no list of devices"))?.listed()
    }

    fn device(&self, call: &Call, wanted: Wanted) -> Result<Box<dyn Device>> {
        let Wanted { plugin, context, options } = wanted;
        let (name, supervisor) =
            (format!("{}:{}", context.name(), context.ordinal()), self.supervisor(plugin)?);
        let source = supervisor.clone().instance(context.clone(), true, options);
        let device =
            ForwardedDevice::open(call, context, &name, Box::new(move |call| Ok(source(call)?)))?;
        supervisor.add_follower(Arc::downgrade(&device) as _);
        Ok(device.for_host().device)
    }

    fn remote_types(&self) -> Vec<RemoteType> {
        let mut types = Vec::new();
        for tasks in self.cluster.tasks().collect::<Vec<_>>().chunks(AT_ONCE) {
            std::thread::scope(|scope| {
                let ask = |task| {
                    std::thread::Builder::new().spawn_scoped(scope, move || self.types_of(task))
                };
                for (task, thread) in
                    tasks.iter().zip(tasks.iter().copied().map(ask).collect::<Vec<_>>())
                {
                    let found = thread.ok().and_then(|thread| thread.join().ok());
                    types.extend(found.unwrap_or_else(|| self.types_of(task)));
                }
            });
        }
        types
    }

    fn remote_device(&self, call: &Call, name: &DeviceName, context: Context) -> Result<Elsewhere> {
        let there = format!("{}:{}", name.device_type(), name.ordinal());
        let connection = self.connection(self.cluster.task_of(name)?);
        Ok(ForwardedDevice::open(call, context, &there, connection)?.for_host())
    }
}
