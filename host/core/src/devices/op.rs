//! A prepared op behind the host's checks.

use super::tensor::set_fillable;
use super::{Checked, Device};
use crate::ops::{self, Definition, Inferred};
use crate::{Code, DType, Error, OpRequest, Result, Tensor, TensorSpec};
use plugdock_sdk::{Call, Op, Outputs};
use smallvec::SmallVec;
use std::fmt;
use std::sync::atomic::AtomicBool;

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
    /// The output's type, if inputs of one shape give an output of that shape with no more ado.
    elementwise: Option<DType>,
    /// Whether the device has ever turned down some shapes.
    pub(crate) has_declined: AtomicBool,
}

impl Prepared {
    pub(super) fn new(device: &Checked, call: &Call, given: &OpRequest) -> Result<Self> {
        let (name, dtypes) = (given.name().escape_debug(), Operands(given.dtypes()));
        device.attempt(call, format_args!("prepare {name}({dtypes})"), |plugin| {
            let definition = ops::find(given.name())?;
            let request = definition
                .map_or_else(|| Ok(given.clone()), |definition| definition.complete(given))?;
            let elementwise =
                definition.and_then(|definition| definition.elementwise_dtype(&request));
            let op = plugin.prepare(call, &request)?;
            Ok(Self { op, definition, request, elementwise, has_declined: false.into() })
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

    /// `results` starts empty. It is not returned, because moving it costs as much as a small op does.
    #[inline]
    pub(crate) fn run(
        &self,
        device: &Device,
        inputs: &[Tensor],
        results: &mut Results,
    ) -> Result<()> {
        self.run_checked(&device.0, &Call::new(), inputs, results)
    }

    #[inline]
    fn run_checked(
        &self,
        device: &Checked,
        call: &Call,
        inputs: &[Tensor],
        results: &mut Results,
    ) -> Result<()> {
        let outcome =
            call.check().and_then(|()| self.check_inputs(device, inputs)).and_then(|()| {
                match (self.elementwise, inputs) {
                    (Some(dtype), [first, others @ ..])
                        if others.iter().all(|other| other.shape().iter().eq(first.shape())) =>
                    {
                        results.push(None);
                        self.execute(
                            device,
                            call,
                            inputs,
                            &[TensorSpec::new(dtype, first.shape())],
                            results,
                        )
                    }
                    _ => self.infer_and_execute(device, call, inputs, results),
                }
            });
        outcome.map_err(|error| self.failed(device, inputs, results, error))
    }

    #[inline]
    fn check_inputs(&self, device: &Checked, inputs: &[Tensor]) -> Result<()> {
        let dtypes = self.request.dtypes();
        if inputs.len() != dtypes.len()
            || inputs.iter().zip(dtypes).any(|(input, dtype)| input.dtype() != *dtype)
        {
            return Err(Code::InvalidArgument
                .because(format!("it was prepared for ({})", Operands(dtypes))));
        }
        inputs
            .iter()
            .try_for_each(|input| device.check_owned(input).map(|()| set_fillable(input, false)))
    }

    fn infer_and_execute(
        &self,
        device: &Checked,
        call: &Call,
        inputs: &[Tensor],
        results: &mut Results,
    ) -> Result<()> {
        let (mut specs, mut inferred, mut expected) =
            (SmallVec::<[_; 4]>::new(), Inferred::new(), SmallVec::<[_; 3]>::new());
        inputs.iter().for_each(|input| specs.push(input.spec()));
        match self.definition {
            Some(definition) => definition.infer(&self.request, &specs, &mut inferred)?,
            None => results.resize(MAX_OUTPUTS, None),
        }
        for (dtype, shape) in &inferred {
            expected.push(TensorSpec::new(*dtype, shape));
            results.push(None);
        }
        self.execute(device, call, inputs, &expected, results)
    }

    #[inline]
    fn execute(
        &self,
        device: &Checked,
        call: &Call,
        inputs: &[Tensor],
        expected: &[TensorSpec],
        slots: &mut [Option<Tensor>],
    ) -> Result<()> {
        self.op.execute(call, inputs, &mut Outputs::new(expected, slots))?;
        slots.iter().enumerate().try_for_each(|(index, result)| match result {
            Some(result) => device.check_result(result, expected.get(index).copied()),
            None if index >= expected.len() => Ok(()),
            None => Err(Code::Internal
                .because(format!("it reported success, but did not give output {index}"))),
        })
    }

    #[cold]
    fn failed(
        &self,
        device: &Checked,
        inputs: &[Tensor],
        results: &mut Results,
        error: Error,
    ) -> Error {
        results.clear();
        let (name, specs) = (
            self.request.name().escape_debug(),
            inputs.iter().map(Tensor::spec).collect::<Vec<_>>(),
        );
        device.failed(format_args!("run {name}({})", Operands(&specs)), error)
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
        let mut results = Results::new();
        self.prepared.run_checked(&self.device, call, inputs, &mut results).map(|()| results)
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
