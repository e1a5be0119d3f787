//! The probability of each token of a text.

use std::fmt;

use serde::Serialize;

use super::decoder::Decoder;
use super::prompt::{Encoder, as_read};
use super::sampler::{Sampler, Sampling};
use crate::model::Sequence;
use crate::tokens::{Partial, Token, Turn};
use crate::{ComputeOptions, Model, Result};

/// One token of a text, and how likely the model found it. Tokens that share a character count as one.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct TracedToken {
    /// As typed, even where the model read another case or width.
    pub token: String,
    /// At temperature 1. `None` for a character that the model never saw.
    pub probability: Option<f64>,
}

/// [`Model::trace`] in steps, each of which takes about as long whatever the length of the text. Dropping it cancels it.
pub struct Tracer {
    decoder: Decoder,
    sequence: Sequence,
    sampler: Sampler,
    text: String,
    tokens: Vec<Token>,
    /// Of the tokens so far.
    probabilities: Vec<f64>,
}

impl Tracer {
    /// Checks and tokenizes the text, and computes nothing yet.
    pub fn new(model: &Model, text: &str, label: Option<&str>, compute: &ComputeOptions) -> Result<Self> {
        Self::after(model, &[], text, label, compute)
    }

    /// The same for a query and its answer that follow `earlier` turns.
    pub fn after(
        model: &Model,
        earlier: &[Turn],
        text: &str,
        label: Option<&str>,
        compute: &ComputeOptions,
    ) -> Result<Self> {
        let mut encoder = Encoder::new(model.card());
        let label = model.card().label(label)?;
        let (opening, text) = encoder.opening_of(earlier, text, label)?;
        let mut decoder = Decoder::alone(model, compute)?;
        Ok(Self {
            sequence: decoder.start(label, &opening),
            sampler: Sampler::new(decoder.isa()),
            decoder,
            tokens: encoder.tokens(text)?,
            text: as_read(model.card(), text).into_owned(),
            probabilities: Vec::new(),
        })
    }

    /// Reads on a little, and gives the result once the text is at its end.
    pub fn step(&mut self) -> Option<Vec<TracedToken>> {
        let rest = &self.tokens[self.probabilities.len()..];
        let (model, mut budget) = (self.decoder.model().clone(), self.decoder.prefill_budget());
        if !rest.is_empty() && self.decoder.prefill(&mut self.sequence, &mut budget) {
            let mut predictions = self.decoder.follow(&mut self.sequence, rest);
            for &token in &rest[..predictions.len()] {
                let logits = predictions.take_next().logits;
                model.card().tokenizer.restrict(logits, "", Default::default());
                self.sampler.weigh(logits, &Sampling::at(1.0));
                self.probabilities.push(self.sampler.probability(token));
            }
        }
        (self.probabilities.len() == self.tokens.len()).then(|| self.as_typed())
    }

    /// The characters and the probability of each run of tokens that ends where a character does.
    fn whole_tokens(&self) -> Vec<(usize, f64)> {
        let tokenizer = &self.decoder.model().card().tokenizer;
        let (mut runs, mut text, mut partial, mut product) = (Vec::new(), String::new(), Partial::default(), 1.0);
        for (&token, &probability) in self.tokens.iter().zip(&self.probabilities) {
            partial = partial.push(tokenizer.bytes(token), &mut text).unwrap_or_default();
            product *= probability;
            if partial.is_empty() {
                runs.push((text.chars().count(), product));
                (text, product) = (String::new(), 1.0);
            }
        }
        runs
    }

    /// Shares out the characters of the text among its tokens.
    fn as_typed(&self) -> Vec<TracedToken> {
        let tokenizer = &self.decoder.model().card().tokenizer;
        let is_known = |character: &char| tokenizer.nearest(*character).is_some();
        let unread = |character: char| TracedToken { token: character.into(), probability: None };
        let mut typed = self.text.chars().peekable();
        let mut traced = Vec::new();
        for (mut owed, probability) in self.whole_tokens() {
            traced.extend(std::iter::from_fn(|| typed.next_if(|character| !is_known(character))).map(unread));
            let mut spelling = String::new();
            while let Some(character) = typed.next_if(|_| owed > 0) {
                owed -= usize::from(is_known(&character));
                spelling.push(character);
            }
            traced.push(TracedToken { token: spelling, probability: Some(probability) });
        }
        traced.extend(typed.map(unread));
        traced
    }
}

impl fmt::Debug for Tracer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Tracer").field("traced", &self.probabilities.len()).finish_non_exhaustive()
    }
}

impl Model {
    /// Splits `text` into tokens, each with the probability that [`Model::next`] gives it after those before it.
    ///
    /// For a model of pairs, a tab ends the query, and only the answer is traced.
    pub fn trace(&self, text: &str, label: Option<&str>, compute: &ComputeOptions) -> Result<Vec<TracedToken>> {
        let mut tracer = Tracer::new(self, text, label, compute)?;
        loop {
            if let Some(traced) = tracer.step() {
                return Ok(traced);
            }
        }
    }
}
