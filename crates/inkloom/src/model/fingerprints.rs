//! Hashes of the training text, which tell a copy from new text without the corpus.

use xxhash_rust::xxh3::xxh3_64;

use crate::corpus::{Corpus, Layout};
use crate::tokens::collapse_spaces;

/// Prose is hashed more sparsely rather than past this many spans.
const MOST_SPANS: usize = 1 << 20;

#[derive(Clone, Debug, Default)]
pub(crate) struct Fingerprints {
    /// The characters in a hashed span of prose. A span starts at every quarter of that.
    pub span: usize,
    /// Sorted.
    pub hashes: Vec<u64>,
}

/// The same for two items that differ only in case or spacing.
pub(crate) fn item_hash(item: &str) -> u64 {
    xxh3_64(collapse_spaces(item.trim()).flat_map(char::to_lowercase).collect::<String>().as_bytes())
}

pub(crate) fn span_hash(span: &[char]) -> u64 {
    xxh3_64(bytemuck::cast_slice(span))
}

impl Fingerprints {
    pub fn add(&mut self, corpus: &Corpus) {
        if corpus.layout() == Layout::Text {
            let bytes: usize = corpus.items().map(|item| item.text.len()).sum();
            let stride = (self.span / 4).max(bytes / MOST_SPANS).max(1);
            let mut recent = Vec::new();
            for item in corpus.items() {
                recent.clear();
                let mut skipping = 0;
                for character in collapse_spaces(item.text) {
                    if skipping > 0 {
                        skipping -= 1;
                        continue;
                    }
                    recent.push(character);
                    if recent.len() == self.span {
                        self.hashes.push(span_hash(&recent));
                        recent.drain(..stride.min(self.span));
                        skipping = stride.saturating_sub(self.span);
                    }
                }
            }
        } else {
            self.hashes.extend(corpus.items().map(|item| item_hash(item.text)));
        }
        self.hashes.sort_unstable();
        self.hashes.dedup();
    }

    pub fn contains(&self, hash: u64) -> bool {
        self.hashes.binary_search(&hash).is_ok()
    }

    /// The share of `prose` that lies inside known spans.
    pub fn copied_share(&self, prose: &str) -> f64 {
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
