use plugdock::eager::{AnyTensor, Complex32, Executor, Op, Placement, Tensor, bf16, f16};
use plugdock::{Call, Code, DType, Device, DeviceName, Host, Result, TensorSpec};
use plugdock_graph::{Backward, Graph, Tape, Value, register_gradient};
use std::sync::Arc;

fn floats(tensor: &AnyTensor) -> Result<Vec<f32>> {
    tensor.clone().typed()?.to_vec()
}

pub(crate) fn run(host: &Host, device: &Device) -> Result<()> {
    let cpu = host.device("cpu")?;
    assert_eq!(device.name().to_string().parse::<DeviceName>()?, *device.name());
    assert!(!device.ops()?.is_empty() && !device.plugin().is_empty());
    let a = Tensor::new(device, &[2, 2], &[1f32, 2.0, 3.0, 4.0])?;
    assert_eq!((a.dtype(), a.shape(), a.device()), (DType::F32, &[2, 2][..], device));
    assert_eq!(a.matmul(&a)?.to(&cpu)?.sum(&[0], false)?.to_vec()?, [22.0, 32.0]);
    assert_eq!(a.neg()?.softmax(-1)?.argmax(1, false)?.to_vec()?, [0, 0]);
    assert_eq!(a.cast::<f16>()?.cast::<bf16>()?.max(&[], false)?.item()?, bf16::from_f32(4.0));
    assert_eq!(Tensor::scalar(&cpu, Complex32::new(0.0, 1.0))?.conj()?.item()?.im, -1.0);
    let gram = Op::new("Gemm").with("transB", true).with("alpha", 2.0).on(&cpu).run(&[&a, &a])?;
    assert_eq!(floats(&gram)?, [10.0, 22.0, 22.0, 50.0]);

    let bytes = a.to_bytes()?;
    host.files().write("tensor", &bytes)?;
    for same in [
        AnyTensor::from_bytes(device, a.spec(), &bytes)?,
        AnyTensor::adopt(device, a.spec(), Arc::new(bytes.clone()))?,
        AnyTensor::load(device, a.spec(), &host.files().open("tensor")?, 0)?,
        gram.to(device).and_then(|_| a.to(&cpu)?.to(device))?.into(),
    ] {
        assert_eq!(same.wait().and_then(|()| same.to_bytes())?, bytes);
    }
    assert!(device.memory_stats()?.peak >= 16);

    let executor = Executor::asynchronous()?;
    let scopes = (executor.scope(), device.scope(), host.placement_scope(Placement::Strict));
    let twice = a.add(&a)?;
    executor.wait_all().and(device.wait())?;
    assert_eq!(
        twice.add(&gram.typed()?).map(drop).map_err(|error| error.code()),
        Err(Code::InvalidArgument)
    );
    drop(scopes);

    let tape = Tape::new();
    tape.watch(&twice);
    let recording = tape.record();
    let square = twice.mul(&twice)?;
    drop(recording);
    let slope = tape.gradient(&square, &[&twice])?.remove(0).expect("it depends on it");
    assert_eq!(floats(&slope)?, [4.0, 8.0, 12.0, 16.0]);

    let graph = Graph::new(host).scoped("model").on(device);
    let x = graph.named("x").placeholder(TensorSpec::new(DType::F32, &[]))?;
    let end = graph.constant(&*Tensor::scalar(device, 20f32)?)?;
    let last = graph.while_loop(
        &[&x],
        |graph, now: &[Value]| graph.add(&Op::new("Less"), &[&now[0], &end]),
        |graph, now: &[Value]| graph.add_all(&Op::new("Add"), &[&now[0], &now[0]]),
        Some(100),
    )?;
    let slope = graph.add_gradients(&[&last[0]], &[&x], None, None)?.remove(0).expect("likewise");
    let plan = graph.prepare(&[&graph.find("model/x")?], &[&last[0], &slope])?;
    let results = plan.run_with(&Call::new(), &[&*Tensor::scalar(device, 3f32)?])?;
    assert_eq!([floats(&results[0])?, floats(&results[1])?], [[24.0], [8.0]]);
    Ok(())
}

pub(crate) fn on_the_frozen_chip(host: &Host) -> Result<()> {
    let (chip, one) = (host.device("frozen_chip")?, Tensor::scalar(&host.device("cpu")?, 1f32)?);
    let packed = AnyTensor::pack(&chip, &[&one])?;
    assert_eq!((&*packed.summarize()?, chip.info().memory), ("4 frozen bytes", Some(1 << 30)));
    assert_eq!(chip.counters()?, [("ordinal".into(), 0)]);
    let lent = chip.interface().lend(&Call::new(), packed.handle()?)?;
    assert_eq!((*lent).as_ref(), 1f32.to_ne_bytes());

    register_gradient("frozen.Same", |op: &Backward| Ok(op.gradients().to_vec()))?;
    let graph = Graph::new(host);
    let x = graph.placeholder(packed.spec())?;
    let y = graph.add_declared(&Op::new("frozen.Same"), &[&x], &[x.spec()])?.remove(0);
    let slope =
        graph.add_gradients(&[&y], &[&x], None, Some("back"))?.remove(0).expect("it has one");
    for result in graph.prepare(&[&x], &[&y, &slope])?.run(&[&packed])? {
        assert_eq!(floats(&result)?, [1.0]);
    }
    Ok(())
}
