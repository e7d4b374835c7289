//! The host inside other programs.

mod c;
mod installing;
mod panics;
pub mod python;
