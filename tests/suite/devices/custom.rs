//! The example that wraps two devices.

use super::{counter, host_with, vector};
use crate::support::*;
use plugdock::eager::{AnyTensor, Op};
use plugdock::{Code, Result};

#[test]
fn packed_parts_are_computed_each_on_its_own_device() -> Result<()> {
    let host = host_with(&[("pair.second", "logging")]);
    let (cpu, logging, pair) = (host.device("cpu")?, host.device("logging")?, host.device("pair")?);
    let (first, second) = (vector(&cpu, &[1, 2]), vector(&logging, &[10, 20]));
    let packed = AnyTensor::pack(&pair, &[&first, &second])?.typed::<i32>()?;
    assert_eq!(counter(&logging, "arrivals"), 1);

    // The pair pins it, and the CPU's tensor is copied to both sides.
    let _scope = cpu.scope();
    let sum = packed.add(&first)?;
    assert_eq!((sum.device(), sum.to_vec()?, counter(&logging, "ops")), (&pair, vec![2, 4], 1));
    assert_eq!(Op::new("pair.Swap").run(&[&sum])?.typed::<i32>()?.to_vec()?, [11, 22]);
    assert_mentions(&sum.summarize()?, &["CPU:0 and [11, 22] in logging"]);

    assert_fails(AnyTensor::pack(&pair, &[&first]), Code::InvalidArgument, &["two tensors, not 1"]);
    assert_fails(
        AnyTensor::pack(&pair, &[&first, &vector(&cpu, &[1])]),
        Code::InvalidArgument,
        &["i32[2] and i32[1]"],
    );
    assert_fails(AnyTensor::pack(&cpu, &[&first]), Code::Unimplemented, &["cpu:0"]);
    Ok(())
}
