//! The logging device.

use super::{counter, host_with, vector};
use crate::support::*;
use plugdock::eager::{Op, f16};
use plugdock::{Code, Result};
use serde_json::Value;

#[test]
fn it_logs_and_counts_arrivals_and_ops() {
    let logs = logs_of(|| {
        let host = host_with(&[("logging.wait", "true")]);
        let (cpu, logging) = (host.device("cpu").unwrap(), host.device("logging").unwrap());
        let (a, b) = (vector(&logging, &[6, 8]), vector(&cpu, &[2]));
        assert_eq!(a.div(&b).unwrap().to_vec().unwrap(), [3, 4]);
        assert_fails(
            a.div(&b.sub(&b).unwrap()),
            Code::InvalidArgument,
            &["logging:0", "division by zero"],
        );
        let counts = ["arrivals", "ops", "failed_ops", "bytes_uploaded", "bytes_downloaded"]
            .map(|name| counter(&logging, name));
        assert_eq!(counts, [3, 1, 1, 8, 8]);
        assert!(counter(&logging, "op_nanoseconds") > 0);
    });
    let lines = [
        "i32[2] arrives from the host",
        "i32[1] arrives from /job:localhost/replica:0/task:0/device:CPU:0",
        "Div(i32[2], i32[1]) -> i32[2] in ",
        "failed after",
    ];
    assert_mentions(&logs, &lines);
    assert_mentions(&logs, &["in all: arrivals 3, ops 1,", "instance=logging"]);
}

#[test]
fn it_wraps_itself_and_summarises_its_tensors() -> Result<()> {
    let host = host_with(&[("outer.type", "logging"), ("outer.device", "logging")]);
    let (outer, inner) = (host.device("outer")?, host.device("logging")?);
    let negated = vector(&outer, &(0..10).collect::<Vec<i8>>()).neg()?;
    assert_eq!((counter(&outer, "ops"), counter(&inner, "ops")), (1, 1));
    let values = "[0, -1, -2, -3, -4, -5, -6, -7, ...]";
    assert_eq!(
        negated.summarize()?,
        format!(
            "{values} in outer, wrapping {values} in logging, wrapping i8[10] on {}",
            host.device("cpu")?.name()
        )
    );
    assert_mentions(&vector(&inner, &[f16::from_f32(1.5)]).summarize()?, &["[1.5]"]);
    assert_fails(
        host_with(&[("logging.device", "logging")]).device("logging"),
        Code::ResourceExhausted,
        &["wrap itself"],
    );
    assert_fails(
        host_with(&[("logging.device", "gpu")]).device("logging"),
        Code::FailedPrecondition,
        &["logging:0", "gpu"],
    );
    Ok(())
}

#[test]
fn the_trace_appears_whole_when_the_device_ends() -> Result<()> {
    let scratch = Scratch::with(&["trace.json=old"]);
    let path = scratch.path("trace.json");
    let options = [("logging.trace", path.to_str().unwrap()), ("logging.device", "pair")];
    // One that did nothing leaves the file alone.
    drop(host_with(&options).device("logging")?);
    let host = host_with(&options);
    let ones = vector(&host.device("logging")?, &[1f32; 3]);
    std::thread::scope(|scope| {
        (0..2).for_each(|_| drop(scope.spawn(|| (0..2000).for_each(|_| drop(ones.exp().unwrap())))))
    });
    Op::new("pair.Swap").run(&[&ones, &ones]).unwrap_err();
    in_forked_child(|| drop(ones.neg().unwrap()));
    // The tensor still holds the device, and the trace its file.
    drop(host);
    assert_eq!(std::fs::read_to_string(&path)?, "old");
    drop(ones);

    let trace: Value = serde_json::from_slice(&std::fs::read(&path)?).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    let named = |name: &'static str| events.iter().filter(move |event| event["name"] == name);
    assert_eq!(
        ["process_name", "arrival", "upload", "Exp", "Neg"].map(|name| named(name).count()),
        [1, 1, 1, 4000, 0]
    );
    assert_eq!(
        named("Exp")
            .map(|event| event["tid"].to_string())
            .collect::<std::collections::HashSet<_>>()
            .len(),
        2
    );
    assert!(named("Exp").all(|event| event["ph"] == "X"
        && event["ts"].is_number()
        && event["dur"].is_number()
        && event["args"]["outputs"] == "f32[3]"));
    assert_mentions(
        named("pair.Swap").next().unwrap()["args"]["error"].as_str().unwrap(),
        &["one input"],
    );
    assert_eq!(scratch.tree("").len(), 1);
    let missing = scratch.path("missing/trace.json");
    assert_fails(
        host_with(&[("logging.trace", missing.to_str().unwrap())]).device("logging"),
        Code::FailedPrecondition,
        &["the trace", "missing"],
    );
    Ok(())
}
