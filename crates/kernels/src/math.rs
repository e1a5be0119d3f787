//! Elementary functions on a line, accurate to a few parts in ten million.

use fearless_simd::{Simd, f32x16, prelude::*};

/// `exp` is flat below this, where it is about to become denormal.
pub(crate) const EXP_FLOOR: f32 = -87.0;
/// Adding 1.5 * 2^23 leaves the nearest integer in the low bits.
pub(crate) const ROUNDER: f32 = 12_582_912.0;

#[inline(always)]
pub(crate) fn exp<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    // A minimax fit of 2^f on [-1/2, 1/2], exact at 0, highest power first.
    #[allow(clippy::approx_constant, reason = "the fit's slope is not quite ln 2")]
    const POWER_OF_TWO: [f32; 6] = [0.001_326_472, 0.009_671_516, 0.055_507_36, 0.240_222_2, 0.693_147, 1.0];

    let x = x.max(EXP_FLOOR).min(-EXP_FLOOR);
    let shifted = x.mul_add(std::f32::consts::LOG2_E, ROUNDER);
    let fraction = x.mul_sub(std::f32::consts::LOG2_E, shifted - ROUNDER);
    let mut power = f32x16::splat(x.simd, POWER_OF_TWO[0]);
    for coefficient in &POWER_OF_TWO[1..] {
        power = power.mul_add(fraction, *coefficient);
    }
    (power.to_bits() + (shifted.to_bits() << 23)).bitcast()
}

#[inline(always)]
pub(crate) fn sigmoid<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    (exp(-x) + 1.0).recip()
}

#[inline(always)]
pub(crate) fn tanh<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    (exp(x * -2.0) + 1.0).recip().mul_sub(2.0, 1.0)
}

/// The slope of `sigmoid` where its value is `y`.
#[inline(always)]
pub(crate) fn sigmoid_slope<S: Simd>(y: f32x16<S>) -> f32x16<S> {
    (-y).mul_add(y, y)
}

/// The slope of `tanh` where its value is `y`.
#[inline(always)]
pub(crate) fn tanh_slope<S: Simd>(y: f32x16<S>) -> f32x16<S> {
    (-y).mul_add(y, 1.0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Isa;
    use crate::isa::vectorized;

    #[test]
    fn functions_stay_within_their_error_bounds() {
        for isa in Isa::available() {
            for x in (-4000..=4000).map(|step| step as f32 / 200.0) {
                let [e, s, t] = vectorized!(isa, simd => {
                    let x = f32x16::splat(simd, x);
                    [exp(x)[0], sigmoid(x)[0], tanh(x)[0]].map(f64::from)
                });
                let x = f64::from(x);
                assert!((e / x.exp() - 1.0).abs() < 2e-6, "exp({x}) on {}", isa.name());
                assert!((s - 1.0 / (1.0 + (-x).exp())).abs() < 2e-7, "sigmoid({x}) on {}", isa.name());
                assert!((t - x.tanh()).abs() < 4e-7, "tanh({x}) on {}", isa.name());
            }
            // Padding stays zero only because of this.
            assert_eq!(vectorized!(isa, simd => tanh(f32x16::splat(simd, 0.0))[0]), 0.0);
        }
    }
}
