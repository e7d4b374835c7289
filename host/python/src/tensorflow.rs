//! This library as one of TensorFlow's plugins. `plugdock.tensorflow` says what to offer, and then has TensorFlow load it.
#![allow(unsafe_code)]

use crate::calls::on_files;
use crate::host::Host;
use plugdock::Code;
use plugdock_tensorflow::{Offer, PluginInfo};
use pyo3::prelude::*;
use std::cell::Cell;

thread_local!(static NEXT: Cell<Option<Offer>> = const { Cell::new(None) });

/// Checks `pairs`, or without them gives the default ones.
#[pyfunction]
pub(crate) fn schemes_for_tensorflow(
    py: Python,
    host: &Host,
    pairs: Option<Vec<(String, String)>>,
    taken: Vec<String>,
) -> PyResult<Vec<(String, String)>> {
    on_files(py, || {
        Ok(pairs
            .map_or_else(
                || Offer::from_environment(&host.host, &taken),
                |pairs| Offer::new(&host.host, pairs),
            )?
            .pairs())
    })
}

#[pyfunction]
pub(crate) fn offer_to_tensorflow(
    py: Python,
    host: &Host,
    pairs: Vec<(String, String)>,
) -> PyResult<()> {
    on_files(py, || Offer::new(&host.host, pairs)).map(|offer| NEXT.set(Some(offer)))
}

/// # Safety
///
/// `info` is writable, as TensorFlow's is.
#[unsafe(export_name = "TF_InitPlugin")]
unsafe extern "C" fn init_plugin(info: *mut PluginInfo) {
    let unasked =
        || Code::FailedPrecondition.because("call plugdock.tensorflow.register() instead");
    // SAFETY: the caller's promise.
    unsafe { Offer::answer(info, || NEXT.take().ok_or_else(unasked)) }
}
