//! Nodes that ONNX Runtime has handed over as one, and their plans for the shapes that they have met lately.

use crate::lower;
use crate::model::{Model, ValueId};
use crate::plan::{Input, Plan};
use crate::target::Target;
use crate::trace::{Derived, Trace};
use plugdock::eager::AnyTensor;
use plugdock::{Code, Result};
use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// A plan holds the constants that depend on its shapes, such as masks.
const MOST_PLANS: usize = 8;

pub(crate) struct Part {
    target: Arc<Target>,
    model: Model,
    /// In the order in which ONNX Runtime passes them. An input that no node reads has no value.
    pub(crate) inputs: Vec<Option<ValueId>>,
    outputs: Vec<ValueId>,
    derived: Derived,
    /// The newest first.
    plans: Mutex<VecDeque<Arc<Plan>>>,
}

impl Part {
    pub(crate) fn new(
        target: Arc<Target>,
        model: Model,
        inputs: Vec<Option<ValueId>>,
        outputs: Vec<ValueId>,
    ) -> Self {
        Self {
            target,
            model,
            inputs,
            outputs,
            derived: Derived::default(),
            plans: Mutex::default(),
        }
    }

    fn plans(&self) -> MutexGuard<'_, VecDeque<Arc<Plan>>> {
        self.plans.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives `deliver` each output with its position.
    pub(crate) fn run(
        &self,
        inputs: &[Input],
        mut deliver: impl FnMut(usize, &AnyTensor) -> Result<()>,
    ) -> Result<()> {
        let known = self.plans().iter().find(|plan| plan.suits(inputs)).cloned();
        let plan = known.map_or_else(|| self.plan(inputs), Ok)?;
        let outcome = plan.run(inputs, self.target.era.load(Relaxed)).and_then(|outputs| {
            outputs.iter().enumerate().try_for_each(|(index, output)| {
                // A device that works asynchronously reports its errors only now.
                deliver(index, output).map_err(|error| {
                    error.context(format_args!("at or before the node {}", plan.maker_of(index)))
                })
            })
        });
        outcome.inspect_err(|error| {
            if !matches!(error.code(), Code::InvalidArgument | Code::OutOfRange) {
                self.target.era.fetch_add(1, Relaxed);
            }
        })
    }

    fn plan(&self, inputs: &[Input]) -> Result<Arc<Plan>> {
        let trace = Trace::new(&self.target, &self.derived, inputs);
        let constants = self.model.values.iter().map(|value| value.content.clone());
        let mut terms =
            Vec::from_iter(constants.map(|content| content.map(|content| trace.known(content))));
        for (index, value) in self.inputs.iter().enumerate() {
            value.inspect(|value| _ = terms[*value].get_or_insert(trace.input(index)));
        }
        let undefined = || Code::Internal.because("a value is read before it is made");
        for (position, node) in self.model.nodes.iter().enumerate() {
            trace.enter(node.name.clone());
            let operands = node
                .inputs
                .iter()
                .map(|input| input.map(|input| terms[input].ok_or_else(undefined)).transpose());
            let lowered = operands.collect::<Result<_>>().and_then(|operands| {
                trace.once_if_lasting(position, operands, |operands| {
                    lower::node(&trace, &self.model, node, operands)
                })
            });
            let results = lowered.map_err(|error| {
                error.context(format_args!("the node {} ({})", node.name, node.op))
            })?;
            for (output, result) in node.outputs.iter().zip(results) {
                output.inspect(|output| terms[*output] = Some(result));
            }
        }
        let outputs = self
            .outputs
            .iter()
            .map(|output| terms[*output].map(|term| term.slot).ok_or_else(undefined));
        let outputs = outputs.collect::<Result<_>>()?;
        let plan = Arc::new(trace.to_plan(outputs));
        let mut plans = self.plans();
        plans.truncate(MOST_PLANS - 1);
        plans.push_front(plan.clone());
        Ok(plan)
    }
}
