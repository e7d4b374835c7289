//! The standard ops that a part comes to for inputs of certain shapes, and running them one by one.

use crate::constant::Constant;
use plugdock::eager::{AnyTensor, KeptOp};
use plugdock::{Code, DType, Device, Result, TensorSpec};
use std::ops::Range;
use std::sync::Arc;

/// A position in the list of values.
pub(crate) type Slot = usize;

/// A tensor of ONNX Runtime's, for the length of one run.
pub(crate) struct Input<'a> {
    pub(crate) dtype: DType,
    pub(crate) shape: Vec<usize>,
    pub(crate) bytes: &'a [u8],
}

impl Input<'_> {
    pub(crate) fn copy_to(&self, device: &Device) -> Result<AnyTensor> {
        AnyTensor::from_bytes(device, TensorSpec::new(self.dtype, &self.shape), self.bytes)
    }
}

#[derive(Clone)]
pub(crate) enum Origin {
    Input(usize),
    Known(Arc<Constant>),
    Step,
}

pub(crate) struct Step {
    pub(crate) node: Arc<str>,
    pub(crate) op: KeptOp,
    pub(crate) device: Device,
    pub(crate) inputs: Vec<Slot>,
    pub(crate) outputs: Range<Slot>,
}

/// What an input must be for a plan to hold.
pub(crate) struct Condition {
    pub(crate) shape: Vec<usize>,
    /// Present if some shape was worked out from them.
    pub(crate) bytes: Option<Vec<u8>>,
}

pub(crate) struct Plan {
    conditions: Vec<Condition>,
    origins: Vec<Origin>,
    /// Each with the values that nothing reads after it.
    steps: Vec<(Step, Vec<Slot>)>,
    outputs: Vec<Slot>,
    cpu: Device,
}

/// For each step, whether it leads to one of `wanted`, with the values that it is then the last to read.
pub(crate) fn uses(steps: &[Step], value_count: usize, wanted: &[Slot]) -> Vec<Option<Vec<Slot>>> {
    let mut is_read = vec![false; value_count];
    wanted.iter().for_each(|slot| is_read[*slot] = true);
    let mut uses = Vec::from_iter(steps.iter().rev().map(|step| {
        is_read[step.outputs.clone()].contains(&true).then(|| {
            let touched = step.outputs.clone().chain(step.inputs.iter().copied());
            touched.filter(|slot| !std::mem::replace(&mut is_read[*slot], true)).collect()
        })
    }));
    uses.reverse();
    uses
}

impl Plan {
    /// Keeps only the steps and the constants that lead to the outputs.
    pub(crate) fn new(
        conditions: Vec<Condition>,
        all: Vec<Origin>,
        steps: Vec<Step>,
        outputs: Vec<Slot>,
        cpu: Device,
    ) -> Self {
        let uses = uses(&steps, all.len(), &outputs);
        let steps = Vec::from_iter(
            steps.into_iter().zip(uses).filter_map(|(step, frees)| Some((step, frees?))),
        );
        let mut origins = vec![Origin::Step; all.len()];
        for slot in steps.iter().flat_map(|(step, _)| &step.inputs).chain(&outputs) {
            origins[*slot] = all[*slot].clone();
        }
        Self { conditions, origins, steps, outputs, cpu }
    }

    pub(crate) fn suits(&self, inputs: &[Input]) -> bool {
        self.conditions.iter().zip(inputs).all(|(condition, input)| {
            condition.shape == input.shape
                && condition.bytes.as_ref().is_none_or(|bytes| bytes == input.bytes)
        })
    }

    pub(crate) fn run(&self, inputs: &[Input], era: u64) -> Result<Vec<AnyTensor>> {
        let mut values = vec![None; self.origins.len()];
        for (step, frees) in &self.steps {
            self.take(step, inputs, era, &mut values)
                .map_err(|error| error.context(format_args!("the node {}", step.node)))?;
            frees.iter().for_each(|slot| values[*slot] = None);
        }
        let output = |slot: &Slot| {
            values[*slot].clone().map_or_else(|| self.bring(*slot, inputs, &self.cpu), Ok)
        };
        self.outputs.iter().map(output).collect()
    }

    fn take(
        &self,
        step: &Step,
        inputs: &[Input],
        era: u64,
        values: &mut [Option<AnyTensor>],
    ) -> Result<()> {
        let operand = |slot: &Slot| match (&mut values[*slot], &self.origins[*slot]) {
            (_, Origin::Known(constant)) => constant.on(&step.device, era),
            (Some(value), _) => value.to(&step.device),
            (absent, _) => Ok(absent.insert(self.bring(*slot, inputs, &step.device)?).clone()),
        };
        let operands = step.inputs.iter().map(operand).collect::<Result<Vec<_>>>()?;
        let mut slots = values[step.outputs.clone()].iter_mut();
        step.op.run(&Vec::from_iter(&operands), &mut |output| {
            slots.next().into_iter().zip([output]).for_each(|(slot, output)| *slot = Some(output))
        })
    }

    fn bring(&self, slot: Slot, inputs: &[Input], device: &Device) -> Result<AnyTensor> {
        match &self.origins[slot] {
            Origin::Input(index) => inputs[*index].copy_to(device),
            Origin::Known(constant) => Ok(constant.on_cpu.clone()),
            Origin::Step => Err(Code::Internal.because("a step has left out a result")),
        }
    }

    /// The name of the node that gives an output.
    pub(crate) fn maker_of(&self, output: usize) -> &str {
        let steps = &self.steps
            [..self.steps.partition_point(|(step, _)| step.outputs.start <= self.outputs[output])];
        steps.last().map_or("", |(step, _)| &step.node)
    }
}
