//! The export has a crate of its own, because whatever links a crate re-exports its symbols.
#![forbid(unsafe_code)]

plugdock_sdk::export_plugin!(cuda, plugdock_cuda::PLUGIN);
