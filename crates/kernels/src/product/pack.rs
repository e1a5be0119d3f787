//! Laying operands out as cells, in the order that the microkernel reads them.

use bytemuck::Zeroable;
use fearless_simd::{Simd, f32x16, i32x16, prelude::*, u32x16};

use crate::elementwise::convert;
use crate::isa::vectorized;
use crate::matrix::{Line, with_scratch};
use crate::view::BF16_ROUNDING;
use crate::{Cpu, Element, Isa, LANES, Matrix, View, ViewMut, padded};

/// The numbers that a product multiplies. Sums are f32, or exact for `Int8`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    #[default]
    F32,
    Bf16,
    /// With one scale for each output of the weights, and one for each row of the input.
    Int8,
}

impl From<Element> for Format {
    fn from(element: Element) -> Self {
        match element {
            Element::F32 => Self::F32,
            Element::Bf16 => Self::Bf16,
        }
    }
}

impl Format {
    /// The cells that hold `count` values.
    pub(super) fn cells(self, count: usize) -> usize {
        match self {
            Self::F32 => count,
            Self::Bf16 => count.div_ceil(2),
            Self::Int8 => count.div_ceil(4),
        }
    }
}

/// The right operand of a product, `[inputs, outputs]`, as one panel of cells for each line of outputs.
#[derive(Clone, Debug, Default)]
pub struct Packed {
    /// A panel a row. An int8 panel ends with a line of scales and a line of the sums of its values.
    pub(super) panels: Matrix,
    pub(super) format: Format,
    pub(super) inputs: usize,
}

impl Packed {
    pub fn outputs(&self) -> usize {
        self.panels.view().rows * LANES
    }

    fn resize(&mut self, inputs: usize, outputs: usize, format: Format) -> ViewMut<'_> {
        assert!(outputs.is_multiple_of(LANES));
        (self.inputs, self.format) = (inputs, format);
        let lines = format.cells(inputs) + if format == Format::Int8 { 2 } else { 0 };
        self.panels.resize(outputs / LANES, lines * LANES, Element::F32)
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
        let depth = format.cells(weights.width());
        self.for_rows([packed.resize(weights.width(), weights.rows, format)], |lines, [mut panels]| {
            for (index, line) in lines.enumerate() {
                let panel = panels.row_mut(index).words.as_chunks_mut().0;
                with_cells(self.isa, weights.row_range(line * LANES..(line + 1) * LANES), format, 0, |cells| {
                    vectorized!(self.isa, simd => transpose(simd, cells, &mut panel[..depth]));
                    if format == Format::Int8 {
                        panel[depth] = std::array::from_fn(|row| scale_of(cells, row).to_bits());
                        panel[depth + 1] = std::array::from_fn(|row| {
                            let values: &[i8] = bytemuck::cast_slice(&cells.row(row).words[..depth]);
                            values.iter().map(|&value| i32::from(value)).sum::<i32>().cast_unsigned()
                        });
                    }
                });
            }
        });
    }
}

/// Packs a matrix whose rows are the summed dimension, a panel to each row of `panels`, and adds its rows to `sums`.
pub(super) fn pack_rows(isa: Isa, source: View, format: Format, mut panels: ViewMut, mut sums: Option<ViewMut>) {
    assert_ne!(format, Format::Int8, "int8 weights are packed by output");
    vectorized!(isa, simd => for line in 0..source.lines {
        let mut panel = panels.row_mut(line);
        let mut sum = f32x16::splat(simd, 0.0);
        for cell in 0..format.cells(source.rows) {
            if format == Format::F32 {
                let values = source.row(cell).load(simd, line);
                sum += values;
                panel.store(cell, values);
            } else {
                let even = source.row(2 * cell).load(simd, line);
                let last = 2 * cell + 1 == source.rows;
                let odd = if last { f32x16::splat(simd, 0.0) } else { source.row(2 * cell + 1).load(simd, line) };
                sum += even + odd;
                let pairs = (even.to_bits() + BF16_ROUNDING) >> 16 | (odd.to_bits() + BF16_ROUNDING) & 0xffff_0000;
                panel.store(cell, f32x16::from_bits(pairs));
            }
        }
        if let Some(sums) = &mut sums {
            sums.row_mut(0).add(line, sum);
        }
    });
}

/// Lends the rows of `source` as cells of `format`. Int8 values get `offset` added, and a scale for [`scale_of`].
pub(super) fn with_cells(isa: Isa, source: View, format: Format, offset: i32, work: impl FnOnce(View)) {
    let element = match format {
        _ if format == source.element.into() => return work(source),
        Format::Bf16 => Element::Bf16,
        Format::F32 | Format::Int8 => Element::F32,
    };
    let width = if format == Format::Int8 { padded(format.cells(source.width())) + LANES } else { source.width() };
    with_scratch(source.rows, width, element, |mut cells| {
        match format {
            Format::Int8 => vectorized!(isa, simd => quantize(simd, source, offset, cells.reborrow())),
            _ => convert(isa, source, cells.reborrow()),
        }
        work(cells.view());
    });
}

/// What one step of an int8 row from [`with_cells`] is worth.
#[inline(always)]
pub(super) fn scale_of(cells: View, row: usize) -> f32 {
    f32::from_bits(cells.row(row).words[cells.width() - 1])
}

#[inline(always)]
fn quantize<S: Simd>(simd: S, source: View, offset: i32, mut cells: ViewMut) {
    for row in 0..source.rows {
        let values = source.row(row);
        let mut largest = f32x16::splat(simd, 1e-30);
        for line in 0..source.lines {
            largest = largest.max(values.load(simd, line).abs());
        }
        let scale = largest.reduce_max() / 127.0;
        let (last, words) = cells.row_mut(row).words.split_last_mut().expect("a line for the scale");
        *last = scale.to_bits();
        let bytes: &mut [[u8; LANES]] = bytemuck::cast_slice_mut(words).as_chunks_mut().0;
        for (line, bytes) in bytes[..source.lines].iter_mut().enumerate() {
            let steps: i32x16<S> = (values.load(simd, line) * scale.recip()).round_ties_even().to_int();
            *bytes = (steps + offset).to_array().map(|step| step as u8);
        }
    }
}

/// Turns 16 rows of cells into a panel.
#[inline(always)]
fn transpose<S: Simd>(simd: S, cells: View, panel: &mut [[u32; LANES]]) {
    for (square, panel) in panel.chunks_mut(LANES).enumerate() {
        let mut lines = [u32x16::splat(simd, 0); LANES];
        for (row, line) in lines.iter_mut().enumerate() {
            let words = &cells.row(row).words[square * LANES..];
            *line = match words.first_chunk() {
                Some(whole) => u32x16::load_array_ref(simd, whole),
                None => {
                    let mut short = Line::zeroed().0;
                    short[..words.len()].copy_from_slice(words);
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
        for (cells, line) in panel.iter_mut().zip(&lines) {
            *cells = line.to_array();
        }
    }
}
