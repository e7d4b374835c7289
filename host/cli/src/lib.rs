//! The `plugdock` command. It is a library only so that the Python package can have it too, and promises nothing.
#![doc(hidden)]

mod args;
mod commands;
mod operands;
mod output;
mod progress;
mod report;
mod setup;
mod signals;

pub use setup::{default_config, register_builtins};
use std::ffi::OsString;
use std::path::PathBuf;

/// Gives the exit code. `plugin_directory` is searched after the usual places.
pub fn run(arguments: Vec<OsString>, plugin_directory: Option<PathBuf>) -> u8 {
    let (mut options, command) = args::parse(&arguments);
    options.plugin_directory = plugin_directory;
    options.program = arguments.into_iter().next().unwrap_or_default().into();
    report::start_logging(options.verbose);
    if let Err(error) = commands::run(&options, command) {
        report::failure(&error);
    }
    signals::end_if_interrupted();
    report::exit_code()
}
