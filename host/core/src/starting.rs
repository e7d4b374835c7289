//! Starting a plugin, in this process or in its worker.

use crate::forward::{Forwarder, Isolated};
use crate::plugins::Plugin;
use crate::{Code, Host, Result};

impl Host {
    pub(crate) fn forwarder(&self) -> Result<&dyn Forwarder> {
        self.shared.forwarder.as_deref().ok_or_else(|| {
            Code::FailedPrecondition.because(
                "this program cannot isolate plugins or reach a cluster: its host was built without plugdock-wire",
            )
        })
    }

    /// How `plugin` is to be isolated, if it is.
    pub(crate) fn isolation_of(&self, plugin: &Plugin) -> Result<Option<Isolated>> {
        plugin.isolation(&self.shared.settings)
    }

    /// Loads the plugin, here or in its worker.
    pub(crate) fn start(&self, plugin: &Plugin) -> Result<()> {
        match self.isolation_of(plugin)? {
            Some(isolated) => self.forwarder()?.start(&isolated).map(|()| plugin.note_started()),
            None => plugin.tables().map(drop),
        }
    }

    /// The first step towards an instance of a plugin. Gives its isolation, if it has a worker.
    pub(crate) fn ready(&self, plugin: &Plugin) -> Result<Option<Isolated>> {
        self.start(plugin).map_err(|error| error.context(format_args!("cannot load {plugin}")))?;
        self.isolation_of(plugin)
    }
}
