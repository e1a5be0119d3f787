//! Penalties on tokens that a sample has already.

use rustc_hash::FxHashMap;

use super::options::GenerateOptions;
use crate::tokens::Token;

#[derive(Clone, Copy, Debug)]
pub(super) struct Penalties {
    repetition: f32,
    frequency: f32,
    presence: f32,
}

/// How often each token was written. Those of the prompt are in it with zero.
pub(super) type Uses = FxHashMap<Token, u32>;

impl Penalties {
    /// `None` if they would change nothing.
    pub fn new(options: &GenerateOptions) -> Option<Self> {
        let repetition = options.repetition_penalty.unwrap_or(1.0) as f32;
        let frequency = options.frequency_penalty.unwrap_or(0.0) as f32;
        let presence = options.presence_penalty.unwrap_or(0.0) as f32;
        (repetition != 1.0 || frequency != 0.0 || presence != 0.0).then_some(Self { repetition, frequency, presence })
    }

    pub fn apply(self, uses: &Uses, logits: &mut [f32]) {
        for (&token, &count) in uses {
            let logit = &mut logits[token as usize];
            *logit *= if *logit > 0.0 { self.repetition.recip() } else { self.repetition };
            if count > 0 {
                *logit -= self.presence + self.frequency * count as f32;
            }
        }
    }
}
