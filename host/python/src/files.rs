//! URIs and metadata, as Python has them.

use plugdock::{AsUri, Files, Kind, Metadata, Uri};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::time::UNIX_EPOCH;

/// A `str` or `bytes` is parsed. A path object is always local.
pub(crate) struct Place(Uri);

impl FromPyObject<'_, '_> for Place {
    type Error = PyErr;

    fn extract(object: Borrowed<PyAny>) -> PyResult<Self> {
        crate::ending::guard_this_thread();
        Ok(Self(if let Ok(bytes) = object.cast::<PyBytes>() {
            Uri::new(bytes.as_bytes())
        } else if object.is_instance_of::<PyString>() {
            Uri::new(object.extract::<OsString>()?)
        } else {
            Uri::new(object.extract::<std::path::PathBuf>()?)
        }))
    }
}

impl AsUri for Place {
    fn uri_parts(&self) -> (Option<&str>, &[u8]) {
        self.0.uri_parts()
    }
}

#[pyclass(frozen, module = "plugdock")]
pub(crate) struct Entry {
    uri: Uri,
    name: Vec<u8>,
    metadata: Metadata,
}

impl Entry {
    pub(crate) fn new(files: &Files, place: Place, metadata: Metadata) -> Self {
        Self { name: files.name_of(&place.0).unwrap_or_default(), uri: place.0, metadata }
    }
}

impl From<plugdock::Entry> for Entry {
    fn from(entry: plugdock::Entry) -> Self {
        Self { uri: entry.uri, name: entry.name, metadata: entry.metadata }
    }
}

#[pymethods]
impl Entry {
    #[getter]
    fn uri(&self) -> OsString {
        OsString::from_vec(self.uri.to_bytes())
    }

    #[getter]
    fn name(&self) -> &OsStr {
        OsStr::from_bytes(&self.name)
    }

    #[getter]
    fn kind(&self) -> &'static str {
        match self.metadata.kind() {
            Kind::File => "file",
            Kind::Directory => "directory",
            Kind::Link => "link",
            _ => "other",
        }
    }

    #[getter]
    fn size(&self) -> Option<u64> {
        self.metadata.size()
    }

    #[getter]
    fn modified(&self) -> Option<f64> {
        let since = self.metadata.modified()?.duration_since(UNIX_EPOCH);
        Some(
            since.map_or_else(
                |before| -before.duration().as_secs_f64(),
                |after| after.as_secs_f64(),
            ),
        )
    }

    #[getter]
    fn mode(&self) -> Option<u32> {
        self.metadata.mode()
    }

    #[getter]
    fn version(&self) -> Option<&[u8]> {
        self.metadata.version()
    }

    fn __repr__(&self) -> String {
        format!("<plugdock.Entry: {} {:#}>", self.kind(), self.uri)
    }
}
