//! A device that wraps two others. Each of its tensors has a part on both, and each op runs on both.
//!
//! `pack` makes a tensor from two different parts. Reading one gives its first part, and the plugin's own
//! op `pair.Swap` exchanges the two.
#![forbid(unsafe_code)]

use plugdock_sdk::*;
use std::sync::Arc;

const SWAP: &str = "pair.Swap";

#[derive(Clone)]
struct Pair {
    context: Context,
    devices: Arc<[Box<dyn Device>; 2]>,
}

struct Parts([Tensor; 2]);

fn part(tensor: &Tensor, side: usize) -> Result<&Tensor> {
    Ok(&tensor.storage::<Parts>()?.0[side])
}

fn both<T>(mut work: impl FnMut(usize) -> Result<T>) -> Result<[T; 2]> {
    // The second is done even if the first fails, so that both have had the same calls.
    let (first, second) = (work(0), work(1));
    Ok([first?, second?])
}

impl Pair {
    fn new(call: &Call, context: Context) -> Result<Self> {
        let devices = both(|side| {
            context.device(call, context.string(["first", "second"][side]).unwrap_or_default())
        })?;
        Ok(Self { context, devices: Arc::new(devices) })
    }

    fn tensor(&self, [first, second]: [Tensor; 2]) -> Result<Tensor> {
        if first.spec() != second.spec() {
            return Err(Code::InvalidArgument.because(format!(
                "the parts differ: {} and {}",
                first.spec(),
                second.spec()
            )));
        }
        let (dtype, shape) = (first.dtype(), first.shape().to_vec());
        self.context.new_tensor(TensorSpec::new(dtype, &shape), Parts([first, second]))
    }
}

impl Device for Pair {
    fn allocate(&self, call: &Call, spec: TensorSpec) -> Result<Tensor> {
        self.tensor(both(|side| self.devices[side].allocate(call, spec))?)
    }

    fn copy_from_host(
        &self,
        call: &Call,
        mut tensor: TensorMut,
        offset: usize,
        bytes: &[u8],
    ) -> Result<()> {
        let Parts(parts) = tensor.storage_mut()?;
        both(|side| self.devices[side].copy_from_host(call, parts[side].to_mut()?, offset, bytes))
            .map(drop)
    }

    fn copy_to_host(
        &self,
        call: &Call,
        tensor: &Tensor,
        offset: usize,
        buffer: &mut [u8],
    ) -> Result<()> {
        self.devices[0].copy_to_host(call, part(tensor, 0)?, offset, buffer)
    }

    fn pack(&self, call: &Call, parts: &[Tensor]) -> Result<Tensor> {
        if parts.len() != 2 {
            return Err(
                Code::InvalidArgument.because(format!("it packs two tensors, not {}", parts.len()))
            );
        }
        // A part that is on its device already is not copied.
        self.tensor(both(|side| self.devices[side].copy_from_device(call, &parts[side]))?)
    }

    fn list_ops(&self, call: &Call, ops: &mut OpList) -> Result<()> {
        let mut seconds = Vec::new();
        self.devices[1].list_ops(call, &mut |name, dtypes| {
            seconds.extend(dtypes.iter().map(|dtype| (name.to_owned(), *dtype)));
            Ok(())
        })?;
        self.devices[0].list_ops(call, &mut |name, dtypes| {
            let shared: Vec<_> = dtypes
                .iter()
                .copied()
                .filter(|dtype| seconds.contains(&(name.to_owned(), *dtype)))
                .collect();
            if shared.is_empty() || name == SWAP { Ok(()) } else { ops(name, &shared) }
        })?;
        ops(SWAP, DType::ALL)
    }

    fn prepare(&self, call: &Call, request: &OpRequest) -> Result<Box<dyn Op>> {
        match request.name() {
            SWAP => Ok(Box::new(Swap(self.clone()))),
            _ => Ok(Box::new(Twice {
                ops: both(|side| self.devices[side].prepare(call, request))?,
                pair: self.clone(),
            })),
        }
    }

    fn wait(&self, call: &Call, tensor: Option<&Tensor>) -> Result<()> {
        both(|side| {
            self.devices[side].wait(call, tensor.map(|tensor| part(tensor, side)).transpose()?)
        })
        .map(drop)
    }

    /// Anywhere else, the op would see only the first part.
    fn shall_pin(&self, _: &Call, _: &str) -> Result<bool> {
        Ok(true)
    }

    fn summarize(&self, call: &Call, tensor: &Tensor) -> Result<String> {
        Ok(both(|side| self.devices[side].summarize(call, part(tensor, side)?))?.join(" and "))
    }
}

struct Twice {
    ops: [Box<dyn Op>; 2],
    pair: Pair,
}

impl Op for Twice {
    fn execute(&self, call: &Call, inputs: &[Tensor], outputs: &mut Outputs) -> Result<()> {
        let [firsts, seconds] = both(|side| {
            let inputs = inputs
                .iter()
                .map(|input| part(input, side).cloned())
                .collect::<Result<Vec<_>>>()?;
            let mut results = vec![None; outputs.capacity()];
            self.ops[side].execute(
                call,
                &inputs,
                &mut Outputs::new(outputs.specs(), &mut results),
            )?;
            Ok(results.into_iter().flatten())
        })?;
        firsts.zip(seconds).try_for_each(|parts| outputs.push(self.pair.tensor(parts.into())?))
    }
}

/// The host knows nothing of a plugin's own op, so it checks its inputs itself.
struct Swap(Pair);

impl Op for Swap {
    fn execute(&self, call: &Call, inputs: &[Tensor], outputs: &mut Outputs) -> Result<()> {
        let [input] = inputs else {
            return Err(Code::InvalidArgument.because("it takes one input"));
        };
        outputs.push(self.0.pack(call, &[part(input, 1)?.clone(), part(input, 0)?.clone()])?)
    }
}

const OPTIONS: &[OptionSpec] = &[
    OptionSpec::string("first", "The device of each tensor's first part").default("cpu:0"),
    OptionSpec::string("second", "The device of each tensor's second part").default("cpu:0"),
];

export_plugin!(
    pair,
    Plugin::new("pair", env!("CARGO_PKG_VERSION"))
        .description("Runs each op on two devices")
        .options(OPTIONS)
        .device(&["pair"], |call, context| Ok(Box::new(Pair::new(call, context)?)))
);
