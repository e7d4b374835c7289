//! Finds an op without a gradient when a loop is differentiated, so that it is not left to a run.
//!
//! A value can pass to another variable with each iteration. So a loop and all the loops in it are taken as one graph
//! with cycles, in which each node is visited once.

use super::{Loop, refs};
use crate::node::{Key, Kind, Node, Value, ancestors, is_differentiable};
use crate::{Backward, Graph};
use plugdock::Result;
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Default)]
struct Flow<'a> {
    /// What each variable, and each output of an inner loop, can stand for.
    origins: FxHashMap<Key, Vec<&'a Value>>,
    /// The same, the other way.
    heirs: FxHashMap<Key, Vec<Key>>,
    users: FxHashMap<Key, Vec<&'a Node>>,
    /// The graph of each op, by its serial number.
    graphs: FxHashMap<u64, &'a Graph>,
}

pub(super) fn check_differentiable(repeated: &Loop, backward: &Backward) -> Result<()> {
    let (mut flow, inputs) = (Flow::default(), &repeated.body_inputs);
    flow.add(repeated);
    let wanted = (0..inputs.len()).filter(|index| backward.wants(*index));
    let dependent = flow.dependent_on(wanted.map(|index| inputs[index].key()).collect());
    let seeded = inputs.iter().zip(backward.gradients()).filter(|(_, seed)| seed.is_some());
    flow.go_back(seeded.map(|(variable, _)| variable).collect(), &dependent)
}

impl<'a> Flow<'a> {
    fn pass(&mut self, origin: &'a Value, heir: Key) {
        self.origins.entry(heir).or_default().push(origin);
        self.heirs.entry(origin.key()).or_default().push(heir);
    }

    fn add(&mut self, repeated: &'a Loop) {
        let (graph, results) = (&repeated.body_graph, &repeated.body_results);
        for (result, variable) in results.iter().zip(&repeated.body_inputs) {
            self.pass(result, variable.key());
        }
        for node in ancestors(&refs(results), |value| value.node.graph == graph.id()) {
            match &node.kind {
                Kind::Source | Kind::Beside(_) => {}
                Kind::Loop(inner) => {
                    for (index, variable) in
                        inner.body_inputs[..node.output_count()].iter().enumerate()
                    {
                        self.pass(&node.inputs[index], variable.key());
                        self.pass(variable, (node.serial, index));
                    }
                    self.add(inner);
                }
                Kind::Op(..) | Kind::Copy | Kind::Pullback(_) => {
                    self.graphs.insert(node.serial, graph);
                    for input in &node.inputs {
                        self.users.entry(input.key()).or_default().push(node);
                    }
                }
            }
        }
    }

    fn dependent_on(&self, mut open: Vec<Key>) -> FxHashSet<Key> {
        let (mut dependent, mut seen) = (FxHashSet::default(), FxHashSet::default());
        while let Some(key) = open.pop() {
            if !dependent.insert(key) {
                continue;
            }
            open.extend(self.heirs.get(&key).into_iter().flatten());
            for node in
                self.users.get(&key).into_iter().flatten().filter(|node| seen.insert(node.serial))
            {
                let outputs = (0..node.output_count())
                    .filter(|index| is_differentiable(node.spec(*index).dtype));
                open.extend(outputs.map(|index| (node.serial, index)));
            }
        }
        dependent
    }

    /// Differentiates each op that a gradient would reach, and throws the result away.
    fn go_back(mut self, mut open: Vec<&'a Value>, dependent: &FxHashSet<Key>) -> Result<()> {
        while let Some(value) = open.pop() {
            if !dependent.contains(&value.key()) {
                continue;
            }
            open.extend(self.origins.remove(&value.key()).into_iter().flatten());
            let node = &value.node;
            let Some(graph) = self.graphs.remove(&node.serial) else { continue };
            // Only a gradient's type and shape matter, so the value stands in for its own.
            let mut gradients = vec![None; node.output_count()];
            gradients[value.index] = Some(value.clone());
            let wanted = node.inputs.iter().map(|input| dependent.contains(&input.key())).collect();
            let found = Backward::through(node, graph.beside(node), gradients, wanted)
                .map_err(|error| node.blame(error))?;
            open.extend(
                node.inputs
                    .iter()
                    .zip(found)
                    .filter_map(|(input, gradient)| gradient.and(Some(input))),
            );
        }
        Ok(())
    }
}
