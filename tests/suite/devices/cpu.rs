//! What is special to the CPU device: its options, its threads and its own functions.

use super::{host_with, vector};
use crate::support::*;
use plugdock::eager::{Op, Tensor, bf16};
use plugdock::sdk::{Call, Outputs};
use plugdock::{Code, DType, Observer, OpRequest, Result, TensorSpec};

fn wave(len: usize) -> Vec<f32> {
    (0..len).map(|index| (index as f32 * 0.37).sin()).collect()
}

#[test]
fn its_functions_are_within_four_units_in_the_last_place() -> Result<()> {
    type Function<T> = fn(&Tensor<T>) -> Result<Tensor<T>>;
    let cpu = host().device("cpu")?;
    // Every 20,011th float, so all exponents and both signs.
    let inputs =
        vector(&cpu, &(0..=u32::MAX).step_by(20_011).map(f32::from_bits).collect::<Vec<_>>());
    let table: [(&str, Function<f32>, Function<f64>); _] = [
        ("exp", Tensor::exp, Tensor::exp),
        ("log", Tensor::log, Tensor::log),
        ("tanh", Tensor::tanh, Tensor::tanh),
        ("erf", Tensor::erf, Tensor::erf),
        ("sigmoid", Tensor::sigmoid, Tensor::sigmoid),
    ];
    for (name, single, double) in table {
        let (actual, expected) =
            (single(&inputs)?.to_vec()?, double(&inputs.cast()?)?.cast::<f32>()?.to_vec()?);
        for ((x, actual), expected) in inputs.to_vec()?.iter().zip(actual).zip(expected) {
            assert!(
                actual.to_bits().abs_diff(expected.to_bits()) <= 4
                    || (actual.is_nan() && expected.is_nan()),
                "{name}({x:e}) = {actual:e}, not {expected:e}"
            );
        }
    }
    Ok(())
}

/// The C library's are within one. A result that is not finite, or is 0, must be the same.
#[track_caller]
fn assert_near(what: std::fmt::Arguments, actual: f64, expected: f64, units: f64, epsilon: f64) {
    let is_same = actual.to_bits() == expected.to_bits() || (actual.is_nan() && expected.is_nan());
    let least = if epsilon == f64::EPSILON { f64::MIN_POSITIVE } else { f32::MIN_POSITIVE.into() };
    let is_near = (actual - expected).abs() <= units * epsilon * expected.abs().max(least);
    let is_plain = expected.is_finite() && actual.is_sign_negative() == expected.is_sign_negative();
    assert!(is_same || (is_plain && is_near), "{what} = {actual:e}, not {expected:e}");
}

const SPECIAL: [f64; 11] =
    [0.0, 5e-324, 1e-40, 0.5, 1.0, 2.0, 3.0, 709.7, 1e30, f64::INFINITY, f64::NAN];

#[test]
fn its_double_precision_functions_are_near_those_of_the_c_library() -> Result<()> {
    type Function = fn(&Tensor<f64>) -> Result<Tensor<f64>>;
    type Reference = fn(f64) -> f64;
    let everywhere = (0..=u64::MAX).step_by(0x5851_f42d_4c95).map(f64::from_bits);
    let usual = (-75_000..75_000).flat_map(|step| [0.01, 3e-5].map(|unit| f64::from(step) * unit));
    let inputs: Vec<_> =
        everywhere.chain(usual).chain(SPECIAL.iter().flat_map(|x| [*x, -x])).collect();
    let tensor = vector(&host().device("cpu")?, &inputs);
    let table: [(&str, Function, Reference); _] = [
        ("exp", Tensor::exp, f64::exp),
        ("log", Tensor::log, f64::ln),
        ("tanh", Tensor::tanh, f64::tanh),
    ];
    for (name, ours, theirs) in table {
        for (x, actual) in inputs.iter().zip(ours(&tensor)?.to_vec()?) {
            assert_near(format_args!("{name}({x:e})"), actual, theirs(*x), 3.0, f64::EPSILON);
        }
    }
    Ok(())
}

#[test]
fn its_powers_are_near_those_of_the_c_library() -> Result<()> {
    let special = || SPECIAL.iter().flat_map(|x| [*x, -x]);
    let mut pairs: Vec<_> = special().flat_map(|x| special().map(move |y| (x, y))).collect();
    // Exponents that take each base to all parts of the range, where an error in the logarithm shows most.
    for step in 1..20_000 {
        for x in [
            f64::from(step) * 1.1e-4,
            1.0 + f64::from(step) * 1e-7,
            1.0355f64.powi(step),
            0.9645f64.powi(step),
        ] {
            pairs.extend([700.0, -740.0, 85.0, -100.0, 0.3].map(|log| (x, log / x.ln())));
            pairs.push((-x, f64::from(step % 9 - 4)));
        }
    }
    let (cpu, (bases, exponents)): (_, (Vec<_>, Vec<_>)) =
        (host().device("cpu")?, pairs.iter().copied().unzip());
    let (bases, exponents) = (vector(&cpu, &bases), vector(&cpu, &exponents));
    let singles = bases.cast::<f32>()?.pow(&exponents.cast::<f32>()?)?.to_vec()?;
    for (((x, y), double), single) in
        pairs.into_iter().zip(bases.pow(&exponents)?.to_vec()?).zip(singles)
    {
        assert_near(format_args!("pow({x:e}, {y:e})"), double, x.powf(y), 3.0, f64::EPSILON);
        let (x, y) = (x as f32, y as f32);
        assert_near(
            format_args!("powf({x:e}, {y:e})"),
            single.into(),
            x.powf(y).into(),
            2.0,
            f32::EPSILON.into(),
        );
    }
    Ok(())
}

#[test]
fn a_level_row_and_a_huge_one_are_normalised() -> Result<()> {
    let cpu = host().device("cpu")?;
    let normalised = |row: &[f32]| {
        let inputs = [vector(&cpu, row), vector(&cpu, &[1f32])];
        Op::new("LayerNormalization").run(&[&inputs[0], &inputs[1]])?.typed::<f32>()?.to_vec()
    };
    assert_eq!(normalised(&[1000.1; 768])?, [0.0; 768]);
    assert!(normalised(&[1e20, -1e20])?.iter().all(|value| (value.abs() - 1.0).abs() < 1e-6));
    Ok(())
}

#[test]
fn a_long_integer_is_rounded_once() -> Result<()> {
    // Just above halfway between two neighbours, by a bit that an f64 drops.
    let value = (1i64 << 62) + (1 << 54) + 1;
    let rounded = vector(&host().device("cpu")?, &[value, -value]).cast::<bf16>()?.cast::<i64>()?;
    assert_eq!(rounded.to_vec()?, [1, -1].map(|sign| sign * ((1 << 62) + (1 << 55))));
    Ok(())
}

#[test]
fn reductions_do_not_depend_on_threads_or_vector_instructions() -> Result<()> {
    let results = |threads, simd| -> Result<Vec<_>> {
        let x = Tensor::new(
            &host_with(&[("cpu.threads", threads), ("cpu.simd", simd)]).device("cpu")?,
            &[7, 300, 401],
            &wave(7 * 300 * 401),
        )?;
        [x.sum(&[], false)?, x.sum(&[0, 2], false)?, x.mean(&[1], false)?, x.softmax(1)?, x.gelu()?]
            .iter()
            .map(Tensor::to_vec)
            .collect()
    };
    assert!(results("1", "false")? == results("5", "true")?);
    Ok(())
}

#[test]
fn a_forked_child_gets_threads_of_its_own() -> Result<()> {
    let x = Tensor::new(
        &host_with(&[("cpu.threads", "3")]).device("cpu")?,
        &[300, 300],
        &wave(90_000),
    )?;
    let (work, threads) = (
        || x.matmul(&x)?.tanh()?.to_vec(),
        || std::fs::read_dir("/proc/self/task").unwrap().count(),
    );
    let expected = work()?;
    in_forked_child(|| assert!(threads() == 1 && work().unwrap() == expected && threads() == 3));
    assert!(work()? == expected);
    Ok(())
}

#[test]
fn many_callers_share_the_threads() -> Result<()> {
    let x = vector(&host_with(&[("cpu.threads", "4")]).device("cpu")?, &wave(20_000));
    let expected = x.exp()?.to_vec()?;
    std::thread::scope(|scope| {
        (0..6).for_each(|_| {
            drop(scope.spawn(|| {
                (0..100).for_each(|_| assert!(x.exp().unwrap().to_vec().unwrap() == expected))
            }))
        })
    });
    Ok(())
}

#[test]
fn memory_has_a_limit_and_a_fresh_tensor_shows_nothing_of_an_old_one() -> Result<()> {
    let cpu = host_with(&[("cpu.memory", "1MiB")]).device("cpu")?;
    let large = vector(&cpu, &vec![1u8; 600_000]);
    assert_fails(
        large.add(&large),
        Code::ResourceExhausted,
        &["Add(u8[600000], u8[600000])", "cpu.memory is 1048576"],
    );
    drop((large, vector(&cpu, &vec![1u8; 100_000])));
    let fresh = cpu.interface().allocate(&Call::new(), TensorSpec::new(DType::U8, &[100_000]))?;
    assert!(cpu.download(&fresh)? == vec![0; 100_000]);
    assert_eq!((cpu.memory_stats()?.in_use, cpu.memory_stats()?.limit), (100_000, Some(1 << 20)));
    assert_fails(
        host_with(&[("cpu.threads", "0")]).device("cpu"),
        Code::InvalidArgument,
        &["cpu.threads", "from 1"],
    );
    Ok(())
}

#[test]
fn a_long_op_can_be_cancelled() -> Result<()> {
    struct Impatient(std::sync::atomic::AtomicU32);
    impl Observer for Impatient {
        fn is_cancelled(&self) -> bool {
            self.0.fetch_add(1, std::sync::atomic::Ordering::Relaxed) >= 3
        }
    }
    let (cpu, observer) = (host().device("cpu")?, Impatient(0.into()));
    let (op, x) = (
        cpu.interface().prepare(&Call::new(), &OpRequest::new("Exp", [DType::F32]))?,
        vector(&cpu, &wave(1 << 20)),
    );
    let outcome = op.execute(
        &Call::new().with_observer(&observer),
        std::slice::from_ref(x.handle()?),
        &mut Outputs::new(&[], &mut [None]),
    );
    assert_fails(outcome, Code::Cancelled, &["Exp"]);
    Ok(())
}
