//! Layer norm and RMS norm.

use fearless_simd::{Simd, f32x16, prelude::*};

use crate::isa::vectorized;
use crate::matrix::with_scratch;
use crate::view::Row;
use crate::{Cpu, Element, LANES, View, ViewMut, Write};

/// `y = (x - mean) / sqrt(variance + epsilon) * gain + bias`. Without a bias it is an RMS norm, whose mean is zero.
///
/// An input may be several times as wide as the gain, as for the heads of attention. Each part is then normalized alone.
#[derive(Clone, Copy, Debug)]
pub struct Norm<'a> {
    /// One row.
    pub gain: View<'a>,
    /// As wide.
    pub bias: Option<View<'a>>,
    /// The values of a part that are not padding.
    pub size: usize,
    /// Keeps the root from zero.
    pub epsilon: f32,
}

/// One part of a row, and its moments.
struct Part<'a> {
    row: Row<&'a [u32]>,
    first: usize,
    size: usize,
    mean: f32,
    /// One over the deviation.
    scale: f32,
}

impl<'a> Part<'a> {
    #[inline(always)]
    fn new<S: Simd>(simd: S, norm: &Norm, row: Row<&'a [u32]>, first: usize) -> Self {
        let mut part = Self { row, first, size: norm.size, mean: 0.0, scale: 1.0 };
        if norm.bias.is_some() {
            let mut sums = f32x16::splat(simd, 0.0);
            for line in 0..norm.gain.lines {
                sums += row.load(simd, first + line);
            }
            part.mean = sums.reduce_sum() / norm.size as f32;
        }
        let mut squares = f32x16::splat(simd, 0.0);
        for line in 0..norm.gain.lines {
            let centred = part.normalized(simd, line);
            squares = centred.mul_add(centred, squares);
        }
        part.scale = (squares.reduce_sum() / norm.size as f32 + norm.epsilon).sqrt().recip();
        part
    }

    #[inline(always)]
    fn without_padding<S: Simd>(&self, values: f32x16<S>, line: usize) -> f32x16<S> {
        if (line + 1) * LANES <= self.size {
            return values;
        }
        let columns = f32x16::from_fn(values.simd, |lane| (line * LANES + lane) as f32);
        columns.simd_lt(self.size as f32).select(values, f32x16::splat(values.simd, 0.0))
    }

    #[inline(always)]
    fn normalized<S: Simd>(&self, simd: S, line: usize) -> f32x16<S> {
        self.without_padding((self.row.load(simd, self.first + line) - self.mean) * self.scale, line)
    }
}

impl Cpu {
    /// `y = norm(x)`.
    pub fn normalize(&self, norm: Norm, x: View, y: ViewMut) {
        let lines = norm.gain.lines;
        assert!((x.rows, x.lines) == (y.rows, y.lines) && x.lines.is_multiple_of(lines));
        self.for_rows([y], |rows, [mut y]| {
            vectorized!(self.isa, simd => for (local, row) in rows.enumerate() {
                for first in (0..x.lines).step_by(lines) {
                    let (part, mut y) = (Part::new(simd, &norm, x.row(row), first), y.row_mut(local));
                    for line in 0..lines {
                        let mut values = part.normalized(simd, line) * norm.gain.row(0).load(simd, line);
                        if let Some(bias) = norm.bias {
                            values += bias.row(0).load(simd, line);
                        }
                        y.store(first + line, values);
                    }
                }
            });
        });
    }

    /// `d_x (+)=` the gradient by the input.
    pub fn normalize_backward(&self, norm: Norm, x: View, d_y: View, d_x: ViewMut, write: Write) {
        let (lines, gain) = (norm.gain.lines, norm.gain.row(0));
        self.for_rows([d_x], |rows, [mut d_x]| {
            vectorized!(self.isa, simd => for (local, row) in rows.enumerate() {
                for first in (0..x.lines).step_by(lines) {
                    let (part, d_y, mut d_x) = (Part::new(simd, &norm, x.row(row), first), d_y.row(row), d_x.row_mut(local));
                    let (mut sums, mut products) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, 0.0));
                    for line in 0..lines {
                        let d_normalized = d_y.load(simd, first + line) * gain.load(simd, line);
                        sums += d_normalized;
                        products = d_normalized.mul_add(part.normalized(simd, line), products);
                    }
                    let d_mean = if norm.bias.is_some() { sums.reduce_sum() / norm.size as f32 } else { 0.0 };
                    let d_spread = products.reduce_sum() / norm.size as f32;
                    for line in 0..lines {
                        let d_normalized = d_y.load(simd, first + line) * gain.load(simd, line);
                        let gradient = (d_normalized - d_mean - part.normalized(simd, line) * d_spread) * part.scale;
                        match write {
                            Write::Set => d_x.store(first + line, part.without_padding(gradient, line)),
                            Write::Add => d_x.add(first + line, part.without_padding(gradient, line)),
                        }
                    }
                }
            });
        });
    }

    /// Adds the gradients by the gain and the bias.
    pub fn norm_gradients(&self, norm: Norm, x: View, d_y: View, mut d_gain: ViewMut, mut d_bias: Option<ViewMut>) {
        /// Summed by one task. It is fixed, so that the order of the sums does not depend on the threads.
        const ROWS: usize = 32;
        let lines = norm.gain.lines;
        with_scratch(x.rows.div_ceil(ROWS), 2 * norm.gain.width(), Element::F32, |mut sums| {
            self.for_blocks(usize::MAX, [sums.reborrow()], |groups, [mut sums]| {
                sums.clear();
                vectorized!(self.isa, simd => for row in groups.start * ROWS..x.rows.min(groups.end * ROWS) {
                    let mut sums = sums.row_mut(row / ROWS - groups.start);
                    for first in (0..x.lines).step_by(lines) {
                        let part = Part::new(simd, &norm, x.row(row), first);
                        for line in 0..lines {
                            let d_y = d_y.row(row).load(simd, first + line);
                            sums.add(line, d_y * part.normalized(simd, line));
                            sums.add(lines + line, d_y);
                        }
                    }
                });
            });
            vectorized!(self.isa, simd => for group in 0..sums.rows {
                for line in 0..lines {
                    d_gain.row_mut(0).add(line, sums.view().row(group).load(simd, line));
                    if let Some(d_bias) = &mut d_bias {
                        d_bias.row_mut(0).add(line, sums.view().row(group).load(simd, lines + line));
                    }
                }
            });
        });
    }
}
