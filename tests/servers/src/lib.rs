//! Loopback servers for the tests and the benchmarks.

mod gcs;
mod http;
mod installed;
mod proxy;
mod relay;
mod task;
mod web;

pub use gcs::Gcs;
pub use http::{Head, Response, Server};
pub use installed::{AZURE_KEY, Installed, S3_KEY, S3_SECRET};
pub use proxy::{Fault, Proxy};
pub use relay::Relay;
pub use task::{TOKEN, Task};
pub use web::web_server;
