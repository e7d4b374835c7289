//! What a filesystem and its open files share.

use crate::per_process::PerProcess;
use crate::session::Session;
use crate::settings::Settings;
use plugdock_sdk::*;
use std::sync::Arc;

pub(crate) struct Instance {
    pub(crate) settings: Settings,
    pub(crate) session: PerProcess<Arc<Session>>,
}

impl Instance {
    pub(crate) fn session(&self) -> Result<&Arc<Session>> {
        self.session.get(|| Session::new(&self.settings).map(Arc::new))
    }

    pub(crate) fn counters(&self) -> Vec<(&'static str, u64)> {
        self.session.existing().map_or(Vec::new(), |session| {
            [session.cache.counters().into(), session.counters.all()].concat()
        })
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        let counters: Vec<_> =
            self.counters().iter().map(|(name, value)| format!("{name}={value}")).collect();
        if !counters.is_empty() {
            self.settings.context.log(log::Level::Info, counters.join(" "));
        }
    }
}
