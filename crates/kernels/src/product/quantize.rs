//! Rounding values to integers and a scale.

use fearless_simd::{Simd, f32x16, i32x16, prelude::*, u32x16};

use super::Format;
use crate::isa::vectorized;
use crate::math::ROUNDER;
use crate::view::Row;
use crate::{Isa, LANES, View, ViewMut};

/// The length of an int16 vector. No value then passes 15 bits and, by Cauchy-Schwarz, no dot product passes 31.
const INT16_LENGTH: f32 = 32_000.0;

/// What one step of an int16 vector is worth, given the sum of its squares.
#[inline(always)]
pub(super) fn int16_scale<S: Simd>(squares: f32x16<S>) -> f32x16<S> {
    (squares + 1e-32).sqrt() * INT16_LENGTH.recip()
}

/// `values * gain`, rounded, in the low 16 bits.
#[inline(always)]
pub(super) fn int16_bits<S: Simd>(values: f32x16<S>, gain: f32x16<S>) -> u32x16<S> {
    values.mul_add(gain, ROUNDER).to_bits()
}

/// Writes each row as integer words, and its scale after them.
pub(super) fn quantize(isa: Isa, source: View, format: Format, offset: i32, mut quantized: ViewMut) {
    vectorized!(isa, simd => for row in 0..source.rows {
        let (words, rest) = quantized.row_mut(row).words.split_at_mut(format.words(source.width()));
        let scale = match format {
            Format::Int16 => to_int16(simd, source.row(row), words.as_chunks_mut().0),
            _ => to_int8(simd, source.row(row), offset, bytemuck::cast_slice_mut(words).as_chunks_mut().0),
        };
        rest[0] = scale.to_bits();
    });
}

#[inline(always)]
fn to_int16<S: Simd>(simd: S, values: Row<&[u32]>, lines: &mut [[u32; LANES / 2]]) -> f32 {
    let mut squares = f32x16::splat(simd, 0.0);
    for line in 0..lines.len() {
        let values = values.load(simd, line);
        squares += values * values;
    }
    let scale = int16_scale(f32x16::splat(simd, squares.reduce_sum()));
    let gain = scale.recip();
    for (line, words) in lines.iter_mut().enumerate() {
        let (low, high) = int16_bits(values.load(simd, line), gain).split();
        *words = bytemuck::cast(low.narrow(high).to_array());
    }
    scale[0]
}

#[inline(always)]
fn to_int8<S: Simd>(simd: S, values: Row<&[u32]>, offset: i32, lines: &mut [[u8; LANES]]) -> f32 {
    let mut largest = f32x16::splat(simd, 1e-30);
    for line in 0..lines.len() {
        largest = largest.max(values.load(simd, line).abs());
    }
    let scale = largest.reduce_max() / 127.0;
    for (line, bytes) in lines.iter_mut().enumerate() {
        let steps: i32x16<S> = (values.load(simd, line) * scale.recip()).round_ties_even().to_int();
        *bytes = (steps + offset).to_array().map(|step| step as u8);
    }
    scale
}
