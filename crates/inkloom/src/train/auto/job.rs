//! What the rules know about a run.

use crate::corpus::Layout;
use crate::model::Architecture;
use crate::train::split::Regime;
use crate::{Error, message};

/// The share of the products' peak speed that whole steps reach.
pub(super) const EFFICIENCY: f64 = 0.65;

/// What the rules know about the job.
pub(in crate::train) struct Job {
    /// Read in one epoch.
    pub tokens: usize,
    pub spans: usize,
    /// The tokens of the longest.
    pub longest_span: usize,
    pub layout: Layout,
    pub vocabulary: usize,
    pub regime: Regime,
    pub parent: Option<Architecture>,
    /// Each takes some rows of a batch.
    pub processes: usize,
}

/// The most that a run may read, and the most that it may compute.
pub(super) struct Budget {
    pub tokens: f64,
    pub flops: f64,
}

impl Budget {
    pub fn tokens_for(&self, architecture: &Architecture, vocabulary: usize) -> f64 {
        self.tokens.min(self.flops / (6.0 * architecture.products_per_token(vocabulary)))
    }
}

/// Two significant digits, so that the printed flags are the exact settings.
pub(super) fn rounded(value: f64) -> f64 {
    format!("{value:.1e}").parse().unwrap_or(value)
}

pub(super) fn nearest_power_of_two(value: f64) -> usize {
    value.max(1.0).log2().round().exp2() as usize
}

pub(super) fn keeps_the_network() -> Error {
    let sizes = message!(model, ", ", layers, ", ", hidden, ", ", heads, ", ", embed, " and ", tie);
    Error::Usage(message!("a fine-tune keeps the model's network; leave out ", [sizes]))
}
