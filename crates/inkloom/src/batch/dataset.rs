//! A corpus as ids.

use std::ops::Range;

use inkloom_kernels::Cpu;

use super::entry::Entry;
use super::pass::{Label, NO_LABEL, Order};
use crate::corpus::{Corpus, Layout};
use crate::groups::in_groups;
use crate::random::{Purpose, hash};
use crate::tokens::{Token, Tokenizer, Turn};

/// Ids are kept in as few bytes as the largest of a span needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Store {
    Bytes,
    Shorts,
    Words,
}

/// A run of tokens that a model reads from the empty state: an item, a pair, or a passage of prose.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Span {
    /// The store that `start` counts in.
    pub store: Store,
    pub start: usize,
    pub len: u32,
    /// The leading tokens that are read but not predicted: a query and its separator, or a warm-up.
    pub context: u32,
    pub label: Label,
}

impl Span {
    pub fn predicted(self) -> Range<usize> {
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

/// The commonest characters have the lowest ids, so most spans of alphabetic text need only a byte a token.
#[derive(Clone, Debug, Default)]
pub(crate) struct Dataset {
    bytes: Vec<u8>,
    shorts: Vec<u16>,
    words: Vec<u32>,
    pub spans: Vec<Span>,
    /// The token that a transformer reads before each span, unless the spans hold their own.
    pub start: Option<Token>,
}

impl Dataset {
    /// `labels` are the names of the model's, by id.
    pub fn encode<'a>(
        cpu: &Cpu,
        tokenizer: &Tokenizer,
        labels: &[&str],
        entries: impl Iterator<Item = Entry<'a>>,
    ) -> Self {
        let encode = |entries: &[Entry]| {
            let (mut part, mut tokens) = (Self::default(), Vec::new());
            for entry @ &Entry { text, closed, label, .. } in entries {
                tokens.clear();
                let name = label.checked_sub(1).map(|index| labels[usize::from(index)]);
                let conversation = entry.conversation(tokenizer);
                let turns: Vec<_> = conversation.iter().map(|(role, content)| Turn { role: *role, content }).collect();
                tokenizer.encode_opening(name, &turns, &mut tokens);
                let context = tokens.len() as u32;
                tokenizer.encode(text, &mut tokens);
                tokens.extend(closed.then_some(tokenizer.end()));
                part.push(&tokens, context, label);
            }
            part
        };
        let mut data = Self { start: tokenizer.implied_start(), ..Self::default() };
        let bytes_of = |entry: &Entry| entry.text.len() + entry.query.map_or(0, str::len);
        in_groups(cpu, entries, bytes_of, encode, |part| data.append(part));
        data
    }

    /// A span for each item. Prose may be an excerpt, so its end is not predicted.
    pub fn for_scoring(
        cpu: &Cpu,
        corpus: &Corpus,
        layout: Layout,
        tokenizer: &Tokenizer,
        labels: &[&str],
        label: impl Fn(Option<u32>) -> Label,
    ) -> Self {
        let entries = corpus.items().enumerate().map(|(index, item)| Entry {
            item: Some((corpus, index)),
            query: layout.has_queries().then_some(item.query),
            text: item.text,
            closed: layout != Layout::Text,
            label: label(item.label),
        });
        Self::encode(cpu, tokenizer, labels, entries)
    }

    fn end_of(&self, store: Store) -> usize {
        match store {
            Store::Bytes => self.bytes.len(),
            Store::Shorts => self.shorts.len(),
            Store::Words => self.words.len(),
        }
    }

    pub fn push(&mut self, tokens: &[Token], context: u32, label: Label) {
        let store = match tokens.iter().fold(0, |bits, token| bits | token) {
            0..=0xff => Store::Bytes,
            0x100..=0xffff => Store::Shorts,
            _ => Store::Words,
        };
        self.spans.push(Span { store, start: self.end_of(store), len: tokens.len() as u32, context, label });
        match store {
            Store::Bytes => self.bytes.extend(tokens.iter().map(|&token| token as u8)),
            Store::Shorts => self.shorts.extend(tokens.iter().map(|&token| token as u16)),
            Store::Words => self.words.extend(tokens),
        }
    }

    fn append(&mut self, mut other: Self) {
        other.spans.iter_mut().for_each(|span| span.start += self.end_of(span.store));
        self.bytes.extend(other.bytes);
        self.shorts.extend(other.shorts);
        self.words.extend(other.words);
        self.spans.extend(other.spans);
    }

    /// The token at a place within `span`.
    pub fn token(&self, span: Span, at: usize) -> Token {
        match span.store {
            Store::Bytes => self.bytes[at].into(),
            Store::Shorts => self.shorts[at].into(),
            Store::Words => self.words[at],
        }
    }

    /// Stands for the tokens of its spans. Checkpoints hold it.
    pub fn hash(&self) -> u64 {
        let mut halves = Vec::new();
        for token in self.spans.iter().flat_map(|&span| self.all_of(span)) {
            halves.push(token as u16);
            halves.extend(Some((token >> 16) as u16).filter(|&high| high > 0));
        }
        xxhash_rust::xxh3::xxh3_64(bytemuck::cast_slice(&halves))
    }

    /// The tokens at some places within `span`.
    pub fn tokens(&self, span: Span, places: Range<usize>) -> impl Iterator<Item = Token> + use<'_> {
        places.map(move |at| self.token(span, at))
    }

    pub fn all_of(&self, span: Span) -> impl Iterator<Item = Token> + use<'_> {
        self.tokens(span, span.start..span.predicted().end)
    }

    pub fn predicted(&self, span: Span) -> impl Iterator<Item = Token> + use<'_> {
        self.tokens(span, span.predicted())
    }

    /// The tokens that it holds.
    pub fn size(&self) -> usize {
        self.bytes.len() + self.shorts.len() + self.words.len()
    }

    /// The tokens that one epoch predicts.
    pub fn targets(&self) -> usize {
        self.spans.iter().map(|span| span.predicted().len()).sum()
    }

    /// The characters that `span` predicts.
    pub fn characters(&self, span: Span, tokenizer: &Tokenizer) -> usize {
        self.predicted(span).map(|token| tokenizer.characters_in(token)).sum()
    }

    /// A copy of evenly spaced spans, cut short if need be, with up to about `targets` targets in all.
    pub fn excerpt(&self, targets: usize) -> Self {
        let mut excerpt = Self { start: self.start, ..Self::default() };
        let longest = targets / 16;
        let available: usize = self.spans.iter().map(|span| span.predicted().len().min(longest)).sum();
        for &span in self.spans.iter().step_by(available.div_ceil(targets)) {
            let tokens: Vec<_> = self.all_of(span).take(span.context as usize + longest).collect();
            excerpt.push(&tokens, span.context, span.label);
        }
        excerpt
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_take_a_byte_where_they_fit_and_come_back_whole() {
        let texts: [&[Token]; 5] = [&[4, 255, 0], &[7, 256], &[9], &[65_003, 1], &[151_643]];
        let (mut data, mut part) = (Dataset::default(), Dataset::default());
        texts[..2].iter().for_each(|tokens| data.push(tokens, 0, NO_LABEL));
        texts[2..].iter().for_each(|tokens| part.push(tokens, 0, NO_LABEL));
        data.append(part);
        assert_eq!((data.bytes.len(), data.shorts.len(), data.words.len()), (4, 4, 1));
        assert_eq!(data.spans.iter().map(|&span| data.all_of(span).collect()).collect::<Vec<Vec<_>>>(), texts);
    }
}
