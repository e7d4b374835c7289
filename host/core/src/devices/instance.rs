//! Device instances.
#![allow(unsafe_code)]

use super::DeviceName;
use super::op_cache::OpCache;
use crate::forward::Elsewhere;
use crate::instances::Instance;
use crate::plugins::Role;
use crate::scope::Scope;
use crate::{Code, DeviceInfo, Error, Host, Result};
use plugdock_sdk::{self as sdk, Call, Context, import};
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
pub(crate) fn enumerate(host: &Host, call: &Call, name: &str) -> Result<Vec<DeviceInfo>> {
    let (scope, plugin) = Scope::new(host, Role::Device, name, 0)?;
    let devices = match host.ready(&plugin)? {
        Some(worker) => worker.enumerate(call, scope.wanted(&plugin)?),
        // SAFETY: the tables were accepted, and the context outlives the call.
        None => unsafe { import::enumerate_devices(plugin.tables()?, call, scope.context()) },
    };
    devices.map_err(|error| scope.blame(error, format_args!("list the {name} devices")))
}

impl DeviceInstance {
    pub(crate) fn get(host: &Host, call: &Call, name: DeviceName) -> Result<Arc<Self>> {
        let devices = &host.shared.instances.devices;
        if name.is_local() {
            return devices.get_or_create(name.device_type(), name.ordinal(), || {
                Self::create(host, call, name.clone())
            });
        }
        // It goes by its full name, which no local instance does.
        devices.get_or_create(&name.to_string(), name.ordinal(), || {
            host.shared.settings.check_job_of(&name)?;
            Self::elsewhere(host, &name, |context| {
                host.forwarder()?.remote_device(call, &name, context)
            })
        })
    }

    /// As `get`, for a plugin that asks.
    pub(crate) fn wrapped(host: &Host, call: &Call, name: DeviceName) -> Result<Arc<Self>> {
        if host.shared.parent.is_none() {
            return Self::get(host, call, name);
        }
        host.shared.instances.devices.get_or_create(&name.to_string(), name.ordinal(), || {
            Self::borrowed(host, call, name.clone())
        })
    }

    /// A device of the parent: the one that is kept, or else one that is not.
    pub(crate) fn borrowed(host: &Host, call: &Call, name: DeviceName) -> Result<Arc<Self>> {
        let (parent, full_name) =
            (host.shared.parent.as_ref().ok_or(Code::Internal)?, name.to_string());
        let kept = host
            .shared
            .instances
            .devices
            .all()
            .into_iter()
            .find(|kept| kept.scope.is(&full_name, name.ordinal()));
        kept.map_or_else(
            || Self::elsewhere(host, &name, |context| parent.device(call, &name, context)),
            Ok,
        )
    }

    fn elsewhere(
        host: &Host,
        name: &DeviceName,
        open: impl FnOnce(Context) -> Result<Elsewhere>,
    ) -> Result<Arc<Self>> {
        let scope = Scope::without_plugin(host, name);
        let Elsewhere { device, plugin, info } = open(scope.to_context()?)
            .map_err(|error| scope.blame(error, format_args!("open {}", name.short())))?;
        let _ = scope.plugin.set(plugin);
        // SAFETY: as in `create`.
        let device = unsafe { import::guarded_device(device, scope.clone()) }?;
        Ok(Self::new(device, name.clone(), info, scope))
    }

    /// For when another build of its plugin has taken over, which may have other ops.
    pub(crate) fn forget_ops(&self) {
        self.ops.clear();
    }

    fn create(host: &Host, call: &Call, name: DeviceName) -> Result<Arc<Self>> {
        let (scope, plugin) = Scope::new(host, Role::Device, name.device_type(), name.ordinal())?;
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
            match host.ready(&plugin)? {
                Some(worker) => worker
                    .device(call, scope.wanted(&plugin)?)
                    .and_then(|device| import::guarded_device(device, scope.clone())),
                None => {
                    import::create_device(plugin.tables()?, call, scope.context(), scope.clone())
                }
            }
        };
        Ok(Self::new(device.map_err(failed)?, name, info, scope))
    }

    fn new(
        device: Box<dyn sdk::Device>,
        name: DeviceName,
        info: DeviceInfo,
        scope: Arc<Scope>,
    ) -> Arc<Self> {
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
        instance
    }
}
