//! The gradients of attention. The weights are computed again rather than kept.

use std::cell::RefCell;
use std::ops::Range;

use fearless_simd::{f32x16, prelude::*};

use super::heads::{Heads, Projections, causal_softmax};
use crate::elementwise::convert;
use crate::isa::vectorized;
use crate::product::{Panels, affine};
use crate::{Cpu, Element, LANES, Matrix, Packed, View, ViewMut, Write, padded};

/// The stacked queries that are taken together.
const BLOCK_ROWS: usize = 96;

/// One thread's room.
#[derive(Default)]
struct Work {
    /// The keys or the values, with rows of zeros up to a whole line of them.
    padded: Matrix,
    keys_transposed: Packed,
    values_transposed: Packed,
    keys: Packed,
    queries: Matrix,
    d_mixed: Matrix,
    scores: Matrix,
    d_weights: Matrix,
    weights: Matrix,
    d_scores: Matrix,
    d_queries: Matrix,
    d_keys: Matrix,
    d_values: Matrix,
}

thread_local!(static WORK: RefCell<Work> = RefCell::default());

impl Cpu {
    /// Sets `d_x`, for `segments` of rows that each began with an empty cache. They are in order, and do not overlap.
    pub fn attend_backward(
        &self,
        heads: Heads,
        x: Projections<View>,
        segments: &[Range<usize>],
        d_y: View,
        d_x: Projections<ViewMut>,
    ) {
        assert!(segments.is_sorted_by(|a, b| a.end <= b.start), "the segments overlap");
        self.for_each(segments.len() * heads.keys, |task| {
            let (rows, head) = (&segments[task / heads.keys], task % heads.keys);
            let (own, group) = (heads.columns(head), heads.group_columns(head));
            let lines = |columns: &Range<usize>| columns.start / LANES..columns.end / LANES;
            // SAFETY: the segments have rows of their own, and each head its own columns.
            let d_x = unsafe {
                Projections {
                    queries: d_x.queries.claim(rows.clone(), lines(&group)),
                    keys: d_x.keys.claim(rows.clone(), lines(&own)),
                    values: d_x.values.claim(rows.clone(), lines(&own)),
                }
            };
            let x = Projections {
                queries: x.queries.row_range(rows.clone()).columns(group.clone()),
                keys: x.keys.row_range(rows.clone()).columns(own.clone()),
                values: x.values.row_range(rows.clone()).columns(own),
            };
            let d_y = d_y.row_range(rows.clone()).columns(group);
            WORK.with_borrow_mut(|work| work.group_backward(&self.serial(), heads, x, d_y, d_x));
        });
    }
}

impl Work {
    /// For one key head of one segment.
    fn group_backward(
        &mut self,
        cpu: &Cpu,
        heads: Heads,
        x: Projections<View>,
        d_y: View,
        mut d_x: Projections<ViewMut>,
    ) {
        let ((format, element), length) = (cpu.attention_format(), x.keys.rows);
        let mut whole = self.padded.resize(padded(length), heads.width(), element);
        whole.reborrow().row_range(length..padded(length)).clear();
        convert(cpu.isa, x.keys, whole.reborrow().row_range(0..length));
        cpu.pack_transposed(whole.view(), format, &mut self.keys_transposed);
        cpu.pack(whole.view(), format, &mut self.keys);
        convert(cpu.isa, x.values, whole.reborrow().row_range(0..length));
        cpu.pack_transposed(whole.view(), format, &mut self.values_transposed);
        for sums in [&mut self.d_keys, &mut self.d_values] {
            sums.resize(padded(length), heads.width(), Element::F32).clear();
        }

        let block_tokens = (BLOCK_ROWS / heads.group()).max(1);
        for tokens in (0..length).step_by(block_tokens).map(|first| first..length.min(first + block_tokens)) {
            let rows = tokens.len() * heads.group();
            heads.stack(
                cpu.isa,
                x.queries.row_range(tokens.clone()),
                self.queries.resize(rows, heads.width(), element),
            );
            heads.stack(cpu.isa, d_y.row_range(tokens.clone()), self.d_mixed.resize(rows, heads.width(), element));
            self.block_backward(cpu, heads, tokens.clone());
            heads.unstack(cpu.isa, self.d_queries.view(), d_x.queries.reborrow().row_range(tokens));
        }
        convert(cpu.isa, self.d_keys.view().row_range(0..length), d_x.keys);
        convert(cpu.isa, self.d_values.view().row_range(0..length), d_x.values);
    }

    /// Sets `d_queries` for the stacked `queries` of `tokens`, and adds to `d_keys` and `d_values`.
    fn block_backward(&mut self, cpu: &Cpu, heads: Heads, tokens: Range<usize>) {
        let (isa, queries, d_mixed) = (cpu.isa, self.queries.view(), self.d_mixed.view());
        let (rows, seen) = (queries.rows, padded(tokens.end));
        let mut scores = self.scores.resize(rows, seen, Element::F32);
        let mut d_weights = self.d_weights.resize(rows, seen, Element::F32);
        let [keys, values] =
            [&self.keys_transposed, &self.values_transposed].map(|all| Panels::from(all).outputs_in(0..seen));
        affine(isa, queries, keys, None, scores.reborrow(), Write::Set);
        affine(isa, d_mixed, values, None, d_weights.reborrow(), Write::Set);

        let mut weights = self.weights.resize(rows, seen, queries.element);
        let mut d_scores = self.d_scores.resize(rows, seen, queries.element);
        vectorized!(isa, simd => for row in 0..rows {
            let gain = causal_softmax(simd, scores.values_mut(row), tokens.start + row % tokens.len() + 1, heads.scale());
            let (scores, d_weights) = (scores.view().row(row), d_weights.view().row(row));
            let mut products = f32x16::splat(simd, 0.0);
            for line in 0..seen / LANES {
                products = scores.load(simd, line).mul_add(d_weights.load(simd, line), products);
            }
            let mean = products.reduce_sum() * gain;
            for line in 0..seen / LANES {
                let weight = scores.load(simd, line) * gain;
                weights.row_mut(row).store(line, weight);
                d_scores.row_mut(row).store(line, weight * (d_weights.load(simd, line) - mean) * heads.scale());
            }
        });

        let d_queries = self.d_queries.resize(rows, heads.width(), Element::F32);
        affine(isa, d_scores.view(), Panels { inputs: seen, ..Panels::from(&self.keys) }, None, d_queries, Write::Set);
        cpu.weight_gradient(d_scores.view(), queries, self.d_keys.view_mut().row_range(0..seen), None);
        cpu.weight_gradient(weights.view(), d_mixed, self.d_values.view_mut().row_range(0..seen), None);
    }
}
