//! Nodes, which never change, and own their inputs.

use crate::loops::{Loop, Pullback};
use plugdock::eager::{AnyTensor, KeptOp};
use plugdock::{DType, Device, TensorSpec};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub(crate) type Values = SmallVec<[Value; 2]>;
pub(crate) type Specs = SmallVec<[(DType, SmallVec<[usize; 4]>); 1]>;
/// A node's serial number, and one of its outputs.
pub(crate) type Key = (u64, usize);

pub(crate) struct Node {
    /// Greater than those of its inputs.
    pub(crate) serial: u64,
    pub(crate) graph: u64,
    /// Empty on a tape.
    pub(crate) name: Box<str>,
    pub(crate) kind: Kind,
    pub(crate) device: Option<Device>,
    pub(crate) inputs: Values,
    pub(crate) outputs: Outputs,
}

pub(crate) enum Kind {
    /// A placeholder, or a constant.
    Source,
    /// With whether the caller declared its outputs, which are then checked.
    Op(KeptOp, bool),
    Copy,
    /// A constant on the device of its last input: what an op makes, or else its first input.
    Beside(Option<KeptOp>),
    Loop(Box<Loop>),
    Pullback(Box<Pullback>),
}

pub(crate) enum Outputs {
    Foreseen(Specs),
    /// Those of a constant, or of an op that a tape has seen run.
    Known(SmallVec<[AnyTensor; 1]>),
}

/// One output of a node of a [`Graph`](crate::Graph).
#[derive(Clone)]
pub struct Value {
    pub(crate) node: Arc<Node>,
    pub(crate) index: usize,
}

pub(crate) fn next_serial() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Relaxed)
}

pub(crate) fn specs<'a>(all: impl IntoIterator<Item = TensorSpec<'a>>) -> Outputs {
    Outputs::Foreseen(all.into_iter().map(|spec| (spec.dtype, spec.shape.into())).collect())
}

pub(crate) fn is_differentiable(dtype: DType) -> bool {
    dtype.is_float() || dtype == DType::COMPLEX64
}

/// The nodes behind `roots`, each after its inputs. `follows` is asked about each value on the way.
pub(crate) fn ancestors<'a>(
    roots: &[&'a Value],
    mut follows: impl FnMut(&'a Value) -> bool,
) -> Vec<&'a Arc<Node>> {
    let (mut open, mut seen, mut found) = (roots.to_vec(), FxHashSet::default(), Vec::new());
    while let Some(value) = open.pop() {
        if follows(value) && seen.insert(value.node.serial) {
            found.push(&value.node);
            open.extend(&value.node.inputs);
        }
    }
    found.sort_by_key(|node| node.serial);
    found
}

impl Node {
    pub(crate) fn output_count(&self) -> usize {
        match &self.outputs {
            Outputs::Foreseen(specs) => specs.len(),
            Outputs::Known(tensors) => tensors.len(),
        }
    }

    pub(crate) fn spec(&self, index: usize) -> TensorSpec<'_> {
        match &self.outputs {
            Outputs::Foreseen(specs) => TensorSpec::new(specs[index].0, &specs[index].1),
            Outputs::Known(tensors) => tensors[index].spec(),
        }
    }

    pub(crate) fn values(self: &Arc<Self>) -> impl Iterator<Item = Value> {
        (0..self.output_count()).map(|index| Value { node: self.clone(), index })
    }

    /// Says where an error happened.
    pub(crate) fn blame(&self, error: plugdock::Error) -> plugdock::Error {
        if self.name.is_empty() { error } else { error.context(format_args!("node {}", self.name)) }
    }
}

/// One node at a time, or a long chain would overflow the stack.
impl Drop for Node {
    fn drop(&mut self) {
        let mut open = std::mem::take(&mut self.inputs);
        // A loop holds some of its inputs a second time.
        self.kind = Kind::Source;
        while let Some(value) = open.pop() {
            if let Some(mut last) = Arc::into_inner(value.node) {
                open.append(&mut last.inputs);
            }
        }
    }
}

impl Value {
    /// Its type and shape.
    pub fn spec(&self) -> TensorSpec<'_> {
        self.node.spec(self.index)
    }

    /// Its node's name, with `:1` and so on for each output after the first.
    pub fn name(&self) -> String {
        match self.index {
            0 => self.node.name.to_string(),
            index => format!("{}:{index}", self.node.name),
        }
    }

    pub(crate) fn key(&self) -> Key {
        (self.node.serial, self.index)
    }

    pub(crate) fn known(&self) -> Option<&AnyTensor> {
        match &self.node.outputs {
            Outputs::Foreseen(_) => None,
            Outputs::Known(tensors) => Some(&tensors[self.index]),
        }
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.name(), self.spec())
    }
}
