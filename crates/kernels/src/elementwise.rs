//! Kernels that treat each value by itself.

use fearless_simd::{f32x16, prelude::*, u32x16};

use crate::isa::vectorized;
use crate::matrix::with_scratch;
use crate::{Cpu, Element, Isa, LANES, View, ViewMut};

/// [`Cpu::copy`] on this thread.
pub(crate) fn convert(isa: Isa, from: View, mut to: ViewMut) {
    assert_eq!((from.rows, from.lines), (to.rows, to.lines));
    vectorized!(isa, simd => for row in 0..from.rows {
        let (values, mut to) = (from.row(row), to.row_mut(row));
        for line in 0..from.lines {
            to.store(line, values.load(simd, line));
        }
    });
}

impl Cpu {
    /// `to = from`, whatever each is stored as.
    pub fn copy(&self, from: View, to: ViewMut) {
        assert_eq!(from.rows, to.rows);
        self.for_rows([to], |rows, [to]| convert(self.isa, from.row_range(rows), to));
    }

    /// `y = 0`.
    pub fn clear(&self, y: ViewMut) {
        self.for_rows([y], |_, [mut y]| y.clear());
    }

    /// `y = keep * y + take * x`. With `keep` zero, the old values of `y` are not read.
    pub fn blend(&self, keep: f32, y: ViewMut, take: f32, x: View) {
        assert_eq!((x.rows, x.lines), (y.rows, y.lines));
        self.for_rows([y], |rows, [mut y]| {
            let x = x.row_range(rows);
            vectorized!(self.isa, simd => for row in 0..x.rows {
                let mut y = y.row_mut(row);
                for line in 0..x.lines {
                    let taken = x.row(row).load(simd, line) * take;
                    y.store(line, if keep == 0.0 { taken } else { y.load(simd, line).mul_add(keep, taken) });
                }
            });
        });
    }

    /// `square += amount * I`.
    pub fn add_to_diagonal(&self, mut square: ViewMut, amount: f32) {
        (0..square.rows).for_each(|row| square.values_mut(row)[row] += amount);
    }

    /// The sum of the squares of all values.
    pub fn sum_of_squares(&self, x: View) -> f64 {
        let chunk_rows = (2048 / x.lines.max(1)).max(1);
        with_scratch(x.rows.div_ceil(chunk_rows), LANES, Element::F32, |mut sums| {
            self.for_blocks(usize::MAX, [sums.reborrow()], |chunks, [mut sums]| {
                vectorized!(self.isa, simd => for (index, chunk) in chunks.enumerate() {
                    let mut sum = f32x16::splat(simd, 0.0);
                    for row in chunk * chunk_rows..x.rows.min((chunk + 1) * chunk_rows) {
                        for line in 0..x.lines {
                            let values = x.row(row).load(simd, line);
                            sum += values * values;
                        }
                    }
                    sums.row_mut(index).store(0, sum);
                });
            });
            (0..sums.rows).flat_map(|row| sums.view().values(row)).map(|&sum| f64::from(sum)).sum()
        })
    }

    /// Zeroes each value with probability `rate` and scales the rest to keep the mean.
    ///
    /// The mask is a hash of `key(row)` and the column, so the same call masks the gradient.
    pub fn dropout(&self, x: ViewMut, rate: f32, key: impl Fn(usize) -> u64 + Send + Sync) {
        if rate == 0.0 {
            return;
        }
        let (threshold, gain) = ((f64::from(rate) * 2f64.powi(32)) as u32, (1.0 - rate).recip());
        self.keeping_denormals().for_rows([x], |rows, [mut x]| {
            let lines = x.lines;
            vectorized!(self.isa, simd => for (index, row) in rows.enumerate() {
                let mixed = key(row).wrapping_mul(0x9e37_79b9_7f4a_7c15);
                let row_key = ((mixed ^ mixed >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93) >> 32) as u32;
                let counters = u32x16::from_fn(simd, |lane| lane as u32) + row_key;
                let mut x = x.row_mut(index);
                for line in 0..lines {
                    let mut hash = (counters + (line * LANES) as u32) * 0x9e37_79b1;
                    hash = (hash ^ hash >> 15) * 0x85eb_ca6b;
                    hash = (hash ^ hash >> 13) * 0xc2b2_ae35;
                    x.store(line, hash.simd_lt(threshold).select(f32x16::splat(simd, 0.0), x.load(simd, line) * gain));
                }
            });
        });
    }
}
