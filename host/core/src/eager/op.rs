//! Running one op: placing it, finding its prepared form, and handing it to the executor.

use super::placement::{self, Placement};
use super::{AnyTensor, Executor, scope};
use crate::devices::{CPU, OpKey, Operands, Prepared, Results, with_pair};
use crate::{Attribute, Code, DType, Device, Error, OpRequest, Result};
use smallvec::SmallVec;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

pub(super) type Outputs = SmallVec<[AnyTensor; 1]>;
/// Takes each output in turn.
type Emit<'a> = &'a mut dyn FnMut(AnyTensor);

/// Any op, standard or a plugin's own, with its attributes. Each device prepares it once.
///
/// ```no_run
/// # use plugdock::eager::{Op, Tensor};
/// # fn demo(a: &Tensor<f32>, b: &Tensor<f32>) -> plugdock::Result<()> {
/// let product: Tensor<f32> = Op::new("Gemm").with("transB", true).run(&[a, b])?.typed()?;
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct Op<'a> {
    name: &'a str,
    attributes: Vec<(&'a str, Attribute)>,
    device: Option<&'a Device>,
}

impl<'a> Op<'a> {
    /// The op with this name.
    #[inline]
    pub fn new(name: &'a str) -> Self {
        Self { name, attributes: Vec::new(), device: None }
    }

    /// The op that a request names, with its attributes. The request's types do not count.
    #[doc(hidden)]
    pub fn of(request: &'a OpRequest, device: Option<&'a Device>) -> Self {
        let attributes = request.attributes().map(|(name, value)| (name, value.clone()));
        Self { name: request.name(), attributes: attributes.collect(), device }
    }

    /// Sets an attribute.
    pub fn with(mut self, name: &'a str, value: impl Into<Attribute>) -> Self {
        self.attributes.retain(|(other, _)| *other != name);
        self.attributes.push((name, value.into()));
        self
    }

    /// Asks for this device, whatever the scope says.
    pub fn on(self, device: &'a Device) -> Self {
        Self { device: Some(device), ..self }
    }

    /// Its name.
    pub fn name(&self) -> &'a str {
        self.name
    }

    /// The device that it has asked for.
    pub fn device(&self) -> Option<&'a Device> {
        self.device
    }

    /// Runs the op, and gives its first output.
    ///
    /// An asynchronous executor refuses wrong types, shapes and attributes at once, and queues the
    /// rest. Only a plugin's own op, whose outputs the host cannot foresee, is waited for.
    pub fn run(&self, inputs: &[&AnyTensor]) -> Result<AnyTensor> {
        let mut first = None;
        self.run_each(inputs, &mut |output| _ = first.get_or_insert(output))?;
        first.ok_or_else(|| {
            self.refused(inputs, Code::InvalidArgument.because("it has no output; use `run_all`"))
        })
    }

    /// As [`Op::run`], but gives every output.
    pub fn run_all(&self, inputs: &[&AnyTensor]) -> Result<Vec<AnyTensor>> {
        let mut outputs = Vec::new();
        self.run_each(inputs, &mut |output| outputs.push(output)).map(|()| outputs)
    }

    #[inline]
    pub(super) fn key<'k>(&'k self, dtypes: &'k [DType]) -> OpKey<'k> {
        OpKey { name: self.name, dtypes, attributes: &self.attributes }
    }

    #[inline]
    pub(super) fn run_each(&self, inputs: &[&AnyTensor], emit: Emit) -> Result<()> {
        if scope::any_is_open() {
            self.dispatch_in_scope(inputs, emit)
        } else {
            self.dispatch(inputs, emit)
        }
    }

    fn dispatch_in_scope(&self, inputs: &[&AnyTensor], emit: Emit) -> Result<()> {
        let (recorders, mut outputs) = (scope::recorders(), Outputs::new());
        if recorders.is_empty() {
            return self.dispatch(inputs, emit);
        }
        self.dispatch(inputs, &mut |output| outputs.push(output.apart()))?;
        recorders.iter().for_each(|recorder| recorder.ran(self, inputs, &outputs));
        outputs.into_iter().for_each(emit);
        Ok(())
    }

    fn dispatch(&self, inputs: &[&AnyTensor], emit: Emit) -> Result<()> {
        let host = self.device.or(inputs.first().map(|input| input.device())).map(Device::host);
        let (scoped, placement) = scope::settings(host);
        let (device, is_pinned) =
            placement::choose(self.name, self.device.or(scoped.as_ref()), placement, inputs)
                .map_err(|error| self.refused(inputs, error))?;
        let dtypes: &[DType] = match *inputs {
            [a, b] => &[a.dtype(), b.dtype()],
            _ => &inputs.iter().map(|input| input.dtype()).collect::<SmallVec<[_; 4]>>(),
        };
        let key = self.key(dtypes);
        let may_fall_back = placement == Placement::Soft
            && !is_pinned
            && !device.is_cpu()
            && !self.name.contains('.');
        let cached = device.cached(key)?;
        match cached.prepared() {
            Ok(prepared) => launch(key, prepared, device, inputs, may_fall_back, emit),
            Err(lack) if may_fall_back && !placement::insists(device, self.name, inputs) => {
                let cpu = device.host().device(CPU).map_err(|error| error.context(lack))?;
                log_fallback(key, device, cached.is_new);
                launch(
                    key,
                    cpu.cached(key)?.prepared().map_err(Error::clone)?,
                    &cpu,
                    inputs,
                    false,
                    emit,
                )
            }
            Err(lack) => Err(lack.clone()),
        }
    }

    #[cold]
    fn refused(&self, inputs: &[&AnyTensor], error: Error) -> Error {
        let operands: Vec<_> = inputs.iter().map(|input| format!("{input:?}")).collect();
        error.context(format_args!(
            "cannot run {}({})",
            self.name.escape_debug(),
            Operands(&operands)
        ))
    }
}

#[inline(always)]
fn launch(
    key: OpKey,
    prepared: &Arc<Prepared>,
    device: &Device,
    inputs: &[&AnyTensor],
    may_fall_back: bool,
    emit: Emit,
) -> Result<()> {
    if inputs.iter().any(|input| input.device() != device) {
        log_copies(key, device, inputs);
    }
    if let Some(executor) = scope::queue_for(device)?
        && let Some(outputs) = enqueue(&executor, key, prepared, device, inputs, may_fall_back)?
    {
        outputs.into_iter().for_each(emit);
        return Ok(());
    }
    let mut results = Results::new();
    execute(prepared, device, inputs, may_fall_back.then_some(&key), &mut results)?;
    hand_out(&mut results, inputs, emit);
    Ok(())
}

/// A device may give an input as a result, which is another tensor all the same.
#[inline(always)]
pub(super) fn hand_out(results: &mut Results, inputs: &[&AnyTensor], emit: Emit) {
    for output in results.iter_mut().filter_map(Option::take).map(AnyTensor::ready) {
        let is_input =
            inputs.iter().any(|input| input.handle().is_ok_and(|handle| output.holds(handle)));
        emit(if is_input { output.apart() } else { output });
    }
}

/// Gives `None` for an op whose outputs cannot be foreseen, once the work before it is done.
fn enqueue(
    executor: &Executor,
    key: OpKey,
    prepared: &Arc<Prepared>,
    device: &Device,
    inputs: &[&AnyTensor],
    may_fall_back: bool,
) -> Result<Option<Outputs>> {
    let specs: SmallVec<[_; 4]> = inputs.iter().map(|input| input.spec()).collect();
    let Some(inferred) = prepared.infer(device, &specs)? else {
        return executor.drain().map(|()| None);
    };
    let inputs: SmallVec<[_; 4]> = inputs.iter().map(|input| (*input).clone()).collect();
    let (prepared, target, request) =
        (prepared.clone(), device.clone(), may_fall_back.then(|| key.request()));
    let work = move || {
        let op = request.as_ref().map(|request| (Op::of(request, None), request.dtypes()));
        let key = op.as_ref().map(|(op, dtypes)| op.key(dtypes));
        let mut results = Results::new();
        execute(
            &prepared,
            &target,
            &inputs.iter().collect::<SmallVec<[_; 4]>>(),
            key.as_ref(),
            &mut results,
        )
        .map(|()| results)
    };
    executor.submit(device, inferred, work).map(Some)
}

/// With `fallback`, an op that the device declines for these very shapes runs on the CPU. Its results
/// are copied back, since their handles may be out already.
#[inline(always)]
pub(super) fn execute(
    prepared: &Prepared,
    device: &Device,
    inputs: &[&AnyTensor],
    fallback: Option<&OpKey>,
    results: &mut Results,
) -> Result<()> {
    let here = |input: &AnyTensor| input.device() == device;
    let outcome = match *inputs {
        [a] if here(a) => prepared.run(device, std::slice::from_ref(a.handle()?), results),
        [a, b] if here(a) && here(b) => {
            with_pair(a.handle()?, b.handle()?, |pair| prepared.run(device, pair, results))
        }
        _ => {
            let handles = inputs.iter().map(|input| device.copy(input.handle()?));
            prepared.run(device, &handles.collect::<Result<SmallVec<[_; 4]>>>()?, results)
        }
    };
    match (outcome, fallback) {
        (Err(declined), Some(key))
            if declined.code() == Code::Unimplemented
                && !placement::insists(device, key.name, inputs) =>
        {
            log_fallback(*key, device, !prepared.has_declined.swap(true, Relaxed));
            on_cpu_instead(*key, device, inputs, &declined, results)
        }
        (outcome, _) => outcome,
    }
}

#[cold]
fn on_cpu_instead(
    key: OpKey,
    device: &Device,
    inputs: &[&AnyTensor],
    declined: &Error,
    results: &mut Results,
) -> Result<()> {
    let cpu = device.host().device(CPU).map_err(|error| error.context(declined))?;
    let cached = cpu.cached(key)?;
    execute(cached.prepared().map_err(Error::clone)?, &cpu, inputs, None, results)?;
    results
        .iter_mut()
        .flatten()
        .try_for_each(|result| device.copy(result).map(|copy| *result = copy))
}

#[cold]
fn log_copies(key: OpKey, device: &Device, inputs: &[&AnyTensor]) {
    for input in inputs.iter().filter(|input| input.device() != device) {
        tracing::info!(
            "soft placement copies {input:?} to {} for {}",
            device.name().short(),
            key.name.escape_debug()
        );
    }
}

/// Only the first time is a warning, or a loop would drown all else.
fn log_fallback(key: OpKey, device: &Device, is_first: bool) {
    let line = || {
        format!(
            "{} lacks {}({}), so soft placement runs it on the CPU",
            device.name().short(),
            key.name,
            Operands(key.dtypes)
        )
    };
    if is_first { tracing::warn!("{}", line()) } else { tracing::info!("{}", line()) }
}
