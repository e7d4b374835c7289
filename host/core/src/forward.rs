//! Where `plugdock-wire` joins in, to run plugins and devices in other processes. It serves that crate
//! alone, and promises nothing to others.
#![doc(hidden)]
#![allow(missing_docs)]

use crate::devices::{self, DeviceInstance};
use crate::instances::Instance;
use crate::options::Settings;
use crate::plugins::Library;
use crate::{
    Device, DeviceInfo, DeviceName, DeviceType, FilesystemInstance, Host, HostBuilder, Origin,
    PluginInfo, Result,
};
use plugdock_sdk::log::Level;
use plugdock_sdk::{self as sdk, Call, Context, Filesystem};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

/// A plugin that runs in a worker, and its limits there.
#[derive(Clone, PartialEq)]
pub struct Isolated {
    pub name: String,
    pub version: String,
    /// Absent if it is linked into the program.
    pub library: Option<PathBuf>,
    /// Absent if it is one of ours.
    pub format: Option<&'static str>,
    pub worker: Option<PathBuf>,
    pub memory: Option<u64>,
    pub timeout: Option<Duration>,
    pub grace: Duration,
}

/// One server of the cluster map.
#[derive(Clone)]
pub struct Task {
    /// As in `/job:worker/replica:0/task:1`.
    pub name: String,
    pub address: String,
    pub token: Option<String>,
    pub token_file: Option<PathBuf>,
    pub ca: Option<PathBuf>,
    pub timeout: Duration,
}

/// The options that the user has set for an instance. Its worker adds the defaults.
pub type Options = Vec<(String, String)>;

/// The name of a device type on its task, its plugin, and its devices.
pub type RemoteType = (String, String, Result<Vec<DeviceInfo>>);

/// A device of another process.
pub struct Elsewhere {
    pub device: Box<dyn sdk::Device>,
    pub plugin: String,
    pub info: DeviceInfo,
}

/// What a host sends to other processes. Each host has its own.
pub trait Forwarder: Send + Sync {
    /// Has a worker load the plugin, unless one has.
    fn start(&self, plugin: &Isolated) -> Result<()>;
    /// Has a worker load a library of another format, and gives the manifest that it has made for it.
    fn describe(&self, plugin: &Isolated) -> Result<Vec<u8>>;
    /// Has a new worker load the plugin, and gives what makes it take over.
    fn replace(&self, plugin: &Isolated) -> Result<Box<dyn FnOnce()>>;
    fn filesystem(
        &self,
        call: &Call,
        plugin: &Isolated,
        context: Context,
        options: Options,
    ) -> Result<Box<dyn Filesystem>>;
    fn enumerate(
        &self,
        call: &Call,
        plugin: &Isolated,
        context: Context,
        options: Options,
    ) -> Result<Vec<DeviceInfo>>;
    fn device(
        &self,
        call: &Call,
        plugin: &Isolated,
        context: Context,
        options: Options,
    ) -> Result<Box<dyn sdk::Device>>;
    fn remote_types(&self, task: &Task) -> Result<Vec<RemoteType>>;
    fn remote_device(
        &self,
        call: &Call,
        task: &Task,
        name: &str,
        context: Context,
    ) -> Result<Elsewhere>;
}

/// In a worker, the host that it works for. That one serves whatever the plugin wraps.
pub trait Parent: Send + Sync {
    fn files(&self, call: &Call) -> Result<Box<dyn Filesystem>>;
    fn device(&self, call: &Call, name: &DeviceName, context: Context) -> Result<Elsewhere>;
    fn log(&self, level: Level, line: &str);
}

/// Makes the forwarder of each host that is built.
pub type NewForwarder = Arc<dyn Fn() -> Box<dyn Forwarder> + Send + Sync>;

pub fn install(builder: HostBuilder, forwarder: NewForwarder) -> HostBuilder {
    builder.with_forwarder(forwarder)
}

/// A host for one instance in a worker, with the plugins of `loaded`.
pub fn child_host(loaded: &Host, options: Options, parent: Box<dyn Parent>) -> Result<Host> {
    let host = Host::with(Settings::new(options, false, None)?, None, Some(parent));
    host.shared.registry.store(loaded.shared.registry.load_full());
    Ok(host)
}

/// As [`Host::load`], leaving it to the parent to say what failed to load.
///
/// # Safety
///
/// As for that.
#[allow(unsafe_code)]
pub unsafe fn load(host: &Host, library: &Path) -> Result<Vec<PluginInfo>> {
    // SAFETY: the caller's promise.
    host.add(unsafe { Library::read(library) }?, Origin::Explicit)
}

/// The parent's device with this name, and the context to make its tensors with. It is the instance that the
/// plugin wraps, if it does. Any other is not kept, or two wrappers could keep each other alive.
pub fn parent_device(host: &Host, call: &Call, name: &str) -> Result<(Device, Context)> {
    let instance = DeviceInstance::borrowed(host, call, name.parse()?)?;
    let context = instance.scope().to_context()?;
    Ok((Device::of(instance), context))
}

/// As [`Host::filesystem`], within a call.
pub fn filesystem(host: &Host, call: &Call, name: &str) -> Result<FilesystemInstance> {
    host.filesystem_within(call, name)
}

/// As [`Host::device`], within a call.
pub fn device(host: &Host, call: &Call, name: &str) -> Result<Device> {
    DeviceInstance::get(host, call, name.parse()?).map(Device::of)
}

pub fn enumerate(host: &Host, call: &Call, device_type: &str) -> Result<Vec<DeviceInfo>> {
    devices::enumerate(host, call, device_type)
}

/// As [`Host::device_types`], without the cluster.
pub fn local_device_types(host: &Host) -> Vec<DeviceType> {
    host.local_device_types()
}
