//! A prepared op behind the host's checks.

use super::tensor::set_fillable;
use super::{Checked, Device};
use crate::ops::{self, Definition, Inferred};
use crate::{Code, OpRequest, Result, Tensor, TensorSpec};
use plugdock_sdk::{Call, Op, Outputs};
use smallvec::SmallVec;
use std::fmt;

/// How many outputs a plugin's own op may have.
const MAX_OUTPUTS: usize = 16;

/// The outputs come first, and any other slots are empty.
pub(crate) type Results = SmallVec<[Option<Tensor>; 3]>;

/// It does not hold its device, so that the device can keep it.
pub(crate) struct Prepared {
    op: Box<dyn Op>,
    /// Absent for a plugin's own op.
    definition: Option<&'static Definition>,
    request: OpRequest,
}

impl Prepared {
    pub(super) fn new(device: &Checked, call: &Call, given: &OpRequest) -> Result<Self> {
        let (name, dtypes) = (given.name().escape_debug(), Operands(given.dtypes()));
        device.attempt(call, format_args!("prepare {name}({dtypes})"), |plugin| {
            let definition = ops::find(given.name())?;
            let request = definition
                .map_or_else(|| Ok(given.clone()), |definition| definition.complete(given))?;
            Ok(Self { op: plugin.prepare(call, &request)?, definition, request })
        })
    }

    /// What a standard op will give. A plugin's own op tells only by running.
    pub(crate) fn infer(&self, device: &Device, inputs: &[TensorSpec]) -> Result<Option<Inferred>> {
        let name = self.request.name();
        device.0.attempt(&Call::new(), format_args!("run {name}({})", Operands(inputs)), |_| {
            let mut inferred = Inferred::new();
            let infer =
                |definition: &Definition| definition.infer(&self.request, inputs, &mut inferred);
            Ok(self.definition.map(infer).transpose()?.map(|()| inferred))
        })
    }

    #[inline]
    pub(crate) fn run(&self, device: &Device, inputs: &[Tensor]) -> Result<Results> {
        self.run_checked(&device.0, &Call::new(), inputs)
    }

    fn run_checked(&self, device: &Checked, call: &Call, inputs: &[Tensor]) -> Result<Results> {
        let (mut specs, mut results) = (SmallVec::<[_; 4]>::new(), Results::new());
        inputs.iter().for_each(|input| specs.push(input.spec()));
        let name = self.request.name().escape_debug();
        device.attempt(call, format_args!("run {name}({})", Operands(&specs)), |_| {
            if !inputs.iter().map(Tensor::dtype).eq(self.request.dtypes().iter().copied()) {
                return Err(Code::InvalidArgument.because(format!(
                    "it was prepared for ({})",
                    Operands(self.request.dtypes())
                )));
            }
            for input in inputs {
                device.check_owned(input)?;
                set_fillable(input, false);
            }
            let (mut inferred, mut expected) = (Inferred::new(), SmallVec::<[_; 3]>::new());
            match self.definition {
                Some(definition) => definition.infer(&self.request, &specs, &mut inferred)?,
                None => results.resize(MAX_OUTPUTS, None),
            }
            for (dtype, shape) in &inferred {
                expected.push(TensorSpec::new(*dtype, shape));
                results.push(None);
            }
            self.op.execute(call, inputs, &mut Outputs::new(&expected, &mut results))?;
            results.iter().enumerate().try_for_each(|(index, result)| match result {
                Some(result) => device.check_result(result, expected.get(index).copied()),
                None if index >= expected.len() => Ok(()),
                None => Err(Code::Internal
                    .because(format!("it reported success, but did not give output {index}"))),
            })
        })?;
        Ok(results)
    }
}

/// A prepared op that keeps its device alive.
pub(super) struct CheckedOp {
    // Dropped before the device.
    prepared: Prepared,
    device: Checked,
}

impl CheckedOp {
    pub(super) fn prepare(device: &Checked, call: &Call, given: &OpRequest) -> Result<Self> {
        Ok(Self { prepared: Prepared::new(device, call, given)?, device: device.clone() })
    }

    pub(super) fn run(&self, call: &Call, inputs: &[Tensor]) -> Result<Results> {
        self.prepared.run_checked(&self.device, call, inputs)
    }
}

impl Op for CheckedOp {
    fn execute(&self, call: &Call, inputs: &[Tensor], outputs: &mut Outputs) -> Result<()> {
        self.run(call, inputs)?.into_iter().flatten().try_for_each(|result| outputs.push(result))
    }
}

/// Shows an op's first few operands.
pub(crate) struct Operands<'a, T>(pub(crate) &'a [T]);

impl<T: fmt::Display> fmt::Display for Operands<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 8;
        for (index, operand) in self.0.iter().take(SHOWN).enumerate() {
            write!(f, "{}{operand}", if index == 0 { "" } else { ", " })?;
        }
        if self.0.len() > SHOWN { write!(f, " and {} more", self.0.len() - SHOWN) } else { Ok(()) }
    }
}
