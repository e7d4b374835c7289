//! While loops, and their gradients.

use crate::backward::{between, propagate};
use crate::node::{Kind, Node, Value, ancestors, specs};
use crate::plan::evaluate;
use crate::{Backward, Graph, Plan, Tape, invalid};
use plugdock::eager::AnyTensor;
use plugdock::sdk::Call;
use plugdock::{DType, Host, Result, TensorSpec};
use rustc_hash::FxHashSet;
use std::sync::Arc;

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

    /// So that an op without a gradient is reported now, and not by a run.
    fn check_differentiable(&self, backward: &Backward) -> Result<()> {
        let (graph, inside) =
            (&self.body_graph, |value: &Value| value.node.graph == self.body_graph.id());
        let mut seeded: Vec<_> = backward.gradients().iter().map(Option::is_some).collect();
        let mut wanted: Vec<_> =
            (0..self.body_inputs.len()).map(|index| backward.wants(index)).collect();
        // Both spread from one variable to another, with each iteration.
        loop {
            let (before, xs) =
                ((seeded.clone(), wanted.clone()), chosen(&self.body_inputs, &wanted));
            let mut found =
                propagate(graph, &chosen(&self.body_results, &seeded), &xs, None, inside)?
                    .into_iter();
            let (_, dependent) = between(&refs(&self.body_results), &xs, inside);
            for (index, result) in self.body_results.iter().enumerate() {
                seeded[index] |= wanted[index] && found.next().flatten().is_some();
                wanted[index] |= dependent.contains(&result.key());
            }
            if before.0 == seeded && before.1 == wanted {
                return Ok(());
            }
        }
    }
}

fn chosen<'a>(values: &'a [Value], choices: &[bool]) -> Vec<&'a Value> {
    values
        .iter()
        .zip(choices)
        .filter(|(_, is_chosen)| **is_chosen)
        .map(|(value, _)| value)
        .collect()
}

/// The gradient of a node whose ops are known only when it runs: a loop, or such a gradient. It runs that node
/// again, on a tape. Its own node's inputs are that node's, then the gradients of the outputs that have one.
pub(crate) struct Pullback {
    of: Arc<Node>,
    seeded: Vec<usize>,
    wanted: Vec<usize>,
}

impl Pullback {
    pub(crate) fn add(node: &Arc<Node>, backward: &Backward) -> Result<Vec<Option<Value>>> {
        if let Kind::Loop(repeated) = &node.kind {
            repeated.check_differentiable(backward)?;
        }
        let (seeds, count) = (backward.gradients(), node.inputs.len());
        let seeded = (0..seeds.len()).filter(|index| seeds[*index].is_some()).collect();
        let wanted: Vec<_> = (0..count).filter(|index| backward.wants(*index)).collect();
        let outputs = specs(wanted.iter().map(|index| node.inputs[*index].spec()));
        let inputs: Vec<_> = node.inputs.iter().chain(seeds.iter().flatten()).collect();
        let kind = Kind::Pullback(Box::new(Self { of: node.clone(), seeded, wanted }));
        let added = backward.graph().push("Pullback", kind, &inputs, outputs)?;
        let mut values = added.values();
        Ok((0..count).map(|index| backward.wants(index).then(|| values.next()).flatten()).collect())
    }

    pub(crate) fn run(
        &self,
        host: &Host,
        call: &Call,
        inputs: &[&AnyTensor],
    ) -> Result<Vec<AnyTensor>> {
        let (inputs, seeds) = inputs.split_at(self.of.inputs.len());
        // One tensor may be given for several inputs, which have a gradient each.
        let inputs: Vec<_> = inputs.iter().map(|input| input.alias()).collect();
        let (tape, xs): (_, Vec<_>) =
            (Tape::new(), self.wanted.iter().map(|index| &inputs[*index]).collect());
        xs.iter().for_each(|x| tape.watch(x));
        let (recording, mut outputs) = (tape.record(), vec![None; self.of.output_count()]);
        evaluate(host, call, &self.of, &refs(&inputs), &mut outputs)?;
        drop(recording);
        let ys: Vec<_> = self.seeded.iter().filter_map(|index| outputs[*index].as_ref()).collect();
        let gradients = tape.gradient_with(call, &ys, &xs, Some(seeds))?;
        let zeros = |x: &AnyTensor| crate::rules::filled(x.spec(), 0.0).on(x.device()).run(&[]);
        gradients
            .into_iter()
            .zip(xs)
            .map(|(gradient, x)| gradient.map_or_else(|| zeros(x), Ok))
            .collect()
    }
}
