//! Building a graph.

use crate::names::{Names, join};
use crate::node::{Kind, Node, Outputs, Value, Values, next_serial, specs};
use crate::rules::filled;
use crate::{invalid, lock};
use plugdock::eager::{AnyTensor, Op, Tensor};
use plugdock::{Attribute, Code, Device, Host, Result, TensorSpec, ops};
use smallvec::{SmallVec, smallvec};
use std::sync::{Arc, Mutex};

/// Of loops in loops. Running and differentiating take a few stack frames for each.
const MAX_NESTING: usize = 32;

/// Placeholders, constants and ops, each checked as it is added. Nodes are never changed or removed.
///
/// A clone, and what [`scoped`](Self::scoped), [`named`](Self::named) and [`on`](Self::on) give, add to the same
/// graph. Any number of threads may.
#[derive(Clone)]
pub struct Graph {
    host: Host,
    /// The ids of the graphs whose loops it is in, and last its own.
    lineage: Arc<[u64]>,
    /// A tape's nodes have no names, and last only while they are used.
    names: Option<Arc<Mutex<Names>>>,
    scope: Arc<str>,
    name: Option<Arc<str>>,
    device: Option<Device>,
}

impl Graph {
    /// An empty graph, for the devices of `host`.
    pub fn new(host: &Host) -> Self {
        Self { names: Some(Arc::default()), ..Self::nameless(host, next_serial()) }
    }

    pub(crate) fn nameless(host: &Host, id: u64) -> Self {
        Self {
            host: host.clone(),
            lineage: [id].into(),
            names: None,
            scope: "".into(),
            name: None,
            device: None,
        }
    }

    /// The same graph, where the names of new nodes start with `scope/`. Scopes nest.
    pub fn scoped(&self, scope: &str) -> Self {
        Self { scope: join(&self.scope, scope).into(), name: None, ..self.clone() }
    }

    /// The same graph, for one node with this name in the scope. Any other is named after its op.
    pub fn named(&self, name: &str) -> Self {
        Self { name: Some(name.into()), ..self.clone() }
    }

    /// The same graph, where new nodes sit on `device`. Any other is placed as an eager op is, when it runs.
    pub fn on(&self, device: &Device) -> Self {
        Self { device: Some(device.clone()), ..self.clone() }
    }

    /// The host that it was made for.
    pub fn host(&self) -> &Host {
        &self.host
    }

    /// How many nodes it has, counting a loop as one.
    pub fn node_count(&self) -> usize {
        self.names.as_ref().map_or(0, |names| lock(names).nodes.len())
    }

    /// The value with this whole [name](Value::name).
    pub fn find(&self, name: &str) -> Result<Value> {
        let (node, index) = name.split_once(':').unwrap_or((name, "0"));
        let node = self.names.as_ref().and_then(|names| lock(names).nodes.get(node).cloned());
        let found = node.zip(index.parse().ok()).and_then(|(node, index)| node.values().nth(index));
        found.ok_or_else(|| Code::NotFound.because(format!("the graph has no value {name:?}")))
    }

    /// Whether new nodes may use `value`: it is of this graph, or of one whose loop this is in.
    #[doc(hidden)]
    pub fn can_use(&self, value: &Value) -> bool {
        self.lineage.contains(&value.node.graph)
    }

    /// A value that each run is fed.
    pub fn placeholder(&self, spec: TensorSpec) -> Result<Value> {
        check_spec(spec)?;
        self.push("Placeholder", Kind::Source, &[], specs([spec])).map(first)
    }

    /// A value that is always `tensor`.
    pub fn constant(&self, tensor: &AnyTensor) -> Result<Value> {
        let tensor = tensor.to(self.device.as_ref().unwrap_or(tensor.device()))?;
        self.push("Constant", Kind::Source, &[], Outputs::Known(smallvec![tensor])).map(first)
    }

    /// Adds a standard op, and gives its first output.
    pub fn add(&self, op: &Op, inputs: &[&Value]) -> Result<Value> {
        self.push_op(op, inputs, None).map(first)
    }

    /// Adds a standard op, and gives every output.
    pub fn add_all(&self, op: &Op, inputs: &[&Value]) -> Result<Vec<Value>> {
        Ok(self.push_op(op, inputs, None)?.values().collect())
    }

    /// Adds a plugin's own op, whose outputs the host cannot foresee. Each run checks them.
    pub fn add_declared(
        &self,
        op: &Op,
        inputs: &[&Value],
        outputs: &[TensorSpec],
    ) -> Result<Vec<Value>> {
        Ok(self.push_op(op, inputs, Some(outputs))?.values().collect())
    }

    fn push_op(
        &self,
        op: &Op,
        inputs: &[&Value],
        declared: Option<&[TensorSpec]>,
    ) -> Result<Arc<Node>> {
        let given: SmallVec<[_; 4]> = inputs.iter().map(|input| input.spec()).collect();
        let device = op.device().or(self.device.as_ref());
        let kept = op.keep(given.iter().map(|spec| spec.dtype), device);
        let outputs =
            ops::infer(kept.request(), &given).and_then(|inferred| match (inferred, declared) {
                (Some(inferred), None) => Ok(specs(inferred.iter().map(ops::Output::spec))),
                (None, Some(declared)) => declared
                    .iter()
                    .try_for_each(|spec| check_spec(*spec))
                    .map(|()| specs(declared.iter().copied())),
                (None, None) => {
                    Err(invalid("it is a plugin's own op, so its outputs must be declared"))
                }
                (Some(_), Some(_)) => Err(invalid("the outputs of a standard op are not declared")),
            });
        let name = op.name();
        let outputs = outputs.map_err(|error| {
            error.context(format_args!("cannot add {}{inputs:?}", name.escape_debug()))
        })?;
        self.push_on(device, name, Kind::Op(kept, declared.is_some()), inputs, outputs)
    }

    pub(crate) fn push(
        &self,
        label: &str,
        kind: Kind,
        inputs: &[&Value],
        outputs: Outputs,
    ) -> Result<Arc<Node>> {
        self.push_on(self.device.as_ref(), label, kind, inputs, outputs)
    }

    fn push_on(
        &self,
        device: Option<&Device>,
        label: &str,
        kind: Kind,
        inputs: &[&Value],
        outputs: Outputs,
    ) -> Result<Arc<Node>> {
        self.check_usable(inputs.iter().copied())?;
        let inputs: Values = inputs.iter().map(|input| (*input).clone()).collect();
        let (graph, device) = (self.id(), device.cloned());
        let make = |name: String| {
            Arc::new(Node {
                serial: next_serial(),
                graph,
                name: name.into(),
                kind,
                device,
                inputs,
                outputs,
            })
        };
        let Some(names) = &self.names else { return Ok(make(String::new())) };
        let mut names = lock(names);
        // On a failure, what `make` holds is dropped after the lock, since that may call a plugin.
        let wanted = join(&self.scope, self.name.as_deref().unwrap_or(label));
        let name = names.free(wanted, self.name.is_some())?;
        let node = make(name);
        names.insert(node.clone());
        Ok(node)
    }

    pub(crate) fn check_usable<'a>(
        &self,
        values: impl IntoIterator<Item = &'a Value>,
    ) -> Result<()> {
        match values.into_iter().find(|value| !self.can_use(value)) {
            Some(stranger) => Err(invalid(format!(
                "{stranger:?} is of another graph, or from inside a loop, whose ops must be added to the graph that its function is given"
            ))),
            None => Ok(()),
        }
    }

    pub(crate) fn id(&self) -> u64 {
        self.lineage[self.lineage.len() - 1]
    }

    /// The same graph, for nodes that are thrown away.
    pub(crate) fn without_names(&self) -> Self {
        Self { names: None, ..self.clone() }
    }

    /// An empty graph for one part of a loop.
    pub(crate) fn inner(&self, part: &str) -> Result<Self> {
        if self.lineage.len() > MAX_NESTING {
            return Err(Code::ResourceExhausted
                .because(format!("loops are nested more than {MAX_NESTING} deep")));
        }
        let lineage = self.lineage.iter().copied().chain([next_serial()]).collect();
        Ok(Self {
            lineage,
            names: Some(Arc::default()),
            scope: part.into(),
            name: None,
            ..self.clone()
        })
    }

    /// The same graph, for nodes that belong with `node`, in their names and their place.
    pub(crate) fn beside(&self, node: &Node) -> Self {
        let stem = node
            .name
            .rsplit('/')
            .next()
            .filter(|stem| self.names.is_some() && (1..=128).contains(&stem.len()));
        let scoped = stem.map_or_else(|| self.clone(), |stem| self.scoped(stem));
        Self { device: node.device.clone().or(scoped.device), ..scoped }
    }

    /// A tensor full of `value`. Unless this graph has a device, it is made where `near` turns out to be.
    pub(crate) fn fill(
        &self,
        spec: TensorSpec,
        value: impl Into<Attribute>,
        near: &Value,
    ) -> Result<Value> {
        let op = filled(spec, value);
        match self.device {
            Some(_) => self.add(&op, &[]),
            None => self
                .push(op.name(), Kind::Beside(Some(op.keep([], None))), &[near], specs([spec]))
                .map(first),
        }
    }

    /// The numbers from 0 up, in this shape, likewise.
    pub(crate) fn count(&self, shape: &[usize], near: &Value) -> Result<Value> {
        let (len, mut numbers) = (shape.iter().product(), Vec::new());
        numbers.try_reserve_exact(len).map_err(|_| {
            Code::ResourceExhausted.because(format!("there is no room to count to {len}"))
        })?;
        numbers.extend(0..len as i64);
        let device = self.device.clone().map_or_else(|| self.host.current_device(), Ok)?;
        let numbers = self.constant(&*Tensor::new(&device, shape, &numbers)?)?;
        match self.device {
            Some(_) => Ok(numbers),
            None => self
                .push("Copy", Kind::Beside(None), &[&numbers, near], specs([numbers.spec()]))
                .map(first),
        }
    }

    /// Lets `build` add nodes under a new scope. They join the graph only if it succeeds.
    pub(crate) fn all_or_nothing<T>(
        &self,
        scope: &str,
        is_exact: bool,
        build: impl FnOnce(&Self) -> Result<T>,
    ) -> Result<T> {
        let Some(names) = &self.names else { return build(self) };
        let (scope, added) = (
            lock(names).reserve(join(&self.scope, scope), is_exact)?,
            Arc::<Mutex<Names>>::default(),
        );
        let draft =
            Self { names: Some(added.clone()), scope: (*scope).into(), name: None, ..self.clone() };
        let built = build(&draft).and_then(|built| {
            let added = std::mem::take(&mut *lock(&added));
            let merged = lock(names).merge(&added);
            merged.map(|()| built)
        });
        built.inspect_err(|_| lock(names).release(&scope))
    }
}

/// Whether there can be such a tensor.
fn check_spec(spec: TensorSpec) -> Result<()> {
    let inferred = ops::infer(filled(spec, 0).keep([], None).request(), &[]);
    inferred.map(drop).map_err(|error| error.context(format_args!("no tensor can be {spec}")))
}

pub(crate) fn first(node: Arc<Node>) -> Value {
    Value { node, index: 0 }
}

impl std::fmt::Debug for Graph {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Graph({} nodes)", self.node_count())
    }
}
