//! The softmax: fused with the output layer and its loss in training, and by itself for sampling.

use fearless_simd::{Simd, f32x16, prelude::*};

use crate::isa::vectorized;
use crate::math::{EXP_FLOOR, exp};
use crate::matrix::with_scratch;
use crate::product::{TASK_ROWS, affine};
use crate::{Cpu, Element, Isa, LANES, Packed, View, ViewMut, Write};

/// An output layer, of whose padded outputs the first `classes` are real.
#[derive(Clone, Copy, Debug)]
pub struct Classifier<'a> {
    /// `[inputs, outputs]`.
    pub weights: &'a Packed,
    /// `[1, outputs]`.
    pub bias: Option<View<'a>>,
    /// The outputs that are not padding.
    pub classes: usize,
}

/// What turns logits into probabilities: `p = exp(logit - largest) / sum`.
#[derive(Clone, Copy, Debug)]
pub struct Normalizer {
    /// The largest logit.
    pub largest: f32,
    /// The sum of `exp(logit - largest)`.
    pub sum: f32,
}

impl Normalizer {
    /// `-ln p`.
    pub fn loss(self, logit: f32) -> f32 {
        self.sum.ln() - (logit - self.largest)
    }
}

impl Cpu {
    /// Writes each row's cross-entropy to column 0 of `losses`. The logits never leave the cache.
    ///
    /// Unless `d_logits` has no columns, it receives `scale` times their gradient.
    pub fn cross_entropy(
        &self,
        x: View,
        layer: Classifier,
        targets: &[u32],
        losses: ViewMut,
        d_logits: ViewMut,
        scale: f32,
    ) {
        self.for_blocks(TASK_ROWS, [losses, d_logits], |rows, [mut losses, mut d_logits]| {
            with_scratch(rows.len(), layer.weights.outputs(), Element::F32, |mut logits| {
                affine(self.isa, x.row_range(rows.clone()), layer.weights, layer.bias, logits.reborrow(), Write::Set);
                let lines = d_logits.lines;
                vectorized!(self.isa, simd => for (row, &target) in targets[rows].iter().enumerate() {
                    let (values, target) = (logits.values_mut(row), target as usize);
                    values[layer.classes..].fill(f32::NEG_INFINITY);
                    let logit = values[target];
                    let normalizer = exponentiate(simd, values, 1.0);
                    losses.values_mut(row)[0] = normalizer.loss(logit);
                    values[target] -= normalizer.sum;
                    let (values, mut d_logits) = (logits.view().row(row), d_logits.row_mut(row));
                    for line in 0..lines {
                        d_logits.store(line, values.load(simd, line) * (scale / normalizer.sum));
                    }
                });
            });
        });
    }
}

/// These take whole lines of values.
impl Isa {
    /// Replaces each logit with `exp((logit - largest) * inverse_temperature)`, and negative infinity with zero.
    pub fn exponentiate(self, logits: &mut [f32], inverse_temperature: f32) -> Normalizer {
        vectorized!(self, simd => exponentiate(simd, logits, inverse_temperature))
    }

    /// `ln Σ exp(logit)`.
    pub fn log_sum_exp(self, logits: &[f32]) -> f32 {
        vectorized!(self, simd => {
            let (lines, largest) = (logits.as_chunks::<LANES>().0, largest_of(simd, logits));
            let mut sum = f32x16::splat(simd, 0.0);
            for line in lines {
                sum += weights_of(f32x16::load_array_ref(simd, line) - largest);
            }
            Normalizer { largest, sum: sum.reduce_sum() }.loss(0.0)
        })
    }

    /// The index at which the running sum of `weights` passes `threshold`; for a threshold beyond their sum, the last
    /// positive weight. `None` if no weight is positive.
    pub fn locate(self, weights: &[f32], mut threshold: f32) -> Option<usize> {
        let mut last_positive = None;
        vectorized!(self, simd => for (line, values) in weights.as_chunks::<LANES>().0.iter().enumerate() {
            let sum = f32x16::load_array_ref(simd, values).reduce_sum();
            if sum > 0.0 {
                last_positive = Some((line * LANES, threshold));
                threshold -= sum;
                if threshold < 0.0 {
                    break;
                }
            }
        });
        let (first, mut threshold) = last_positive?;
        let mut positive = (first..first + LANES).filter(|&index| weights[index] > 0.0);
        let passes = |&index: &usize| {
            threshold -= weights[index];
            threshold < 0.0
        };
        positive.clone().find(passes).or(positive.next_back())
    }
}

#[inline(always)]
fn largest_of<S: Simd>(simd: S, logits: &[f32]) -> f32 {
    let (lines, tail) = logits.as_chunks::<LANES>();
    assert!(tail.is_empty());
    let mut largest = f32x16::splat(simd, f32::MIN);
    for line in lines {
        largest = largest.max(f32x16::load_array_ref(simd, line));
    }
    largest.reduce_max()
}

#[inline(always)]
fn weights_of<S: Simd>(exponents: f32x16<S>) -> f32x16<S> {
    exponents.simd_lt(EXP_FLOOR).select(f32x16::splat(exponents.simd, 0.0), exp(exponents))
}

#[inline(always)]
pub(crate) fn exponentiate<S: Simd>(simd: S, logits: &mut [f32], inverse_temperature: f32) -> Normalizer {
    let (largest, mut sum) = (largest_of(simd, logits), f32x16::splat(simd, 0.0));
    for line in logits.as_chunks_mut::<LANES>().0 {
        let weights = weights_of((f32x16::load_array_ref(simd, line) - largest) * inverse_temperature);
        sum += weights;
        *line = weights.to_array();
    }
    Normalizer { largest, sum: sum.reduce_sum() }
}
