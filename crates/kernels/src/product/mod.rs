//! Matrix products.

mod blocks;
mod dot;
mod format;
mod pack;
mod pack_all;
mod quantize;
mod rotate;
mod tile;

use crate::elementwise::convert;
use crate::isa::vectorized;
use crate::matrix::with_scratch;
use crate::parallel::part;
use crate::{Cpu, Element, Isa, LANES, View, ViewMut, Write};
use dot::left_offset;
pub use format::Format;
pub use pack::Packed;
use pack::pack_rows;
pub(crate) use pack::{Panels, with_words};
pub use pack_all::Direction;
use tile::{Block, multiply_as};

/// The rows of one task: they and their outputs stay in L2 while the weights go by.
pub(crate) const TASK_ROWS: usize = 48;
/// The words summed in one pass over a tile: four panels of them fill two thirds of L1.
const PASS_WORDS: usize = 128;
/// The lines of outputs in one task of a weight gradient.
const TASK_LINES: usize = 8;

impl Cpu {
    /// `y (+)= x * weights + bias`, for `x: [rows, inputs]`, `bias: [1, outputs]` and `y: [rows, outputs]`.
    pub fn product(&self, x: View, weights: &Packed, bias: Option<View>, y: ViewMut, write: Write) {
        assert_eq!((y.rows, y.width()), (x.rows, weights.outputs()), "the output does not fit the operands");
        if weights.format == Format::BlockInt8 {
            assert_eq!(x.width(), weights.inputs, "the operands do not fit each other");
            return self.block_product(x, Panels::from(weights).panels, bias, y, write);
        }
        if y.rows == 1 && y.element == Element::F32 {
            // One row only waits for the weights, which fit the caches of several cores better than one's.
            return self.for_columns(weights.format.words(weights.inputs), y, |columns, y| {
                let bias = bias.map(|bias| bias.columns(columns.clone()));
                affine(self.isa, x, Panels::from(weights).outputs_in(columns), bias, y, write);
            });
        }
        self.for_blocks(TASK_ROWS, [y], |rows, [y]| {
            let x = x.row_range(rows);
            if y.element == Element::F32 {
                return affine(self.isa, x, weights, bias, y, write);
            }
            with_scratch(y.rows, y.width(), Element::F32, |mut sums| {
                if write == Write::Add {
                    convert(self.isa, y.view(), sums.reborrow());
                }
                affine(self.isa, x, weights, bias, sums.reborrow(), write);
                convert(self.isa, sums.view(), y);
            });
        });
    }

    /// `d_weights += d_y^T * x` and `d_bias += the sum of d_y's rows`. The products are f32 if `x` is.
    ///
    /// Shapes: `d_y: [rows, outputs]`, `x: [rows, inputs]`, `d_weights: [outputs, inputs]`, `d_bias: [1, outputs]`.
    pub fn weight_gradient(&self, d_y: View, x: View, d_weights: ViewMut, d_bias: Option<ViewMut>) {
        assert_eq!(
            (d_y.rows, d_y.width(), x.lines),
            (x.rows, d_weights.rows, d_weights.lines),
            "the operands do not fit each other"
        );
        assert_eq!(d_weights.element, Element::F32, "sums are f32");
        let format = if x.element == Element::F32 { Format::F32 } else { self.format() };
        let panel_width = format.panel_width(PASS_WORDS);
        let pass_rows = PASS_WORDS * LANES / format.words(LANES);
        let passes = x.rows.div_ceil(pass_rows);
        let rows_of = |pass: usize| pass * pass_rows..x.rows.min((pass + 1) * pass_rows);

        with_scratch(passes * x.lines, panel_width, Element::F32, |right| {
            self.for_each(passes, |pass| {
                // SAFETY: each pass has its own panels.
                let panels = unsafe { right.claim(pass * x.lines..(pass + 1) * x.lines, 0..right.lines) };
                pack_rows(self.isa, x.row_range(rows_of(pass)), format, panels, None);
            });
            let tasks = self.task_count(d_y.lines, TASK_LINES);
            self.for_each(tasks, |task| {
                let lines = part(d_y.lines, tasks, task);
                let outputs = lines.start * LANES..lines.end * LANES;
                // SAFETY: each task has its own outputs.
                let (out, mut d_bias) = unsafe {
                    (
                        d_weights.claim(outputs.clone(), 0..x.lines),
                        d_bias.as_ref().map(|b| b.claim(0..1, lines.clone())),
                    )
                };
                with_scratch(lines.len(), panel_width, Element::F32, |mut left| {
                    for pass in 0..passes {
                        let d_y = d_y.row_range(rows_of(pass)).columns(outputs.clone());
                        pack_rows(self.isa, d_y, format, left.reborrow(), d_bias.as_mut().map(ViewMut::reborrow));
                        let block = Block {
                            left: left.start,
                            group_rows: LANES,
                            group_stride: left.stride,
                            row_stride: 1,
                            word_stride: LANES,
                            right: right.view().row_range(pass * x.lines..(pass + 1) * x.lines).start,
                            panel_stride: right.stride,
                            out: out.start,
                            out_stride: out.stride,
                            rows: out.rows,
                            lines: out.lines,
                            depth: format.words(d_y.rows),
                            scale_word: format.words(d_y.rows),
                            write: Write::Add,
                        };
                        // SAFETY: both operands were just packed to this depth, and `out` is this task's own.
                        unsafe { multiply_as(self.isa, format, &block) };
                    }
                });
            });
        });
    }
}

/// [`Cpu::product`] for an f32 `y`, on this thread.
pub(crate) fn affine<'a>(
    isa: Isa,
    x: View,
    weights: impl Into<Panels<'a>>,
    bias: Option<View>,
    mut y: ViewMut,
    write: Write,
) {
    let Panels { panels, format, inputs } = weights.into();
    if format == Format::BlockInt8 {
        return blocks::affine(isa, x, panels, bias, y, write);
    }
    assert_eq!((x.width(), x.rows, y.lines), (inputs, y.rows, panels.rows), "the operands do not fit each other");
    assert_eq!(y.element, Element::F32, "sums are f32");
    let depth = format.words(inputs);
    assert!(format.panel_width(depth) <= panels.width(), "the panels are too short");
    // Int8 sums start from a value that only suits the whole depth.
    let passes = if format == Format::Int8 { 1 } else { (depth / PASS_WORDS).max(1) };
    with_words(isa, x, format, left_offset(isa), |left| {
        for words in (0..passes).map(|pass| part(depth, passes, pass)) {
            let block = Block {
                left: left.start.wrapping_add(words.start),
                group_rows: left.rows,
                group_stride: 0,
                row_stride: left.stride,
                word_stride: 1,
                right: panels.start.wrapping_add(words.start * LANES),
                panel_stride: panels.stride,
                out: y.start,
                out_stride: y.stride,
                rows: y.rows,
                lines: y.lines,
                depth: words.len(),
                scale_word: depth - words.start,
                write: if words.start == 0 { write } else { Write::Add },
            };
            // SAFETY: the shapes were checked above, and `y` is borrowed exclusively.
            unsafe { multiply_as(isa, format, &block) };
        }
    });
    if let Some(bias) = bias {
        vectorized!(isa, simd => for row in 0..y.rows {
            let mut y = y.row_mut(row);
            for line in 0..panels.rows {
                y.add(line, bias.row(0).load(simd, line));
            }
        });
    }
}

/// Public kernels check these first, so only a new kernel could get them wrong.
#[cfg(test)]
mod tests {
    use super::*;
    use crate::Matrix;

    fn multiply_into(mut y: Matrix) {
        let (x, mut weights) = (Matrix::zeros(LANES, LANES, Element::F32), Packed::default());
        Cpu::new(Isa::best(), false).pack(x.view(), Format::F32, &mut weights);
        affine(Isa::best(), x.view(), &weights, None, y.view_mut(), Write::Set);
    }

    #[test]
    #[should_panic = "sums are f32"]
    fn sums_do_not_fit_a_bf16_output() {
        multiply_into(Matrix::zeros(LANES, LANES, Element::Bf16));
    }

    #[test]
    #[should_panic = "the operands do not fit each other"]
    fn an_output_has_no_more_rows_than_its_input() {
        multiply_into(Matrix::zeros(LANES + 1, LANES, Element::F32));
    }
}
