//! The suite for devices, one module to a group of cases.

mod array;
mod concurrent;
mod errors;
mod lifecycle;
mod memory;
mod ops;
mod order;
mod reference;
mod rig;
mod samples;
mod transfer;

use crate::case::Process;
use crate::verdict::Verdict;
pub(crate) use rig::Rig;

pub(crate) struct DeviceCase {
    pub(crate) name: String,
    pub(crate) rule: &'static str,
    pub(crate) process: Process,
    pub(crate) body: Box<dyn Fn(&Rig) -> Verdict>,
}

#[derive(Default)]
struct Cases(Vec<DeviceCase>);

impl Cases {
    fn add(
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

pub(crate) fn all() -> Vec<DeviceCase> {
    let mut cases = Cases::default();
    let groups = [
        lifecycle::add,
        transfer::add,
        ops::add,
        order::add,
        errors::add,
        concurrent::add,
        memory::add,
    ];
    groups.iter().for_each(|add| add(&mut cases));
    cases.0
}
