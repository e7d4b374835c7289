//! This library as an execution provider. `plugdock.onnxruntime` offers a device under a name, which it gives the session.

use crate::calls::{Held, on_device};
use crate::device::Device;
use crate::host::Host;
use plugdock::Code;
use plugdock_onnxruntime::Target;
use pyo3::prelude::*;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

fn offers() -> MutexGuard<'static, BTreeMap<String, Weak<Target>>> {
    static OFFERS: Mutex<BTreeMap<String, Weak<Target>>> = Mutex::new(BTreeMap::new());
    OFFERS.lock().unwrap_or_else(PoisonError::into_inner)
}

plugdock_onnxruntime::export_provider!(|name| {
    let target = offers().get(name).and_then(Weak::upgrade);
    target.ok_or_else(|| {
        Code::FailedPrecondition.because("call plugdock.onnxruntime.add_device() instead")
    })
});

/// A session can be made under its name for as long as it lasts.
#[pyclass(frozen, module = "plugdock._native")]
pub(crate) struct Offer {
    #[pyo3(get)]
    name: String,
    target: Held<Arc<Target>>,
}

#[pymethods]
impl Offer {
    #[new]
    fn new(py: Python, host: &Host, device: &Bound<PyAny>) -> PyResult<Self> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let device = Device::named(&host.host, device)?;
        let name = format!("{}#{}", device.name().short(), COUNT.fetch_add(1, Relaxed));
        let target = on_device(py, || Target::new(device))?;
        let mut offers = offers();
        offers.retain(|_, earlier| earlier.strong_count() > 0);
        offers.insert(name.clone(), Arc::downgrade(&target));
        Ok(Self { name, target: Held::new(target) })
    }

    fn report(&self) -> Vec<(String, String, Option<String>)> {
        self.target
            .report()
            .into_iter()
            .map(|placed| (placed.node, placed.op, placed.refusal))
            .collect()
    }
}
