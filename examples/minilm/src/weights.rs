//! Streaming the tensors of a safetensors file onto a device.

use plugdock::eager::Tensor;
use plugdock::{Code, Device, Error, File, Files, Result, Uri};
use safetensors::Dtype;
use safetensors::tensor::Metadata;
use std::io::Read;

/// The format's own limit.
const MAX_HEADER: u64 = 100_000_000;

pub(crate) struct Weights {
    file: File,
    header: Metadata,
    data_start: u64,
    device: Device,
}

fn malformed(reason: impl std::fmt::Display) -> Error {
    Code::InvalidArgument.because(format!("it is not a safetensors file: {reason}"))
}

impl Weights {
    pub(crate) fn open(files: &Files, uri: &Uri, device: &Device) -> Result<Self> {
        let (mut file, mut prefix, mut text) = (files.open(uri)?, [0; 8], Vec::new());
        if file.read(&mut prefix)? < prefix.len() || u64::from_le_bytes(prefix) > MAX_HEADER {
            return Err(malformed("it does not start with the length of a header"));
        }
        let len = u64::from_le_bytes(prefix);
        file.by_ref().take(len).read_to_end(&mut text)?;
        let header = serde_json::from_slice(&text).map_err(malformed)?;
        Ok(Self { file, header, data_start: 8 + len, device: device.clone() })
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.header.info(name).is_some()
    }

    pub(crate) fn load(&self, name: &str, rank: usize) -> Result<Tensor<f32>> {
        let info = self
            .header
            .info(name)
            .filter(|info| info.dtype == Dtype::F32 && info.shape.len() == rank);
        let info = info.ok_or_else(|| {
            Code::InvalidArgument
                .because(format!("it has no f32 tensor {name} of {rank} dimensions"))
        })?;
        Tensor::load(
            &self.device,
            &info.shape,
            &self.file,
            self.data_start.saturating_add(info.data_offsets.0 as u64),
        )
    }
}
