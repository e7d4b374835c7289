//! Extensions that an embedder offers to plugins, and asks them for.
#![allow(unsafe_code)]

use crate::{Code, Host, HostBuilder, Result};
use plugdock_sdk::{Extension, Offer, abi};
use std::ffi::c_void;
use std::ptr::null;

/// Names, each with the address of its table. A later one outranks an earlier one.
#[derive(Clone, Default)]
pub(crate) struct Offers(Vec<(String, usize)>);

impl Offers {
    pub(crate) fn find(&self, name: &str) -> *const c_void {
        let found = self.0.iter().rfind(|(offered, _)| offered == name);
        found.map_or(null(), |(_, table)| std::ptr::with_exposed_provenance(*table))
    }
}

impl HostBuilder {
    /// Offers an [extension](Extension) to the plugins that run in this process.
    pub fn extension(self, offer: Offer) -> Self {
        let (name, table) = offer.parts();
        // SAFETY: the offer was made from an `Extension` and a table of its type.
        unsafe { self.raw_extension(name, table) }
    }

    /// # Safety
    ///
    /// `table` has the type that `name` stands for, never changes, and lasts as long as the process.
    #[doc(hidden)]
    pub unsafe fn raw_extension(mut self, name: &str, table: *const c_void) -> Self {
        self.offers.0.push((name.into(), table.expose_provenance()));
        self
    }
}

impl Host {
    /// An [extension](Extension) of the plugin with this name, which is loaded if need be. It is `None` if the plugin
    /// does not offer it, or is isolated: a table of pointers cannot cross to another process.
    pub fn extension<T: Sync + 'static>(
        &self,
        plugin: &str,
        extension: &Extension<T>,
    ) -> Result<Option<&'static T>> {
        // SAFETY: the plugin was asked for this extension's name.
        self.raw_extension(plugin, extension.name()).map(|found| unsafe { extension.table(found) })
    }

    #[doc(hidden)]
    pub fn raw_extension(&self, plugin: &str, name: &str) -> Result<*const c_void> {
        let registry = self.shared.registry.load_full();
        let found = registry.plugins().iter().find(|known| known.manifest.name == plugin);
        let plugin = found
            .ok_or_else(|| Code::NotFound.because(format!("there is no plugin {plugin:?}")))?;
        if self.shared.settings.isolates(&plugin.manifest.name)? {
            return Ok(null());
        }
        self.ready(plugin)?;
        let table = plugin.tables()?.plugin;
        // SAFETY: the tables were accepted.
        Ok(table
            .extension
            .map_or(null(), |find| unsafe { find(table.plugin, abi::Str::new(name.as_bytes())) }))
    }
}
