//! What ONNX Runtime loads. It finds plugins and options as the `plugdock` command does.

use plugdock::{Host, Result};
use plugdock_onnxruntime::Target;
use std::sync::LazyLock;

/// One for all sessions, so that they share a device's threads and its limit of memory.
static HOST: LazyLock<Result<Host>> = LazyLock::new(plugdock_wire::host_of_library);

plugdock_onnxruntime::export_provider!(|name| Target::new(HOST.clone()?.device(name)?));
