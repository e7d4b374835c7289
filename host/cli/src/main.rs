//! The `plugdock` command.

fn main() -> std::process::ExitCode {
    plugdock_cli::run(std::env::args_os().collect(), None).into()
}
