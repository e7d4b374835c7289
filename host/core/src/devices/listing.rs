//! Listing the devices of this process and of the cluster.

use super::instance;
use crate::plugins::Role;
use crate::{DeviceInfo, DeviceName, Host, Result};
use plugdock_sdk::Call;

/// A type of device, or a configured name for one, and the devices that it has.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DeviceType {
    /// What to write in a device's name. For a task that cannot be reached, the task's name.
    pub name: String,
    /// The plugin that serves it, if exactly one does.
    pub plugin: Option<String>,
    /// Its devices, or why they cannot be listed.
    pub devices: Result<Vec<(DeviceName, DeviceInfo)>>,
}

fn described(name: String, plugin: Option<String>, devices: Result<Vec<DeviceInfo>>) -> DeviceType {
    let named = |(ordinal, info)| Ok((format!("{name}:{ordinal}").parse()?, info));
    let devices = devices.and_then(|all| all.into_iter().enumerate().map(named).collect());
    DeviceType { name, plugin, devices }
}

impl Host {
    /// Every device type with its devices, first those of this process and then those of each task in the
    /// cluster map. This loads the plugins that have one, and connects to the tasks.
    pub fn device_types(&self) -> Vec<DeviceType> {
        let remote = match self.forwarder() {
            Ok(forwarder) => forwarder.remote_types(),
            Err(error) => {
                let unreachable = |job| (format!("/job:{job}"), None, Err(error.clone()));
                self.shared.settings.jobs().into_iter().map(unreachable).collect()
            }
        };
        let remote = remote.into_iter().map(|(name, plugin, all)| described(name, plugin, all));
        self.local_device_types().into_iter().chain(remote).collect()
    }

    pub(crate) fn local_device_types(&self) -> Vec<DeviceType> {
        let (registry, settings) = (self.shared.registry.load_full(), &self.shared.settings);
        let configured = settings.aliases(Role::Device).into_iter().map(|(name, _)| name);
        let mut names: Vec<String> =
            registry.kinds(Role::Device).map(str::to_owned).chain(configured).collect();
        names.sort_unstable();
        names.dedup();
        let describe = |name: String| {
            let plugin =
                registry.serving(Role::Device, settings.kind_of(Role::Device, &name), settings);
            let devices = instance::enumerate(self, &Call::new(), &name);
            described(name, plugin.ok().map(|plugin| plugin.manifest.name.clone()), devices)
        };
        names.into_iter().map(describe).collect()
    }
}
