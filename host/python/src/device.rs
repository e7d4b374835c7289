//! `plugdock.Device`, and its scopes.

use crate::calls::{Held, on_device};
use plugdock::eager::Scope;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use std::cell::RefCell;
use std::collections::BTreeMap;

thread_local!(static SCOPES: RefCell<Vec<(plugdock::Device, Scope)>> = const { RefCell::new(Vec::new()) });

#[pyclass(frozen, module = "plugdock")]
pub(crate) struct Device(Held<plugdock::Device>);

impl Device {
    pub(crate) fn new(device: plugdock::Device) -> Self {
        Self(Held::new(device))
    }

    /// From one of these, or from a name.
    pub(crate) fn named(host: &plugdock::Host, given: &Bound<PyAny>) -> PyResult<plugdock::Device> {
        match given.cast::<Self>() {
            Ok(device) => Ok(device.get().0.clone()),
            Err(_) => {
                given.extract().and_then(|name: &str| on_device(given.py(), || host.device(name)))
            }
        }
    }
}

#[pymethods]
impl Device {
    #[getter]
    fn name(&self) -> String {
        self.0.name().short().to_string()
    }

    #[getter]
    fn description(&self) -> &str {
        &self.0.info().description
    }

    fn wait(&self, py: Python) -> PyResult<()> {
        on_device(py, || self.0.wait())
    }

    fn memory_stats(&self, py: Python) -> PyResult<BTreeMap<&str, Option<u64>>> {
        let stats = on_device(py, || self.0.memory_stats())?;
        Ok([("in_use", Some(stats.in_use)), ("peak", Some(stats.peak)), ("limit", stats.limit)]
            .into())
    }

    fn counters(&self, py: Python) -> PyResult<BTreeMap<String, u64>> {
        on_device(py, || self.0.counters().map(BTreeMap::from_iter))
    }

    fn __enter__(this: Bound<'_, Self>) -> Bound<'_, Self> {
        let device = &*this.get().0;
        SCOPES.with_borrow_mut(|scopes| scopes.push((device.clone(), device.scope())));
        this
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, _exception: &Bound<PyTuple>) -> PyResult<()> {
        let ours = SCOPES.with_borrow_mut(|scopes| {
            scopes
                .iter()
                .rposition(|(device, _)| *device == *self.0)
                .map(|index| scopes.remove(index))
        });
        ours.map(drop).ok_or_else(|| {
            PyRuntimeError::new_err("a device's scope must end on the thread that began it")
        })
    }

    fn __eq__(&self, other: &Self) -> bool {
        *self.0 == *other.0
    }

    fn __hash__(&self, py: Python) -> PyResult<isize> {
        self.name().into_pyobject(py)?.hash()
    }

    fn __repr__(&self) -> String {
        format!("<plugdock.Device {}>", self.name())
    }
}
