use super::{cast, run, tensor, values};
use crate::support::*;
use plugdock::{DType, OpRequest, TensorSpec};
use proptest::prelude::*;

/// The index along each axis of every element, in row-major order.
fn indices(shape: &[usize]) -> Vec<Vec<usize>> {
    shape.iter().fold(vec![vec![]], |all, size| {
        all.iter()
            .flat_map(|start| (0..*size).map(move |last| [&start[..], &[last]].concat()))
            .collect()
    })
}

fn numbers(shape: &[usize]) -> Vec<f64> {
    (0..shape.iter().product()).map(|index: usize| (index * 37 % 23) as f64 - 11.0).collect()
}

#[test]
fn reductions_agree_with_plain_loops() {
    let cpu = host().device("cpu").unwrap();
    let dimensions = prop::collection::vec(
        (prop::sample::select(vec![0usize, 1, 2, 3, 9]), any::<bool>()),
        0..4,
    );
    proptest!(seeded(200), |(dimensions in dimensions, keepdims in any::<bool>(), dtype in prop::sample::select(vec![DType::F64, DType::F32, DType::I32]))| {
        let (shape, reduced): (Vec<_>, Vec<_>) = dimensions.into_iter().unzip();
        let axes: Vec<_> = (0..shape.len()).filter(|axis| reduced[*axis]).map(|axis| axis as i64 - (axis % 2 * shape.len()) as i64).collect();
        let kept = |index: &[usize]| index.iter().zip(&reduced).filter(|(_, reduced)| !**reduced).map(|(at, _)| *at).collect::<Vec<_>>();
        let (input, limit) = (tensor(&cpu, dtype, &shape, &numbers(&shape)), if dtype.is_float() { f64::INFINITY } else { i32::MAX.into() });
        let add: fn(f64, f64) -> f64 = |a, b| a + b;
        let folds = [("ReduceSum", 0.0, add), ("ReduceMin", limit, f64::min), ("ReduceMax", -limit - 1.0, f64::max)];
        for (op, start, fold) in folds {
            let request = OpRequest::new(op, [dtype]).with("axes", axes.clone()).with("keepdims", keepdims).with("noop_with_empty_axes", true);
            let output = run(&cpu, request, &[&input]).unwrap();
            let all: Vec<_> = indices(&shape).iter().map(|index| kept(index)).zip(numbers(&shape)).collect();
            let expected = indices(&kept(&shape)).into_iter().map(|out| all.iter().filter(|(at, _)| *at == out).map(|(_, value)| *value).fold(start, fold));
            prop_assert_eq!(values(&cpu, &output), expected.collect::<Vec<_>>(), "{}", op);
            prop_assert_eq!(output.shape().len(), if keepdims { shape.len() } else { shape.len() - axes.len() });
        }
    });
}

#[test]
fn broadcasting_agrees_with_plain_loops() {
    let cpu = host().device("cpu").unwrap();
    proptest!(seeded(200), |(dimensions in prop::collection::vec((0..4usize, 0..3u8), 0..5), dropped in 0..3usize)| {
        let stretched = |side| dimensions.iter().map(|(size, which)| if *which == side { 1 } else { *size }).collect::<Vec<_>>();
        let (left, mut right) = (stretched(0), stretched(1));
        right.drain(..dropped.min(right.len()));
        let (a, b) = (tensor(&cpu, DType::I16, &left, &numbers(&left)), tensor(&cpu, DType::I16, &right, &numbers(&right)));
        let product = run(&cpu, OpRequest::new("Mul", [DType::I16; 2]), &[&a, &b]).unwrap();
        let chosen = run(&cpu, OpRequest::new("Where", [DType::BOOL, DType::I16, DType::I16]), &[&cast(&cpu, &b, DType::BOOL), &b, &a]).unwrap();
        let at = |shape: &[usize], index: &[usize]| {
            numbers(shape)[shape.iter().zip(&index[index.len() - shape.len()..]).fold(0, |offset, (size, at)| offset * size + at % size)]
        };
        let pairs: Vec<_> = indices(product.shape()).iter().map(|index| (at(&left, index), at(&right, index))).collect();
        prop_assert_eq!(values(&cpu, &product), pairs.iter().map(|(a, b)| a * b).collect::<Vec<_>>());
        prop_assert_eq!(values(&cpu, &chosen), pairs.iter().map(|(a, b)| if *b != 0.0 { *b } else { *a }).collect::<Vec<_>>());
    });
}

#[test]
fn casts_wrap_truncate_and_round_once() {
    let cpu = host().device("cpu").unwrap();
    let through = |dtypes: &[DType], value: f64| {
        values(
            &cpu,
            &dtypes.iter().fold(tensor(&cpu, DType::F64, &[], &[value]), |tensor, dtype| {
                cast(&cpu, &tensor, *dtype)
            }),
        )[0]
    };
    assert_eq!(through(&[DType::I16, DType::I8], 200.0), -56.0);
    assert_eq!(through(&[DType::I32], -2.9), -2.0);
    assert_eq!([-0.0, 0.1, f64::NAN].map(|value| through(&[DType::BOOL], value)), [0.0, 1.0, 1.0]);
    assert_eq!(through(&[DType::F16], 1e6), f64::INFINITY);
    // Just above a tie: by way of the nearest f32, it would round down.
    assert_eq!(through(&[DType::F16], 1.0 + 2f64.powi(-11) + 2f64.powi(-40)), 1.0 + 2f64.powi(-10));
    assert_eq!(
        values(&cpu, &cpu.upload(TensorSpec::new(DType::BOOL, &[2]), &[0, 7]).unwrap()),
        [0.0, 1.0]
    );
}

#[test]
fn a_cast_to_i32_saturates_as_rusts_does() {
    let cpu = host().device("cpu").unwrap();
    let edges = [
        0.0,
        0.99,
        1.5,
        2_147_483_520.0,
        2_147_483_647.5,
        2_147_483_649.0,
        1e30,
        f64::INFINITY,
        f64::NAN,
    ];
    let given = Vec::from_iter(edges.repeat(5).into_iter().flat_map(|edge| [edge, -edge]));
    for dtype in [DType::F32, DType::F64] {
        let floats = tensor(&cpu, dtype, &[given.len()], &given);
        let expected = values(&cpu, &floats).into_iter().map(|value| f64::from(value as i32));
        assert_eq!(values(&cpu, &cast(&cpu, &floats, DType::I32)), Vec::from_iter(expected));
    }
}

#[test]
fn argmax_finds_either_end_of_a_tie_in_a_long_row() {
    let cpu = host().device("cpu").unwrap();
    for places in [[0, 0], [0, 1023], [1023, 1023], [1023, 1024], [5, 2499], [2048, 2050]] {
        for best in [1.0, f64::NAN] {
            let row = (0..2500).map(|index| if places.contains(&index) { best } else { 0.0 });
            let row = tensor(&cpu, DType::F32, &[2500], &Vec::from_iter(row));
            let found = [false, true].map(|takes_last| {
                let request = OpRequest::new("ArgMax", [DType::F32]);
                let index = run(&cpu, request.with("select_last_index", takes_last), &[&row]);
                values(&cpu, &index.unwrap())[0] as i32
            });
            assert_eq!(found, places);
        }
    }
}

#[test]
fn nan_and_infinity_are_found_and_nan_wins_a_comparison() {
    let cpu = host().device("cpu").unwrap();
    for dtype in [DType::F64, DType::F32, DType::F16, DType::BF16] {
        let input = tensor(&cpu, dtype, &[4], &[f64::NEG_INFINITY, f64::NAN, 1.0, f64::INFINITY]);
        let of = |request| values(&cpu, &run(&cpu, request, &[&input]).unwrap());
        assert_eq!(of(OpRequest::new("IsNaN", [dtype])), [0.0, 1.0, 0.0, 0.0]);
        assert_eq!(
            of(OpRequest::new("IsInf", [dtype]).with("detect_negative", false)),
            [0.0, 0.0, 0.0, 1.0]
        );
        assert!(of(OpRequest::new("ReduceMax", [dtype]))[0].is_nan());
    }
}
