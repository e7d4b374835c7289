//! `Cast`, and running an `f32` kernel on half types.

use super::{Kernel, Ops, Prepare, giving};
use crate::element::{Element, with_type};
use crate::machine::{LIGHT, Run};
use crate::memory::elements;
use half::f16;
use half::slice::HalfFloatSliceExt;
use plugdock_sdk::{DType, OpRequest, Outputs, Result, Tensor, TensorSpec};
use smallvec::SmallVec;

pub(super) const OPS: Ops = &[("Cast", cast)];

/// Converts whole elements, given as bytes.
type Convert = fn(Run, &[u8], &mut [u8]);

fn cast(_: &OpRequest) -> Result<Kernel> {
    giving(|run, inputs, spec| converted(run, &inputs[0], spec.dtype))
}

pub(super) fn converted(run: Run, tensor: &Tensor, to: DType) -> Result<Tensor> {
    let from = tensor.dtype();
    let convert: Convert = match (from, to) {
        // Not for bools, which come out as 0 and 1.
        _ if from == to && to != DType::BOOL => return Ok(tensor.clone()),
        // The processor converts these many times faster in blocks than one by one.
        (DType::F16, DType::F32) => |_, from, to| {
            bytemuck::cast_slice::<_, f16>(from).convert_to_f32_slice(bytemuck::cast_slice_mut(to))
        },
        (DType::F32, DType::F16) => |_, from, to| {
            bytemuck::cast_slice_mut::<_, f16>(to)
                .convert_from_f32_slice(bytemuck::cast_slice(from))
        },
        (DType::F32, DType::BF16) => |_, from, to| each(from, to, half::bf16::from_f32),
        (DType::F32, DType::I32) => truncate::<f32>,
        (DType::F64, DType::I32) => truncate::<f64>,
        (DType::F16, _) => return converted(run, &converted(run, tensor, DType::F32)?, to),
        _ => with_type!(
            From = from,
            reals,
            with_type!(To = to, reals, |_, from, to| each(from, to, From::cast::<To>))
        ),
    };
    let source = elements::<u8>(tensor)?;
    run.tensor(TensorSpec::new(to, tensor.shape()), |output: &mut [u8]| {
        run.chunks(output, LIGHT * to.size(), &|start, output| {
            convert(
                run,
                &source[start / to.size() * from.size()..]
                    [..output.len() / to.size() * from.size()],
                output,
            );
            Ok(())
        })
    })
}

#[inline(always)]
fn each<From: Element, To: Element>(from: &[u8], to: &mut [u8], convert: impl Fn(From) -> To) {
    for (out, value) in bytemuck::cast_slice_mut(to).iter_mut().zip(bytemuck::cast_slice(from)) {
        *out = convert(*value);
    }
}

/// Does what `as i32` does, which the compiler does not vectorise.
fn truncate<From: Element + Into<f64>>(run: Run, from: &[u8], to: &mut [u8]) {
    /// A whole number that is added to this ends up in the lowest bits of the sum.
    const SHIFT: f64 = (3u64 << 51) as f64;
    run.widely_vectorised(
        #[inline(always)]
        || {
            each(from, to, |value: From| {
                let whole = value.into().clamp(i32::MIN.into(), i32::MAX.into()).trunc();
                if whole.is_nan() { 0 } else { (whole + SHIFT).to_bits() as i32 }
            })
        },
    )
}

fn wide(dtype: DType) -> DType {
    if matches!(dtype, DType::F16 | DType::BF16) { DType::F32 } else { dtype }
}

/// Computes in `f32` whatever is of a half type, and rounds only the outputs.
pub(super) fn widen(request: &OpRequest, prepare: Prepare) -> Result<Kernel> {
    let dtypes: Vec<_> = request.dtypes().iter().copied().map(wide).collect();
    if dtypes == request.dtypes() {
        return prepare(request);
    }
    let with =
        |request: OpRequest, (name, value): (&str, &_)| request.with(name, Clone::clone(value));
    let kernel = prepare(&request.attributes().fold(OpRequest::new(request.name(), dtypes), with))?;
    Ok(Box::new(move |run, inputs, outputs| {
        let inputs = inputs
            .iter()
            .map(|input| converted(run, input, wide(input.dtype())))
            .collect::<Result<SmallVec<[_; 3]>>>()?;
        let specs: SmallVec<[_; 3]> = outputs
            .specs()
            .iter()
            .map(|spec| TensorSpec::new(wide(spec.dtype), spec.shape))
            .collect();
        let mut results = SmallVec::<[_; 3]>::from_elem(None, specs.len());
        kernel(run, &inputs, &mut Outputs::new(&specs, &mut results))?;
        drop(inputs);
        results.into_iter().flatten().zip(outputs.specs()).try_for_each(|(result, spec)| {
            outputs.push(if result.dtype() == spec.dtype {
                result
            } else {
                converted(run, &result, spec.dtype)?
            })
        })
    }))
}

/// The same, as an entry of a list of ops.
macro_rules! widened {
    ($prepare:expr) => {
        |request| super::cast::widen(request, $prepare)
    };
}
pub(super) use widened;
