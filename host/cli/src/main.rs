//! The `plugdock` command.

mod args;
mod commands;
mod operands;
mod output;
mod progress;
mod report;
mod setup;
mod signals;

use std::process::ExitCode;

fn main() -> ExitCode {
    let (options, command) = args::parse();
    report::start_logging(options.verbose);
    if let Err(error) = commands::run(&options, command) {
        report::failure(&error);
    }
    signals::end_if_interrupted();
    report::exit_code()
}
