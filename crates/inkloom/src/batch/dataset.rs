//! A corpus as ids.

use super::{Label, NO_LABEL, Order};
use crate::corpus::{Corpus, Layout};
use crate::random::{Purpose, hash};
use crate::tokens::{END, SEPARATOR, Token, Vocabulary};

/// A run of tokens that a model reads from the empty state: an item, a pair, or a passage of prose.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Span {
    pub start: usize,
    pub len: u32,
    /// The leading tokens that are read but not predicted: a query and its separator, or a warm-up.
    pub context: u32,
    pub label: Label,
}

impl Span {
    pub fn predicted(self) -> std::ops::Range<usize> {
        self.start + self.context as usize..self.start + self.len as usize
    }

    /// The span as `order` shows it at its `serial`-th draw.
    pub(super) fn shown(mut self, order: Order, serial: u64) -> Self {
        if let Order::Training { seed, disguise: true } = order {
            let dice = hash(seed, Purpose::Disguise, serial);
            if dice.is_multiple_of(16) {
                self.label = NO_LABEL;
            }
            if (dice >> 32).is_multiple_of(64) {
                let query = self.context.saturating_sub(1);
                self = Self {
                    start: self.start + query as usize,
                    len: self.len - query,
                    context: self.context - query,
                    ..self
                };
            }
        }
        self
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Dataset {
    pub tokens: Vec<Token>,
    pub spans: Vec<Span>,
}

impl Dataset {
    /// A span for each item. Prose may be an excerpt, so its end is not predicted.
    pub fn for_scoring(
        corpus: &Corpus,
        layout: Layout,
        vocabulary: &Vocabulary,
        label: impl Fn(Option<u32>) -> Label,
    ) -> Self {
        let mut data = Self::default();
        for item in corpus.items() {
            data.push(
                vocabulary,
                layout.has_queries().then_some(item.query),
                item.text,
                layout != Layout::Text,
                label(item.label),
            );
        }
        data
    }

    /// Adds a span: the query and a separator if there is a query, then `text`, then the end if it is `closed`.
    pub fn push(&mut self, vocabulary: &Vocabulary, query: Option<&str>, text: &str, closed: bool, label: Label) {
        let start = self.tokens.len();
        if let Some(query) = query {
            vocabulary.encode(query, &mut self.tokens);
            self.tokens.push(SEPARATOR);
        }
        let context = (self.tokens.len() - start) as u32;
        vocabulary.encode(text, &mut self.tokens);
        self.tokens.extend(closed.then_some(END));
        self.spans.push(Span { start, len: (self.tokens.len() - start) as u32, context, label });
    }

    /// The tokens that one epoch predicts.
    pub fn targets(&self) -> usize {
        self.spans.iter().map(|span| span.predicted().len()).sum()
    }

    pub fn predicted(&self, span: Span) -> &[Token] {
        &self.tokens[span.predicted()]
    }

    /// The characters that one epoch predicts.
    pub fn characters(&self, vocabulary: &Vocabulary) -> usize {
        self.spans.iter().map(|&span| vocabulary.characters_in(self.predicted(span))).sum()
    }

    /// A copy of evenly spaced spans, cut short if need be, with up to about `targets` targets in all.
    pub fn excerpt(&self, targets: usize) -> Self {
        let mut excerpt = Self::default();
        let longest = (targets / 16) as u32;
        let available: usize = self.spans.iter().map(|span| span.predicted().len().min(longest as usize)).sum();
        for span in self.spans.iter().step_by(available.div_ceil(targets)) {
            let len = span.len.min(span.context + longest);
            excerpt.spans.push(Span { start: excerpt.tokens.len(), len, ..*span });
            excerpt.tokens.extend(&self.tokens[span.start..][..len as usize]);
        }
        excerpt
    }
}
