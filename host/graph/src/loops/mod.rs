//! While loops.

mod flow;
mod pullback;

pub(crate) use pullback::Pullback;

use crate::node::{Kind, Value, ancestors, specs};
use crate::{Graph, Plan, invalid};
use plugdock::eager::AnyTensor;
use plugdock::sdk::Call;
use plugdock::{DType, Result, TensorSpec};
use rustc_hash::FxHashSet;

/// Its node's inputs are the variables, then what the condition and the body use of the graphs around them.
pub(crate) struct Loop {
    condition: Plan,
    body: Plan,
    limit: Option<u64>,
    body_graph: Graph,
    /// What the body calls each input of the node, and what it gives.
    body_inputs: Vec<Value>,
    body_results: Vec<Value>,
}

fn refs<T>(all: &[T]) -> Vec<&T> {
    all.iter().collect()
}

impl Graph {
    /// Adds a loop over variables that start as `initial`, and gives their last values.
    ///
    /// `condition` and `body` are called once, each with a graph of its own and the variables in it. They may use the
    /// values of this graph too. The loop ends when the condition is false, or after `limit` iterations.
    pub fn while_loop(
        &self,
        initial: &[&Value],
        condition: impl FnOnce(&Self, &[Value]) -> Result<Value>,
        body: impl FnOnce(&Self, &[Value]) -> Result<Vec<Value>>,
        limit: Option<u64>,
    ) -> Result<Vec<Value>> {
        let part = |name: &str| {
            let graph = self.inner(name)?;
            let variables = initial.iter().enumerate().map(|(index, value)| {
                graph.named(&format!("variable_{index}")).placeholder(value.spec())
            });
            let variables = variables.collect::<Result<Vec<_>>>()?;
            Ok::<_, plugdock::Error>((graph, variables))
        };
        let ((test_graph, mut test_inputs), (body_graph, mut body_inputs)) =
            (part("condition")?, part("body")?);
        let test = condition(&test_graph, &test_inputs)?;
        if test.spec() != TensorSpec::new(DType::BOOL, &[]) {
            return Err(invalid(format!(
                "a loop's condition must be a scalar bool, not {}",
                test.spec()
            )));
        }
        let body_results = body(&body_graph, &body_inputs)?;
        check_unchanged(initial, &body_results)?;
        test_graph.check_usable([&test]).and(body_graph.check_usable(&body_results))?;

        let (mut captured, mut seen) = (Vec::new(), FxHashSet::default());
        ancestors(&body_results.iter().chain([&test]).collect::<Vec<_>>(), |value| {
            let is_outside = self.can_use(value);
            captured.extend((is_outside && seen.insert(value.key())).then(|| value.clone()));
            !is_outside
        });
        test_inputs.extend(captured.iter().cloned());
        body_inputs.extend(captured.iter().cloned());
        let condition = test_graph.prepare(&refs(&test_inputs), &[&test])?;
        let body = body_graph.prepare(&refs(&body_inputs), &refs(&body_results))?;
        // Its list of names would keep the nodes that nothing uses.
        let body_graph = body_graph.without_names();
        let kind = Kind::Loop(Box::new(Loop {
            condition,
            body,
            limit,
            body_graph,
            body_inputs,
            body_results,
        }));
        let inputs: Vec<_> = initial.iter().copied().chain(&captured).collect();
        Ok(self
            .push("While", kind, &inputs, specs(initial.iter().map(|value| value.spec())))?
            .values()
            .collect())
    }
}

fn check_unchanged(initial: &[&Value], next: &[Value]) -> Result<()> {
    if next.len() != initial.len() {
        return Err(invalid(format!(
            "a loop has {} variables, but its body gives {}",
            initial.len(),
            next.len()
        )));
    }
    match initial
        .iter()
        .zip(next)
        .enumerate()
        .find(|(_, (before, after))| before.spec() != after.spec())
    {
        Some((index, (before, after))) => Err(invalid(format!(
            "a loop's body changes variable {index} from {} to {}",
            before.spec(),
            after.spec()
        ))),
        None => Ok(()),
    }
}

impl Loop {
    pub(crate) fn run(&self, call: &Call, inputs: &[&AnyTensor]) -> Result<Vec<AnyTensor>> {
        let (initial, captured) = inputs.split_at(self.body_results.len());
        let slots = |variables: Vec<AnyTensor>| {
            variables.into_iter().chain(captured.iter().copied().cloned()).map(Some).collect()
        };
        let (mut variables, mut count): (Vec<_>, u64) =
            (initial.iter().copied().cloned().collect(), 0);
        while self.limit != Some(count)
            && self.condition.execute(call, slots(variables.clone()))?[0].to_bytes()? != [0]
        {
            // Its plans may have no node to stop at.
            call.check()?;
            variables = self.body.execute(call, slots(variables))?;
            count += 1;
        }
        Ok(variables)
    }
}
