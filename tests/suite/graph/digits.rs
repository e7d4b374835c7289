//! `examples/digits.py`, on every kind of device. `host/python/tests/test_reference.py` compares it with TensorFlow.

use crate::embedding::python::package_in;
use crate::support::*;
use plugdock_test_servers::{TOKEN, Task};

fn losses(line: &str, prepare: impl FnOnce(&mut std::process::Command)) -> (Vec<f64>, String) {
    let scratch = Scratch::new();
    let mut command = package_in(&scratch, &tool("python"));
    command
        .arg(build::root().join("examples/digits.py"))
        .args(format!("--json --steps 3 {line} out.safetensors").split_whitespace());
    prepare(&mut command);
    let outcome = command.succeeds();
    assert!(
        scratch.read("out.safetensors").len() > 4 * 64 * 64
            && !outcome.stderr.contains("soft placement"),
        "{}",
        outcome.stderr
    );
    (
        serde_json::from_value(outcome.json()["losses"].clone()).unwrap(),
        outcome.json()["device"].as_str().unwrap().into(),
    )
}

#[test]
#[cfg_attr(not(has_package), ignore = "needs the package that cargo xtask test stages")]
fn a_few_steps_give_the_same_losses_on_the_logging_device_a_remote_one_and_cudas_stand_in() {
    let (scratch, (expected, _)) = (Scratch::new(), losses("", |_| ()));
    let task = Task::start(&mut scratch.plugdock("serve"));
    let cluster = format!("-o job.worker.tasks={} -o job.worker.token={TOKEN}", task.address);
    for (device, options) in
        [("logging:0", ""), ("/job:worker/replica:0/task:0/device:CPU:0", &cluster), ("cuda:0", "")]
    {
        let (found, place) = losses(&format!("--device {device} {options}"), |command| {
            _ = command.env("LD_LIBRARY_PATH", crate::cuda::stand_in::directory())
        });
        assert_eq!((found.len(), &*place), (3, device));
        assert!(
            found.iter().zip(&expected).all(|(found, expected)| (found - expected).abs() < 1e-5),
            "{device}: {found:?}, not {expected:?}"
        );
    }
}
