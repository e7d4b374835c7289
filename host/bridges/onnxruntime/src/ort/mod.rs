//! ONNX Runtime's C interface for plugin execution providers, as of its release 1.24.
//!
//! The crate `ort-sys` lacks the structs that a provider fills in, and allows no second copy of itself in a build. So
//! the few that are needed are declared here.
#![allow(unsafe_code)]

mod api;
mod factory;
mod graph;
mod kernel;
mod provider;

pub use api::Object;
pub use factory::{create_factories, release_factory};
