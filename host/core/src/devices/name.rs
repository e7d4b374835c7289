//! Device names.

use crate::plugins::{is_device_type, is_identifier};
use crate::{Code, Error, Result};
use std::fmt;
use std::str::FromStr;

const LOCAL_JOB: &str = "localhost";

/// Names a device: `/job:J/replica:R/task:T/device:TYPE:N`.
///
/// Any part but the type may be left out, as in `/device:CPU:0`, `cpu:0` and `cuda`. A missing job is
/// `localhost`, and a missing number is 0. Letter case does not matter.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DeviceName {
    job: String,
    replica: usize,
    task: usize,
    device_type: String,
    ordinal: usize,
}

impl DeviceName {
    pub(super) fn local(device_type: &str, ordinal: usize) -> Self {
        Self {
            job: LOCAL_JOB.into(),
            replica: 0,
            task: 0,
            device_type: device_type.into(),
            ordinal,
        }
    }

    /// The type, or the name of a configured device, in lower case.
    pub fn device_type(&self) -> &str {
        &self.device_type
    }

    /// Which device of its type it is.
    pub fn ordinal(&self) -> usize {
        self.ordinal
    }

    /// Its job, replica and task.
    #[doc(hidden)]
    pub fn task(&self) -> (&str, usize, usize) {
        (&self.job, self.replica, self.task)
    }

    /// Whether it is a device of this process.
    pub fn is_local(&self) -> bool {
        self.job == LOCAL_JOB && self.replica == 0 && self.task == 0
    }

    /// The shortest form that keeps the number, such as `cpu:0`.
    pub fn short(&self) -> String {
        if self.is_local() {
            format!("{}:{}", self.device_type, self.ordinal)
        } else {
            self.to_string()
        }
    }

    fn parse(text: &str) -> Option<Self> {
        let number = |text: &str| text.parse().ok().filter(|_| !text.starts_with('+'));
        let mut parts = text.strip_prefix('/').unwrap_or(text).split('/').peekable();
        let mut field =
            |key: &str| parts.next_if(|part| part.starts_with(key)).map(|part| &part[key.len()..]);
        let job = field("job:").unwrap_or(LOCAL_JOB);
        let (replica, task) =
            (field("replica:").map_or(Some(0), number)?, field("task:").map_or(Some(0), number)?);
        let device = parts.next()?;
        let device = device.strip_prefix("device:").unwrap_or(device);
        let (device_type, ordinal) = device.split_once(':').unwrap_or((device, "0"));
        let is_valid = parts.next().is_none() && is_identifier(job) && is_device_type(device_type);
        is_valid.then_some(Self {
            job: job.into(),
            replica,
            task,
            device_type: device_type.into(),
            ordinal: number(ordinal)?,
        })
    }
}

impl FromStr for DeviceName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(&text.trim().to_ascii_lowercase()).ok_or_else(|| {
            Code::InvalidArgument.because(format!(
                "{text:?} is not a device name; write TYPE, TYPE:N or /job:J/replica:R/task:T/device:TYPE:N"
            ))
        })
    }
}

impl fmt::Display for DeviceName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { job, replica, task, device_type, ordinal } = self;
        write!(
            f,
            "/job:{job}/replica:{replica}/task:{task}/device:{}:{ordinal}",
            device_type.to_ascii_uppercase()
        )
    }
}
