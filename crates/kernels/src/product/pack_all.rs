//! Packing a whole model's weights once, from wherever they are kept.

use std::ops::Range;

use fearless_simd::{f32x16, prelude::*};

use super::blocks::{CHUNK_BLOCKS, CHUNK_WORDS, PANEL_LINES, PANEL_OUTPUTS, PanelWord, has_unsigned_weights};
use super::format::Format;
use super::pack::{Packed, transpose};
use super::rotate::{BLOCK, magnitudes, rotated, to_bytes};
use crate::isa::vectorized;
use crate::matrix::with_scratch;
use crate::{Cpu, Element, Isa, LANES, Matrix, View, ViewMut};

/// The outputs that one task packs for a forward pass.
const TASK_OUTPUTS: usize = 4 * PANEL_OUTPUTS;

/// Which product an `[outputs, inputs]` matrix is packed for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// `x * weights^T`, as by [`Cpu::pack_transposed`].
    Forward,
    /// `d_y * weights`, as by [`Cpu::pack`].
    Backward,
}

impl Cpu {
    /// Packs matrices of these `[rows, width]`. `read(which, rows, values)` must fill `values` with some rows of one.
    ///
    /// Only this packs [`Format::BlockInt8`], and for that it never holds more than a few rows.
    pub fn pack_all(
        &self,
        shapes: &[[usize; 2]],
        direction: Direction,
        format: Format,
        read: impl Fn(usize, Range<usize>, ViewMut) + Send + Sync,
    ) -> Vec<Packed> {
        if format != Format::BlockInt8 {
            let mut packs: Vec<_> = (0..shapes.len()).map(|which| (which, Packed::default())).collect();
            self.for_each_mut(&mut packs, |(which, packed)| {
                let [rows, width] = shapes[*which];
                let mut whole = Matrix::zeros(rows, width, Element::F32);
                read(*which, 0..rows, whole.view_mut());
                match direction {
                    Direction::Forward => self.serial().pack_transposed(whole.view(), format, packed),
                    Direction::Backward => self.serial().pack(whole.view(), format, packed),
                }
            });
            return packs.into_iter().map(|(_, packed)| packed).collect();
        }

        let is_forward = direction == Direction::Forward;
        let sizes: Vec<_> =
            shapes.iter().map(|&[rows, width]| if is_forward { [width, rows] } else { [rows, width] }).collect();
        let mut packs = Packed::in_blocks(&sizes);
        let panels: Vec<_> = packs.iter_mut().map(Packed::panels_mut).collect();
        let task_rows = if is_forward { TASK_OUTPUTS } else { CHUNK_BLOCKS * BLOCK };
        let mut tasks = Vec::new();
        for (which, &[rows, _]) in shapes.iter().enumerate() {
            tasks.extend((0..rows).step_by(task_rows).map(|first| (which, first..rows.min(first + task_rows))));
        }
        self.keeping_denormals().for_each(tasks.len(), |task| {
            let (which, rows) = tasks[task].clone();
            let (panels, width) = (&panels[which], shapes[which][1]);
            if is_forward {
                let own = rows.start / PANEL_OUTPUTS..rows.end.div_ceil(PANEL_OUTPUTS);
                with_scratch(rows.len(), width, Element::F32, |mut values| {
                    read(which, rows, values.reborrow());
                    // SAFETY: each task has its own panels.
                    pack_outputs(self.isa, values.view(), unsafe { panels.claim(own, 0..panels.lines) });
                });
            } else {
                let first_line = rows.start / task_rows * CHUNK_WORDS * PANEL_LINES;
                let own = first_line..panels.lines.min(first_line + CHUNK_WORDS * PANEL_LINES);
                with_scratch(width, rows.len(), Element::F32, |mut transposed| {
                    read_transposed(self.isa, rows, |rows, values| read(which, rows, values), transposed.reborrow());
                    // SAFETY: each task has its own chunk of every panel.
                    pack_outputs(self.isa, transposed.view(), unsafe { panels.claim(0..panels.rows, own) });
                });
            }
        });
        packs
    }
}

/// Makes `rows`, which are whole lines of them, the columns of `transposed`.
fn read_transposed(isa: Isa, rows: Range<usize>, read: impl Fn(Range<usize>, ViewMut), mut transposed: ViewMut) {
    let mut columns = vec![[0; LANES]; transposed.rows];
    with_scratch(BLOCK, transposed.rows, Element::F32, |mut values| {
        for first in rows.clone().step_by(BLOCK) {
            let count = BLOCK.min(rows.end - first);
            read(first..first + count, values.reborrow().row_range(0..count));
            for row in (0..count).step_by(LANES) {
                vectorized!(isa, simd => transpose(simd, values.view().row_range(row..row + LANES), &mut columns));
                let line = (first - rows.start + row) / LANES;
                for (index, column) in columns.iter().enumerate() {
                    transposed.row_mut(index).words.as_chunks_mut().0[line] = *column;
                }
            }
        }
    });
}

/// Packs a row of `weights` for each output, in whole lines of them, from the start of a panel and of a chunk.
fn pack_outputs(isa: Isa, weights: View, mut panels: ViewMut) {
    let offsets = if has_unsigned_weights(isa) { 0x8080_8080 } else { 0 };
    let mut lines = [[0; LANES]; CHUNK_BLOCKS * LANES];
    with_scratch(LANES, CHUNK_BLOCKS * LANES, Element::F32, |mut bytes| {
        vectorized!(isa, simd => {
            let mut blocks = [[f32x16::splat(simd, 0.0); 4]; CHUNK_BLOCKS];
            for line in 0..weights.rows / LANES {
                let panel: &mut [PanelWord] = bytemuck::cast_slice_mut(panels.row_mut(line / PANEL_LINES).words);
                for (index, chunk) in panel.chunks_mut(CHUNK_WORDS).enumerate() {
                    let (scales, words) = chunk.split_first_mut().expect("a chunk has its scales");
                    let blocks = &mut blocks[..words.len() / LANES];
                    for (lane, scale) in scales[line % PANEL_LINES].iter_mut().enumerate() {
                        let (row, mut largest) = (weights.row(line * LANES + lane), f32x16::splat(simd, 0.0));
                        for (block, values) in (index * CHUNK_BLOCKS..).zip(blocks.iter_mut()) {
                            *values = rotated(simd, row, weights.lines, block);
                            largest = largest.max(magnitudes(*values));
                        }
                        let step = largest.reduce_max() / 127.0;
                        *scale = (step / BLOCK as f32).to_bits();
                        for (words, &values) in bytes.row_mut(lane).words.as_chunks_mut().0.iter_mut().zip(blocks.iter()) {
                            *words = (to_bytes(values, step.recip()).0 ^ offsets).to_array();
                        }
                    }
                    transpose(simd, bytes.view(), &mut lines[..words.len()]);
                    for (word, packed) in words.iter_mut().zip(&lines) {
                        word[line % PANEL_LINES] = *packed;
                    }
                }
            }
        });
    });
}
