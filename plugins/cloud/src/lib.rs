//! The plugin for object stores and the web: `s3://`, `gs://`, `az://`, `http://` and `https://`.

mod cache;
mod counters;
mod deleting;
mod disk;
mod download;
mod filesystem;
mod identity;
mod instance;
mod listing;
mod net;
mod object;
mod open;
mod per_process;
mod pinned;
mod properties;
mod session;
mod settings;
mod spool;
mod store;
mod sys;
mod threads;
mod upload;
mod versions;
mod web;

use plugdock_sdk::Plugin;
// The cache takes its locks from here, so that its tests can give it a scheduler's.
use std::sync;

/// The plugin, to register with a host in the same program.
pub const PLUGIN: Plugin = Plugin::new("cloud", env!("CARGO_PKG_VERSION"))
    .description("S3, Google Cloud Storage, Azure Blob Storage and HTTP")
    .filesystem(&["s3", "gs", "az", "http", "https"], |_, context| {
        Ok(Box::new(filesystem::Cloud::new(context)?))
    })
    .options(settings::OPTIONS);
