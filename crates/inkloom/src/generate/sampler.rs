//! Drawing a token from logits, without sorting the tokenizer.

use inkloom_kernels::Isa;
use rand::RngExt;
use rand::rngs::ChaCha8Rng;

use crate::tokens::Token;

/// Below this a temperature is as good as zero.
const COLDEST: f64 = 1e-6;
pub(super) const FORBIDDEN: f32 = f32::NEG_INFINITY;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Sampling {
    pub temperature: f64,
    pub top_k: Option<usize>,
    pub top_p: Option<f64>,
    pub min_p: Option<f64>,
}

impl Sampling {
    pub fn at(temperature: f64) -> Self {
        Self { temperature, ..Self::default() }
    }

    pub fn is_greedy(&self) -> bool {
        self.temperature < COLDEST
    }

    /// What logits are multiplied by.
    pub fn inverse_temperature(&self) -> f32 {
        (self.temperature.max(COLDEST).recip() as f32).max(1e-20)
    }

    pub fn truncates(&self) -> bool {
        self.top_k.is_some() || self.top_p.is_some() || self.min_p.is_some()
    }
}

/// The weights that tokens are drawn by, in buffers that one thread's samples share.
pub(super) struct Sampler {
    isa: Isa,
    weights: Vec<f32>,
    sum: f32,
    spare: Vec<f32>,
}

impl Sampler {
    pub fn new(isa: Isa) -> Self {
        Self { isa, weights: Vec::new(), sum: 0.0, spare: Vec::new() }
    }

    /// Weighs tokens by their tempered probability, cut by top-k, top-p and min-p in turn.
    pub fn weigh(&mut self, logits: &[f32], sampling: &Sampling) {
        logits.clone_into(&mut self.weights);
        self.temper_and_cut(sampling);
    }

    /// The same, times the exponential of `lookahead`. Only tokens with a lookahead count toward the cuts.
    ///
    /// Returns the logarithm of the sum of those products.
    pub fn weigh_with_lookahead(&mut self, logits: &[f32], lookahead: &[f32], sampling: &Sampling) -> f64 {
        let (inverse_temperature, truncates) = (sampling.inverse_temperature(), sampling.truncates());
        logits.clone_into(&mut self.weights);
        let log_total = self.exponentiate(inverse_temperature);
        if truncates {
            for ((weight, &logit), &lookahead) in self.weights.iter_mut().zip(logits).zip(lookahead) {
                *weight = if lookahead > FORBIDDEN { logit } else { FORBIDDEN };
            }
            self.temper_and_cut(sampling);
        }
        for ((weight, &logit), &lookahead) in self.weights.iter_mut().zip(logits).zip(lookahead) {
            *weight = if truncates && *weight == 0.0 { FORBIDDEN } else { logit * inverse_temperature + lookahead };
        }
        self.exponentiate(1.0) - log_total
    }

    pub fn probability(&self, token: Token) -> f64 {
        (self.weights[token as usize] / self.sum).into()
    }

    /// `None` if no token has any weight.
    pub fn draw(&self, random: &mut ChaCha8Rng) -> Option<Token> {
        self.isa.locate(&self.weights, random.random::<f32>() * self.sum).map(|token| token as Token)
    }

    /// Turns the logits in `weights` into weights, of which the largest is 1. Returns the logarithm of their true sum.
    fn exponentiate(&mut self, inverse_temperature: f32) -> f64 {
        let normalizer = self.isa.exponentiate(&mut self.weights, inverse_temperature);
        self.sum = normalizer.sum;
        f64::from(normalizer.largest) * f64::from(inverse_temperature) + f64::from(normalizer.sum.ln())
    }

    fn temper_and_cut(&mut self, sampling: &Sampling) {
        self.exponentiate(sampling.inverse_temperature());
        if sampling.truncates() {
            let floor = self.least_kept_weight(sampling);
            self.weights.iter_mut().for_each(|weight| *weight = if *weight < floor { 0.0 } else { *weight });
            self.sum = self.weights.iter().sum();
        }
    }

    fn least_kept_weight(&mut self, sampling: &Sampling) -> f32 {
        let Self { weights, spare, .. } = self;
        let mut floor = sampling.min_p.unwrap_or(0.0) as f32;
        // No token below this can be among those that top-p keeps.
        let negligible = match (sampling.top_k, sampling.top_p) {
            (None, Some(share)) => (1.0 - share as f32) / weights.len() as f32,
            _ => 0.0,
        };
        spare.clear();
        spare.extend(weights.iter().filter(|&&weight| weight > negligible));
        let descending = |a: &f32, b: &f32| b.total_cmp(a);
        let mut kept_sum = self.sum;
        if let Some(count) = sampling.top_k.filter(|&count| count < spare.len()) {
            floor = floor.max(*spare.select_nth_unstable_by(count - 1, descending).1);
            spare.truncate(count);
            kept_sum = spare.iter().sum();
        }
        if let Some(share) = sampling.top_p {
            spare.sort_unstable_by(descending);
            let mut needed = share as f32 * kept_sum;
            for &weight in spare.iter() {
                needed -= weight;
                if needed <= 0.0 {
                    return floor.max(weight);
                }
            }
        }
        floor
    }
}

pub(super) fn likeliest(logits: &[f32]) -> Option<Token> {
    let largest = logits.iter().copied().fold(FORBIDDEN, f32::max);
    logits.iter().position(|&logit| logit == largest && logit > FORBIDDEN).map(|token| token as Token)
}

/// The `count` likeliest tokens, best first.
pub(super) fn top_tokens(logits: &[f32], count: usize) -> Vec<Token> {
    let mut tokens: Vec<usize> = (0..logits.len()).filter(|&token| logits[token].is_finite()).collect();
    let best_first = |a: &usize, b: &usize| logits[*b].total_cmp(&logits[*a]).then(a.cmp(b));
    if count < tokens.len() {
        tokens.select_nth_unstable_by(count, best_first);
        tokens.truncate(count);
    }
    tokens.sort_unstable_by(best_first);
    tokens.into_iter().map(|token| token as Token).collect()
}
