//! Blocks of 64 values, rotated and rounded to bytes.
//!
//! A pretrained model has a few activations that are a hundred times the rest, and a scale that fits those leaves the
//! others a few steps. A Hadamard rotation spreads each value over its whole block first. Both operands get the same
//! rotation, so their dot product only grows by a factor of 64.

use fearless_simd::{Simd, f32x16, prelude::*, u32x16};

use crate::LANES;
use crate::math::ROUNDER;
use crate::view::Row;

/// The values that share a scale. As bytes they fill one line of words.
pub(super) const BLOCK: usize = 4 * LANES;

pub(super) type Rotated<S> = [f32x16<S>; 4];

/// The `block`-th block of a row of `lines` lines, with zeros past its end.
#[inline(always)]
pub(super) fn rotated<S: Simd>(simd: S, row: Row<&[u32]>, lines: usize, block: usize) -> Rotated<S> {
    let mut values = [f32x16::splat(simd, 0.0); 4];
    for (line, values) in (4 * block..).zip(&mut values) {
        if line < lines {
            *values = row.load(simd, line);
        }
    }
    let [a, b, c, d] = values;
    let [a, b, c, d] = [a + c, b + d, a - c, b - d];
    let ((a, b), (c, d)) = (mix(a, b), mix(c, d));
    [a, b, c, d]
}

/// A Walsh-Hadamard transform of 32 values, in some fixed order. Each shuffle pairs them by another bit of their index.
#[inline(always)]
fn mix<S: Simd>(low: f32x16<S>, high: f32x16<S>) -> (f32x16<S>, f32x16<S>) {
    let (mut sums, mut differences) = (low + high, low - high);
    for _ in 0..LANES.ilog2() {
        let (even, odd) = sums.deinterleave(differences);
        (sums, differences) = (even + odd, even - odd);
    }
    (sums, differences)
}

/// For each lane, the largest magnitude. It is never zero.
#[inline(always)]
pub(super) fn magnitudes<S: Simd>([a, b, c, d]: Rotated<S>) -> f32x16<S> {
    a.abs().max(b.abs()).max(c.abs().max(d.abs())).max(1e-30)
}

/// `values * gain` as four signed bytes to a word, and for each word the sum of its bytes.
#[inline(always)]
pub(super) fn to_bytes<S: Simd>(values: Rotated<S>, gain: f32) -> (u32x16<S>, u32x16<S>) {
    let a = values[0].mul_add(gain, ROUNDER).to_bits();
    let b = values[1].mul_add(gain, ROUNDER).to_bits();
    let c = values[2].mul_add(gain, ROUNDER).to_bits();
    let d = values[3].mul_add(gain, ROUNDER).to_bits();
    let words = a & 0xff | (b & 0xff) << 8 | (c & 0xff) << 16 | d << 24;
    (words, a + b + c + d - ROUNDER.to_bits().wrapping_mul(4))
}
