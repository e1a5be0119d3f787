//! Hashes of the training text, which tell a copy from new text without the corpus.

use std::sync::Arc;

use inkloom_kernels::Cpu;
use xxhash_rust::xxh3::xxh3_64;

use super::Model;
use crate::corpus::{Corpus, Layout, normalize};
use crate::groups::in_groups;
use crate::tokens::{collapse_spaces, item_hash};
use crate::{Error, Result, message};

/// Spans of prose start a quarter of their length apart, or further rather than pass this number.
const MOST_SPANS: usize = 1 << 20;

#[derive(Clone, Debug, Default)]
pub(crate) struct Fingerprints {
    /// The characters in a hashed span of prose.
    pub span: usize,
    /// Whether there are gaps between the spans, so that they cannot tell how much of a text is copied.
    pub sparse: bool,
    /// Sorted.
    pub hashes: Vec<u64>,
}

pub(crate) fn span_hash(span: &[char]) -> u64 {
    xxh3_64(bytemuck::cast_slice(span))
}

impl Fingerprints {
    pub fn add(&mut self, cpu: &Cpu, corpus: &Corpus) {
        if corpus.layout() == Layout::Text {
            let characters: usize = corpus.items().map(|item| item.text.chars().count()).sum();
            let stride = (self.span / 4).max(characters / MOST_SPANS).max(1);
            self.sparse |= stride > self.span;
            let mut span = Vec::new();
            for mut rest in corpus.items().map(|item| item.text.chars()) {
                while !rest.as_str().is_empty() {
                    span.clear();
                    span.extend(collapse_spaces(rest.as_str()).take(self.span));
                    self.hashes.extend((span.len() == self.span).then(|| span_hash(&span)));
                    // A run of spaces counts as one, and must not be read again and again.
                    if rest.nth(stride - 1).is_some_and(char::is_whitespace) {
                        rest = rest.as_str().trim_start().chars();
                    }
                }
            }
        } else {
            let hash = |items: &[&str]| items.iter().map(|item| item_hash(item)).collect::<Vec<_>>();
            let items = corpus.items().map(|item| item.text);
            in_groups(cpu, items, |item| item.len(), hash, |hashes| self.hashes.extend(hashes));
        }
        self.hashes.sort_unstable();
        self.hashes.dedup();
    }

    /// Whether any spans are known, so that a text must be watched as it is written.
    pub fn has_spans(&self, layout: Layout) -> bool {
        layout == Layout::Text
    }

    /// Whether `characters`, with each run of white space as one space, end in a span of the training text.
    pub fn ends_in_copy(&self, characters: &[char]) -> bool {
        characters.len().checked_sub(self.span).is_some_and(|start| self.contains(span_hash(&characters[start..])))
    }

    /// Whether all of the normalized `text` is an item or a document of the training text.
    pub fn is_copy(&self, text: &str) -> bool {
        self.contains(item_hash(text))
    }

    fn contains(&self, hash: u64) -> bool {
        self.hashes.binary_search(&hash).is_ok()
    }

    /// The share of `prose` that lies inside known spans.
    fn copied_share(&self, prose: &str) -> f64 {
        let characters: Vec<char> = collapse_spaces(prose).collect();
        let (mut covered, mut covered_until) = (0, 0);
        for (start, span) in characters.windows(self.span).enumerate() {
            if self.contains(span_hash(span)) {
                covered += start + self.span - start.max(covered_until);
                covered_until = start + self.span;
            }
        }
        covered as f64 / characters.len().max(1) as f64
    }
}

impl Model {
    /// The fingerprints, or why `--novel` cannot have them.
    pub(crate) fn required_fingerprints(&self) -> Result<&Arc<Fingerprints>> {
        self.fingerprints().ok_or_else(|| {
            let cause =
                message!("this model, or the one it was fine-tuned from, was made with ", fingerprints, " false");
            Error::Usage(message!(novel, " needs hashes of the training text, and ", [cause]))
        })
    }

    /// See [`crate::Sample::copied`]. `None` if the model's fingerprints are missing or too sparse.
    pub fn copied(&self, text: &str) -> Option<f64> {
        let (known, text) = (self.fingerprints().filter(|known| !known.sparse)?, normalize(text));
        Some(match self.card().layout {
            Layout::Text => known.copied_share(&text),
            _ => known.contains(item_hash(&text)).into(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ReadOptions;

    #[test]
    fn spans_cover_prose_until_there_would_be_too_many() {
        let options = ReadOptions { layout: Some(Layout::Text), ..Default::default() };
        let hashed = |text: &str| {
            let mut known = Fingerprints { span: 2, ..Default::default() };
            known.add(&Cpu::new(inkloom_kernels::Isa::best(), false), &Corpus::from_text(text, &options).unwrap());
            known
        };
        let short = hashed("one  \n two");
        assert_eq!((short.sparse, short.copied_share("one two"), short.copied_share("tw?!")), (false, 1.0, 0.5));
        assert!(hashed(&"abc".repeat(MOST_SPANS)).sparse);
    }
}
