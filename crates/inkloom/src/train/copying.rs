//! Estimating how much of what a model writes is copied from its training text.

use crate::{ComputeOptions, GenerateOptions, Layout, Model};

/// The characters to write: this share of what the run read, or what this many multiplications give if that is more.
const SHARE_OF_RUN: f64 = 0.05;
const FREE_PRODUCTS: f64 = 2e9;
const MOST_CHARACTERS: usize = 100_000;
/// A sample is cut at a quarter of the budget, within these bounds. Its spans still show what it copies.
const SAMPLE_LENGTH: (usize, usize) = (100, 500);
const MOST_SAMPLES_A_ROUND: usize = 64;
const FEWEST_SAMPLES: usize = 16;
/// Sampling stops early at this standard error.
const PRECISION: f64 = 0.02;

/// The mean of [`crate::Sample::copied`] over samples written with no options. `None` if the fingerprints cannot tell.
pub(super) fn copied_share(model: &Model, budget: usize, compute: ComputeOptions) -> Option<f64> {
    let card = model.card();
    let longest = (budget / 4).clamp(SAMPLE_LENGTH.0, SAMPLE_LENGTH.1);
    let usual = if card.text.layout == Layout::Text { SAMPLE_LENGTH.1 } else { card.text.longest_item + 1 };
    // With a length, prose would not end by itself, so none is given unless it saves work.
    let length = (usual > longest).then_some(longest);
    let round = (budget / usual.min(longest)).clamp(1, MOST_SAMPLES_A_ROUND);

    let (mut shares, mut written) = (Vec::new(), 0);
    while written < budget && !is_precise(&shares) {
        let seed = Some(shares.len() as u64);
        let options = GenerateOptions { n: Some(round), length, seed, compute, ..Default::default() };
        for sample in model.generate("", &options).ok()? {
            written += sample.text.chars().count() + 1;
            shares.push(sample.copied?);
        }
    }
    Some(mean(&shares))
}

/// The characters that the estimate may write, after a run that read `tokens`.
pub(super) fn budget(tokens: u64, products_per_token: f64) -> usize {
    let characters = (SHARE_OF_RUN * tokens as f64).max(FREE_PRODUCTS / products_per_token);
    (characters as usize).clamp(SAMPLE_LENGTH.0, MOST_CHARACTERS)
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

fn is_precise(shares: &[f64]) -> bool {
    let (count, mean) = (shares.len() as f64, mean(shares));
    let variance = shares.iter().map(|share| (share - mean).powi(2)).sum::<f64>() / count;
    shares.len() >= FEWEST_SAMPLES && (variance / count).sqrt() <= PRECISION
}
