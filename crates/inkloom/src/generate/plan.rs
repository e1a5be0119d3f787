//! Which samples to draw and how, with the defaults that depend on the model.

use super::options::{DEFAULT_TEMPERATURE, GenerateOptions};
use super::penalties::Penalties;
use super::sampler::Sampling;
use crate::batch::Label;
use crate::constrain::{Constraint, Demand, WordFilter};
use crate::model::Card;
use crate::tokens::TokenKind;
use crate::{Result, limits};

/// The most particles that a transformer's later attempts grow to.
const MOST_FRUGAL_PARTICLES: usize = 32;

pub(super) struct Plan {
    /// At each temperature.
    pub count: usize,
    pub temperatures: Vec<f64>,
    pub sampling: Sampling,
    pub penalties: Option<Penalties>,
    pub seed: u64,
    pub label: Label,
    /// Those that are weighed against each other for one sample.
    pub particles: usize,
    /// Whether each particle costs much time and memory, so that the search keeps no more than it has a use for.
    pub is_frugal: bool,
    /// Whether no two samples may be the same.
    pub distinct: bool,
    /// How many alternatives to report for each token, if tokens are reported.
    pub logprobs: Option<usize>,
}

pub(super) fn is_transformer(card: &Card) -> bool {
    card.architecture.transformer().is_some()
}

/// `options`, with the particles and the filter that suit the model. Its characters may be its tokens.
pub(super) fn with_defaults(card: &Card, options: &GenerateOptions) -> GenerateOptions {
    let mut options = options.clone();
    if card.tokenizer.vocabulary().is_some_and(|vocabulary| vocabulary.kind() == TokenKind::Char) {
        options.length = options.length.into_iter().chain(options.max_tokens.take()).min();
    }
    let particles = match (Demand::of(&options), is_transformer(card)) {
        (Demand::Nothing, _) | (Demand::Ban, true) => 1,
        (Demand::Form | Demand::Text, true) => 8,
        (Demand::Ban | Demand::Form, false) => 32,
        // Text that must come at some place is rare by chance, so more particles try their luck.
        (Demand::Text, false) => 64,
    };
    options.particles.get_or_insert(particles);
    options.filter.get_or_insert(if card.base.is_some() { WordFilter::Slurs } else { WordFilter::None });
    options
}

impl Plan {
    pub fn new(card: &Card, options: &GenerateOptions, constraint: &Constraint) -> Result<Self> {
        Ok(Self {
            count: options.n.unwrap_or(1),
            temperatures: match options.temperature.is_empty() {
                true => vec![DEFAULT_TEMPERATURE],
                false => options.temperature.clone(),
            },
            sampling: Sampling { temperature: 0.0, top_k: options.top_k, top_p: options.top_p, min_p: options.min_p },
            penalties: Penalties::new(options),
            seed: options.seed.unwrap_or_else(|| rand::random::<u32>().into()),
            label: card.label(options.label.as_deref())?,
            particles: options.particles.filter(|_| constraint.may_fail()).unwrap_or(1),
            is_frugal: is_transformer(card),
            distinct: options.novel,
            logprobs: None,
        })
    }

    /// Each attempt has twice the particles of the last.
    pub fn particles_in_attempt(&self, attempt: usize) -> usize {
        let most = if self.is_frugal { MOST_FRUGAL_PARTICLES.max(self.particles) } else { limits::PARTICLES };
        (self.particles << attempt.min(most.ilog2() as usize)).min(most)
    }

    /// Tokens drawn for one sample, past which a failed attempt is the last.
    pub fn most_effort(&self) -> usize {
        if self.is_frugal { 10_000 } else { 100_000 }
    }
}
