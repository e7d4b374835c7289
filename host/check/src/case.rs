//! One rule, and the code that tests it.

use crate::lab::Lab;
use crate::verdict::Verdict;
use plugdock::Capabilities;

pub(crate) struct Case {
    pub(crate) name: String,
    pub(crate) rule: String,
    /// It is skipped unless all of these are declared.
    pub(crate) needs: Capabilities,
    pub(crate) process: Process,
    pub(crate) body: Box<dyn Fn(&Lab) -> Verdict>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Process {
    Any,
    /// It measures the process, which other tests would disturb.
    Own,
    /// It also ends the process with `exit`, so that the library's destructors run.
    Exits,
}

#[derive(Default)]
pub(crate) struct Cases(pub(crate) Vec<Case>);

impl Cases {
    pub(crate) fn add(
        &mut self,
        name: impl Into<String>,
        needs: Capabilities,
        rule: impl Into<String>,
        body: impl Fn(&Lab) -> Verdict + 'static,
    ) -> &mut Case {
        let index = self.0.len();
        self.0.push(Case {
            name: name.into(),
            rule: rule.into(),
            needs,
            process: Process::Any,
            body: Box::new(body),
        });
        &mut self.0[index]
    }
}
