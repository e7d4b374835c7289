//! One rule for devices, and the code that tests it.

use super::rig::Rig;
use crate::child::Process;
use crate::verdict::Verdict;

pub(crate) struct DeviceCase {
    pub(crate) name: String,
    pub(crate) rule: &'static str,
    pub(crate) process: Process,
    pub(crate) body: Box<dyn Fn(&Rig) -> Verdict>,
}

#[derive(Default)]
pub(crate) struct Cases(pub(super) Vec<DeviceCase>);

impl Cases {
    pub(crate) fn add(
        &mut self,
        name: impl Into<String>,
        rule: &'static str,
        body: impl Fn(&Rig) -> Verdict + 'static,
    ) -> &mut DeviceCase {
        let index = self.0.len();
        self.0.push(DeviceCase {
            name: name.into(),
            rule,
            process: Process::Any,
            body: Box::new(body),
        });
        &mut self.0[index]
    }
}
