//! When an op runs, and what becomes of its error.

use super::{counter, host_with, vector};
use crate::support::*;
use plugdock::eager::{Executor, Op};
use plugdock::sdk::{
    self, Call, Context, OpList, OpRequest, Outputs, Plugin, TensorMut, TensorSpec,
};
use plugdock::{Code, DType, Device, Host, Result};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Condvar, Mutex};
use std::time::Duration;

/// One for each test, as the ordinal of the device `gated`.
static GATES: [(Mutex<bool>, Condvar); 5] = [const { (Mutex::new(false), Condvar::new()) }; 5];

/// Its Neg waits for its gate and changes nothing, and declines more than one element.
#[derive(Clone)]
struct Gated(Context);

static GATED: Plugin = Plugin::new("gated", "1")
    .device(&["gated"], |_, context| Ok(Box::new(Gated(context))))
    .enumerate(|_, _| Ok(vec![Default::default(); GATES.len()]));

impl sdk::Device for Gated {
    fn allocate(&self, _: &Call, spec: TensorSpec) -> Result<sdk::Tensor> {
        self.0.new_tensor(spec, vec![0u8; spec.byte_len()?])
    }

    fn copy_from_host(
        &self,
        _: &Call,
        mut tensor: TensorMut,
        _: usize,
        bytes: &[u8],
    ) -> Result<()> {
        tensor.storage_mut::<Vec<u8>>().map(|stored| stored.copy_from_slice(bytes))
    }

    fn copy_to_host(
        &self,
        _: &Call,
        tensor: &sdk::Tensor,
        _: usize,
        buffer: &mut [u8],
    ) -> Result<()> {
        tensor.storage::<Vec<u8>>().map(|stored| buffer.copy_from_slice(stored))
    }

    fn list_ops(&self, _: &Call, ops: &mut OpList) -> Result<()> {
        ops("Neg", DType::ALL)
    }

    fn prepare(&self, _: &Call, request: &OpRequest) -> Result<Box<dyn sdk::Op>> {
        if request.name() == "Neg" {
            Ok(Box::new(self.clone()))
        } else {
            Err(Code::Unimplemented.into())
        }
    }
}

impl sdk::Op for Gated {
    fn execute(&self, _: &Call, inputs: &[sdk::Tensor], outputs: &mut Outputs) -> Result<()> {
        let (is_open, opened) = &GATES[self.0.ordinal()];
        let waited = opened
            .wait_timeout_while(is_open.lock().unwrap(), Duration::from_secs(60), |is_open| {
                !*is_open
            })
            .unwrap()
            .1;
        assert!(!waited.timed_out(), "the gate was never opened");
        if inputs[0].shape() == [1] {
            outputs.push(inputs[0].clone())
        } else {
            Err(Code::Unimplemented.into())
        }
    }
}

fn gated(ordinal: usize) -> (Host, Device, impl Fn()) {
    let host = host_with(&[]);
    host.register(&GATED).unwrap();
    let open = move || {
        *GATES[ordinal].0.lock().unwrap() = true;
        GATES[ordinal].1.notify_all();
    };
    (host.clone(), host.device(&format!("gated:{ordinal}")).unwrap(), open)
}

#[test]
fn handles_come_at_once_and_other_threads_stay_synchronous() -> Result<()> {
    let ((host, device, open), executor) = (gated(0), Executor::asynchronous()?);
    let (cpu, scope) = (host.device("cpu")?, executor.scope());
    let held = vector(&device, &[5]).neg()?;
    let later = held.to(&cpu)?.expand(&[2, 3])?.cast::<f32>()?;
    assert_eq!(
        (later.is_pending(), later.shape(), later.dtype(), later.device()),
        (true, &[2, 3][..], DType::F32, &cpu)
    );
    assert_fails(later.matmul(&later), Code::InvalidArgument, &["MatMul(f32[2, 3], f32[2, 3])"]);
    std::thread::scope(|threads| {
        threads
            .spawn(|| {
                assert!(
                    !Executor::current().is_asynchronous()
                        && !vector(&cpu, &[1]).neg().unwrap().is_pending()
                )
            })
            .join()
            .unwrap();
        // A synchronous op waits for its input.
        let other = threads.spawn(|| later.sum(&[], false)?.item());
        open();
        assert_eq!(other.join().unwrap(), Ok(30.0));
    });
    executor.wait_all()?;
    assert!(!held.is_pending() && Executor::current().is_asynchronous());
    drop(scope);
    assert!(!Executor::current().is_asynchronous());
    Ok(())
}

#[test]
fn a_full_queue_makes_the_next_op_wait() -> Result<()> {
    let ((_host, device, open), executor, queued) =
        (gated(1), Executor::with_queue(3)?, AtomicUsize::new(0));
    std::thread::scope(|threads| {
        threads.spawn(|| {
            let (_scope, one) = (executor.scope(), vector(&device, &[1]));
            (0..20).for_each(|_| drop((one.neg().unwrap(), queued.fetch_add(1, SeqCst))));
        });
        // One is running.
        while queued.load(SeqCst) < 4 {
            std::thread::yield_now();
        }
        std::thread::sleep(Duration::from_millis(100));
        let while_shut = queued.load(SeqCst);
        open();
        assert_eq!(while_shut, 4);
    });
    assert_eq!(queued.into_inner(), 20);
    assert_fails(Executor::with_queue(0), Code::InvalidArgument, &["from 1 to"]);
    executor.wait_all()
}

#[test]
fn an_error_reaches_all_that_depends_on_it_and_can_be_cleared() -> Result<()> {
    let (host, executor) = (host_with(&[]), Executor::asynchronous()?);
    let (_scope, cpu, logging) = (executor.scope(), host.device("cpu")?, host.device("logging")?);
    let numbers = vector(&cpu, &[1f32, 2.0]);
    let failed = numbers.gather(&vector(&cpu, &[9]), 0)?;
    let dependent = Op::new("LayerNormalization")
        .run_all(&[&*failed.to(&logging)?.add(&numbers)?, &numbers])?;
    let (independent, second_failure) =
        (numbers.neg()?, vector(&cpu, &[0]).pow(&vector(&cpu, &[-1]))?);
    let is_the_error = |result: Result<()>| {
        assert_fails(result, Code::OutOfRange, &["Gather(f32[2], i32[1])", "index 9"])
    };
    (0..2).for_each(|_| is_the_error(executor.wait_all()));
    dependent.iter().for_each(|output| is_the_error(output.wait()));
    assert_eq!(
        (dependent.len(), independent.to_vec()?, counter(&logging, "ops")),
        (3, vec![-1.0, -2.0], 0)
    );
    assert_fails(second_failure.item(), Code::InvalidArgument, &["Pow"]);

    is_the_error(executor.clear_error().map_or(Ok(()), Err));
    assert_eq!(
        (independent.neg()?.to_vec()?, executor.wait_all(), executor.clear_error()),
        (vec![1.0, 2.0], Ok(()), None)
    );
    is_the_error(failed.to_vec().map(drop));
    let _synchronous = Executor::synchronous().scope();
    is_the_error(failed.neg().map(drop));
    Ok(())
}

#[test]
fn waiting_for_all_brings_out_a_devices_late_error() -> Result<()> {
    let host = host_with(&[("faulty.fault", "late-errors")]);
    for executor in [Executor::synchronous(), Executor::asynchronous()?] {
        let (_scope, zero) = (executor.scope(), vector(&host.device("faulty")?, &[0]));
        zero.div(&zero)?;
        vector(&host.device("cpu")?, &[0]).neg()?;
        assert_fails(executor.wait_all(), Code::InvalidArgument, &["faulty:0", "division by zero"]);
        executor.clear_error();
        executor.wait_all()?;
    }
    Ok(())
}

#[test]
fn a_long_chain_runs_in_order_and_dropping_the_executor_finishes_it() -> Result<()> {
    let host = host_with(&[]);
    let (scope, one) = (Executor::with_queue(16)?.scope(), vector(&host.device("cpu")?, &[1]));
    let sum = (0..100_000).try_fold(one.clone(), |sum, _| sum.add(&one)?.reshape(&[1]))?;
    let swapped = Op::new("pair.Swap").on(&host.device("pair")?).run(&[&sum])?;
    let last = swapped.clone().typed::<i32>()?.neg()?;
    drop(scope);
    assert!(!swapped.is_pending() && !last.is_pending());
    assert_eq!(last.item()?, -100_001);
    Ok(())
}

#[test]
fn an_op_that_is_declined_for_its_shapes_falls_back() -> Result<()> {
    let (host, device, open) = gated(2);
    open();
    for executor in [Executor::synchronous(), Executor::asynchronous()?] {
        let (_scope, two) = (executor.scope(), vector(&device, &[1, 2]));
        let negated = two.neg()?;
        assert_eq!((negated.to_vec()?, negated.device()), (vec![-1, -2], &device));
        let _strict = host.placement_scope(plugdock::eager::Placement::Strict);
        assert_fails(
            two.neg().and_then(|negated| negated.wait()),
            Code::Unimplemented,
            &["Neg(i32[2])"],
        );
    }
    Ok(())
}

#[test]
fn a_forked_child_cannot_use_its_parents_executor_but_can_make_its_own() -> Result<()> {
    let ((host, device, open), executor) = (gated(3), Executor::asynchronous()?);
    let (mut inherited, one) =
        (Some((executor.scope(), executor)), vector(&host.device("cpu")?, &[1]));
    let done = one.neg()?;
    done.wait()?;
    let held = vector(&device, &[1]).neg()?;
    in_forked_child(|| {
        assert_fails(one.neg(), Code::FailedPrecondition, &["forked"]);
        assert_fails(Executor::current().wait_all(), Code::FailedPrecondition, &["forked"]);
        assert_fails(held.item(), Code::FailedPrecondition, &["forked"]);
        inherited = None;
        assert_eq!(done.neg().unwrap().item(), Ok(1));
        let _scope = Executor::asynchronous().unwrap().scope();
        assert_eq!(done.neg().unwrap().item(), Ok(1));
    });
    open();
    assert_eq!(held.item()?, 1);
    Ok(())
}
