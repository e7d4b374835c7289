//! A tape turns eager ops into a graph whose values are all known.

use crate::backward::propagate;
use crate::graph::first;
use crate::node::{Kind, Node, Outputs, Value, is_differentiable, next_serial};
use crate::{Graph, lock};
use plugdock::Result;
use plugdock::eager::{AnyTensor, Op, Recorder, Scope, TensorId};
use plugdock::sdk::Call;
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::{Arc, Mutex};

/// Records the eager ops that depend on the tensors it watches, to differentiate them.
///
/// It keeps their inputs and outputs until it is dropped, and can be asked any number of times. A gradient is
/// computed by eager ops too, so a tape that is recording meanwhile can differentiate it in turn.
#[derive(Clone)]
pub struct Tape(Arc<Record>);

struct Record {
    id: u64,
    /// Each value holds its tensor, which keeps the id from being used again.
    values: Mutex<FxHashMap<TensorId, Value>>,
}

impl Tape {
    /// An empty tape.
    pub fn new() -> Self {
        Self(Arc::new(Record { id: next_serial(), values: Mutex::default() }))
    }

    /// Records this thread's ops until the scope is dropped.
    pub fn record(&self) -> Scope {
        Scope::recording(self.0.clone())
    }

    /// From now on, ops that use `tensor` are recorded.
    pub fn watch(&self, tensor: &AnyTensor) {
        lock(&self.0.values).entry(tensor.id()).or_insert_with(|| self.0.source(tensor));
    }

    /// The gradient of the sum of `y` with respect to each of `xs`. That is `None` for an integer, and where the tape
    /// has not seen `y` depend on it.
    pub fn gradient(&self, y: &AnyTensor, xs: &[&AnyTensor]) -> Result<Vec<Option<AnyTensor>>> {
        self.gradient_with(&Call::new(), &[y], xs, None)
    }

    /// As [`Tape::gradient`], for the sum of several, and until `call` is cancelled. `seeds` has the gradient of each
    /// `y`, which is otherwise ones.
    pub fn gradient_with(
        &self,
        call: &Call,
        ys: &[&AnyTensor],
        xs: &[&AnyTensor],
        seeds: Option<&[&AnyTensor]>,
    ) -> Result<Vec<Option<AnyTensor>>> {
        let Some(any) = xs.first() else { return Ok(Vec::new()) };
        let graph = Graph::nameless(any.device().host(), self.0.id);
        let values = [ys, xs, seeds.unwrap_or_default()].map(|tensors| {
            let values = lock(&self.0.values);
            tensors.iter().map(|tensor| self.0.value(&values, tensor)).collect::<Vec<_>>()
        });
        let [ys, xs, given] = values.each_ref().map(|values| values.iter().collect::<Vec<_>>());
        let gradients = propagate(&graph, &ys, &xs, seeds.map(|_| &*given))?;
        let plan = graph.prepare(&[], &gradients.iter().flatten().collect::<Vec<_>>())?;
        // A later tape must not take two gradients, or a gradient and a seed, for one tensor.
        let mut seen: FxHashSet<_> =
            seeds.unwrap_or_default().iter().map(|seed| seed.id()).collect();
        let results = plan.run_with(call, &[])?;
        let mut results = results
            .iter()
            .map(|result| if seen.insert(result.id()) { result.clone() } else { result.alias() });
        Ok(gradients
            .iter()
            .map(|gradient| gradient.as_ref().and_then(|_| results.next()))
            .collect())
    }
}

impl Record {
    fn node(&self, kind: Kind, inputs: crate::node::Values, outputs: &[AnyTensor]) -> Arc<Node> {
        let (device, outputs) =
            (outputs.first().map(|output| output.device().clone()), Outputs::Known(outputs.into()));
        Arc::new(Node {
            serial: next_serial(),
            graph: self.id,
            name: Box::default(),
            kind,
            device,
            inputs,
            outputs,
        })
    }

    fn source(&self, tensor: &AnyTensor) -> Value {
        first(self.node(Kind::Source, Default::default(), std::slice::from_ref(tensor)))
    }

    fn value(&self, values: &FxHashMap<TensorId, Value>, tensor: &AnyTensor) -> Value {
        values.get(&tensor.id()).cloned().unwrap_or_else(|| self.source(tensor))
    }

    fn add(&self, kind: impl FnOnce() -> Kind, inputs: &[&AnyTensor], outputs: &[AnyTensor]) {
        let mut values = lock(&self.values);
        let is_watched = |input: &&AnyTensor| {
            is_differentiable(input.dtype()) && values.contains_key(&input.id())
        };
        if inputs.iter().any(is_watched)
            && outputs.iter().any(|output| is_differentiable(output.dtype()))
        {
            let inputs = inputs.iter().map(|input| self.value(&values, input)).collect();
            let node = self.node(kind(), inputs, outputs);
            values.extend(outputs.iter().map(AnyTensor::id).zip(node.values()));
        }
    }
}

impl Recorder for Record {
    fn ran(&self, op: &Op, inputs: &[&AnyTensor], outputs: &[AnyTensor]) {
        self.add(
            || Kind::Op(op.keep(inputs.iter().map(|input| input.dtype()), None), false),
            inputs,
            outputs,
        );
    }

    fn copied(&self, source: &AnyTensor, copy: &AnyTensor) {
        self.add(|| Kind::Copy, &[source], std::slice::from_ref(copy));
    }
}

impl Default for Tape {
    fn default() -> Self {
        Self::new()
    }
}

impl std::fmt::Debug for Tape {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let len = lock(&self.0.values).len();
        write!(f, "Tape({len} tensors)")
    }
}
