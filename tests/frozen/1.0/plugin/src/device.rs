use plugdock_sdk::*;

const OPS: [&str; 3] = ["Add", "Neg", "Softmax"];

/// Each tensor's storage is a tensor of the device that it wraps.
struct Chip {
    context: Context,
    inner: Box<dyn Device>,
}

pub(crate) fn create(call: &Call, context: Context) -> Result<Box<dyn Device>> {
    let inner = context.device(call, context.string("device").unwrap_or_default())?;
    Ok(Box::new(Chip { context, inner }))
}

fn wrap(context: &Context, inner: Tensor) -> Result<Tensor> {
    let (dtype, shape) = (inner.dtype(), inner.shape().to_vec());
    context.new_tensor(TensorSpec::new(dtype, &shape), inner)
}

impl Device for Chip {
    fn allocate(&self, call: &Call, spec: TensorSpec) -> Result<Tensor> {
        wrap(&self.context, self.inner.allocate(call, spec)?)
    }

    fn copy_from_host(
        &self,
        call: &Call,
        mut tensor: TensorMut,
        offset: usize,
        bytes: &[u8],
    ) -> Result<()> {
        self.inner.copy_from_host(call, tensor.storage_mut::<Tensor>()?.to_mut()?, offset, bytes)
    }

    fn copy_to_host(
        &self,
        call: &Call,
        tensor: &Tensor,
        offset: usize,
        buffer: &mut [u8],
    ) -> Result<()> {
        self.inner.copy_to_host(call, tensor.storage()?, offset, buffer)
    }

    fn list_ops(&self, _: &Call, ops: &mut OpList) -> Result<()> {
        OPS.into_iter().chain(["frozen.Same"]).try_for_each(|name| ops(name, &[DType::F32]))
    }

    fn prepare(&self, call: &Call, request: &OpRequest) -> Result<Box<dyn Op>> {
        let inner = match (request.name(), request.dtypes()) {
            ("frozen.Same", [DType::F32]) => None,
            (name, [DType::F32, ..]) if OPS.contains(&name) => {
                Some(self.inner.prepare(call, request)?)
            }
            _ => return Err(Code::Unimplemented.into()),
        };
        Ok(Box::new(Kernel { context: self.context.clone(), inner }))
    }

    fn wait(&self, call: &Call, tensor: Option<&Tensor>) -> Result<()> {
        self.inner.wait(call, tensor.map(Tensor::storage).transpose()?)
    }

    fn memory_stats(&self, call: &Call) -> Result<MemoryStats> {
        let stats = self.inner.memory_stats(call)?;
        Ok(MemoryStats::new(stats.in_use, stats.peak).with_limit(stats.limit))
    }

    fn copy_from_device(&self, call: &Call, source: &Tensor) -> Result<Tensor> {
        wrap(&self.context, self.inner.copy_from_device(call, source)?)
    }

    fn allocate_staging(&self, call: &Call, len: usize) -> Result<Staging> {
        self.inner.allocate_staging(call, len)
    }

    fn adopt(&self, call: &Call, spec: TensorSpec, memory: HostMemory) -> Result<Tensor> {
        wrap(&self.context, self.inner.adopt(call, spec, memory)?)
    }

    fn lend(&self, call: &Call, tensor: &Tensor) -> Result<HostMemory> {
        self.inner.lend(call, tensor.storage()?)
    }

    fn pack(&self, call: &Call, parts: &[Tensor]) -> Result<Tensor> {
        let [part] = parts else {
            return Err(Code::InvalidArgument.because("it wraps one device"));
        };
        self.copy_from_device(call, part)
    }

    fn shall_pin(&self, _: &Call, op: &str) -> Result<bool> {
        Ok(op == "frozen.Same")
    }

    fn summarize(&self, _: &Call, tensor: &Tensor) -> Result<String> {
        Ok(format!("{} frozen bytes", tensor.byte_len()))
    }

    fn counters(&self, _: &Call, counters: &mut Counters) -> Result<()> {
        counters("ordinal", self.context.ordinal() as u64)
    }
}

struct Kernel {
    context: Context,
    inner: Option<Box<dyn Op>>,
}

impl Op for Kernel {
    fn execute(&self, call: &Call, inputs: &[Tensor], outputs: &mut Outputs) -> Result<()> {
        let inputs = inputs.iter().map(|input| input.storage::<Tensor>().cloned());
        let (inputs, mut results) = (inputs.collect::<Result<Vec<_>>>()?, [None]);
        match &self.inner {
            Some(op) => {
                op.execute(call, &inputs, &mut Outputs::new(outputs.specs(), &mut results))?
            }
            None => results[0] = inputs.first().cloned(),
        }
        results
            .into_iter()
            .flatten()
            .try_for_each(|result| outputs.push(wrap(&self.context, result)?))
    }
}
