//! Which function differentiates an op, and what it is given.

use crate::loops::Pullback;
use crate::node::{Kind, Node, Value};
use crate::{Graph, invalid, rules};
use arc_swap::ArcSwapOption;
use plugdock::{Code, OpRequest, Result, ops};
use smallvec::SmallVec;
use std::collections::BTreeMap;
use std::sync::Arc;

type Gradients = Vec<Option<Value>>;
type Function = dyn Fn(&Backward) -> Result<Gradients> + Send + Sync;

/// A snapshot, since a fork can leave a lock taken.
static REGISTERED: ArcSwapOption<BTreeMap<String, Arc<Function>>> = ArcSwapOption::const_empty();

/// Sets the gradient of a plugin's own op, for all tapes and graphs of this process.
///
/// `function` adds ordinary ops to [`Backward::graph`], and gives a gradient or `None` for each input. For a complex
/// input that is the conjugate of the derivative, times the output's gradient.
pub fn register_gradient(
    op: &str,
    function: impl Fn(&Backward) -> Result<Vec<Option<Value>>> + Send + Sync + 'static,
) -> Result<()> {
    if !op.contains('.') {
        return Err(invalid(format!("{op:?} is not a plugin's own op, whose name has a dot")));
    }
    let function: Arc<Function> = Arc::new(function);
    REGISTERED.rcu(|all| {
        let mut all = all.as_deref().cloned().unwrap_or_default();
        all.insert(op.into(), function.clone());
        Some(Arc::new(all))
    });
    Ok(())
}

/// One op that is being differentiated.
#[derive(Debug)]
pub struct Backward {
    graph: Graph,
    request: OpRequest,
    inputs: SmallVec<[Value; 2]>,
    outputs: SmallVec<[Value; 2]>,
    gradients: Gradients,
    wanted: SmallVec<[bool; 8]>,
}

impl Backward {
    /// Where to add the ops. They sit on the op's device, if it has one.
    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// The op's name and attributes.
    pub fn request(&self) -> &OpRequest {
        &self.request
    }

    /// The op's inputs.
    pub fn inputs(&self) -> &[Value] {
        &self.inputs
    }

    /// The op's outputs.
    pub fn outputs(&self) -> &[Value] {
        &self.outputs
    }

    /// The gradient of each output. At least one has one.
    pub fn gradients(&self) -> &[Option<Value>] {
        &self.gradients
    }

    /// Whether the gradient of this input will be used.
    pub fn wants(&self, input: usize) -> bool {
        self.wanted.get(input) == Some(&true)
    }

    /// The wanted gradients of a node's inputs, from those of its outputs.
    pub(crate) fn through(
        node: &Arc<Node>,
        graph: Graph,
        gradients: Gradients,
        wanted: SmallVec<[bool; 8]>,
    ) -> Result<Gradients> {
        let request = match &node.kind {
            Kind::Copy => return Ok(gradients),
            Kind::Source | Kind::Beside(_) => return Ok(Vec::new()),
            Kind::Op(op, _) => ops::complete(op.request())?,
            Kind::Loop(_) | Kind::Pullback(_) => OpRequest::new("", []),
        };
        let this = Self {
            graph,
            request,
            inputs: node.inputs.clone(),
            outputs: node.values().collect(),
            gradients,
            wanted,
        };
        let name = this.request.name();
        if !matches!(node.kind, Kind::Op(..)) {
            return Pullback::add(node, &this);
        }
        let found = rules::standard(&this).unwrap_or_else(|| {
            let function = REGISTERED.load().as_ref().and_then(|all| all.get(name).cloned());
            function
                .ok_or_else(|| Code::Unimplemented.because("no gradient is registered for it"))?(
                &this,
            )
        });
        found.and_then(|found| this.checked(found)).map_err(|error| {
            error.context(format_args!("cannot differentiate {}", name.escape_debug()))
        })
    }

    fn checked(&self, mut found: Gradients) -> Result<Gradients> {
        if found.len() != self.inputs.len() {
            return Err(invalid(format!(
                "it has {} inputs, but got {} gradients",
                self.inputs.len(),
                found.len()
            )));
        }
        self.graph.check_usable(found.iter().flatten())?;
        for (index, (input, gradient)) in self.inputs.iter().zip(&mut found).enumerate() {
            gradient.take_if(|_| !self.wants(index));
            if let Some(wrong) =
                gradient.as_ref().filter(|gradient| gradient.spec() != input.spec())
            {
                return Err(invalid(format!(
                    "the gradient of input {index} must be {}, not {}",
                    input.spec(),
                    wrong.spec()
                )));
            }
        }
        Ok(found)
    }
}
