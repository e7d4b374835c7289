//! Doing steps both to a filesystem and to a model of one, and comparing them.

mod search;
mod step;
mod table;
mod tree;
mod trial;

pub(crate) use search::{replay, search};
pub(crate) use step::{Op, Step, parse};
pub(crate) use tree::Tree;
pub(crate) use trial::{compare, perform};
