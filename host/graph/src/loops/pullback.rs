//! A loop's gradient.

use super::{flow, refs};
use crate::node::{Kind, Node, Value, specs};
use crate::plan::evaluate;
use crate::{Backward, Tape};
use plugdock::eager::AnyTensor;
use plugdock::sdk::Call;
use plugdock::{Host, Result};
use std::sync::Arc;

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
            flow::check_differentiable(repeated, backward)?;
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
