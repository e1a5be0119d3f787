//! The tokens that a sample was written in, and how likely each was.

use std::ops::Range;
use std::sync::Arc;

use super::decoder::Prediction;
use super::request::Request;
use super::sampler::top_tokens;
use crate::tokens::{Token, Tokenizer};

/// A token at some place in a sample.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TokenLogprob {
    /// What it adds to the text, which need not be whole characters. The end adds nothing.
    pub bytes: Vec<u8>,
    /// The logarithm of the model's own probability: at temperature 1, before any cut, penalty or constraint.
    pub logprob: f32,
}

/// A token of a sample. The bytes of them all are the text after the prompt.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct WrittenToken {
    /// The token itself.
    pub chosen: TokenLogprob,
    /// The likeliest at its place, best first.
    pub top: Vec<TokenLogprob>,
}

/// The likeliest tokens of one prediction with their log probabilities, which all particles that drew from it share.
pub(super) type Alternatives = Arc<[(Token, f32)]>;

pub(super) fn alternatives(prediction: &Prediction, count: usize) -> Alternatives {
    top_tokens(prediction.logits, count).into_iter().map(|token| (token, -prediction.loss(token))).collect()
}

#[derive(Clone)]
struct Entry {
    token: Token,
    logprob: f32,
    top: Alternatives,
    /// Its bytes that repeat the end of the prompt.
    repeated: usize,
    /// Where its other bytes lie in the text after the prompt.
    span: Range<usize>,
}

/// The tokens of one particle.
#[derive(Clone, Default)]
pub(super) struct Trail(Vec<Entry>);

impl Trail {
    pub fn push(&mut self, tokenizer: &Tokenizer, token: Token, logprob: f32, repeated: usize, top: &Alternatives) {
        let start = self.0.last().map_or(0, |last| last.span.end);
        let span = start..start + tokenizer.bytes(token).len() - repeated;
        self.0.push(Entry { token, logprob, top: top.clone(), repeated, span });
    }

    /// From the token at `first`, those that lie wholly within `bytes` of text.
    pub fn settled(&self, request: &Request, first: usize, bytes: usize) -> Vec<WrittenToken> {
        let within = self.0[first..].iter().take_while(|entry| entry.span.start < bytes && entry.span.end <= bytes);
        within.map(|entry| entry.report(request, bytes)).collect()
    }

    /// From the token at `first`, those of a sample that has come to `bytes`. A stop text or a length may cut the last.
    pub fn finished(&self, request: &Request, first: usize, bytes: usize) -> Vec<WrittenToken> {
        let begun = self.0[first..].iter().take_while(|entry| entry.span.start < bytes);
        begun.map(|entry| entry.report(request, bytes)).collect()
    }
}

impl Entry {
    fn report(&self, request: &Request, bytes: usize) -> WrittenToken {
        let tokenizer = &request.model.card().tokenizer;
        let spelled =
            |(token, logprob)| TokenLogprob { bytes: tokenizer.bytes(token)[self.repeated..].into(), logprob };
        let mut chosen = spelled((self.token, self.logprob));
        chosen.bytes.truncate(bytes - self.span.start);
        WrittenToken { chosen, top: self.top.iter().copied().map(spelled).collect() }
    }
}
