//! A prepared op behind the host's checks.

use super::Checked;
use super::tensor::{checked_len, set_fillable};
use crate::ops::{self, Definition};
use crate::{Code, OpRequest, Result, Tensor, TensorSpec};
use plugdock_sdk::{Call, Op, Outputs};
use smallvec::SmallVec;
use std::fmt;

/// How many outputs a plugin's own op may have.
const MAX_OUTPUTS: usize = 16;

pub(super) type Results = SmallVec<[Option<Tensor>; 2]>;

pub(super) struct CheckedOp {
    // Dropped before the device.
    op: Box<dyn Op>,
    /// Absent for a plugin's own op.
    definition: Option<&'static Definition>,
    request: OpRequest,
    device: Checked,
}

impl CheckedOp {
    pub(super) fn prepare(device: &Checked, call: &Call, given: &OpRequest) -> Result<Self> {
        let name = given.name().escape_debug();
        device.attempt(call, format_args!("prepare {name} for {:?}", given.dtypes()), |plugin| {
            let definition = ops::find(given.name())?;
            let request = definition
                .map_or_else(|| Ok(given.clone()), |definition| definition.complete(given))?;
            Ok(Self {
                op: plugin.prepare(call, &request)?,
                definition,
                request,
                device: device.clone(),
            })
        })
    }

    /// The outputs come first, and any other slots are empty.
    pub(super) fn run(&self, call: &Call, inputs: &[Tensor]) -> Result<Results> {
        let name = self.request.name();
        self.device.attempt(call, format_args!("run {name}({})", Operands(inputs)), |_| {
            if !inputs.iter().map(Tensor::dtype).eq(self.request.dtypes().iter().copied()) {
                return Err(Code::InvalidArgument
                    .because(format!("it was prepared for {:?}", self.request.dtypes())));
            }
            inputs.iter().try_for_each(|input| self.device.check_owned(input))?;
            inputs.iter().for_each(|input| set_fillable(input, false));
            let inferred = self
                .definition
                .map(|definition| (definition.infer)(&self.request, inputs))
                .transpose()?;
            let spec = inferred.as_ref().map(|(dtype, shape)| TensorSpec::new(*dtype, shape));
            spec.map(checked_len).transpose()?;

            let mut results =
                Results::from_elem(None, if spec.is_some() { 1 } else { MAX_OUTPUTS });
            self.op.execute(call, inputs, &mut Outputs::new(spec.as_slice(), &mut results))?;
            if spec.is_some() && results[0].is_none() {
                return Err(Code::Internal.because("it reported success, but gave no output"));
            }
            results
                .iter()
                .flatten()
                .try_for_each(|result| self.device.check_result(result, spec))?;
            Ok(results)
        })
    }
}

impl Op for CheckedOp {
    fn execute(&self, call: &Call, inputs: &[Tensor], outputs: &mut Outputs) -> Result<()> {
        self.run(call, inputs)?.into_iter().flatten().try_for_each(|result| outputs.push(result))
    }
}

struct Operands<'a>(&'a [Tensor]);

impl fmt::Display for Operands<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(index, tensor)| {
            write!(f, "{}{}", if index == 0 { "" } else { ", " }, tensor.spec())
        })
    }
}
