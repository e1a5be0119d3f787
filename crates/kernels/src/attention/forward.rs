//! `y = softmax(q k^T / sqrt(size)) v`, where a token sees itself and those before it.

use std::ops::Range;

use super::cache::{KvCache, PAGE_TOKENS};
use super::heads::{Heads, Projections, causal_softmax};
use crate::isa::vectorized;
use crate::matrix::with_scratch;
use crate::product::{TASK_ROWS, affine, with_words};
use crate::{Cpu, Element, LANES, View, ViewMut, Write, padded};

/// Rows in a row that are the next tokens of one sequence.
#[derive(Debug)]
pub struct Segment<'a> {
    /// The segments of a call are in order, and do not overlap.
    pub rows: Range<usize>,
    /// Of the tokens before them. Theirs are added.
    pub cache: &'a mut KvCache,
}

impl Cpu {
    /// A token's result does not depend on how its sequence was cut into segments, nor on the other sequences.
    pub fn attend(&self, heads: Heads, x: Projections<View>, segments: &mut [Segment], y: ViewMut) {
        assert!(segments.is_sorted_by(|a, b| a.rows.end <= b.rows.start), "the segments overlap");
        let (isa, (format, _)) = (self.isa, self.attention_format());
        self.for_each_mut(segments, |Segment { rows, cache }| {
            with_words(isa, x.keys.row_range(rows.clone()), format, 0, |keys| {
                with_words(isa, x.values.row_range(rows.clone()), format, 0, |values| {
                    cache.append(heads, format, keys, values)
                });
            });
        });

        let task_tokens = (TASK_ROWS / heads.group()).max(1);
        let mut blocks = Vec::new();
        for Segment { rows, cache } in segments.iter() {
            for first in rows.clone().step_by(task_tokens) {
                blocks.push((first..rows.end.min(first + task_tokens), cache.len() - (rows.end - first), &**cache));
            }
        }
        self.for_each(blocks.len() * heads.keys, |task| {
            let ((rows, before, cache), head) = (&blocks[task / heads.keys], task % heads.keys);
            let columns = heads.group_columns(head);
            // SAFETY: the blocks have rows of their own, and each head its own columns.
            let y = unsafe { y.claim(rows.clone(), columns.start / LANES..columns.end / LANES) };
            self.attend_group(heads, head, x.queries.row_range(rows.clone()).columns(columns), *before, cache, y);
        });
    }

    /// For the `queries` of one key `head`, whose tokens come after `before` others.
    fn attend_group(&self, heads: Heads, head: usize, queries: View, before: usize, cache: &KvCache, y: ViewMut) {
        let (isa, (_, element), tokens) = (self.isa, self.attention_format(), queries.rows);
        let (rows, seen) = (tokens * heads.group(), padded(before + tokens));
        let pages = (0..seen).step_by(PAGE_TOKENS).map(|first| first..seen.min(first + PAGE_TOKENS)).zip(&cache.pages);
        with_scratch(rows, seen + heads.width(), element, |operands| {
            let (mut weights, mut stacked) = operands.split_columns(seen);
            heads.stack(isa, queries, stacked.reborrow());
            with_scratch(rows, seen + heads.width(), Element::F32, |sums| {
                let (mut scores, mut mixed) = sums.split_columns(seen);
                for (columns, page) in pages.clone() {
                    let keys = page.keys(heads, head, columns.len());
                    affine(isa, stacked.view(), keys, None, scores.reborrow().columns(columns), Write::Set);
                }
                vectorized!(isa, simd => for row in 0..rows {
                    let gain = causal_softmax(simd, scores.values_mut(row), before + row % tokens + 1, heads.scale());
                    let (scores, mut weights) = (scores.view().row(row), weights.row_mut(row));
                    for line in 0..seen / LANES {
                        weights.store(line, scores.load(simd, line) * gain);
                    }
                });
                for (columns, page) in pages {
                    let write = if columns.start == 0 { Write::Set } else { Write::Add };
                    let values = page.values(heads, head, columns.len());
                    affine(isa, weights.view().columns(columns), values, None, mixed.reborrow(), write);
                }
                heads.unstack(isa, mixed.view(), y);
            });
        });
    }
}
