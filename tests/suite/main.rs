//! The tests that span crates, in one binary so that it is linked once.

mod cli;
mod cloud;
mod compliance;
mod cuda;
mod devices;
mod embedding;
mod files;
mod graph;
mod isolation;
mod loading;
mod posix;
mod remote;
mod support;
mod tensorflow;
