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
        // In double precision they come from the C library and its port.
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
