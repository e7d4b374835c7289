//! The typed API, and what the registry refuses.

use super::{host_with, vector};
use crate::support::*;
use plugdock::eager::{AnyTensor, Complex32, Op, Tensor, bf16};
use plugdock::{Attribute, Code, DType, Result, TensorSpec};
use proptest::prelude::*;

#[test]
fn the_manuals_snippet_runs() -> Result<()> {
    let host = host_with(&[]);
    include!(concat!(env!("OUT_DIR"), "/devices_snippet.rs"));
    Ok(())
}

#[test]
fn each_method_runs_its_op() -> Result<()> {
    let cpu = host().device("cpu")?;
    let (a, b) = (Tensor::new(&cpu, &[2, 2], &[1f64, 4.0, 9.0, 16.0])?, vector(&cpu, &[2f64, 4.0]));
    let (first, ones) =
        (Tensor::new(&cpu, &[1, 1], &[0i64])?, Tensor::new(&cpu, &[1, 2], &[1.0; 2])?);
    let table: [(Result<Tensor<f64>>, &[f64]); _] = [
        (a.add(&b), &[3.0, 8.0, 11.0, 20.0]),
        (a.sub(&b), &[-1.0, 0.0, 7.0, 12.0]),
        (a.mul(&b), &[2.0, 16.0, 18.0, 64.0]),
        (a.div(&b), &[0.5, 1.0, 4.5, 4.0]),
        (b.pow(&vector(&cpu, &[3u8])), &[8.0, 64.0]),
        (b.neg(), &[-2.0, -4.0]),
        (b.neg()?.abs(), &[2.0, 4.0]),
        (b.neg()?.relu(), &[0.0, 0.0]),
        (a.sqrt(), &[1.0, 2.0, 3.0, 4.0]),
        (b.exp(), &[2f64.exp(), 4f64.exp()]),
        (b.log(), &[2f64.ln(), 4f64.ln()]),
        (b.tanh(), &[2f64.tanh(), 4f64.tanh()]),
        (b.erf(), &[0.995_322_265, 0.999_999_985]),
        (b.sigmoid(), &[0.880_797_078, 0.982_013_790]),
        (b.gelu(), &[1.954_499_736, 3.999_873_315]),
        (a.less(&b)?.select(&a, &b), &[1.0, 4.0, 2.0, 4.0]),
        (a.greater(&b)?.cast(), &[0.0, 0.0, 1.0, 1.0]),
        (a.equal(&b)?.cast(), &[0.0, 1.0, 0.0, 0.0]),
        (b.neg()?.sqrt()?.is_nan()?.cast(), &[1.0, 1.0]),
        (b.div(&Tensor::zeros(&cpu, &[])?)?.is_inf()?.cast(), &[1.0, 1.0]),
        (a.transpose(&[])?.reshape(&[-1])?.slice(0, 1, 3), &[9.0, 4.0]),
        (b.expand(&[2, 1]), &[2.0, 4.0, 2.0, 4.0]),
        (a.gather(&vector(&cpu, &[-1i32]), 1), &[4.0, 16.0]),
        (a.scatter_nd(&first, &ones), &[1.0, 1.0, 9.0, 16.0]),
        (a.scatter_nd_add(&first, &ones), &[2.0, 5.0, 9.0, 16.0]),
        (Tensor::concat(&[&a, &ones], 0), &[1.0, 4.0, 9.0, 16.0, 1.0, 1.0]),
        (a.matmul(&b), &[18.0, 82.0]),
        (ones.gemm(&a, &b), &[12.0, 24.0]),
        (a.sum(&[0], false), &[10.0, 20.0]),
        (a.mean(&[], false), &[7.5]),
        (a.min(&[1], true), &[1.0, 9.0]),
        (a.max(&[1], true), &[4.0, 16.0]),
        (a.argmax(0, false)?.cast(), &[1.0, 1.0]),
        (ones.softmax(1), &[0.5, 0.5]),
        (ones.log_softmax(0), &[0.0, 0.0]),
        (a.layer_norm(&b, &b, 0.0), &[0.0, 8.0, 0.0, 8.0]),
        (ones.cross_entropy(&vector(&cpu, &[1i64])), &[2f64.ln()]),
    ];
    for (row, (actual, expected)) in table.into_iter().enumerate() {
        let actual = actual?.to_vec()?;
        assert!(
            actual.len() == expected.len()
                && actual.iter().zip(expected).all(|(a, e)| (a - e).abs() < 1e-8),
            "row {row}: {actual:?}"
        );
    }
    assert_eq!(
        vector(&cpu, &[Complex32::new(1.0, 2.0)]).conj()?.item()?,
        Complex32::new(1.0, -2.0)
    );
    assert_eq!(b.cast::<bf16>()?.to_vec()?, [2.0, 4.0].map(bf16::from_f32));
    Ok(())
}

#[test]
fn types_are_checked_where_a_tensor_comes_in_or_goes_out() -> Result<()> {
    let cpu = host().device("cpu")?;
    let flags = AnyTensor::from_handle(cpu.upload(TensorSpec::new(DType::BOOL, &[2]), &[0, 7])?)?;
    assert_fails(flags.clone().typed::<u8>(), Code::InvalidArgument, &["bool[2], not u8"]);
    assert_eq!(flags.typed::<bool>()?.to_vec()?, [false, true]);
    assert_fails(vector(&cpu, &[1, 2]).item(), Code::InvalidArgument, &["not one element"]);
    assert_fails(Tensor::new(&cpu, &[3], &[1u8]), Code::InvalidArgument, &["3 bytes"]);
    assert_eq!(Tensor::<f32>::zeros(&cpu, &[0, 2])?.to_vec()?, [0f32; 0]);
    Ok(())
}

#[test]
fn an_error_names_the_op_and_its_operands() -> Result<()> {
    let cpu = host().device("cpu")?;
    let (m, v, i) = (
        Tensor::<f32>::zeros(&cpu, &[2, 3])?,
        Tensor::<f32>::zeros(&cpu, &[2])?,
        vector(&cpu, &[0i64, 7]),
    );
    let (none, op) = (Tensor::<f32>::zeros(&cpu, &[1 << 60, 0])?, Op::new);
    let slice = || op("Slice").with("starts", [0]).with("ends", [1]);
    let table: [(Op, &[&AnyTensor], &[&str]); _] = [
        (op("Add"), &[&v, &i], &["Add(f32, i64)", "same type"]),
        (op("Exp"), &[&i], &["Exp(i64)", "one of f64, f32, f16, bf16"]),
        (op("Add"), &[&m, &v], &["Add(f32[2, 3], f32[2]) on cpu:0", "broadcast"]),
        (op("MatMul"), &[&m, &m], &["MatMul(f32[2, 3], f32[2, 3])", "3 columns", "2 rows"]),
        (op("Gemm").with("transB", 1), &[&m, &m, &m], &["C does not broadcast to [2, 2]"]),
        (op("Softmax").with("axis", 2), &[&m], &["Softmax(f32[2, 3])", "axis 2"]),
        (op("ReduceSum").with("axes", [1, -1]), &[&m], &["twice"]),
        (op("Reshape").with("shape", [4, -1]), &[&m], &["6 elements"]),
        (op("Reshape").with("shape", [-1, -1]), &[&m], &["only one"]),
        (op("Transpose").with("perm", [0, 0]), &[&m], &["twice"]),
        (op("Concat").with("axis", 0), &[&m, &v], &["inputs 0 and 1"]),
        (op("Concat"), &[&m], &["`axis` must be an integer"]),
        (op("Concat").with("axis", 0), &[&*none; 20], &["and 12 more", "overflows"]),
        (slice().with("steps", [0]), &[&m], &["step"]),
        (slice().with("axes", [0, 1]), &[&m], &["as long as `starts`"]),
        (op("Expand").with("shape", [i64::MAX, 2]), &[&v], &["Expand(f32[2])", "overflows"]),
        (op("Expand").with("shape", vec![1; 65]), &[&v], &["64 dimensions"]),
        (op("ScatterND"), &[&m, &i, &v], &["`updates` must have the shape []"]),
        (op("ScatterND").with("reduction", "max"), &[&m, &i, &v], &["\"none\", \"add\""]),
        (op("ArgMax").with("axis", 1), &[&none], &["axis 1 is empty"]),
        (op("LayerNormalization"), &[&m, &v], &["Scale does not broadcast"]),
        (op("SoftmaxCrossEntropyLoss"), &[&m, &i, &v], &["`weights` must have the shape [3]"]),
        (
            op("ConstantOfShape")
                .with("shape", [1])
                .with("dtype", DType::I8)
                .with("value", 128)
                .on(&cpu),
            &[],
            &["`value`"],
        ),
        (op("Div"), &[&i, &i], &["Div(i64[2], i64[2])", "division by zero"]),
    ];
    table
        .into_iter()
        .for_each(|(op, inputs, words)| assert_fails(op.run(inputs), Code::InvalidArgument, words));
    assert_fails(
        m.gather(&i, 1),
        Code::OutOfRange,
        &["Gather(f32[2, 3], i64[2])", "index 7", "size is 3"],
    );
    assert_fails(
        v.expand(&[1 << 50, 2]),
        Code::ResourceExhausted,
        &["Expand(f32[2])", "do not fit"],
    );
    assert_eq!(cpu.memory_stats()?.in_use, 6 * 4 + 2 * 4 + 2 * 8);
    Ok(())
}

#[test]
fn no_request_makes_an_op_panic() {
    let cpu = super::host_with(&[("cpu.memory", "16MiB")]).device("cpu").unwrap();
    let int = || prop_oneof![8 => -3i64..4, 1 => prop::sample::select(vec![i64::MIN, i64::MAX, 1 << 31, 1 << 62, -(1 << 62)])];
    let shape = prop::collection::vec(
        prop::sample::select(vec![0usize, 0, 1, 1, 1, 2, 2, 2, 2, 3, 1 << 40]),
        0..4,
    );
    let (ops, dtypes) = (
        0..plugdock::ops::standard().len(),
        prop::sample::select(vec![DType::F32, DType::I64, DType::F16]),
    );
    let (lists, successes) =
        (prop::collection::vec(prop::collection::vec(int(), 0..3), 4), std::cell::Cell::new(0));
    proptest!(seeded(12_000), |(op in ops, dtype in dtypes, shapes in prop::collection::vec(shape, 3), lists in lists, axis in int(), flag in any::<bool>())| {
        let name = plugdock::ops::standard()[op].name();
        let list = |index: usize| Attribute::Ints(lists[index].clone());
        let as_long = |index: usize| Attribute::Ints(lists[index].iter().copied().chain([1; 2]).take(lists[0].len()).collect());
        let (count, attributes) = match name {
            "ConstantOfShape" => (0, vec![("shape", list(0))]),
            "Reshape" => (1, vec![("shape", list(0)), ("allowzero", flag.into())]),
            "Expand" => (1, vec![("shape", list(0))]),
            "Transpose" => (1, vec![("perm", list(0))]),
            "Slice" => (1, vec![("starts", list(0)), ("ends", as_long(1)), ("axes", as_long(2)), ("steps", as_long(3))]),
            "Softmax" | "LogSoftmax" | "ArgMax" => (1, vec![("axis", axis.into())]),
            "Concat" | "Gather" | "LayerNormalization" => (2, vec![("axis", axis.into())]),
            "Gemm" => (2 + usize::from(flag), vec![("transA", (axis > 0).into())]),
            "Where" | "ScatterND" => (3, vec![]),
            "Add" | "Div" | "Pow" | "Less" | "MatMul" | "SoftmaxCrossEntropyLoss" => (2, vec![]),
            _ if name.starts_with("Reduce") => (1, vec![("axes", list(0))]),
            _ => (1, vec![]),
        };
        let input = |(index, shape): (usize, &Vec<usize>)| {
            let dtype = match (name, index) { ("Where", 0) => DType::BOOL, ("Gather" | "ScatterND" | "SoftmaxCrossEntropyLoss", 1) => DType::I64, _ => dtype };
            cpu.interface().allocate(&Default::default(), TensorSpec::new(dtype, shape)).and_then(AnyTensor::from_handle)
        };
        if let Ok(inputs) = shapes.iter().take(count).enumerate().map(input).collect::<Result<Vec<_>>>() {
            let op = attributes.into_iter().fold(Op::new(name).on(&cpu), |op, (name, value)| op.with(name, value));
            match op.run_all(&inputs.iter().collect::<Vec<_>>()) {
                Ok(_) => successes.set(successes.get() + 1),
                Err(error) => prop_assert!(error.code() != Code::Internal && error.message().contains(name), "{error}"),
            }
        }
    });
    assert!(successes.get() > 3000, "only {} requests were valid", successes.get());
}

#[test]
fn more_kinds_of_request_than_are_kept_all_give_their_own_results() -> Result<()> {
    let cpu = host().device("cpu")?;
    let numbers = vector(&cpu, &(0..3000).collect::<Vec<i32>>());
    for at in (0..3000).chain(0..3000) {
        assert_eq!(numbers.slice(0, at, at + 1)?.item()?, at as i32);
    }
    for zero in [0.0f32, -0.0] {
        let made =
            Op::new("ConstantOfShape").with("shape", [1]).with("value", zero).on(&cpu).run(&[])?;
        assert_eq!(made.to_bytes()?, zero.to_ne_bytes());
    }
    Ok(())
}

#[test]
fn the_op_reference_is_current() {
    let page = std::fs::read_to_string(build::root().join("docs/ops.md")).unwrap();
    assert!(page == plugdock::ops::reference(), "run `cargo xtask generate`");
}
