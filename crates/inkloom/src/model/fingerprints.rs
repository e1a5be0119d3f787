//! Hashes of the training text, which tell a copy from new text without the corpus.

use inkloom_kernels::Cpu;
use xxhash_rust::xxh3::xxh3_64;

use crate::corpus::{Corpus, Layout};
use crate::groups::in_groups;
use crate::tokens::collapse_spaces;

/// Prose is hashed more sparsely rather than past this many spans.
const MOST_SPANS: usize = 1 << 20;

#[derive(Clone, Debug, Default)]
pub(crate) struct Fingerprints {
    /// The characters in a hashed span of prose. Spans start at most a quarter of that apart.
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
    pub fn add(&mut self, cpu: &Cpu, corpus: &Corpus) {
        if corpus.layout() == Layout::Text {
            let characters: usize = corpus.items().map(|item| item.text.chars().count()).sum();
            let stride = (self.span / 4).max(characters / MOST_SPANS).max(1);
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
