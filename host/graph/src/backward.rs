//! The backward pass, for graphs and tapes alike.

use crate::graph::first;
use crate::node::{Key, Kind, Node, Value, ancestors, is_differentiable, specs};
use crate::{Backward, Graph, invalid};
use plugdock::Result;
use plugdock::eager::Op;
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

impl Graph {
    /// Adds nodes for the gradient of the sum of `ys` with respect to each of `xs`. That is `None` for an integer, and
    /// where no `y` depends on it.
    ///
    /// `seeds` has the gradient of each `y`, which is otherwise ones. The nodes are under the scope `prefix`, which
    /// must be new, or else under `gradients`, `gradients_1` and so on. A failed call adds nothing.
    pub fn add_gradients(
        &self,
        ys: &[&Value],
        xs: &[&Value],
        seeds: Option<&[&Value]>,
        prefix: Option<&str>,
    ) -> Result<Vec<Option<Value>>> {
        self.check_usable(ys.iter().chain(xs).chain(seeds.unwrap_or_default()).copied())?;
        self.all_or_nothing(prefix.unwrap_or("gradients"), prefix.is_some(), |graph| {
            propagate(graph, ys, xs, seeds)
        })
    }
}

/// The nodes that lead from `xs` to `ys`, in order, and the values that have a gradient on the way.
fn between<'a>(ys: &[&'a Value], xs: &[&Value]) -> (Vec<&'a Arc<Node>>, FxHashSet<Key>) {
    let mut dependent: FxHashSet<Key> =
        xs.iter().filter(|x| is_differentiable(x.spec().dtype)).map(|x| x.key()).collect();
    let earliest = dependent.iter().map(|(serial, _)| *serial).min().unwrap_or(u64::MAX);
    let mut nodes = ancestors(ys, |value| value.node.serial > earliest);
    nodes.retain(|node| {
        let depends = !matches!(node.kind, Kind::Beside(_))
            && node.inputs.iter().any(|input| dependent.contains(&input.key()));
        let outputs = (0..node.output_count())
            .filter(|index| depends && is_differentiable(node.spec(*index).dtype));
        dependent.extend(outputs.map(|index| (node.serial, index)));
        depends
    });
    (nodes, dependent)
}

pub(crate) fn propagate(
    graph: &Graph,
    ys: &[&Value],
    xs: &[&Value],
    seeds: Option<&[&Value]>,
) -> Result<Vec<Option<Value>>> {
    check_seeds(ys, seeds)?;
    let (nodes, dependent) = between(ys, xs);
    let mut sums = FxHashMap::default();
    for (index, y) in ys.iter().enumerate().filter(|(_, y)| dependent.contains(&y.key())) {
        let seed = match seeds {
            Some(seeds) => seeds[index].clone(),
            None => graph.beside(&y.node).fill(y.spec(), 1.0, y)?,
        };
        accumulate(graph, &mut sums, y, seed)?;
    }
    for node in nodes.into_iter().rev() {
        let gradients: Vec<_> = (0..node.output_count())
            .map(|index| sums.get(&(node.serial, index)).cloned())
            .collect();
        if gradients.iter().all(Option::is_none) {
            continue;
        }
        let wanted = node.inputs.iter().map(|input| dependent.contains(&input.key())).collect();
        let found = Backward::through(node, graph.beside(node), gradients, wanted)
            .map_err(|error| node.blame(error))?;
        for (input, gradient) in node.inputs.iter().zip(found) {
            gradient.map_or(Ok(()), |gradient| accumulate(graph, &mut sums, input, gradient))?;
        }
    }
    Ok(xs.iter().map(|x| sums.get(&x.key()).cloned()).collect())
}

fn check_seeds(ys: &[&Value], seeds: Option<&[&Value]>) -> Result<()> {
    let Some(seeds) = seeds else { return Ok(()) };
    if seeds.len() != ys.len() {
        return Err(invalid(format!("there are {} ys, but {} seeds", ys.len(), seeds.len())));
    }
    match ys.iter().zip(seeds).enumerate().find(|(_, (y, seed))| y.spec() != seed.spec()) {
        Some((index, (y, seed))) => {
            Err(invalid(format!("seed {index} must be {}, not {}", y.spec(), seed.spec())))
        }
        None => Ok(()),
    }
}

/// A value's gradient is summed where the value is.
fn accumulate(
    graph: &Graph,
    sums: &mut FxHashMap<Key, Value>,
    of: &Value,
    mut part: Value,
) -> Result<()> {
    if of.node.device.is_some() && of.node.device != part.node.device {
        part = first(graph.beside(&of.node).push(
            "Copy",
            Kind::Copy,
            &[&part],
            specs([part.spec()]),
        )?);
    }
    if let Some(earlier) = sums.get(&of.key()) {
        part = graph.beside(&of.node).add(&Op::new("Add"), &[earlier, &part])?;
    }
    sums.insert(of.key(), part);
    Ok(())
}
