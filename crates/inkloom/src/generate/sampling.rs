//! Drawing a token from logits, without sorting the vocabulary.

use inkloom_kernels::Isa;

use crate::tokens::{EMPTY, SEPARATOR, Token, UNKNOWN, Vocabulary};

/// Below this a temperature is as good as zero.
const COLDEST: f64 = 1e-6;

/// Of the reserved ids, only the end can be written.
pub(super) fn forbid_reserved(logits: &mut [f32]) {
    [EMPTY, SEPARATOR, UNKNOWN].into_iter().for_each(|token| logits[usize::from(token)] = f32::NEG_INFINITY);
}

/// Leaves only the tokens that begin with `fragment`.
pub(super) fn require_start(logits: &mut [f32], vocabulary: &Vocabulary, fragment: &str) {
    if !fragment.is_empty() {
        let others = logits.iter_mut().zip(vocabulary.spellings()).filter(|(_, word)| !word.starts_with(fragment));
        others.for_each(|(logit, _)| *logit = f32::NEG_INFINITY);
    }
}

pub(super) fn likeliest(logits: &[f32]) -> Option<Token> {
    let largest = logits.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    logits.iter().position(|&logit| logit == largest && logit > f32::NEG_INFINITY).map(|token| token as Token)
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Sampling {
    pub temperature: f64,
    pub top_k: Option<usize>,
    pub top_p: Option<f64>,
    pub min_p: Option<f64>,
}

impl Sampling {
    pub fn is_greedy(&self) -> bool {
        self.temperature < COLDEST
    }

    /// What logits are multiplied by.
    pub fn sharpness(&self) -> f32 {
        (self.temperature.max(COLDEST).recip() as f32).max(1e-20)
    }

    pub fn truncates(&self) -> bool {
        self.top_k.is_some() || self.top_p.is_some() || self.min_p.is_some()
    }

    /// Turns logits into weights: tempered, then cut by top-k, top-p and min-p in turn. Returns their sum.
    pub fn weigh(&self, isa: Isa, weights: &mut [f32], spare: &mut Vec<f32>) -> f32 {
        let sum = isa.exponentiate(weights, self.sharpness()).sum;
        if !self.truncates() {
            return sum;
        }
        // The largest weight is 1.
        let mut floor = self.min_p.unwrap_or(0.0) as f32;
        // No token below this can be among those that top-p keeps.
        let negligible = match (self.top_k, self.top_p) {
            (None, Some(share)) => (1.0 - share as f32) / weights.len() as f32,
            _ => 0.0,
        };
        spare.clear();
        spare.extend(weights.iter().filter(|&&weight| weight > negligible));
        let descending = |a: &f32, b: &f32| b.total_cmp(a);
        let mut kept_sum = sum;
        if let Some(count) = self.top_k.filter(|&count| count < spare.len()) {
            floor = floor.max(*spare.select_nth_unstable_by(count - 1, descending).1);
            spare.truncate(count);
            kept_sum = spare.iter().sum();
        }
        if let Some(share) = self.top_p {
            spare.sort_unstable_by(descending);
            let mut needed = share as f32 * kept_sum;
            let completes = |weight: &&f32| {
                needed -= **weight;
                needed <= 0.0
            };
            floor = floor.max(spare.iter().find(completes).copied().unwrap_or(0.0));
        }
        weights.iter_mut().for_each(|weight| *weight = if *weight < floor { 0.0 } else { *weight });
        weights.iter().sum()
    }
}
