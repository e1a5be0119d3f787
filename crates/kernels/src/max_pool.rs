//! ReLU and max pooling over time, which commute and so share one pass.

use fearless_simd::{f32x16, prelude::*};

use crate::isa::vectorized;
use crate::{Cpu, View, ViewMut};

impl Cpu {
    /// `y[t] = max(0, x[t * size], ..., x[t * size + size - 1])`, where a step is `batch` rows.
    pub fn relu_max_pool(&self, x: View, batch: usize, size: usize, y: ViewMut) {
        self.for_rows([y], |rows, [mut y]| {
            vectorized!(self.isa, simd => for (local, row) in rows.enumerate() {
                let first = row / batch * size * batch + row % batch;
                for line in 0..x.lines {
                    let mut largest = f32x16::splat(simd, 0.0);
                    for step in 0..size {
                        largest = largest.max(x.row(first + step * batch).load(simd, line));
                    }
                    y.row_mut(local).store(line, largest);
                }
            });
        });
    }

    /// Replaces `x` with its gradient: `d_y` at the first maximum of each window, if that is positive.
    pub fn relu_max_pool_backward(&self, x: ViewMut, batch: usize, size: usize, d_y: View) {
        let (steps, windows) = (x.rows / batch, d_y.rows / batch);
        self.for_bands(batch, batch, [x], |rows, [mut x]| {
            vectorized!(self.isa, simd => for window in 0..windows {
                for (local, row) in rows.clone().enumerate() {
                    for line in 0..d_y.lines {
                        let zero = f32x16::splat(simd, 0.0);
                        let mut largest = zero;
                        for step in window * size..(window + 1) * size {
                            largest = largest.max(x.step(step).row_mut(local).load(simd, line));
                        }
                        let mut unspent = largest.simd_gt(0.0).select(d_y.row(window * batch + row).load(simd, line), zero);
                        for step in window * size..(window + 1) * size {
                            let mut x = x.step(step);
                            let is_largest = x.row_mut(local).load(simd, line).simd_eq(largest);
                            x.row_mut(local).store(line, is_largest.select(unspent, zero));
                            unspent = is_largest.select(zero, unspent);
                        }
                    }
                }
            });
            (windows * size..steps).for_each(|leftover| x.step(leftover).clear());
        });
    }
}
