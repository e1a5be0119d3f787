//! Laying operands out as words, in the order that the microkernel reads them.

use bytemuck::Zeroable;
use fearless_simd::{Simd, f32x16, prelude::*, u32x16};

use super::blocks;
use super::dot::UNSIGNED_OFFSET;
use super::format::Format;
use super::quantize::{int16_bits, int16_scale, quantize};
use crate::arena::Slab;
use crate::elementwise::convert;
use crate::isa::vectorized;
use crate::matrix::{Line, with_scratch};
use crate::view::BF16_ROUNDING;
use crate::{Cpu, Element, Isa, LANES, Matrix, View, ViewMut, padded};

/// The right operand of a product, `[inputs, outputs]`, as one panel of words for each line of outputs.
#[derive(Debug, Default)]
pub struct Packed {
    /// A panel a row, unless they are in `slab`.
    panels: Matrix,
    slab: Option<Slab>,
    pub(super) format: Format,
    pub(super) inputs: usize,
    outputs: usize,
}

/// Some or all of the outputs of a [`Packed`].
#[derive(Clone, Copy)]
pub(crate) struct Panels<'a> {
    pub panels: View<'a>,
    pub format: Format,
    pub inputs: usize,
}

impl<'a> From<&'a Packed> for Panels<'a> {
    fn from(whole: &'a Packed) -> Self {
        let panels = match &whole.slab {
            None => whole.panels.view(),
            Some(slab) => {
                let [rows, width] = block_panels(whole.inputs, whole.outputs);
                View::new(slab.words(), rows, width, width, Element::F32)
            }
        };
        Self { panels, format: whole.format, inputs: whole.inputs }
    }
}

impl Panels<'_> {
    /// In a format with a panel for each line.
    pub fn outputs_in(self, outputs: std::ops::Range<usize>) -> Self {
        Self { panels: self.panels.row_range(outputs.start / LANES..outputs.end / LANES), ..self }
    }
}

/// The number and the width of the panels of [`Format::BlockInt8`].
fn block_panels(inputs: usize, outputs: usize) -> [usize; 2] {
    assert!(inputs.is_multiple_of(LANES) && outputs.is_multiple_of(LANES), "weights come in whole lines");
    [outputs.div_ceil(blocks::PANEL_OUTPUTS), blocks::panel_width(inputs)]
}

impl Packed {
    /// Zeros of [`Format::BlockInt8`], for each `[inputs, outputs]`.
    pub(super) fn in_blocks(sizes: &[[usize; 2]]) -> Vec<Self> {
        let words: Vec<usize> =
            sizes.iter().map(|&[inputs, outputs]| block_panels(inputs, outputs).iter().product()).collect();
        let packed = |(&[inputs, outputs], slab): (&[usize; 2], Slab)| Self {
            panels: Matrix::default(),
            slab: Some(slab),
            format: Format::BlockInt8,
            inputs,
            outputs,
        };
        sizes.iter().zip(Slab::allocate(&words)).map(packed).collect()
    }

    /// The width of the product.
    pub fn outputs(&self) -> usize {
        self.outputs
    }

    pub(super) fn panels_mut(&mut self) -> ViewMut<'_> {
        let Some(slab) = &mut self.slab else { return self.panels.view_mut() };
        let [rows, width] = block_panels(self.inputs, self.outputs);
        ViewMut::new(slab.words_mut(), rows, width, width, Element::F32)
    }

    fn resize(&mut self, inputs: usize, outputs: usize, format: Format) -> ViewMut<'_> {
        assert!(outputs.is_multiple_of(LANES), "outputs come in whole lines");
        assert_ne!(format, Format::BlockInt8, "blocks are packed all at once");
        (self.inputs, self.outputs, self.format, self.slab) = (inputs, outputs, format, None);
        self.panels.resize(outputs / LANES, format.panel_width(format.words(inputs)), Element::F32)
    }
}

impl Cpu {
    /// Packs `[inputs, outputs]` weights, for the product `x * weights`.
    pub fn pack(&self, weights: View, format: Format, packed: &mut Packed) {
        self.for_rows([packed.resize(weights.rows, weights.width(), format)], |lines, [panels]| {
            pack_rows(self.isa, weights.columns(lines.start * LANES..lines.end * LANES), format, panels, None);
        });
    }

    /// Packs `[outputs, inputs]` weights, for the product `x * weights^T`.
    pub fn pack_transposed(&self, weights: View, format: Format, packed: &mut Packed) {
        let depth = format.words(weights.width());
        self.for_rows([packed.resize(weights.width(), weights.rows, format)], |lines, [mut panels]| {
            for (index, line) in lines.enumerate() {
                let panel = panels.row_mut(index).words.as_chunks_mut().0;
                with_words(self.isa, weights.row_range(line * LANES..(line + 1) * LANES), format, 0, |words| {
                    vectorized!(self.isa, simd => transpose(simd, words, &mut panel[..depth]));
                    if format.is_integer() {
                        panel[depth] = std::array::from_fn(|row| words.row(row).words[depth]);
                    }
                    if format == Format::Int8 {
                        panel[depth + 1] = std::array::from_fn(|row| offset_undone(&words.row(row).words[..depth]));
                    }
                });
            }
        });
    }
}

/// What a sum over these int8 words starts from, if the left operand is offset.
fn offset_undone(words: &[u32]) -> u32 {
    let sum: i32 = bytemuck::cast_slice::<_, i8>(words).iter().map(|&value| i32::from(value)).sum();
    (-UNSIGNED_OFFSET * sum).cast_unsigned()
}

/// Packs a matrix whose rows are the summed dimension, a panel to each row of `panels`, and adds its rows to `sums`.
pub(super) fn pack_rows(isa: Isa, source: View, format: Format, mut panels: ViewMut, mut sums: Option<ViewMut>) {
    assert_ne!(format, Format::Int8, "int8 weights are packed by output");
    let depth = format.words(source.rows);
    vectorized!(isa, simd => for line in 0..source.lines {
        let (mut panel, zero) = (panels.row_mut(line), f32x16::splat(simd, 0.0));
        let (mut sum, mut gain) = (zero, zero);
        if format == Format::Int16 {
            let mut squares = zero;
            for row in 0..source.rows {
                let values = source.row(row).load(simd, line);
                squares += values * values;
            }
            let scale = int16_scale(squares);
            panel.store(depth, scale);
            gain = scale.recip();
        }
        for word in 0..depth {
            if format == Format::F32 {
                let values = source.row(word).load(simd, line);
                sum += values;
                panel.store(word, values);
            } else {
                let even = source.row(2 * word).load(simd, line);
                let odd = if 2 * word + 1 == source.rows { zero } else { source.row(2 * word + 1).load(simd, line) };
                sum += even + odd;
                let pairs = match format {
                    Format::Int16 => int16_bits(even, gain) & 0xffff | int16_bits(odd, gain) << 16,
                    _ => (even.to_bits() + BF16_ROUNDING) >> 16 | (odd.to_bits() + BF16_ROUNDING) & 0xffff_0000,
                };
                panel.store(word, f32x16::from_bits(pairs));
            }
        }
        if let Some(sums) = &mut sums {
            sums.row_mut(0).add(line, sum);
        }
    });
}

/// Lends the rows of `source` as words of `format`. Integers are followed by their scale, and int8 get `offset` added.
pub(crate) fn with_words(isa: Isa, source: View, format: Format, offset: i32, work: impl FnOnce(View)) {
    let (width, element) = match (format, source.element) {
        (Format::F32, Element::F32) | (Format::Bf16, Element::Bf16) => return work(source),
        (Format::F32, _) => (source.width(), Element::F32),
        (Format::Bf16, _) => (source.width(), Element::Bf16),
        _ => (padded(format.words(source.width()) + 1), Element::F32),
    };
    with_scratch(source.rows, width, element, |mut words| {
        match format.is_integer() {
            true => quantize(isa, source, format, offset, words.reborrow()),
            false => convert(isa, source, words.reborrow()),
        }
        work(words.view());
    });
}

/// Turns 16 rows of words into a panel.
#[inline(always)]
pub(super) fn transpose<S: Simd>(simd: S, words: View, panel: &mut [[u32; LANES]]) {
    for (square, panel) in panel.chunks_mut(LANES).enumerate() {
        let mut lines = [u32x16::splat(simd, 0); LANES];
        for (row, line) in lines.iter_mut().enumerate() {
            let rest = &words.row(row).words[square * LANES..];
            *line = match rest.first_chunk() {
                Some(whole) => u32x16::load_array_ref(simd, whole),
                None => {
                    let mut short = Line::zeroed().0;
                    short[..rest.len()].copy_from_slice(rest);
                    u32x16::load_array(simd, short)
                }
            };
        }
        // Four perfect shuffles of 16 rows are a transposition.
        for _ in 0..4 {
            let before = lines;
            for row in 0..LANES / 2 {
                (lines[2 * row], lines[2 * row + 1]) = before[row].interleave(before[row + LANES / 2]);
            }
        }
        for (words, line) in panel.iter_mut().zip(&lines) {
            *words = line.to_array();
        }
    }
}
