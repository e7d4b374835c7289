//! The suite passes correct devices, and catches subtly wrong ones.

use super::{check, failures};
use crate::support::*;
use serde_json::Value;

/// Each fault of `tests/mutants`, a case that it fails, and words from what the case then says.
const FAULTS: &[(&str, &str, &str)] = &[
    ("gelu-is-always-approximate", "op/Gelu", "elements are wrong"),
    ("argmax-takes-the-last", "op/ArgMax", "elements are wrong"),
    ("gemm-ignores-beta", "op/Gemm", "beta"),
    ("epsilon-is-fixed", "op/LayerNormalization", "epsilon"),
    ("softmax-ignores-its-axis", "op/Softmax", "axis"),
    ("scatter-never-adds", "op/ScatterND", "add"),
    ("is-inf-ignores-the-sign", "op/IsInf", "detect_negative"),
    ("perm-is-inverted", "op/Transpose", "[1, 2, 0]"),
    ("matmul-in-tf32", "op/MatMul", "f32"),
    ("f64-by-way-of-f32", "op/Exp", "f64"),
    ("i64-by-way-of-f64", "op/Add", "i64"),
    ("relu-drops-nan", "op/Relu", "to be NaN"),
    ("max-ignores-nan", "op/ReduceMax", "to be NaN"),
    ("softmax-overflows", "op/Softmax", "it was NaN"),
    ("negative-index-is-zero", "op/Gather", "elements are wrong"),
    ("drops-the-tail-when-large", "op/Tanh", "f32[131, 523]"),
    ("sums-in-half-precision", "op/ReduceSum", "2048"),
    ("max-starts-at-zero", "op/ReduceMax", "it was 0"),
    ("empty-sum-is-not-written", "op/ReduceSum", "f32[0]"),
    ("division-rounds-down", "op/Div", "i32"),
    ("sin-loses-large-arguments", "op/Sin", "f32[350]"),
    ("conv-swaps-its-pads", "op/Conv", "pads"),
    ("conv-drops-its-bias", "op/Conv", "elements are wrong"),
    ("pool-swaps-its-pads", "op/MaxPool", "pads"),
    ("pool-ignores-nan", "op/MaxPool", "to be NaN"),
    ("window-of-padding-is-zero", "op/MaxPool", "to be -128"),
    ("works-in-place", "op/Relu", "input 0, after"),
    ("declares-bf16-only", "op/Neg", "Unimplemented"),
    ("hides-an-op", "op/undeclared", "Erf"),
    ("nothing-is-no-room", "transfer/every-type", "ResourceExhausted"),
    ("stale-memory", "transfer/unfilled", "never filled"),
    ("offset-in-16-bits", "transfer/in-parts", "byte"),
    ("copies-at-most-16-mib", "transfer/sizes", "byte 16777216"),
    ("reads-whole-words", "transfer/ranges", "guard"),
    ("reads-the-source-late", "transfer/source-is-borrowed", "an earlier tensor"),
    ("lends-other-memory", "transfer/lent", "the lent memory"),
    ("keeps-adopted-memory", "transfer/adopted", "still held"),
    ("runs-before-its-input", "order/chain", "elements are wrong"),
    ("one-output-buffer", "order/results-stay", "elements are wrong"),
    ("remembers-the-first-shape", "order/any-shape", "[9, 9]"),
    ("one-argument-block", "concurrent/one-op", "elements are wrong"),
    ("index-in-32-bits", "errors/gather-index", "it succeeded"),
    ("zero-divisor-is-ignored", "errors/division-by-zero", "it succeeded"),
    ("error-sticks", "errors/label", "OutOfRange"),
    ("wait-hides-errors", "errors/scatter-index", "the next wait"),
    ("aborts-without-room", "errors/no-room", "signal 6"),
    ("leaks-a-statistic", "memory/after-ops", "LayerNormalization"),
    ("leaks-on-failure", "memory/after-errors", "bytes in use"),
    ("peak-is-forgotten", "memory/counted", "peak"),
    ("thread-for-each-instance", "memory/instances", "threads"),
    ("matmul-in-tf32", "op/precision", "f32"),
    ("bf16-declared-as-tf32", "op/MatMul", "f32"),
    ("hides-an-op", "subgraph/undeclared", "Erf"),
    ("subgraph-fuses-an-output-away", "subgraph/random", "as it is op by op"),
    ("subgraph-ignores-alpha", "subgraph/random", "alpha: Float(0.5)"),
    ("subgraph-puts-the-constant-last", "subgraph/random", "Sub(constant"),
    ("subgraph-keeps-its-first-inputs", "subgraph/random", "in its second run"),
    ("subgraph-has-one-output-buffer", "subgraph/random", "elements are wrong"),
    ("subgraph-has-16-outputs", "subgraph/outputs", "did not give output 16"),
    ("subgraph-has-one-arena", "subgraph/threads", "one of several threads"),
    ("subgraph-swallows-errors", "subgraph/error", "it succeeded"),
    ("subgraph-leaks", "subgraph/memory", "bytes in use"),
    ("lost-in-fork", "lifecycle/fork", "still running"),
];

fn check_faulty(fault: &str, line: &str) -> Value {
    let line = format!("--device faulty -o faulty.fault={fault} --json {line}");
    check(&Scratch::new(), &build::library("mutants"), &line).finish().json()
}

fn assert_caught(fault: &str, case: &str, words: &str, line: &str) {
    let report = check_faulty(
        fault,
        &format!("{line} {}", if words == "still running" { "--timeout 4s" } else { "" }),
    );
    let failed = failures(&report).into_iter().find(|failed| failed["name"] == case);
    let failed = failed.unwrap_or_else(|| panic!("{fault} got past {case}: {report}"));
    assert_mentions(&format!("{fault}: {} {}", failed["expected"], failed["happened"]), &[words]);
    assert_mentions(failed["repeat"].as_str().unwrap(), &["--device faulty", case]);
}

#[test]
fn every_wrong_device_is_caught() {
    FAULTS.iter().for_each(|(fault, case, words)| {
        assert_caught(fault, case, words, &format!("--filter {case}"))
    });
}

#[test]
#[cfg_attr(not(full), ignore = "slow: cargo xtask test --full")]
fn every_wrong_device_is_caught_on_other_seeds() {
    for seed in 1..=10 {
        FAULTS.iter().for_each(|(fault, case, words)| {
            assert_caught(fault, case, words, &format!("--filter {case} --seed {seed}"))
        });
    }
}

/// Gives the names of the cases that were skipped.
#[track_caller]
fn assert_passes(report: &Value) -> Vec<&str> {
    assert!(report["ok"] == true, "{:#?}", failures(report));
    skipped_cases(report)
}

fn check_library(name: &str, line: &str) -> Value {
    check(&Scratch::new(), &build::library(name), &format!("--json {line}")).finish().json()
}

#[test]
fn the_cpu_has_every_op_and_passes() {
    let report = check_library("cpu", "-o cpu.threads=3");
    assert_eq!(assert_passes(&report), ["transfer/past-4-gib"]);
    assert_eq!(report["cases"][0]["device"], "cpu:0");
    let cpu = host().device("cpu").unwrap().ops().unwrap();
    for op in plugdock::ops::standard() {
        assert!(cpu.contains(&(op.name().into(), op.dtypes().collect())), "{op:?}");
    }
}

#[test]
fn the_cpu_passes_without_vector_instructions() {
    assert_passes(&check_library("cpu", "-o cpu.simd=false --filter op/ --seed 1"));
}

#[test]
fn the_logging_device_passes_around_itself() {
    let report = check_library(
        "logging",
        "-o outer.type=logging -o outer.device=logging --device outer --seed 2",
    );
    // It is there to show each op.
    let skipped = assert_passes(&report).into_iter().filter(|case| !case.starts_with("subgraph/"));
    assert_eq!(Vec::from_iter(skipped), ["transfer/past-4-gib"]);
}

#[test]
fn a_declared_precision_is_allowed_for_and_reported() {
    assert_passes(&check_faulty("tf32-declared-as-tf32", "--filter op/MatMul"));
    let report = check_faulty("tf32-declared-as-tf32", "--filter op/precision");
    assert_mentions(
        cases(&report, "skipped")[0]["reason"].as_str().unwrap(),
        &["declares TF32", "2.0e-3"],
    );
}

#[test]
fn the_pair_passes() {
    assert_passes(&check_library("pair", "-o pair.second=logging --seed 3"));
}

#[test]
fn a_device_that_reports_errors_late_passes() {
    assert_passes(&check_faulty("late-errors", "--seed 4"));
}

#[test]
#[cfg_attr(not(full), ignore = "slow: cargo xtask test --full")]
fn the_cpu_passes_on_twenty_seeds_and_large_shapes() {
    for seed in 5..25 {
        for group in ["op/", "subgraph/"] {
            assert_passes(&check_library("cpu", &format!("--filter {group} --seed {seed}")));
        }
    }
    assert!(assert_passes(&check_library("cpu", "--large")).is_empty());
}

#[test]
fn a_device_that_cannot_be_made_or_is_anothers_fails() {
    for (line, words) in [
        ("--device logging:1", "the last device"),
        ("--device cpu", "served by cpu"),
        ("-o logging.device=logging", "wrap itself"),
    ] {
        let report = check_library("logging", line);
        assert_eq!(
            (&report["ok"], &report["cases"][0]["name"]),
            (&false.into(), &"setup/device".into())
        );
        assert_mentions(report["cases"][0]["happened"].as_str().unwrap(), &[words]);
    }
}
