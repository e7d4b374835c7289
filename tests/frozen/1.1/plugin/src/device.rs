use plugdock_sdk::*;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const OPS: [&str; 2] = ["Add", "Neg"];

/// Each tensor's storage is a tensor of the CPU.
struct Chip {
    context: Context,
    inner: Box<dyn Device>,
    nodes: AtomicU64,
}

pub(crate) fn create(call: &Call, context: Context) -> Result<Box<dyn Device>> {
    Ok(Box::new(Chip { inner: context.device(call, "cpu:0")?, context, nodes: 0.into() }))
}

fn wrap(context: &Context, inner: Tensor) -> Result<Tensor> {
    context.new_tensor(inner.clone().spec(), inner)
}

fn check(request: &OpRequest) -> Result<()> {
    match request.dtypes() {
        [DType::F32, ..] if OPS.contains(&request.name()) => Ok(()),
        _ => Err(Code::Unimplemented.into()),
    }
}

impl Chip {
    fn kernel(&self, inner: Box<dyn Op>) -> Result<Box<dyn Op>> {
        Ok(Box::new(Kernel { context: self.context.clone(), inner }))
    }
}

impl Device for Chip {
    fn allocate(&self, call: &Call, spec: TensorSpec) -> Result<Tensor> {
        self.context.new_tensor(spec, self.inner.allocate(call, spec)?)
    }

    fn copy_from_host(&self, call: &Call, mut to: TensorMut, at: usize, from: &[u8]) -> Result<()> {
        self.inner.copy_from_host(call, to.storage_mut::<Tensor>()?.to_mut()?, at, from)
    }

    fn copy_to_host(&self, call: &Call, from: &Tensor, at: usize, to: &mut [u8]) -> Result<()> {
        self.inner.copy_to_host(call, from.storage()?, at, to)
    }

    fn list_ops(&self, _: &Call, ops: &mut OpList) -> Result<()> {
        OPS.into_iter().try_for_each(|name| ops(name, &[DType::F32]))
    }

    fn prepare(&self, call: &Call, request: &OpRequest) -> Result<Box<dyn Op>> {
        check(request)?;
        self.kernel(self.inner.prepare(call, request)?)
    }

    fn prepare_subgraph(&self, call: &Call, mut subgraph: Subgraph) -> Result<Box<dyn Op>> {
        for node in &subgraph.nodes {
            check(&subgraph.ops[node.op()]).map_err(|error| error.context(node.name()))?;
            let shape = |value: usize| subgraph.values[value].spec().shape;
            let (output, input) = (shape(node.outputs().start), shape(node.inputs()[0]));
            let axes = layout::Axes::broadcasting(output, [input]);
            assert_eq!(axes.count(), output.iter().product());
        }
        self.nodes.fetch_add(subgraph.nodes.len() as u64, Relaxed);
        for constant in subgraph.values.iter_mut().filter_map(|value| value.constant.as_mut()) {
            *constant = constant.storage::<Tensor>()?.clone();
        }
        self.kernel(self.inner.prepare_subgraph(call, subgraph)?)
    }

    fn precision(&self, _: &Call) -> Result<Precision> {
        Ok(Precision::Tf32)
    }

    fn counters(&self, _: &Call, counters: &mut Counters) -> Result<()> {
        counters("nodes", self.nodes.load(Relaxed))
    }
}

struct Kernel {
    context: Context,
    inner: Box<dyn Op>,
}

impl Op for Kernel {
    fn execute(&self, call: &Call, inputs: &[Tensor], outputs: &mut Outputs) -> Result<()> {
        let inputs = inputs.iter().map(|input| input.storage::<Tensor>().cloned());
        let mut results = vec![None; outputs.specs().len()];
        let slots = &mut Outputs::new(outputs.specs(), &mut results);
        self.inner.execute(call, &inputs.collect::<Result<Vec<_>>>()?, slots)?;
        results.into_iter().flatten().try_for_each(|one| outputs.push(wrap(&self.context, one)?))
    }
}
