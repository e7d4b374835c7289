//! Making the host that the command line asks for.

use crate::args::HostOptions;
use plugdock::sdk::log;
use plugdock::{Host, HostBuilder, Result};
use plugdock_wire::Wire;

pub(crate) fn wire(options: &HostOptions) -> HostBuilder {
    Wire::new().worker(&options.installation.command).attach(Host::builder())
}

#[allow(unsafe_code)]
pub(crate) fn host(options: &HostOptions) -> Result<Host> {
    let mut builder = wire(options).environment();
    if options.isolate {
        builder = builder.option("isolation.all", true);
    }
    for (name, value) in options.settings() {
        builder = builder.option(name, value);
    }
    if let Some(path) = options.config.clone().or_else(plugdock::default_config) {
        builder = builder.config_file(path);
    }
    let host = builder.build()?;
    // SAFETY: the user vouches for a library by naming it, or by installing it on the search path.
    unsafe {
        options.plugins.iter().try_for_each(|library| host.load(library).map(drop))?;
        options
            .tensorflow_plugins
            .iter()
            .try_for_each(|library| plugdock_tensorflow::load(&host, library).map(drop))?;
        host.discover(
            plugdock::search_path()
                .into_iter()
                .chain(options.installation.plugin_directory.clone()),
        );
    }
    register_builtins(&host)?;
    host.check_options()?;
    Ok(host)
}

#[allow(unsafe_code)]
pub(crate) fn work() -> Result<()> {
    let host = Host::new();
    register_builtins(&host)?;
    // SAFETY: whoever starts a worker vouches for the library that it names.
    unsafe { plugdock_wire::run_worker_with(host, &[plugdock_tensorflow::FORMAT]) }
}

/// Passes on what the linked plugins give the `log` crate, but not their dependencies' lines, which may hold secrets.
struct BuiltinLogs;

impl log::Log for BuiltinLogs {
    fn enabled(&self, metadata: &log::Metadata) -> bool {
        metadata.target().starts_with("plugdock")
    }

    fn log(&self, record: &log::Record) {
        if self.enabled(record.metadata()) {
            plugdock::sdk::export::LOGGER.log(record);
        }
    }

    fn flush(&self) {}
}

/// Those of the first-party plugins that are linked in.
#[cfg_attr(not(feature = "builtin"), allow(unused_variables))]
pub fn register_builtins(host: &Host) -> Result<()> {
    // A library does this in its entry function.
    if log::set_logger(&BuiltinLogs).is_ok() {
        log::set_max_level(log::LevelFilter::Debug);
    }
    #[cfg(feature = "builtin")]
    for plugin in [
        &plugdock_posix::PLUGIN,
        &plugdock_cpu::PLUGIN,
        &plugdock_cloud::PLUGIN,
        &plugdock_logging::PLUGIN,
        &plugdock_cuda::PLUGIN,
    ] {
        host.register_builtin(plugin)?;
    }
    Ok(())
}
