//! The probability of each token of a text.

use serde::Serialize;

use super::decoder::{Decoder, Row};
use super::prompt::Reader;
use super::sampling::forbid_reserved;
use crate::corpus::normalize;
use crate::{ComputeOptions, Model, Result};

/// Few enough for their logits to stay in the cache.
const TOKENS_AT_ONCE: usize = 48;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct TracedToken {
    /// As typed, even where the model read another case or width.
    pub token: String,
    /// At temperature 1. `None` for a character that the model never saw.
    pub probability: Option<f64>,
}

impl Model {
    /// Splits `text` into tokens, each with the probability that [`Model::next`] gives it after those before it.
    ///
    /// For a model of pairs, a tab ends the query, and only the answer is traced.
    pub fn trace(&self, text: &str, label: Option<&str>, compute: &ComputeOptions) -> Result<Vec<TracedToken>> {
        let (card, cpu) = (self.card(), compute.serial()?);
        let mut reader = Reader::new(card);
        let (opening, text) = reader.opening_of(text)?;
        let (mut row, mut decoder) = (Row::new(self, card.label(label)?, &opening), Decoder::new(self, &cpu, false));

        let (tokens, mut probabilities) = (reader.tokens(text)?, Vec::new());
        for tokens in tokens.chunks(TOKENS_AT_ONCE) {
            let mut logits = decoder.follow(&mut row, tokens);
            for (index, &token) in tokens.iter().enumerate() {
                let weights = logits.values_mut(index);
                forbid_reserved(weights);
                let sum = cpu.isa().exponentiate(weights, 1.0).sum;
                probabilities.push(f64::from(weights[usize::from(token)] / sum));
            }
        }

        let is_known = |character: &char| card.vocabulary.nearest(*character).is_some();
        let unread = |character: char| TracedToken { token: character.into(), probability: None };
        let normalized = normalize(text);
        let (mut typed, mut traced) = (normalized.chars().peekable(), Vec::new());
        for (token, probability) in tokens.into_iter().zip(probabilities) {
            traced.extend(std::iter::from_fn(|| typed.next_if(|character| !is_known(character))).map(unread));
            let (mut spelling, mut owed) = (String::new(), card.vocabulary.spelling(token).chars().count());
            while let Some(character) = typed.next_if(|_| owed > 0) {
                owed -= usize::from(is_known(&character));
                spelling.push(character);
            }
            traced.push(TracedToken { token: spelling, probability: Some(probability) });
        }
        traced.extend(typed.map(unread));
        Ok(traced)
    }
}
