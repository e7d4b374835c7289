//! ONNX's own node cases.

use crate::support::*;
use plugdock::eager::{AnyTensor, Op, Placement, bf16, f16};
use plugdock::{Attribute, DType, Device, Result, TensorSpec};
use serde_json::Value;
use std::collections::{BTreeMap, HashMap};
use std::io::Write;
use std::sync::LazyLock;

static CASES: LazyLock<Value> = LazyLock::new(|| {
    let ops = plugdock::ops::standard().iter().map(|op| op.name());
    python("onnx_cases.py").args(ops).succeeds().json()
});

fn dtype(value: &Value) -> DType {
    *DType::ALL.iter().find(|dtype| value["dtype"] == dtype.to_string()).unwrap()
}

fn shape(value: &Value) -> Vec<usize> {
    serde_json::from_value(value["shape"].clone()).unwrap()
}

fn bytes(value: &Value) -> Vec<u8> {
    let hex = value["hex"].as_str().unwrap();
    (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()).collect()
}

fn attribute(value: &Value) -> Attribute {
    match value {
        Value::Number(number) => {
            number.as_i64().map_or_else(|| number.as_f64().unwrap().into(), Attribute::Int)
        }
        Value::String(text) => text.as_str().into(),
        Value::Array(_) => Attribute::Ints(serde_json::from_value(value.clone()).unwrap()),
        _ => dtype(value).into(),
    }
}

fn float(dtype: DType, bytes: &[u8]) -> f64 {
    match dtype {
        DType::F64 => f64::from_ne_bytes(bytes.try_into().unwrap()),
        DType::F32 => f32::from_ne_bytes(bytes.try_into().unwrap()).into(),
        DType::F16 => f16::from_ne_bytes(bytes.try_into().unwrap()).into(),
        _ => bf16::from_ne_bytes(bytes.try_into().unwrap()).into(),
    }
}

/// What is wrong with the case's outputs, by its own tolerances.
fn complaints(device: &Device, case: &Value) -> Result<Vec<String>> {
    let mut tensors = HashMap::new();
    for (name, input) in case["inputs"].as_object().unwrap() {
        tensors.insert(
            name.as_str(),
            AnyTensor::from_handle(
                device.upload(TensorSpec::new(dtype(input), &shape(input)), &bytes(input))?,
            )?,
        );
    }
    for node in case["nodes"].as_array().unwrap() {
        let names =
            |key: &str| node[key].as_array().unwrap().iter().map(|name| name.as_str().unwrap());
        let attributes = node["attributes"].as_object().unwrap().iter();
        let op = attributes.fold(Op::new(node["op"].as_str().unwrap()), |op, (name, value)| {
            op.with(name, attribute(value))
        });
        let outputs = op
            .on(device)
            .run_all(&names("inputs").map(|name| &tensors[name]).collect::<Vec<_>>())?;
        tensors.extend(names("outputs").zip(outputs));
    }
    let mut complaints = Vec::new();
    for (name, expected) in case["outputs"].as_object().unwrap() {
        let (actual, dtype) = (&tensors[name.as_str()], dtype(expected));
        // ONNX's own runner widens the tolerance for bf16 in the same way.
        let (rtol, atol) = (
            case["rtol"].as_f64().unwrap().max(if dtype == DType::BF16 { 1.0 / 64.0 } else { 0.0 }),
            case["atol"].as_f64().unwrap(),
        );
        let is_close = |a: f64, e: f64| {
            a == e
                || (a.is_nan() && e.is_nan())
                || (e.is_finite() && (a - e).abs() <= atol + rtol * e.abs())
        };
        let (ours, theirs) = (actual.to_bytes()?, bytes(expected));
        let wrong =
            ours.chunks(dtype.size()).zip(theirs.chunks(dtype.size())).position(|(a, e)| {
                a != e && !(dtype.is_float() && is_close(float(dtype, a), float(dtype, e)))
            });
        if actual.spec() != TensorSpec::new(dtype, &shape(expected)) || wrong.is_some() {
            complaints.push(format!("{name} is {actual:?}, first wrong at {wrong:?}"));
        }
    }
    Ok(complaints)
}

pub fn assert_node_cases_pass(host: &plugdock::Host, device: &str) {
    let (device, _strict, cases) = (
        host.device(device).unwrap(),
        host.placement_scope(Placement::Strict),
        CASES["cases"].as_array().unwrap(),
    );
    let outcomes = cases.iter().map(|case| (&case["name"], complaints(&device, case)));
    let failed: Vec<_> = outcomes
        .filter(|(_, outcome)| *outcome != Ok(Vec::new()))
        .map(|failure| format!("{failure:?}"))
        .collect();
    assert!(failed.is_empty(), "{failed:#?}");
    let mut reasons = BTreeMap::new();
    CASES["left_out"]
        .as_array()
        .unwrap()
        .iter()
        .for_each(|case| *reasons.entry(case["reason"].as_str().unwrap()).or_insert(0) += 1);
    let (version, count) = (&CASES["version"], cases.len());
    let line =
        format!("ONNX {version}: {count} node cases pass on {device:?}; left out: {reasons:?}\n");
    // Past the test harness's capture, so that every run reports it.
    std::io::stderr().write_all(line.as_bytes()).unwrap();
    for op in plugdock::ops::standard().iter().filter(|op| op.name() != "Conj") {
        assert!(cases.iter().any(|case| case["nodes"][0]["op"] == op.name()), "no case for {op:?}");
    }
}

#[test]
#[cfg_attr(not(has_python), ignore = "needs the Python environment that cargo xtask test makes")]
fn the_cpu_passes_the_node_cases() {
    assert_node_cases_pass(&host(), "cpu");
}
