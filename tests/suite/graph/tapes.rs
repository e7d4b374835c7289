//! What a tape records, and where its gradients are computed.

use super::*;
use crate::devices::vector;
use plugdock::Code;
use plugdock::eager::{Executor, Placement};
use plugdock::sdk::Call;
use plugdock_graph::register_gradient;

fn of(tape: &Tape, y: &AnyTensor, xs: &[&AnyTensor]) -> Vec<Option<Vec<f64>>> {
    tape.gradient(y, xs).unwrap().iter().map(|gradient| gradient.as_ref().map(read)).collect()
}

#[test]
fn only_what_is_watched_and_recorded_has_a_gradient() -> Result<()> {
    let (_host, cpu) = cpu();
    let [x, unwatched, unused] = [3.0, 5.0, 7.0].map(|value| number(&cpu, value));
    let (tape, (square, y)) = recorded(&[&x, &unused], || {
        x.mul(&x).and_then(|square| Ok((square.clone(), square.mul(&unwatched)?)))
    });
    assert_eq!(
        of(&tape, &y, &[&x, &square, &unwatched, &unused, &y]),
        [Some(vec![30.0]), Some(vec![5.0]), None, None, Some(vec![1.0])]
    );
    assert_eq!(of(&tape, &*y.mul(&x)?, &[&x]), [None]);
    let seeded = tape.gradient_with(&Call::new(), &[&y, &square], &[&x], Some(&[&unused, &x]))?;
    assert_eq!(read(seeded[0].as_ref().unwrap()), [30.0 * 7.0 + 6.0 * 3.0]);
    let wrong = vector(&cpu, &[1.0f64]);
    assert_fails(
        tape.gradient_with(&Call::new(), &[&y], &[&x], Some(&[&wrong])),
        Code::InvalidArgument,
        &["seed 0 must be f64[]"],
    );
    Ok(())
}

#[test]
fn an_op_that_changes_nothing_still_gives_a_tensor_of_its_own() {
    let (_host, cpu) = cpu();
    let x = number(&cpu, 3.0);
    let (tape, (same, y)) =
        recorded(&[&x], || x.reshape(&[]).and_then(|same| Ok((same.clone(), same.mul(&x)?))));
    assert_eq!(of(&tape, &y, &[&x, &same]), [Some(vec![6.0]), Some(vec![3.0])]);
    let (earlier, other) = (x.cast::<f64>().unwrap(), number(&cpu, 1.0));
    let (tape, y) = recorded(&[&x], || x.mul(&earlier));
    assert_eq!(of(&tape, &y, &[&x]), [Some(vec![3.0])]);
    let (tape, sum) = recorded(&[&x, &other], || x.add(&other));
    let ids: Vec<_> = tape.gradient(&sum, &[&x, &other]).unwrap().into_iter().flatten().collect();
    assert_ne!(ids[0].id(), ids[1].id());
}

#[test]
fn one_tape_that_goes_on_recording_gives_gradients_of_any_order() -> Result<()> {
    let (_host, cpu) = cpu();
    let x = number(&cpu, 2.0);
    let (tape, mut y) = recorded(&[&x], || x.mul(&x)?.mul(&x)?.mul(&x).map(AnyTensor::from));
    let _recording = tape.record();
    for expected in [32.0, 48.0, 48.0, 24.0] {
        y = tape.gradient(&y, &[&x])?.remove(0).unwrap();
        assert_eq!(read(&y), [expected]);
    }
    Ok(())
}

#[test]
fn cross_entropy_reuses_its_forward_result_and_gives_labels_no_gradient() -> Result<()> {
    let (host, _) = cpu();
    let logging = host.device("logging")?;
    let (scores, labels) =
        (Tensor::new(&logging, &[1, 2], &[0f32, 0.0])?, vector(&logging, &[1i32]));
    let (tape, loss) = recorded(&[&scores, &labels], || scores.cross_entropy(&labels));
    let log = logs_of(|| {
        assert_eq!(of(&tape, &loss, &[&scores, &labels]), [Some(vec![0.5, -0.5]), None])
    });
    assert!(log.contains("Exp") && !log.contains("Softmax"), "{log}");
    Ok(())
}

#[test]
fn a_gradient_goes_back_through_copies_also_when_queued_and_strictly_placed() -> Result<()> {
    let (host, cpu) = cpu();
    let (logging, x) = (host.device("logging")?, number(&cpu, 3.0));
    for executor in [Executor::synchronous(), Executor::asynchronous()?] {
        let _scopes = (executor.scope(), host.placement_scope(Placement::Strict));
        let (tape, y) = recorded(&[&x], || {
            x.to(&logging).and_then(|there| there.mul(&there)?.to(&cpu)?.mul(&x))
        });
        let gradient = tape.gradient(&y, &[&x])?.remove(0).unwrap();
        assert_eq!((read(&gradient), gradient.device()), (vec![27.0], &cpu));
    }
    Ok(())
}

#[test]
fn a_device_that_has_only_matmul_trains() -> Result<()> {
    let (host, _) = cpu();
    let device = host.device("matmul")?;
    let a = Tensor::new(&device, &[1, 1], &[3f32])?;
    let (tape, y) = recorded(&[&a], || a.matmul(&a)?.relu());
    assert_eq!(of(&tape, &y, &[&a]), [Some(vec![6.0])]);
    Ok(())
}

#[test]
fn a_plugins_own_op_needs_a_registered_gradient_which_is_checked() -> Result<()> {
    let (host, cpu) = cpu();
    let x = AnyTensor::pack(&host.device("pair")?, &[&number(&cpu, 2.0), &number(&cpu, 5.0)])?;
    let swap = Op::new("pair.Swap");
    let (tape, y) = recorded(&[&x], || Op::new("Mul").run(&[&swap.run(&[&x])?, &x]));
    assert_fails(tape.gradient(&y, &[&x]), Code::Unimplemented, &["pair.Swap", "no gradient"]);
    register_gradient("pair.Swap", |_| Ok(Vec::new()))?;
    assert_fails(
        tape.gradient(&y, &[&x]),
        Code::InvalidArgument,
        &["pair.Swap", "1 inputs, but got 0"],
    );
    register_gradient("pair.Swap", |op| {
        Ok(vec![Some(op.graph().add(&Op::new("Reshape").with("shape", [1]), &[&op.inputs()[0]])?)])
    })?;
    assert_fails(tape.gradient(&y, &[&x]), Code::InvalidArgument, &["must be f64[], not f64[1]"]);
    register_gradient("pair.Swap", move |op| {
        let gradient = op.gradients()[0].as_ref().unwrap();
        Ok(vec![
            op.graph().add_declared(&Op::new("pair.Swap"), &[gradient], &[gradient.spec()])?.pop(),
        ])
    })?;
    assert_eq!(of(&tape, &y, &[&x]), [Some(vec![10.0])]);
    assert_fails(register_gradient("Add", |_| Ok(Vec::new())), Code::InvalidArgument, &["own op"]);

    let graph = Graph::new(&host);
    let input = graph.constant(&x)?;
    assert_fails(
        graph.add(&swap, &[&input]),
        Code::InvalidArgument,
        &["pair.Swap", "must be declared"],
    );
    let wrong = graph.add_declared(&swap, &[&input], &[TensorSpec::new(DType::F32, &[])])?;
    assert_fails(
        evaluate(&graph, &[], &[&wrong[0]]),
        Code::FailedPrecondition,
        &["node pair.Swap", "declared as f32[]"],
    );
    Ok(())
}

#[test]
fn a_long_chain_is_recorded_differentiated_and_freed() {
    on_a_small_stack(|| {
        let (_host, cpu) = cpu();
        let x = number(&cpu, 1.0);
        let before = cpu.memory_stats().unwrap().in_use;
        let (tape, y) = recorded(&[&x], || (0..100_000).try_fold(x.clone(), |sum, _| sum.add(&x)));
        assert_eq!(of(&tape, &y, &[&x]), [Some(vec![100_001.0])]);
        drop((tape, y));
        assert_eq!(cpu.memory_stats().unwrap().in_use, before);
    });
}

#[test]
fn a_tape_and_a_graph_work_in_a_child_that_was_forked_while_they_were_in_use() {
    let (host, cpu) = cpu();
    let (x, tape, graph) = (number(&cpu, 3.0), Tape::new(), Graph::new(&host));
    let is_done = std::sync::atomic::AtomicBool::new(false);
    let use_both = || {
        tape.watch(&x);
        assert!(graph.find("absent").is_err());
    };
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(std::sync::atomic::Ordering::Relaxed) {
                use_both();
            }
        });
        let forks = scope.spawn(|| (0..30).for_each(|_| in_forked_child(use_both))).join();
        is_done.store(true, std::sync::atomic::Ordering::Relaxed);
        forks.unwrap();
    });
}
