//! One candidate for a sample, and how it takes its next token.

use inkloom_kernels::Isa;
use rand::rngs::ChaCha8Rng;

use super::decoder::Prediction;
use super::logprobs::{Alternatives, Trail, alternatives};
use super::penalties::Uses;
use super::request::Request;
use super::sampler::{FORBIDDEN, Sampler, Sampling, likeliest};
use crate::constrain::{Draft, Mask};
use crate::model::Sequence;
use crate::tokens::Token;

/// Buffers that one thread's particles share.
pub(super) struct Scratch {
    sampler: Sampler,
    mask: Mask,
    penalized: Vec<f32>,
    drawn: Vec<Drawn>,
}

impl Scratch {
    pub fn new(isa: Isa) -> Self {
        Self { sampler: Sampler::new(isa), mask: Mask::default(), penalized: Vec::new(), drawn: Vec::new() }
    }
}

/// What all particles of one attempt at a sample share.
pub(super) struct Attempt {
    pub sampling: Sampling,
    pub random: ChaCha8Rng,
    /// Tokens drawn, kept or not: a measure of effort that does not depend on the clock.
    pub effort: usize,
}

#[derive(Clone, Copy)]
struct Drawn {
    token: Token,
    copies: usize,
    /// The logarithm of the sum, over all tokens, of probability times lookahead.
    log_mass: f64,
}

/// Particles that have written the same tokens are one, and share its pass through the model.
#[derive(Clone)]
pub(super) struct Particle {
    pub sequence: Sequence,
    pub draft: Draft,
    pub copies: usize,
    /// The logarithm of the importance weight of all copies together.
    pub weight: f64,
    /// The logarithm of the lookahead that is in the weight.
    pub lookahead: f32,
    nats: f64,
    /// The model's loss on the last token.
    pub last_loss: f32,
    uses: Uses,
    /// Empty unless the request asks for log probabilities.
    pub trail: Trail,
}

impl Particle {
    pub fn new(request: &Request, sequence: Sequence, copies: usize) -> Self {
        let prompt = request.prefix.tokens.iter().filter(|_| request.plan.penalties.is_some());
        Self {
            sequence,
            draft: request.constraint.start(),
            copies,
            weight: (copies as f64).ln(),
            lookahead: 0.0,
            nats: 0.0,
            last_loss: 0.0,
            uses: prompt.map(|&token| (token, 0)).collect(),
            trail: Trail::default(),
        }
    }

    pub fn is_writing(&self) -> bool {
        self.draft.finish.is_none()
    }

    /// The model's own loss on what was written, in nats per character.
    pub fn loss(&self) -> f64 {
        self.nats / self.draft.characters().max(1) as f64
    }

    /// Gives each copy a token, and adds a particle to `children` for each distinct one.
    pub fn extend(
        mut self,
        request: &Request,
        attempt: &mut Attempt,
        prediction: Prediction,
        scratch: &mut Scratch,
        children: &mut Vec<Self>,
    ) {
        let end = request.model.card().tokenizer.end();
        request.constraint.restrict(&self.draft, prediction.logits);
        let end_loss = prediction.loss(end);
        let top = request.plan.logprobs.map(|count| alternatives(&prediction, count));
        request.constraint.weigh_end(&self.draft, prediction.logits, prediction.log_total);
        let mut is_guided = request.constraint.mask(&self.draft, prediction.logits.len(), &mut scratch.mask);
        if is_guided && !self.needs_lookahead(request) {
            for (logit, &lookahead) in prediction.logits.iter_mut().zip(&scratch.mask.lookahead) {
                *logit = if lookahead > FORBIDDEN { *logit } else { FORBIDDEN };
            }
            is_guided = false;
        }
        let mut penalized = std::mem::take(&mut scratch.penalized);
        let logits = match request.plan.penalties {
            None => &mut *prediction.logits,
            Some(penalties) => {
                penalized.clear();
                penalized.extend_from_slice(prediction.logits);
                penalties.apply(&self.uses, &mut penalized);
                &mut penalized
            }
        };
        self.draw(request, attempt, logits, is_guided, scratch);
        scratch.penalized = penalized;

        let lookahead = |token: Token| if is_guided { scratch.mask.lookahead[token as usize] } else { 0.0 };
        let parents = std::iter::repeat_n(self, scratch.drawn.len());
        for (mut child, &drawn) in parents.zip(&scratch.drawn) {
            let loss = if drawn.token == end { end_loss } else { prediction.loss(drawn.token) };
            if let Some(top) = &top {
                child.record(request, drawn.token, loss, top);
            }
            child.take(request, drawn, loss, lookahead(drawn.token));
            children.push(child);
        }
    }

    /// The lookahead biases the draws, and only the weights of several particles undo that.
    fn needs_lookahead(&self, request: &Request) -> bool {
        !(request.constraint.only_masks() || request.plan.is_frugal && request.constraint.is_met(&self.draft))
    }

    /// Puts the true worth of what is to come in the place of the lookahead, which was a guess at it.
    pub fn correct_lookahead(&mut self, worth: f32) {
        self.weight += f64::from(worth - self.lookahead);
        self.lookahead = worth;
    }

    fn record(&mut self, request: &Request, token: Token, loss: f32, top: &Alternatives) {
        let repeated = request.constraint.healed_at(&self.draft).len();
        self.trail.push(&request.model.card().tokenizer, token, -loss, repeated, top);
    }

    /// Fills `scratch.drawn`. A token that a filter refuses is struck out, and another drawn.
    fn draw(
        &mut self,
        request: &Request,
        attempt: &mut Attempt,
        logits: &mut [f32],
        is_guided: bool,
        scratch: &mut Scratch,
    ) {
        let Scratch { sampler, mask, drawn, .. } = scratch;
        let (sampling, mut left) = (attempt.sampling, self.copies);
        drawn.clear();
        while left > 0 {
            let mut log_mass = 0.0;
            if is_guided && !sampling.is_greedy() {
                log_mass = sampler.weigh_with_lookahead(logits, &mask.lookahead, &sampling);
            } else if !sampling.is_greedy() {
                sampler.weigh(logits, &sampling);
            }
            while left > 0 {
                attempt.effort += 1;
                let token = match sampling.is_greedy() {
                    // Greedy text is either right as it stands, or left to the search.
                    true => likeliest(logits).filter(|&token| !is_guided || mask.lookahead[token as usize] > FORBIDDEN),
                    false => sampler.draw(&mut attempt.random),
                };
                let Some(token) = token else { return };
                if let Some(same) = drawn.iter_mut().find(|drawn| drawn.token == token) {
                    same.copies += 1;
                } else if request.constraint.allows(&mut self.draft, token) {
                    drawn.push(Drawn { token, copies: 1, log_mass });
                } else {
                    logits[token as usize] = FORBIDDEN;
                    break;
                }
                left -= 1;
            }
        }
    }

    fn take(&mut self, request: &Request, Drawn { token, copies, log_mass }: Drawn, loss: f32, lookahead: f32) {
        self.weight += (copies as f64 / self.copies as f64).ln() + log_mass - f64::from(self.lookahead);
        self.copies = copies;
        self.lookahead = lookahead;
        self.last_loss = loss;
        if !request.constraint.is_cut(token) {
            self.nats += f64::from(loss);
        }
        if request.plan.penalties.is_some() {
            *self.uses.entry(token).or_default() += 1;
        }
        request.constraint.advance(&mut self.draft, token);
        self.sequence.push(token);
        if !self.is_writing() {
            self.correct_lookahead(request.constraint.worth_of_ending(&self.draft));
        }
    }
}
