//! What only a device can find wrong, since it depends on values.

use super::array::{Array, Value};
use super::ops::Sample;
use super::{Cases, Rig};
use crate::verdict::{Verdict, fails};
use plugdock::sdk::Call;
use plugdock::{Code, DType as T, TensorSpec};

const INTEGERS: &[T] = &[T::I32, T::I64, T::U32, T::U64];

/// At once or at the next wait, and only the once.
fn refuses(rig: &Rig, sample: &Sample, code: Code) -> Verdict {
    fails(format_args!("{sample}, or reading its result,"), rig.run(sample), &[code])?;
    // An asynchronous device may report it here again.
    let _ = rig.device.wait();
    let outputs = rig.device.prepare(&sample.request)?.run_all(&rig.upload_all(&sample.inputs)?);
    fails(
        format_args!("{sample}, or the next wait,"),
        outputs.and_then(|_| rig.device.wait()),
        &[code],
    )?;
    rig.device.wait()?;
    rig.works()
}

/// Good indices but for the last.
fn ending_in(bad: i128, shape: &[usize]) -> Array {
    let mut indices = Array::of(T::I64, shape, &[0.0, 1.0, 2.0]);
    indices.values.iter_mut().last().into_iter().for_each(|last| *last = Value::Int(bad));
    indices
}

pub(super) fn add(cases: &mut Cases) {
    const INDEX_RULE: &str = "An index out of range is OutOfRange, and the device goes on working";
    const ZERO_RULE: &str =
        "An integer division by zero is InvalidArgument, and the device goes on working";
    /// The third is in range in its low 32 bits.
    const BAD: [i128; 4] = [5, -6, (1 << 32) + 1, i64::MIN as i128 + 1];

    cases.add("errors/gather-index", INDEX_RULE, |rig| {
        let data = rig.source(rig.first_declared("Gather", T::ALL)?, 0).any(&[2, 5, 3]);
        BAD.into_iter().try_for_each(|bad| {
            refuses(
                rig,
                &Sample::new("Gather", [data.clone(), ending_in(bad, &[70])]).with("axis", 1),
                Code::OutOfRange,
            )
        })
    });
    cases.add("errors/scatter-index", INDEX_RULE, |rig| {
        let mut source = rig.source(rig.first_declared("ScatterND", T::ALL)?, 0);
        BAD.into_iter().zip(["none", "add"].iter().cycle()).try_for_each(|(bad, reduction)| {
            let inputs = [source.any(&[9, 5, 3]), ending_in(bad, &[2, 2]), source.any(&[2, 3])];
            refuses(
                rig,
                &Sample::new("ScatterND", inputs).with("reduction", *reduction),
                Code::OutOfRange,
            )
        })
    });
    cases.add("errors/label", INDEX_RULE, |rig| {
        let scores =
            rig.source(rig.first_declared("SoftmaxCrossEntropyLoss", T::ALL)?, 0).any(&[4, 5]);
        BAD.into_iter().chain([-1]).try_for_each(|bad| {
            refuses(
                rig,
                &Sample::new("SoftmaxCrossEntropyLoss", [scores.clone(), ending_in(bad, &[4])]),
                Code::OutOfRange,
            )
        })
    });
    cases.add("errors/division-by-zero", ZERO_RULE, |rig| {
        rig.first_declared("Div", INTEGERS)?;
        rig.declared("Div")
            .iter()
            .filter(|dtype| !dtype.is_float() && **dtype != T::COMPLEX64)
            .try_for_each(|dtype| {
                let divisors =
                    Array::new(*dtype, &[67], |index| Value::Int((index[0] != 66).into()));
                refuses(
                    rig,
                    &Sample::new("Div", [Array::of(*dtype, &[3, 1], &[7.0]), divisors]),
                    Code::InvalidArgument,
                )
            })
    });
    cases.add("errors/zero-to-a-negative-power", ZERO_RULE, |rig| {
        let dtype = rig.first_declared("Pow", INTEGERS)?;
        refuses(
            rig,
            &Sample::new(
                "Pow",
                [Array::of(dtype, &[2], &[2.0, 0.0]), Array::of(dtype, &[], &[-1.0])],
            ),
            Code::InvalidArgument,
        )
    });
    cases.add("errors/mean-of-nothing", ZERO_RULE, |rig| {
        refuses(
            rig,
            &Sample::new(
                "ReduceMean",
                [Array::of(rig.first_declared("ReduceMean", INTEGERS)?, &[0], &[])],
            ),
            Code::InvalidArgument,
        )
    });
    let rule = "A tensor that does not fit is ResourceExhausted, and the device goes on working";
    cases.add("errors/no-room", rule, |rig| {
        for len in [1 << 50, isize::MAX as usize] {
            let tensor =
                rig.device.interface().allocate(&Call::new(), TensorSpec::new(T::U8, &[len]));
            fails(
                format_args!("allocating {len} bytes"),
                tensor.and_then(|_| rig.device.wait()),
                &[Code::ResourceExhausted],
            )?;
        }
        rig.works()
    });
    let rule = "A result that does not fit is ResourceExhausted, and the device goes on working";
    cases.add("errors/no-room-for-a-result", rule, |rig| {
        // With a depth of 0, the inputs take no room at all.
        let huge = |op| -> Verdict<_> {
            let dtype = rig.first_declared(op, T::ALL)?;
            Ok(match op {
                "Expand" => {
                    Sample::new(op, [Array::of(dtype, &[], &[1.0])]).with("shape", [1 << 50])
                }
                _ => Sample::new(
                    op,
                    [Array::of(dtype, &[1 << 25, 0], &[]), Array::of(dtype, &[0, 1 << 25], &[])],
                ),
            })
        };
        refuses(rig, &huge("MatMul").or_else(|_| huge("Expand"))?, Code::ResourceExhausted)
    });
}
