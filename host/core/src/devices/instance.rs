//! Device instances.
#![allow(unsafe_code)]

use super::DeviceName;
use super::op_cache::OpCache;
use crate::instances::Instance;
use crate::plugins::Role;
use crate::scope::Scope;
use crate::{Code, DeviceInfo, Error, Host, Result};
use plugdock_sdk::{self as sdk, Call, import};
use std::sync::Arc;

pub(crate) const CPU: &str = "cpu";

pub(crate) struct DeviceInstance {
    pub(super) ops: OpCache,
    /// It trusts its arguments, so only [`Checked`](super::Checked) calls it.
    pub(super) device: Box<dyn sdk::Device>,
    pub(super) name: DeviceName,
    pub(super) full_name: String,
    pub(super) info: DeviceInfo,
    /// Whether it is `cpu:0`, where an op runs if nothing says otherwise.
    pub(super) is_cpu: bool,
    pub(super) scope: Arc<Scope>,
}

impl Instance for DeviceInstance {
    fn scope(&self) -> &Scope {
        &self.scope
    }
}

/// The devices of the type that users call `name`.
pub(super) fn enumerate(host: &Host, call: &Call, name: &str) -> Result<Vec<DeviceInfo>> {
    let scope = Scope::new(host, Role::Device, name, 0)?;
    // SAFETY: the tables were accepted, and the context outlives the call.
    unsafe { import::enumerate_devices(scope.plugin.load()?, call, scope.context()) }
        .map_err(|error| scope.blame(error, format_args!("list the {name} devices")))
}

impl DeviceInstance {
    pub(super) fn get(host: &Host, call: &Call, name: DeviceName) -> Result<Arc<Self>> {
        if !name.is_local() {
            return Err(Code::NotFound.because(format!("{name} is not a device of this process")));
        }
        let create = || Self::create(host, call, name.clone());
        host.shared.instances.devices.get_or_create(name.device_type(), name.ordinal(), create)
    }

    fn create(host: &Host, call: &Call, name: DeviceName) -> Result<Arc<Self>> {
        let scope = Scope::new(host, Role::Device, name.device_type(), name.ordinal())?;
        let failed = |error: Error| scope.blame(error, format_args!("open {}", name.short()));
        let all = enumerate(host, call, name.device_type())?;
        let Some(info) = all.get(name.ordinal()).cloned() else {
            return Err(failed(Code::NotFound.because(match all.len() {
                0 => "there is no device of this type".to_owned(),
                count => {
                    format!("the last device of this type is {}:{}", name.device_type(), count - 1)
                }
            })));
        };
        // SAFETY: the tables were accepted, the instance keeps its context alive, each tensor keeps the
        // instance alive, and `Checked` checks the arguments.
        let device = unsafe {
            import::create_device(scope.plugin.load()?, call, scope.context(), scope.clone())
        }
        .map_err(failed)?;
        let instance = Arc::new(Self {
            ops: OpCache::default(),
            device,
            full_name: name.to_string(),
            is_cpu: name == DeviceName::local(CPU, 0),
            name,
            info,
            scope,
        });
        let _ = instance.scope.device.set(Arc::downgrade(&instance));
        Ok(instance)
    }
}
