//! Between the SDK's types and the protocol's. What comes in is checked.

use crate::proto::{self, attribute::Value};
use plugdock::sdk::abi;
use plugdock::{
    Attribute, Code, DType, DeviceInfo, Error, Metadata, OpRequest, Result, TensorSpec, WriteMode,
};

/// Of an error's message, which may quote what was sent.
const MAX_MESSAGE: usize = 16 << 10;
const MAX_ATTRIBUTES: usize = 256;

pub(crate) const MODES: [(WriteMode, u32); 4] = [
    (WriteMode::Truncate, abi::WRITE_TRUNCATE),
    (WriteMode::CreateNew, abi::WRITE_CREATE_NEW),
    (WriteMode::Append, abi::WRITE_APPEND),
    (WriteMode::Replace, abi::WRITE_REPLACE),
];

pub(crate) fn malformed(what: &str) -> Error {
    Code::InvalidArgument.because(format!("the request is malformed: {what}"))
}

impl From<&Error> for proto::Failure {
    fn from(error: &Error) -> Self {
        let message = error.message();
        Self {
            code: error.code().to_raw() as u32,
            message: message[..message.floor_char_boundary(MAX_MESSAGE)].into(),
            os_error: error.os_error().unwrap_or(0),
        }
    }
}

impl From<proto::Failure> for Error {
    fn from(failure: proto::Failure) -> Self {
        let code = Code::from_raw(failure.code as abi::Code);
        code.because(failure.message).with_os_error(failure.os_error.max(0))
    }
}

impl From<&Metadata> for proto::Metadata {
    fn from(metadata: &Metadata) -> Self {
        let raw = metadata.to_raw();
        Self {
            kind: raw.kind,
            size: metadata.size(),
            modified_seconds: metadata.modified().map(|_| raw.modified_seconds),
            modified_nanos: raw.modified_nanos,
            mode: metadata.mode(),
            identity: metadata.identity().map(Vec::from).unwrap_or_default(),
            version: metadata.version().unwrap_or_default().into(),
        }
    }
}

impl proto::Metadata {
    /// `None` if no file can have it.
    pub(crate) fn checked(&self) -> Option<Metadata> {
        let mut raw = Metadata::new(plugdock::Kind::Other).with_version(&self.version).to_raw();
        (raw.kind, raw.version_len) = (self.kind.min(abi::KIND_OTHER), self.version.len());
        raw.known |= self.modified_seconds.map_or(0, |_| abi::KNOWN_MODIFIED);
        (raw.modified_seconds, raw.modified_nanos) = (self.modified_seconds(), self.modified_nanos);
        let metadata =
            self.size.into_iter().fold(Metadata::from_raw(raw).ok()?, Metadata::with_size);
        let metadata = self.mode.into_iter().fold(metadata, Metadata::with_mode);
        match self.identity[..] {
            [] => Some(metadata),
            [high, low] => Some(metadata.with_identity([high, low])),
            _ => None,
        }
    }
}

impl From<TensorSpec<'_>> for proto::Spec {
    fn from(spec: TensorSpec) -> Self {
        Self {
            dtype: spec.dtype.to_raw(),
            shape: spec.shape.iter().map(|size| *size as u64).collect(),
        }
    }
}

impl proto::Spec {
    /// The host checks the type, the rank and the size of any tensor that is made.
    pub(crate) fn with<T>(&self, work: impl FnOnce(TensorSpec) -> T) -> T {
        let shape: Vec<_> = self.shape.iter().map(|size| *size as usize).collect();
        work(TensorSpec::new(DType::from_raw(self.dtype), &shape))
    }
}

impl From<&DeviceInfo> for proto::DeviceInfo {
    fn from(info: &DeviceInfo) -> Self {
        Self { description: info.description.clone(), memory: info.memory }
    }
}

impl From<proto::DeviceInfo> for DeviceInfo {
    fn from(info: proto::DeviceInfo) -> Self {
        Self::new(info.description).with_memory(info.memory)
    }
}

impl proto::DeviceType {
    pub(crate) fn listed(self) -> Result<Vec<DeviceInfo>> {
        self.failure.map_or_else(
            || Ok(self.devices.into_iter().map(Into::into).collect()),
            |failure| Err(failure.into()),
        )
    }
}

impl TryFrom<&OpRequest> for proto::Prepare {
    type Error = Error;

    fn try_from(request: &OpRequest) -> Result<Self> {
        let attributes = request.attributes().map(|(name, value)| {
            let value = match value {
                Attribute::Int(value) => Value::Integer(*value),
                Attribute::Float(value) => Value::Real(*value),
                Attribute::Ints(values) => {
                    Value::Integers(proto::attribute::Integers { values: values.clone() })
                }
                Attribute::String(text) => Value::Text(text.clone()),
                Attribute::DType(dtype) => Value::Dtype(dtype.to_raw()),
                _ => {
                    return Err(
                        Code::Unimplemented.because("an attribute of this kind cannot be sent")
                    );
                }
            };
            Ok(proto::Attribute { name: name.into(), value: Some(value) })
        });
        Ok(Self {
            name: request.name().into(),
            dtypes: request.dtypes().iter().map(|dtype| dtype.to_raw()).collect(),
            attributes: attributes.collect::<Result<_>>()?,
        })
    }
}

impl TryFrom<&proto::Prepare> for OpRequest {
    type Error = Error;

    fn try_from(prepare: &proto::Prepare) -> Result<Self> {
        if prepare.attributes.len() > MAX_ATTRIBUTES {
            return Err(Code::InvalidArgument
                .because(format!("an op that is sent has at most {MAX_ATTRIBUTES} attributes")));
        }
        let request = Self::new(&prepare.name, dtypes(&prepare.dtypes));
        prepare.attributes.iter().try_fold(request, |request, attribute| {
            let value: Attribute = match &attribute.value {
                Some(Value::Integer(value)) => (*value).into(),
                Some(Value::Real(value)) => (*value).into(),
                Some(Value::Integers(list)) => list.values.clone().into(),
                Some(Value::Text(text)) => text.as_str().into(),
                Some(Value::Dtype(raw)) => DType::from_raw(*raw).into(),
                None => {
                    return Err(Code::Unimplemented.because("an attribute is of an unknown kind"));
                }
            };
            Ok(request.with(&attribute.name, value))
        })
    }
}

pub(crate) fn dtypes(raw: &[u32]) -> Vec<DType> {
    raw.iter().copied().map(DType::from_raw).collect()
}

pub(crate) fn counter_receiver(
    counters: &mut Vec<proto::Counter>,
) -> impl FnMut(&str, u64) -> Result<()> {
    |name, value| {
        counters.push(proto::Counter { name: name.into(), value });
        Ok(())
    }
}
