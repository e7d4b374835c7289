//! An op with any attributes and inputs: the host refuses it, or the CPU gives what the host foresaw.

use crate::{accepted, host_with_cpu};
use arbitrary::{Result, Unstructured};
use plugdock::{Attribute, DType, Device, OpRequest, TensorSpec, ops};
use std::sync::LazyLock;

/// Each op with the names of its attributes, as the manual lists them.
static OPS: LazyLock<Vec<(String, Vec<String>)>> = LazyLock::new(|| {
    let row = |line: &str| {
        let name = line.strip_prefix("| **")?.split('*').next()?;
        let attributes = line.split(" | ").nth(2)?.split("<br>");
        let names = attributes.filter_map(|text| Some(text.split('`').nth(1)?.to_owned()));
        Some((name.to_owned(), names.collect()))
    };
    ops::reference().lines().filter_map(row).collect()
});

/// Mostly small, since those get far.
fn integer(input: &mut Unstructured) -> Result<i64> {
    Ok(match input.arbitrary::<u8>()? {
        small @ ..=239 => i64::from(small % 8) - 3,
        240..=251 => {
            *input.choose(&[i64::MIN, i64::MAX, 1 << 31, 1 << 32, -1 << 32, 1 << 62, 65])?
        }
        _ => input.arbitrary()?,
    })
}

fn list(input: &mut Unstructured) -> Result<Vec<i64>> {
    (0..input.int_in_range(0..=4)?).map(|_| integer(input)).collect()
}

fn attribute(input: &mut Unstructured) -> Result<Option<Attribute>> {
    Ok(Some(match input.int_in_range(0..=7)? {
        0 => integer(input)?.into(),
        1 => input.arbitrary::<f64>()?.into(),
        2 => list(input)?.into(),
        3 => (*input.choose(&["none", "add", "sum", "mean", "tanh", "", "\0"])?).into(),
        4 => (*input.choose(DType::ALL)?).into(),
        5 => DType::from_raw(input.arbitrary()?).into(),
        _ => return Ok(None),
    }))
}

fn run(input: &mut Unstructured, cpu: &Device) -> Result<bool> {
    let ((name, attributes), main) = (input.choose(&OPS)?, *input.choose(DType::ALL)?);
    let mut inputs = Vec::new();
    for _ in 0..input.int_in_range(0..=3)? {
        let dtype =
            *input.choose(&[main, main, main, main, DType::I64, DType::I32, DType::BOOL])?;
        let shape: Vec<_> = list(input)?.iter().map(|size| size.unsigned_abs() as usize).collect();
        inputs.push((dtype, shape, input.arbitrary::<[u8; 8]>()?));
    }
    let specs: Vec<_> =
        inputs.iter().map(|(dtype, shape, _)| TensorSpec::new(*dtype, shape)).collect();
    let mut request = OpRequest::new(name, specs.iter().map(|spec| spec.dtype).collect::<Vec<_>>());
    for name in attributes {
        request = attribute(input)?.into_iter().fold(request, |all, value| all.with(name, value));
    }
    let foreseen = accepted(ops::infer(&request, &specs)).flatten();
    let tensors = specs.iter().zip(&inputs).map(|(spec, (.., pattern))| {
        let len = accepted(spec.byte_len()).filter(|len| *len <= 1 << 14)?;
        accepted(cpu.upload(*spec, &pattern.repeat(len.div_ceil(8))[..len]))
    });
    let Some(tensors) = tensors.collect::<Option<Vec<_>>>() else { return Ok(false) };
    let Some(outputs) = accepted(cpu.prepare(&request).and_then(|op| op.run_all(&tensors))) else {
        return Ok(false);
    };
    let foreseen = foreseen.expect("the host ran an op that it refuses");
    assert!(outputs.iter().map(|tensor| tensor.spec()).eq(foreseen.iter().map(|one| one.spec())));
    Ok(true)
}

pub(crate) fn check(input: &[u8]) -> bool {
    static CPU: LazyLock<Device> = LazyLock::new(|| host_with_cpu().device("cpu").unwrap());
    run(&mut Unstructured::new(input), &CPU).unwrap_or(false)
}

/// For each op, the first random input with which it runs.
pub(crate) fn seeds() -> Vec<Vec<u8>> {
    let mut random = fastrand::Rng::with_seed(0);
    let for_op = |op| {
        let mut candidate =
            || [op as u8].into_iter().chain((0..96).map(|_| random.u8(..))).collect();
        (0..500).map(|_| candidate()).find(|input: &Vec<u8>| check(input))
    };
    (0..OPS.len()).filter_map(for_op).collect()
}
