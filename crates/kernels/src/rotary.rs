//! Rotary position embeddings.

use fearless_simd::{f32x16, prelude::*};

use crate::elementwise::convert;
use crate::isa::vectorized;
use crate::matrix::with_scratch;
use crate::product::Direction;
use crate::{Cpu, Element, LANES, View, ViewMut, padded};

impl Cpu {
    /// Turns the pairs `(head[i], head[i + head_size / 2])` of every head of `x`; backward, the other way.
    ///
    /// A row of `angles` has the cosines for that row of `x`, and then the sines, as a head has its halves.
    pub fn rotate(&self, x: ViewMut, head_size: usize, angles: View, direction: Direction) {
        let (half, sign) = (head_size / 2, if direction == Direction::Forward { 1.0 } else { -1.0 });
        let (lines, half_lines) = (x.lines, half / LANES);
        self.for_rows([x], |rows, [mut x]| {
            if half.is_multiple_of(LANES) {
                return vectorized!(self.isa, simd => for (local, row) in rows.enumerate() {
                    let (angles, mut x) = (angles.row(row), x.row_mut(local));
                    for line in 0..half_lines {
                        let (cos, sin) = (angles.load(simd, line), angles.load(simd, half_lines + line) * sign);
                        for first in (line..lines).step_by(2 * half_lines) {
                            let (a, b): (f32x16<_>, _) = (x.load(simd, first), x.load(simd, first + half_lines));
                            x.store(first, a.mul_sub(cos, b * sin));
                            x.store(first + half_lines, b.mul_add(cos, a * sin));
                        }
                    }
                });
            }
            // The halves of a head of another size do not lie on lines.
            with_scratch(rows.len(), x.width(), Element::F32, |mut values| {
                convert(self.isa, x.view(), values.reborrow());
                for (local, row) in rows.enumerate() {
                    let (cos, sin) = angles.values(row).split_at(half);
                    for head in values.values_mut(local).chunks_mut(padded(head_size)) {
                        for pair in 0..half {
                            let (a, b, sin) = (head[pair], head[half + pair], sign * sin[pair]);
                            (head[pair], head[half + pair]) = (a * cos[pair] - b * sin, b * cos[pair] + a * sin);
                        }
                    }
                }
                convert(self.isa, values.view(), x);
            });
        });
    }
}
