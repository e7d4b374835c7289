//! The device table.

use crate::kernels;
use crate::memory::{Buffer, Memory};
use plugdock_sdk::*;
use std::io::{BufRead, BufReader};

pub(crate) struct Cpu(Memory);

impl Cpu {
    pub(crate) fn new(context: Context) -> Self {
        Self(Memory::new(context))
    }
}

pub(crate) fn describe() -> DeviceInfo {
    let model = system_fact("/proc/cpuinfo", "model name");
    let kibibytes = system_fact("/proc/meminfo", "MemTotal")
        .and_then(|text| text.strip_suffix(" kB")?.parse::<u64>().ok());
    DeviceInfo::new(model.as_deref().unwrap_or(std::env::consts::ARCH))
        .with_memory(kibibytes.map(|count| count * 1024))
}

fn system_fact(file: &str, key: &str) -> Option<String> {
    let mut lines = BufReader::new(std::fs::File::open(file).ok()?).lines().map_while(Result::ok);
    lines.find_map(|line| Some(line.strip_prefix(key)?.split_once(':')?.1.trim().to_owned()))
}

impl Device for Cpu {
    fn allocate(&self, _: &Call, spec: TensorSpec) -> Result<Tensor> {
        self.0.tensor(spec, |_: &mut [u8]| Ok(()))
    }

    fn copy_from_host(
        &self,
        _: &Call,
        mut tensor: TensorMut,
        offset: usize,
        bytes: &[u8],
    ) -> Result<()> {
        tensor.storage_mut::<Buffer>()?.bytes_mut()?[offset..][..bytes.len()]
            .copy_from_slice(bytes);
        Ok(())
    }

    fn copy_to_host(
        &self,
        _: &Call,
        tensor: &Tensor,
        offset: usize,
        buffer: &mut [u8],
    ) -> Result<()> {
        buffer.copy_from_slice(&tensor.storage::<Buffer>()?.bytes()[offset..][..buffer.len()]);
        Ok(())
    }

    fn list_ops(&self, _: &Call, ops: &mut OpList) -> Result<()> {
        kernels::list(ops)
    }

    fn prepare(&self, _: &Call, request: &OpRequest) -> Result<Box<dyn Op>> {
        kernels::prepare(&self.0, request)
    }

    fn memory_stats(&self, _: &Call) -> Result<MemoryStats> {
        Ok(self.0.stats())
    }

    fn adopt(&self, _: &Call, spec: TensorSpec, memory: HostMemory) -> Result<Tensor> {
        self.0.adopt(spec, memory)
    }
}
