//! Single precision. Each polynomial is a minimax fit of the function and on the interval that its comment
//! gives, with the constant term first.

use std::f32::consts::{FRAC_1_SQRT_2, LOG2_E};

/// ln 2, split so that a small whole multiple of the first part is exact.
const LN_2: [f32; 2] = [0.693_145_75, 1.428_606_8e-6];

#[inline(always)]
fn polynomial<const N: usize>(x: f32, coefficients: [f32; N]) -> f32 {
    let mut sum = coefficients[N - 1];
    for index in (0..N - 1).rev() {
        sum = sum.mul_add(x, coefficients[index]);
    }
    sum
}

#[inline(always)]
pub(crate) fn exp(x: f32) -> f32 {
    /// Adding it leaves the nearest integer in the low bits.
    const ROUNDER: f32 = 12_582_912.0;
    /// (eʳ − 1 − r) / r², for |r| ≤ ln 2 / 2.
    const TAIL: [f32; 5] = [0.5, 0.166_665_18, 0.041_666_206, 0.008_368_882, 0.001_395_047_6];
    // Masked scores are common, and an underflow costs some processors a hundred cycles.
    let vanishes = x < -104.0;
    let x = if vanishes { 0.0 } else { x };
    let x = if x > 89.0 { 89.0 } else { x };
    let rounded = x.mul_add(LOG2_E, ROUNDER);
    let (twos, power) =
        (rounded - ROUNDER, rounded.to_bits().wrapping_sub(ROUNDER.to_bits()) as i32);
    let r = twos.mul_add(-LN_2[1], twos.mul_add(-LN_2[0], x));
    let near_one = (r * r).mul_add(polynomial(r, TAIL), r) + 1.0;
    // In two steps, because 2¹²⁸ and 2⁻¹⁴⁹ have no normal exponent.
    let two_to = |power: i32| f32::from_bits((power.wrapping_add(127) << 23) as u32);
    let result = near_one * two_to(power >> 1) * two_to(power.wrapping_sub(power >> 1));
    if vanishes { 0.0 } else { result }
}

#[inline(always)]
pub(crate) fn log(x: f32) -> f32 {
    /// (ln(1 + f) − f) / f², for 1 + f from √½ to √2.
    const TAIL: [f32; 9] = [
        -0.499_999_88,
        0.333_333_08,
        -0.250_015_23,
        0.200_030_15,
        -0.166_111_48,
        0.141_634_73,
        -0.132_088_12,
        0.130_048_08,
        -0.078_233_05,
    ];
    let is_tiny = x < f32::MIN_POSITIVE;
    let bits = (x * if is_tiny { 8_388_608.0 } else { 1.0 }).to_bits();
    let power = bits.wrapping_sub(FRAC_1_SQRT_2.to_bits()) as i32 >> 23;
    let f = f32::from_bits(bits.wrapping_sub((power << 23) as u32)) - 1.0;
    let twos = power as f32 - if is_tiny { 23.0 } else { 0.0 };
    let result =
        twos.mul_add(LN_2[0], twos.mul_add(LN_2[1], (f * f).mul_add(polynomial(f, TAIL), f)));
    let result = if x < f32::INFINITY { result } else { x };
    let result = if x == 0.0 { f32::NEG_INFINITY } else { result };
    if x < 0.0 { f32::NAN } else { result }
}

#[inline(always)]
pub(crate) fn tanh(x: f32) -> f32 {
    /// (tanh x / x − 1) / x², in x², for |x| ≤ 0.625.
    const TAIL: [f32; 5] =
        [-0.333_332_84, 0.133_314_91, -0.053_743_497, 0.020_650_579, -0.005_717_037];
    let (size, square) = (x.abs(), x * x);
    let (near, far) = (
        (size * square).mul_add(polynomial(square, TAIL), size),
        1.0 - 2.0 / (exp(2.0 * size) + 1.0),
    );
    (if size < 0.625 { near } else { far }).copysign(x)
}

#[inline(always)]
pub(crate) fn erf(x: f32) -> f32 {
    /// erf x / x, in x², for |x| ≤ 1.
    #[allow(clippy::approx_constant, reason = "it is fitted together with the others")]
    const NEAR: [f32; 7] = [
        1.128_379_1,
        -0.376_126_26,
        0.112_835_854,
        -0.026_853_811,
        0.005_188_327_7,
        -0.000_801_019_25,
        7.853_858e-5,
    ];
    let (near, far) = (x * polynomial(x * x, NEAR), (1.0 - upper_erfc(x.abs())).copysign(x));
    if x.abs() < 1.0 { near } else { far }
}

#[inline(always)]
pub(crate) fn erfc(x: f32) -> f32 {
    let upper = upper_erfc(x.abs());
    if x < 0.0 { 2.0 - upper } else { upper }
}

#[inline(always)]
fn upper_erfc(x: f32) -> f32 {
    /// exp(x²) erfc x / u, in u = 1 / (1 + 0.4 x), for x from 0 to 10.5.
    const SCALED: [f32; 9] = [
        0.225_640_64,
        0.226_334_29,
        0.202_661_25,
        0.190_382_73,
        0.086_787_68,
        0.077_841_77,
        0.092_785_74,
        -0.144_552_84,
        0.042_118_81,
    ];
    let u = 1.0 / x.mul_add(0.4, 1.0);
    u * polynomial(u, SCALED) * exp(-x * x)
}
