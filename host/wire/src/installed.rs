//! The host of a library that another program loads.

use crate::Wire;
use plugdock::sdk::log::Level;
use plugdock::{Host, Result};
use std::io::Write;
use std::path::Path;

/// Finds plugins and options as the `plugdock` command does, for the library in `lib` that this code is linked into.
/// Warnings go to standard error.
#[doc(hidden)]
#[allow(unsafe_code)]
pub fn host_of_library() -> Result<Host> {
    // It fails only if it has been done.
    let _ = plugdock::forward_logs(
        |level| level <= Level::Warn,
        |_, line| _ = writeln!(std::io::stderr(), "plugdock: {line}"),
    );
    let library = plugdock::sys::containing_file().and_then(|library| library.canonicalize().ok());
    let directory = library.as_deref().and_then(Path::parent);
    let worker = directory
        .map(|directory| directory.with_file_name("bin").join("plugdock"))
        .filter(|command| command.is_file());
    let builder = Wire::new().worker(worker).attach(Host::builder()).environment();
    let host = plugdock::default_config()
        .into_iter()
        .fold(builder, |builder, path| builder.config_file(path))
        .build()?;
    // SAFETY: the user vouches for a library by installing it on the search path.
    unsafe {
        host.discover(
            plugdock::search_path()
                .into_iter()
                .chain(directory.map(|directory| directory.join("plugdock"))),
        )
    };
    host.check_options().map(|()| host)
}
