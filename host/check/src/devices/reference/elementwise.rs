//! Ops whose every output element comes from one element of each input.

use super::{Array, Sample, Value, broadcast, is_less, plus, times, truth};
use plugdock::DType as T;
use std::f64::consts::PI;

pub(super) fn compute(sample: &Sample) -> Option<Vec<Array>> {
    let inputs = &sample.inputs;
    let (dtype, shapes) =
        (inputs.first()?.dtype, inputs.iter().map(|input| &input.shape[..]).collect::<Vec<_>>());
    // The function gets the first and the last input's element, which for most ops are all that there are.
    let each = |dtype, function: &dyn Fn(Value, Value) -> (Value, f64)| {
        Array::computed(dtype, &broadcast(&shapes), |index| {
            function(inputs[0].at(index), inputs[inputs.len() - 1].at(index))
        })
    };
    let exact = |dtype, function: &dyn Fn(Value, Value) -> Value| {
        each(dtype, &|a, b| (function(a, b), 0.0))
    };
    let rounded = |function: &dyn Fn(Value, Value) -> Value| {
        each(dtype, &|a, b| {
            let value = function(a, b);
            (value, value.size())
        })
    };
    let real = |function: &dyn Fn(f64) -> f64| rounded(&|x, _| Value::Real(function(x.real())));
    let (zero, minus_one) = (Value::of(dtype, 0.0), Value::of(dtype, -1.0));
    Some(vec![match sample.request.name() {
        "Add" => rounded(&plus),
        "Sub" => rounded(&|a, b| plus(a, times(b, minus_one))),
        "Mul" => rounded(&times),
        "Div" => rounded(&quotient),
        "Pow" => rounded(&power),
        "Neg" => exact(dtype, &|x, _| times(x, minus_one)),
        "Abs" => exact(dtype, &|x, _| if is_less(x, zero) { times(x, minus_one) } else { x }),
        "Conj" => exact(dtype, &|x, _| conjugate(x)),
        "Relu" => exact(dtype, &|x, _| if is_less(x, zero) { zero } else { x }),
        "Exp" => real(&f64::exp),
        "Log" => real(&f64::ln),
        "Sqrt" => real(&f64::sqrt),
        "Tanh" => real(&f64::tanh),
        "Erf" => real(&erf),
        "Sigmoid" => real(&|x| 1.0 / (1.0 + (-x).exp())),
        "Gelu" => each(dtype, &|x, _| {
            (Value::Real(gelu(x.real(), sample.is("approximate", "tanh"))), x.size())
        }),
        "Less" => exact(T::BOOL, &|a, b| truth(is_less(a, b))),
        "Greater" => exact(T::BOOL, &|a, b| truth(is_less(b, a))),
        "Equal" if dtype == T::BOOL => exact(T::BOOL, &|a, b| truth((a == zero) == (b == zero))),
        "Equal" => exact(T::BOOL, &|a, b| truth(a == b)),
        "IsNaN" => exact(T::BOOL, &|x, _| truth(x.real().is_nan())),
        "IsInf" => exact(T::BOOL, &|x, _| {
            truth(
                x.real().is_infinite()
                    && sample
                        .int(if x.real() < 0.0 { "detect_negative" } else { "detect_positive" }, 1)
                        == 1,
            )
        }),
        "Where" => Array::new(inputs[1].dtype, &broadcast(&shapes), |index| {
            inputs[if inputs[0].at(index) == zero { 2 } else { 1 }].at(index)
        }),
        "Cast" => match sample.request.dtype("to").ok()? {
            to if to == T::BOOL || dtype == T::BOOL => exact(to, &|x, _| truth(x != zero)),
            to => exact(to, &|x, _| x),
        },
        _ => return None,
    }])
}

fn conjugate(x: Value) -> Value {
    if let Value::Complex(re, im) = x { Value::Complex(re, -im) } else { x }
}

fn quotient(a: Value, b: Value) -> Value {
    match a {
        Value::Int(a) => Value::Int(a / b.int()),
        Value::Real(a) => Value::Real(a / b.real()),
        Value::Complex(..) => times(times(a, conjugate(b)), Value::Real(b.size().powi(-2))),
    }
}

fn power(base: Value, exponent: Value) -> Value {
    match (base, exponent) {
        (Value::Int(base), Value::Int(exponent @ 0..)) => {
            Value::Int(base.wrapping_pow(exponent as u32))
        }
        _ => Value::Real(base.real().powf(exponent.real())),
    }
}

/// By the series 2/√π exp(−x²) Σ 2ⁿ x²ⁿ⁺¹ / (2n + 1)!!, whose terms all have one sign.
fn erf(x: f64) -> f64 {
    if x.abs() > 6.0 || x.is_nan() {
        return x.signum();
    }
    let terms = (1..).scan(x, |term, n| {
        Some(std::mem::replace(term, *term * 2.0 * x * x / f64::from(2 * n + 1)))
    });
    2.0 / PI.sqrt()
        * (-x * x).exp()
        * terms.take_while(|term| term.abs() > 1e-18 * x.abs()).sum::<f64>()
}

fn gelu(x: f64, is_approximate: bool) -> f64 {
    let inner = if is_approximate {
        ((2.0 / PI).sqrt() * (x + 0.044715 * x * x * x)).tanh()
    } else {
        erf(x / 2f64.sqrt())
    };
    0.5 * x * (1.0 + inner)
}
