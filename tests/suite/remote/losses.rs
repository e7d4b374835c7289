//! Servers and clients that go away.

use super::{client, cpu_of, serve, serve_logging};
use crate::devices::vector;
use crate::support::*;
use plugdock::eager::{Executor, Op};
use plugdock::sdk::Call;
use plugdock::{Code, Result};
use plugdock_test_servers::Relay;
use std::time::Duration;

const FREED: &str = "its tensors are freed";

#[test]
fn a_killed_server_is_unavailable_and_its_successor_is_used() -> Result<()> {
    let scratch = Scratch::new();
    let task = serve(&scratch, "");
    let (address, executor) = (task.address, Executor::asynchronous()?);
    let (device, _scope) = (cpu_of(&client(&[address], &[]), 0)?, executor.scope());
    let old = vector(&device, &[1]).neg()?;
    executor.wait_all()?;
    drop(task);

    let last = (0..1000).try_fold(old.clone(), |value, _| value.neg())?;
    assert_fails(
        last.to_vec(),
        Code::Unavailable,
        &["/job:worker/replica:0/task:0", &format!("{address} was lost")],
    );
    assert_fails(executor.wait_all(), Code::Unavailable, &[]);
    assert_fails(device.memory_stats(), Code::Unavailable, &["cannot reach", "refused"]);

    let _successor = serve(&scratch, &format!("--listen {address}"));
    assert_eq!(vector(&device, &[2]).neg()?.to_vec()?, [-2]);
    assert_fails(old.to_vec(), Code::Unavailable, &["lost earlier"]);
    Ok(())
}

#[test]
fn work_that_nobody_has_waited_for_is_not_lost_in_silence() -> Result<()> {
    let scratch = Scratch::new();
    let task = serve(&scratch, "");
    let (address, device) = (task.address, cpu_of(&client(&[task.address], &[]), 0)?);
    vector(&device, &[1]).neg()?;
    drop(task);
    let _successor = serve(&scratch, &format!("--listen {address}"));
    assert_fails(device.wait(), Code::Unavailable, &["was lost"]);
    device.wait()
}

#[test]
fn a_cut_cable_is_noticed_at_both_ends() -> Result<()> {
    let scratch = Scratch::new();
    let (task, has_logged) = serve_logging(&scratch, "--client-timeout 3s");
    let relay = Relay::new(task.address, Duration::ZERO);
    let device = cpu_of(&client(&[relay.address], &[("job.worker.timeout", "3s")]), 0)?;
    let tensor = vector(&device, &[1]);
    // Doing nothing is not silence.
    std::thread::sleep(Duration::from_secs(4));
    assert_eq!(tensor.to_vec()?, [1]);

    relay.set_cut(true);
    let hurried = Call::new().with_timeout(Duration::from_millis(50));
    assert_fails(device.interface().wait(&hurried, None), Code::DeadlineExceeded, &[]);
    // More than all the buffers on the way hold.
    let spec = plugdock::TensorSpec::new(plugdock::DType::U8, &[15 << 20]);
    assert_fails(
        device.upload(spec, &vec![0; 15 << 20]),
        Code::Unavailable,
        &["was lost", "no ping within 3s"],
    );
    assert_fails(device.memory_stats(), Code::Unavailable, &["did not answer within 3s"]);
    eventually("the server to notice", || has_logged(FREED, 1));
    Ok(())
}

#[test]
fn a_client_that_goes_frees_its_place_in_the_middle_of_an_op() -> Result<()> {
    let scratch = Scratch::new();
    let (task, has_logged) = serve_logging(&scratch, "--max-connections 1");
    let device = cpu_of(&client(&[task.address], &[]), 0)?;
    // Hours of work.
    let ones = Op::new("Expand")
        .with("shape", [1500, 1500])
        .run(&[&vector(&device, &[1i64])])?
        .typed::<i64>()?;
    (0..5000).try_for_each(|_| ones.matmul(&ones).map(drop))?;
    assert_fails(
        cpu_of(&client(&[task.address], &[]), 0),
        Code::ResourceExhausted,
        &["limit of 1 connections"],
    );
    drop((ones, device));
    eventually("the session to end", || has_logged(FREED, 1));
    eventually("room for another", || cpu_of(&client(&[task.address], &[]), 0).is_ok());
    Ok(())
}

#[test]
fn sigterm_lets_clients_finish_and_takes_no_new_one() -> Result<()> {
    let scratch = Scratch::new();
    let (mut task, has_logged) = serve_logging(&scratch, "--drain 1h");
    let [busy, idle] = [(); 2].map(|()| cpu_of(&client(&[task.address], &[]), 0).unwrap());
    let tensor = vector(&busy, &[1]);
    tensor.wait()?;
    task.signal(libc::SIGTERM);
    eventually("the idle client to be let go", || has_logged(FREED, 1));
    assert_fails(idle.memory_stats(), Code::Unavailable, &["the server is stopping"]);
    assert_fails(
        cpu_of(&client(&[task.address], &[]), 0),
        Code::Unavailable,
        &["the server is stopping"],
    );

    assert_eq!((tensor.neg()?.to_vec()?, task.process.try_wait()?), (vec![-1], None));
    drop(tensor);
    eventually("the server to end", || task.process.try_wait().unwrap().is_some());
    assert!(task.process.wait()?.success());
    Ok(())
}

#[test]
fn draining_has_an_end() -> Result<()> {
    let scratch = Scratch::new();
    let (mut task, has_logged) = serve_logging(&scratch, "--drain 100ms");
    let tensor = vector(&cpu_of(&client(&[task.address], &[]), 0)?, &[1]);
    tensor.wait()?;
    task.signal(libc::SIGTERM);
    assert!(
        task.process.wait()?.success()
            && has_logged("cutting off 1 clients", 1)
            && has_logged(FREED, 1)
    );
    assert_fails(tensor.to_vec(), Code::Unavailable, &["was lost"]);
    Ok(())
}
