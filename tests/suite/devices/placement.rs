//! Where an op runs.

use super::{counter, host_with, vector};
use crate::support::*;
use plugdock::eager::{AnyTensor, Op, Placement, Tensor};
use plugdock::{Code, Result};

fn place(tensor: &AnyTensor) -> String {
    tensor.device().name().short()
}

#[test]
fn an_op_follows_the_named_device_then_the_scope_then_its_inputs() -> Result<()> {
    let host = host_with(&[("other.type", "cpu")]);
    let (cpu, other, logging) =
        (host.device("cpu")?, host.device("/device:OTHER:0")?, host.device("logging")?);
    let (here, there, logged) = (vector(&cpu, &[1]), vector(&other, &[2]), vector(&logging, &[4]));
    assert_eq!(
        [here.neg()?, there.neg()?, here.add(&there)?, there.add(&logged)?].map(|sum| place(&sum)),
        ["cpu:0", "other:0", "other:0", "logging:0"]
    );
    assert_eq!(here.add(&there)?.add(&logged)?.item()?, 7);

    let outer = other.scope();
    assert_eq!((place(&*logged.neg()?), host.current_device()?), ("other:0".into(), other.clone()));
    let inner = logging.scope();
    assert_eq!(place(&*here.neg()?), "logging:0");
    assert_eq!(place(&Op::new("Neg").on(&cpu).run(&[&logged])?), "cpu:0");
    assert_eq!(place(&Op::new("ConstantOfShape").with("shape", [1]).run(&[])?), "logging:0");
    assert_eq!(
        std::thread::scope(|scope| scope.spawn(|| place(&here.neg().unwrap())).join().unwrap()),
        "cpu:0"
    );
    assert_eq!(place(&*vector(&host_with(&[]).device("cpu")?, &[1]).neg()?), "cpu:0");
    // Out of order.
    drop(outer);
    assert_eq!(place(&*here.neg()?), "logging:0");
    drop(inner);
    assert_eq!((place(&*here.neg()?), host.current_device()?), ("cpu:0".into(), cpu));
    assert_fails(
        Op::new("ConstantOfShape").with("shape", [1]).run(&[]),
        Code::InvalidArgument,
        &["name a device"],
    );
    Ok(())
}

#[test]
fn inputs_on_two_devices_need_a_choice_and_two_custom_ones_a_copy() -> Result<()> {
    let host = host_with(&[("other.type", "cpu"), ("second.type", "logging")]);
    let [other, matmul, logged, second] = ["other", "matmul", "logging", "second"]
        .map(|name| vector(&host.device(name).unwrap(), &[3f32]));
    assert_fails(
        other.matmul(&matmul),
        Code::InvalidArgument,
        &["MatMul(f32[1] on other:0, f32[1] on matmul:0)", "name a device"],
    );
    let _scope = other.device().scope();
    assert_eq!(other.matmul(&matmul)?.item()?, 9.0);
    assert_fails(
        logged.add(&second),
        Code::InvalidArgument,
        &["logging:0 and second:0", "custom devices"],
    );
    assert_eq!(logged.add(&second.to(logged.device())?)?.item()?, 6.0);
    Ok(())
}

#[test]
fn soft_placement_logs_what_strict_placement_refuses() -> Result<()> {
    let host = host_with(&[]);
    let (here, there) =
        (vector(&host.device("cpu")?, &[2f32]), vector(&host.device("matmul")?, &[3f32]));
    let logs = logs_of(|| {
        let (product, sums) =
            (here.matmul(&there).unwrap(), [(); 2].map(|()| there.add(&there).unwrap()));
        assert_eq!((place(&product), product.item()), ("matmul:0".into(), Ok(6.0)));
        assert_eq!((place(&sums[1]), sums[1].item()), ("cpu:0".into(), Ok(6.0)));
    });
    assert_mentions(
        &logs,
        &["copies f32[1] on cpu:0 to matmul:0 for MatMul", "matmul:0 lacks Add(f32, f32)"],
    );
    assert_eq!((logs.matches("lacks Add").count(), logs.matches("WARN").count()), (2, 1));
    assert_fails(
        Op::new("matmul.Own").run(&[&there]),
        Code::Unimplemented,
        &["matmul.Own", "matmul:0"],
    );

    let strict = host.placement_scope(Placement::Strict);
    assert_fails(here.matmul(&there), Code::InvalidArgument, &["MatMul", "strict placement"]);
    assert_fails(there.add(&there), Code::Unimplemented, &["Add(f32, f32) on matmul:0"]);
    assert_eq!(there.matmul(&there)?.item()?, 9.0);
    drop(strict);
    there.add(&there).map(drop)
}

#[test]
fn a_device_can_pin_an_op_or_refuse_it() -> Result<()> {
    let host = host_with(&[
        ("pins.type", "logging"),
        ("pins.placement", "pin"),
        ("logging.placement", "scope"),
        ("narrow.type", "logging"),
        ("narrow.placement", "pin"),
        ("narrow.device", "matmul"),
    ]);
    let (cpu, pins, strict) = (host.device("cpu")?, host.device("pins")?, host.device("logging")?);
    assert_eq!(place(&Op::new("Neg").on(&cpu).run(&[&vector(&pins, &[1])])?), "pins:0");

    let narrow = host.device("narrow")?;
    let negated = Op::new("Neg").on(&narrow).run(&[&vector(&narrow, &[1f32])]);
    assert_fails(negated, Code::Unimplemented, &["Neg(f32) on narrow:0"]);

    let logged = vector(&strict, &[1]);
    assert_fails(
        logged.neg(),
        Code::FailedPrecondition,
        &["Neg(i32[1] on logging:0)", "must be placed on it"],
    );
    assert_fails(
        Op::new("Neg").on(&cpu).run(&[&logged]),
        Code::FailedPrecondition,
        &["must be placed on it"],
    );
    assert_eq!((logged.to(&cpu)?.neg()?.item()?, counter(&strict, "ops")), (-1, 0));
    let _scope = strict.scope();
    assert_eq!((logged.neg()?.item()?, counter(&strict, "ops")), (-1, 1));
    Ok(())
}

#[test]
fn a_tensor_can_be_copied_between_any_two_devices() -> Result<()> {
    let (host, stranger, bytes) = (host_with(&[]), host_with(&[]), noise((4 << 20) + 3));
    let mut devices: Vec<_> =
        ["cpu", "logging", "matmul", "pair"].map(|name| host.device(name).unwrap()).into();
    devices.push(stranger.device("cpu")?);
    for (from, to) in devices.iter().flat_map(|from| devices.iter().map(move |to| (from, to))) {
        let copy: Tensor<u8> = vector(from, &bytes).to(to)?;
        assert!(copy.device() == to && copy.to_vec()? == bytes, "{from:?} to {to:?}");
    }
    Ok(())
}
