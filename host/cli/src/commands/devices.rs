//! `plugdock devices`

use crate::args::Format;
use crate::output::{self, cells};
use indicatif::HumanBytes;
use plugdock::{DeviceInfo, DeviceName, DeviceType, Host, Result};
use serde_json::{Value, json};

pub(super) fn run(host: &Host, format: Format) -> Result<()> {
    let types = host.device_types();
    if format.json {
        return output::print_json(&types.iter().map(type_json).collect::<Value>());
    }
    let mut rows = vec![cells(["DEVICE", "PLUGIN", "MEMORY", "DESCRIPTION"])];
    for DeviceType { name, plugin, devices, .. } in &types {
        let plugin = plugin.as_deref().unwrap_or("-");
        match devices.as_deref() {
            Err(reason) => rows.push(cells([name, plugin, "-", &format!("unavailable: {reason}")])),
            Ok([]) => rows.push(cells([name, plugin, "-", "none found"])),
            Ok(devices) => rows.extend(devices.iter().map(|(name, info)| {
                let memory = info.memory.map_or("-".into(), |bytes| HumanBytes(bytes).to_string());
                cells([&name.short(), plugin, &memory, &info.description])
            })),
        }
    }
    output::print(|out| output::table(out, "<<><", &rows))
}

fn type_json(kind: &DeviceType) -> Value {
    let device = |(name, info): &(DeviceName, DeviceInfo)| json!({"name": name.short(), "full_name": name.to_string(), "description": info.description, "memory": info.memory});
    json!({
        "type": kind.name,
        "plugin": kind.plugin,
        "devices": kind.devices.iter().flatten().map(device).collect::<Value>(),
        "unavailable": kind.devices.as_ref().err().map(|reason| reason.message()),
    })
}
