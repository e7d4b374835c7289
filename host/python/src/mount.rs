//! A mount that this process serves. `plugdock._mount` chooses which process that is.

use crate::calls::on_files;
use crate::files::Place;
use crate::host::Host;
use plugdock::{Code, Uri};
use plugdock_fuse::Settings;
use pyo3::prelude::*;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub(crate) struct Choices {
    read_only: bool,
    allow_other: bool,
    cache_time: Option<f64>,
    timeout: Option<f64>,
    staging_dir: Option<PathBuf>,
    staging_size: Option<u64>,
    file_mode: Option<u32>,
}

impl Choices {
    fn settings(self) -> plugdock::Result<Settings> {
        let time = |seconds: Option<f64>, usual| {
            let time = seconds.map_or(Ok(usual), Duration::try_from_secs_f64);
            time.map_err(|_| {
                Code::InvalidArgument.because("a time is a number of seconds, from 0 up")
            })
        };
        let mut settings = Settings::default();
        (settings.read_only, settings.allow_other) = (self.read_only, self.allow_other);
        settings.cache_time = time(self.cache_time, settings.cache_time)?;
        settings.timeout = time(self.timeout, settings.timeout)?;
        settings.staging_dir = self.staging_dir.unwrap_or(settings.staging_dir);
        settings.staging_size = self.staging_size.unwrap_or(settings.staging_size);
        settings.file_mode = self.file_mode.unwrap_or(settings.file_mode);
        Ok(settings)
    }
}

#[pyclass(frozen, module = "plugdock._native")]
pub(crate) struct Mount(Mutex<Option<plugdock_fuse::Mount>>);

#[pymethods]
impl Mount {
    #[new]
    fn new(
        py: Python,
        host: &Host,
        uri: Place,
        directory: PathBuf,
        choices: Choices,
    ) -> PyResult<Self> {
        let mount = on_files(py, || {
            plugdock_fuse::Mount::new(&host.host, Uri::new(uri), &directory, choices.settings()?)
        })?;
        Ok(Self(Some(mount).into()))
    }

    fn unmount(&self, py: Python) -> PyResult<()> {
        on_files(py, || {
            let mount = self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
            mount.map_or(Ok(()), plugdock_fuse::Mount::unmount)
        })
    }
}
