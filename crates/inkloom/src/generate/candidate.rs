//! One candidate for a sample, and how it takes its next token.

use inkloom_kernels::Isa;
use rand::RngExt;
use rand::rngs::ChaCha8Rng;

use super::decoder::Row;
use super::filters::History;
use super::sampling::{Sampling, forbid_reserved, likeliest, require_start};
use super::shape::{Ending, State};
use super::{Finish, Request};
use crate::tokens::{END, Token};

const FORBIDDEN: f32 = f32::NEG_INFINITY;

/// Buffers that one thread's candidates share.
pub(super) struct Bench {
    isa: Isa,
    weights: Vec<f32>,
    outlook: Vec<f32>,
    spare: Vec<f32>,
    /// Tokens drawn, kept or not: a measure of effort that does not depend on the clock.
    pub effort: usize,
}

impl Bench {
    pub fn new(isa: Isa) -> Self {
        Self { isa, weights: Vec::new(), outlook: Vec::new(), spare: Vec::new(), effort: 0 }
    }

    /// `ln Σ exp(sharpness * logit)`.
    fn log_sum(&mut self, logits: &[f32], sharpness: f32) -> f64 {
        logits.clone_into(&mut self.weights);
        let normalizer = self.isa.exponentiate(&mut self.weights, sharpness);
        f64::from(normalizer.largest) * f64::from(sharpness) + f64::from(normalizer.sum.ln())
    }

    /// Draws a token by its tempered probability times its outlook, if there is one. Also returns the logarithm of
    /// the sum of those products.
    fn draw(
        &mut self,
        logits: &[f32],
        guided: bool,
        sampling: &Sampling,
        random: &mut ChaCha8Rng,
    ) -> Option<(Token, f64)> {
        self.effort += 1;
        if sampling.is_greedy() {
            // Greedy text is either right as it stands, or left to the search.
            return likeliest(logits)
                .filter(|&token| !guided || self.outlook[usize::from(token)] > FORBIDDEN)
                .map(|token| (token, 0.0));
        }
        let (sum, log_mass) = if guided {
            let log_total = self.log_sum(logits, sampling.sharpness());
            if sampling.truncates() {
                self.weights.iter_mut().zip(logits).zip(&self.outlook).for_each(|((weight, &logit), &outlook)| {
                    *weight = if outlook > FORBIDDEN { logit } else { FORBIDDEN };
                });
                sampling.weigh(self.isa, &mut self.weights, &mut self.spare);
            }
            let (sharpness, truncates) = (sampling.sharpness(), sampling.truncates());
            self.weights.iter_mut().zip(logits).zip(&self.outlook).for_each(|((weight, &logit), &outlook)| {
                *weight = if truncates && *weight == 0.0 { FORBIDDEN } else { logit * sharpness + outlook };
            });
            let normalizer = self.isa.exponentiate(&mut self.weights, 1.0);
            (normalizer.sum, f64::from(normalizer.largest) + f64::from(normalizer.sum.ln()) - log_total)
        } else {
            logits.clone_into(&mut self.weights);
            (sampling.weigh(self.isa, &mut self.weights, &mut self.spare), 0.0)
        };
        self.isa.locate(&self.weights, random.random::<f32>() * sum).map(|token| (token as Token, log_mass))
    }
}

#[derive(Clone)]
pub(super) struct Candidate {
    pub row: Row,
    /// What it has written after the prompt.
    pub text: String,
    characters: usize,
    pub tokens: usize,
    nats: f64,
    pub state: State,
    /// The logarithm of its outlook when it took its last token.
    outlook: f32,
    history: History,
    /// The logarithm of its importance weight. Negative infinity marks a dead end.
    pub weight: f64,
    pub finish: Option<Finish>,
}

impl Candidate {
    pub fn new(request: &Request, row: Row) -> Self {
        let (state, history) = (State::default(), History::new(request));
        Self {
            row,
            text: String::new(),
            characters: 0,
            tokens: 0,
            nats: 0.0,
            state,
            outlook: 0.0,
            history,
            weight: 0.0,
            finish: None,
        }
    }

    pub fn is_dead(&self) -> bool {
        self.weight == f64::NEG_INFINITY
    }

    pub fn is_writing(&self) -> bool {
        self.finish.is_none() && !self.is_dead()
    }

    /// The model's own loss on what was written, in nats per character.
    pub fn loss(&self) -> f64 {
        self.nats / self.characters.max(1) as f64
    }

    pub fn take_token(
        &mut self,
        request: &Request,
        sampling: &Sampling,
        logits: &mut [f32],
        bench: &mut Bench,
        random: &mut ChaCha8Rng,
    ) {
        let vocabulary = &request.model.card().vocabulary;
        let log_total = bench.log_sum(logits, 1.0) as f32;
        let fragment = if self.tokens == 0 { request.fragment.as_str() } else { "" };
        self.forbid(request, fragment, logits, log_total);
        if let Some(shape) = &request.shape {
            bench.outlook.resize(logits.len(), FORBIDDEN);
            shape.outlooks(vocabulary, self.state, self.characters, fragment, &mut bench.outlook, &mut bench.spare);
        }
        let (token, log_mass, text) = loop {
            let Some((token, log_mass)) = bench.draw(logits, request.shape.is_some(), sampling, random) else {
                self.weight = f64::NEG_INFINITY;
                return;
            };
            let text = &vocabulary.spelling(token)[fragment.len()..];
            // A word may run past an exact length.
            let room = request.length - self.characters;
            let text = text.char_indices().nth(room).map_or(text, |(end, _)| &text[..end]);
            if self.history.accepts(request, text) {
                break (token, log_mass, text);
            }
            logits[usize::from(token)] = FORBIDDEN;
        };
        if let Some(shape) = &request.shape {
            self.weight += log_mass - f64::from(self.outlook);
            self.outlook = bench.outlook[usize::from(token)];
            self.state = shape.walk(self.state, text);
        }
        if token == END && request.ending == Ending::Anywhere {
            self.finish = Some(Finish::End);
            return;
        }
        self.nats += f64::from(log_total - logits[usize::from(token)]);
        self.tokens += 1;
        self.append(request, token, text);
    }

    /// Rules out the tokens that cannot come next, whatever the constraints.
    fn forbid(&self, request: &Request, fragment: &str, logits: &mut [f32], log_total: f32) {
        forbid_reserved(logits);
        let end = &mut logits[usize::from(END)];
        match request.ending {
            _ if self.tokens == 0 && request.prompt.is_empty() => *end = FORBIDDEN,
            Ending::Token => {}
            Ending::Anywhere => *end = log_total + Ending::chance_anywhere(request.length).ln() as f32,
            Ending::Stop | Ending::Length => *end = FORBIDDEN,
        }
        require_start(logits, &request.model.card().vocabulary, fragment);
    }

    fn append(&mut self, request: &Request, token: Token, text: &str) {
        if token == END {
            self.characters += 1;
            self.finish = Some(Finish::End);
            return;
        }
        let before = self.text.len();
        self.text.push_str(text);
        self.characters += text.chars().count();
        self.row.push(&request.model, token);

        let found = |(stop, is_paragraph): &(String, bool)| {
            let from = self.text.floor_char_boundary((before + 1).saturating_sub(stop.len()));
            self.text[from..].find(stop.as_str()).map(|at| (from + at + stop.len(), from + at, *is_paragraph))
        };
        if let Some((_, start, is_paragraph)) = request.stops.iter().filter_map(found).min() {
            self.text.truncate(start);
            self.finish = Some(if is_paragraph { Finish::End } else { Finish::Stop });
        } else if self.characters == request.length {
            self.finish = Some(Finish::Length);
        }
    }
}
