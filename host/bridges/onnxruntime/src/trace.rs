//! Records standard ops on values whose shapes are known. An op whose inputs are all known runs at once, on the CPU.

use crate::constant::Constant;
use crate::plan::{Condition, Input, Origin, Plan, Slot, Step, uses};
use crate::target::Target;
use plugdock::eager::{AnyTensor, Op};
use plugdock::{Code, DType, OpRequest, Result, TensorSpec, ops};
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::sync::{Arc, Mutex, PoisonError};

/// What has been computed from weights alone, such as a transposed one, so that it reaches the device only once. The key
/// is an op with the addresses of its inputs, which last as long as their part, or else the position of a whole node.
#[derive(Default)]
pub(crate) struct Derived(Mutex<FxHashMap<(String, Vec<usize>), Constants>>);

type Constants = Vec<Arc<Constant>>;

impl Derived {
    fn get_or_compute(
        &self,
        key: (String, Vec<usize>),
        compute: impl FnOnce() -> Result<Constants>,
    ) -> Result<Constants> {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let results = all.get(&key).cloned().map_or_else(compute, Ok)?;
        Ok(all.entry(key).or_insert(results).clone())
    }
}

pub(crate) struct Trace<'a> {
    pub(crate) target: &'a Target,
    derived: &'a Derived,
    inputs: &'a [Input<'a>],
    record: RefCell<Record>,
}

#[derive(Default)]
struct Record {
    node: Arc<str>,
    values: Vec<(DType, Vec<usize>, Origin)>,
    steps: Vec<Step>,
    /// The values that had to be computed before their time, because a shape depends on them.
    foreseen: FxHashMap<Slot, AnyTensor>,
}

/// One value of a trace.
#[derive(Clone, Copy)]
pub(crate) struct Term<'a> {
    pub(crate) trace: &'a Trace<'a>,
    pub(crate) slot: Slot,
}

impl<'a> Trace<'a> {
    pub(crate) fn new(target: &'a Target, derived: &'a Derived, inputs: &'a [Input<'a>]) -> Self {
        Self { target, derived, inputs, record: RefCell::default() }
    }

    /// Names the node that the next steps belong to.
    pub(crate) fn enter(&self, node: Arc<str>) {
        self.record.borrow_mut().node = node;
    }

    fn add(&'a self, spec: TensorSpec, origin: Origin) -> Term<'a> {
        let values = &mut self.record.borrow_mut().values;
        values.push((spec.dtype, spec.shape.into(), origin));
        Term { trace: self, slot: values.len() - 1 }
    }

    pub(crate) fn input(&'a self, index: usize) -> Term<'a> {
        let input = &self.inputs[index];
        self.add(TensorSpec::new(input.dtype, &input.shape), Origin::Input(index))
    }

    pub(crate) fn known(&'a self, constant: Arc<Constant>) -> Term<'a> {
        self.add(constant.on_cpu.spec(), Origin::Known(constant.clone()))
    }

    pub(crate) fn literal(
        &'a self,
        dtype: DType,
        shape: &[usize],
        bytes: &[u8],
    ) -> Result<Term<'a>> {
        let tensor =
            AnyTensor::from_bytes(&self.target.cpu.device, TensorSpec::new(dtype, shape), bytes)?;
        Ok(self.known(Constant::new(tensor, false)))
    }

    pub(crate) fn apply(&'a self, op: Op, inputs: &[Term]) -> Result<Vec<Term<'a>>> {
        let may_follow_the_shapes = matches!(op.name(), "Reshape" | "Expand" | "Slice");
        self.apply_as(op, inputs, !may_follow_the_shapes)
    }

    /// `is_lasting` says that the op's attributes are the same in every trace.
    pub(crate) fn apply_as(
        &'a self,
        op: Op,
        inputs: &[Term],
        is_lasting: bool,
    ) -> Result<Vec<Term<'a>>> {
        let dtypes = || inputs.iter().map(|input| input.dtype());
        let unplaced = op.keep(dtypes(), None);
        if let Some(constants) =
            inputs.iter().map(|input| input.constant()).collect::<Option<Constants>>()
        {
            let results = self.fold(unplaced.request(), &constants, is_lasting)?;
            return Ok(results.into_iter().map(|result| self.known(result)).collect());
        }
        let shapes = Vec::from_iter(inputs.iter().map(|input| input.shape()));
        let specs = Vec::from_iter(
            dtypes().zip(&shapes).map(|(dtype, shape)| TensorSpec::new(dtype, shape)),
        );
        let inferred = ops::infer(unplaced.request(), &specs).map_err(|error| {
            let operands = Vec::from_iter(specs.iter().map(TensorSpec::to_string)).join(", ");
            error.context(format_args!("{}({operands})", op.name()))
        })?;
        let results = Vec::from_iter(
            inferred.iter().flatten().map(|output| self.add(output.spec(), Origin::Step)),
        );
        let device = self.target.device_for(unplaced.request());
        let op = op.keep(dtypes(), Some(device));
        let record = &mut *self.record.borrow_mut();
        record.steps.push(Step {
            node: record.node.clone(),
            op,
            device: device.clone(),
            inputs: inputs.iter().map(|input| input.slot).collect(),
            outputs: record.values.len() - results.len()..record.values.len(),
        });
        Ok(results)
    }

    /// Lowers a node. One that reads nothing but weights is computed once, and only its results are kept.
    pub(crate) fn once_if_lasting(
        &'a self,
        node: usize,
        operands: Vec<Option<Term<'a>>>,
        lower: impl FnOnce(Vec<Option<Term<'a>>>) -> Result<Vec<Term<'a>>>,
    ) -> Result<Vec<Term<'a>>> {
        if !operands
            .iter()
            .flatten()
            .all(|operand| operand.constant().is_some_and(|constant| constant.is_lasting))
        {
            return lower(operands);
        }
        let marked = |term: Term, is_lasting| {
            Some(Constant::new(term.constant()?.on_cpu.clone(), is_lasting))
        };
        let results = self.derived.get_or_compute((String::new(), vec![node]), || {
            let passing =
                operands.iter().map(|operand| Some(self.known(marked((*operand)?, false)?)));
            let results = lower(passing.collect())?.into_iter().map(|result| marked(result, true));
            results.collect::<Option<_>>().ok_or_else(|| Code::Internal.into())
        })?;
        Ok(results.into_iter().map(|result| self.known(result)).collect())
    }

    fn on_cpu(&self, request: &OpRequest, inputs: &[&AnyTensor]) -> Result<Vec<AnyTensor>> {
        Op::of(request, Some(&self.target.cpu.device)).run_all(inputs)
    }

    fn fold(&self, request: &OpRequest, inputs: &Constants, is_lasting: bool) -> Result<Constants> {
        let is_lasting = is_lasting && inputs.iter().all(|input| input.is_lasting);
        let compute = || {
            let results =
                self.on_cpu(request, &Vec::from_iter(inputs.iter().map(|input| &input.on_cpu)))?;
            Ok(results.into_iter().map(|result| Constant::new(result, is_lasting)).collect())
        };
        if !is_lasting {
            return compute();
        }
        let key = (
            format!("{request:?}"),
            inputs.iter().map(|input| Arc::as_ptr(input).addr()).collect(),
        );
        self.derived.get_or_compute(key, compute)
    }

    /// Computes a value on the CPU, from this run's inputs if need be. The plan then holds only while those stay the same.
    fn foresee(&self, slot: Slot) -> Result<AnyTensor> {
        let Record { values, steps, foreseen, .. } = &mut *self.record.borrow_mut();
        let get = |slot: Slot, foreseen: &mut FxHashMap<Slot, AnyTensor>| match (
            foreseen.get(&slot),
            &values[slot].2,
        ) {
            (Some(tensor), _) => Ok(tensor.clone()),
            (_, Origin::Known(constant)) => Ok(constant.on_cpu.clone()),
            (_, Origin::Input(index)) => {
                let tensor = self.inputs[*index].copy_to(&self.target.cpu.device)?;
                Ok(foreseen.entry(slot).or_insert(tensor).clone())
            }
            (_, Origin::Step) => Err(Code::Internal.because("a step has left out a result")),
        };
        if matches!(values[slot].2, Origin::Step) && !foreseen.contains_key(&slot) {
            for (step, _) in steps
                .iter()
                .zip(uses(steps, values.len(), &[slot]))
                .filter(|(_, used)| used.is_some())
            {
                if !foreseen.contains_key(&step.outputs.start) {
                    let operands = step
                        .inputs
                        .iter()
                        .map(|input| get(*input, foreseen))
                        .collect::<Result<Vec<_>>>()?;
                    foreseen.extend(
                        step.outputs
                            .clone()
                            .zip(self.on_cpu(step.op.request(), &Vec::from_iter(&operands))?),
                    );
                }
            }
        }
        get(slot, foreseen)
    }

    pub(crate) fn to_plan(&self, outputs: Vec<Slot>) -> Plan {
        let Record { values, steps, foreseen, .. } = self.record.take();
        let conditions =
            self.inputs.iter().map(|input| Condition { shape: input.shape.clone(), bytes: None });
        let mut conditions = Vec::from_iter(conditions);
        for slot in foreseen.keys() {
            if let Origin::Input(index) = values[*slot].2 {
                conditions[index].bytes = Some(self.inputs[index].bytes.into());
            }
        }
        let origins = values.into_iter().map(|(_, _, origin)| origin).collect();
        Plan::new(conditions, origins, steps, outputs, self.target.cpu.device.clone())
    }
}

impl Term<'_> {
    pub(crate) fn dtype(self) -> DType {
        self.trace.record.borrow().values[self.slot].0
    }

    pub(crate) fn shape(self) -> Vec<usize> {
        self.trace.record.borrow().values[self.slot].1.clone()
    }

    fn constant(self) -> Option<Arc<Constant>> {
        match &self.trace.record.borrow().values[self.slot].2 {
            Origin::Known(constant) => Some(constant.clone()),
            _ => None,
        }
    }

    /// Its elements now, for an operand that gives a shape or the like. `T` is the Rust type of `dtype`.
    pub(crate) fn elements<T: bytemuck::Pod>(self, dtype: DType) -> Result<Vec<T>> {
        let mut tensor = self.trace.foresee(self.slot)?;
        if tensor.dtype() != dtype {
            tensor = Op::new("Cast")
                .with("to", dtype)
                .on(&self.trace.target.cpu.device)
                .run(&[&tensor])?;
        }
        Ok(bytemuck::pod_collect_to_vec(&tensor.to_bytes()?))
    }
}
