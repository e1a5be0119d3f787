//! What the forward and the backward pass of attention share.

use std::ops::Range;

use fearless_simd::Simd;

use crate::elementwise::convert;
use crate::softmax::exponentiate;
use crate::{Cpu, Element, Format, Isa, View, ViewMut, padded};

/// The heads of one layer. In a matrix each is padded to whole lines.
#[derive(Clone, Copy, Debug)]
pub struct Heads {
    /// A multiple of `keys`.
    pub queries: usize,
    /// Also the number of value heads.
    pub keys: usize,
    /// The values of a head that are not padding.
    pub size: usize,
}

/// Queries, keys and values, or their gradients: a row for each token, and the heads side by side.
#[derive(Clone, Copy, Debug)]
pub struct Projections<V> {
    /// Those that share a key head are next to each other.
    pub queries: V,
    /// After their rotation.
    pub keys: V,
    /// As wide as the keys.
    pub values: V,
}

impl Heads {
    /// Of one head.
    pub fn width(self) -> usize {
        padded(self.size)
    }

    pub(super) fn group(self) -> usize {
        self.queries / self.keys
    }

    pub(super) fn scale(self) -> f32 {
        (self.size as f32).sqrt().recip()
    }

    pub(super) fn columns(self, head: usize) -> Range<usize> {
        head * self.width()..(head + 1) * self.width()
    }

    /// Of the query heads that share a key head.
    pub(super) fn group_columns(self, key_head: usize) -> Range<usize> {
        self.columns(key_head * self.group()).start..self.columns((key_head + 1) * self.group()).start
    }

    /// From the heads of a group side by side, to one below the other.
    pub(super) fn stack(self, isa: Isa, group: View, mut stacked: ViewMut) {
        for head in 0..self.group() {
            let rows = head * group.rows..(head + 1) * group.rows;
            convert(isa, group.columns(self.columns(head)), stacked.reborrow().row_range(rows));
        }
    }

    /// The reverse.
    pub(super) fn unstack(self, isa: Isa, stacked: View, mut group: ViewMut) {
        for head in 0..self.group() {
            let rows = head * group.rows..(head + 1) * group.rows;
            convert(isa, stacked.row_range(rows), group.reborrow().columns(self.columns(head)));
        }
    }
}

impl Cpu {
    /// What attention multiplies, and what its operands are stored as. Int16 would need a scale for each page.
    pub(super) fn attention_format(&self) -> (Format, Element) {
        if self.format() == Format::Bf16 { (Format::Bf16, Element::Bf16) } else { (Format::F32, Element::F32) }
    }
}

/// Turns the first `seen` scores into unnormalized weights, and the rest into zeros. Returns one over their sum.
#[inline(always)]
pub(super) fn causal_softmax<S: Simd>(simd: S, scores: &mut [f32], seen: usize, scale: f32) -> f32 {
    scores[seen..].fill(f32::NEG_INFINITY);
    exponentiate(simd, scores, scale).sum.recip()
}
