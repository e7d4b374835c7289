//! `plugdock._native`. Its interface is documented in `python/plugdock/_native.pyi`.

mod buffers;
mod calls;
mod device;
mod dlpack;
mod errors;
mod files;
mod host;
mod logs;
mod ops;
mod streams;
mod tensor;
mod tensorflow;

use pyo3::prelude::*;
use std::ffi::OsString;
use std::path::PathBuf;

#[pyfunction]
fn run_command(
    py: Python,
    arguments: Vec<OsString>,
    plugin_directory: PathBuf,
    command: Vec<OsString>,
) -> u8 {
    let installation =
        plugdock_cli::Installation { plugin_directory: Some(plugin_directory), command };
    py.detach(|| plugdock_cli::run(arguments, installation))
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        buffers::Memory,
        device::Device,
        files::Entry,
        host::Host,
        logs::deliver_logs,
        run_command,
        streams::Reader,
        streams::Writer,
        tensor::Tensor,
        tensorflow::{offer_to_tensorflow, schemes_for_tensorflow},
    };
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
