//! The host inside other programs.

mod c;
mod installing;
pub mod python;
