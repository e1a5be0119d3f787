//! Hashes of the training text, which tell a copy from new text without the corpus.

use std::sync::Arc;

use inkloom_kernels::Cpu;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::Message;
use crate::corpus::{Corpus, Layout};
use crate::groups::in_groups;
use crate::tokens::{collapse_spaces, item_hash};

const SHORT_LIST: usize = 100;
/// A span carries about this much information, in nats: 30 characters of English, 16 of Chinese.
const SPAN_NATS: f64 = 100.0;
const LONGEST_SPAN: usize = 50;
/// Spans start a quarter of their length apart, or further rather than pass this number.
const MOST_SPANS: usize = 1 << 20;
/// A longer document is known by its spans alone.
const LONGEST_DOCUMENT_BYTES: usize = 1 << 14;

/// The hashes of whole items and short documents, and of overlapping spans of whatever is long enough.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Fingerprints {
    /// The lengths of the hashed spans, in characters, rising. Fine-tuning on another script adds one.
    pub spans: Vec<usize>,
    /// Whether there are gaps between the spans, so that they cannot tell how much of a text is copied.
    pub sparse: bool,
    /// Whether the model writes prose, which may run on after a whole item or document.
    pub prose: bool,
    /// Sorted.
    #[serde(skip)]
    pub hashes: Vec<u64>,
}

/// A model's fingerprints, by where they are kept. They give away the text, so by default a model's file has none.
#[derive(Clone, Debug)]
pub(crate) enum FingerprintStore {
    None,
    Inside(Arc<Fingerprints>),
    Beside(Arc<Fingerprints>),
    /// They belong beside the model, and this says why they could not be had.
    Missing(Message),
}

impl FingerprintStore {
    pub fn get(&self) -> Option<&Arc<Fingerprints>> {
        match self {
            Self::Inside(known) | Self::Beside(known) => Some(known),
            Self::None | Self::Missing(_) => None,
        }
    }
}

fn span_hash(span: &[char]) -> u64 {
    xxh3_64(bytemuck::cast_slice(span))
}

impl Fingerprints {
    /// Adds a corpus whose characters have this `entropy`, in nats.
    pub fn add(&mut self, cpu: &Cpu, corpus: &Corpus, entropy: f64) {
        self.prose = corpus.layout() == Layout::Text;
        let texts = corpus.items().map(|item| item.text);
        let span = ((SPAN_NATS / entropy) as usize).clamp(1, LONGEST_SPAN);
        let count_before = self.hashes.len();
        self.add_spans(texts.clone().filter(|text| text.len() >= span), span);
        if self.prose || self.hashes.len() > count_before {
            self.spans.push(span);
            self.spans.sort_unstable();
            self.spans.dedup();
        }

        let prose = self.prose;
        let whole = texts.filter(|text| !prose || text.len() <= LONGEST_DOCUMENT_BYTES);
        let hash = |texts: &[&str]| texts.iter().map(|text| item_hash(text)).collect::<Vec<_>>();
        in_groups(cpu, whole, |text| text.len(), hash, |hashes| self.hashes.extend(hashes));
        self.hashes.sort_unstable();
        self.hashes.dedup();
    }

    fn add_spans<'a>(&mut self, texts: impl Iterator<Item = &'a str> + Clone, span: usize) {
        let characters: usize = texts.clone().map(|text| text.chars().count()).sum();
        let stride = (span / 4).max(characters / MOST_SPANS).max(1);
        self.sparse |= stride > span;
        let mut window = Vec::new();
        for mut rest in texts.map(str::chars) {
            loop {
                window.clear();
                window.extend(collapse_spaces(rest.as_str()).take(span));
                if window.len() < span {
                    break;
                }
                self.hashes.push(span_hash(&window));
                // A run of spaces counts as one, and must not be read again and again.
                if rest.nth(stride - 1).is_some_and(char::is_whitespace) {
                    rest = rest.as_str().trim_start().chars();
                }
            }
        }
    }

    /// Whether the lengths are ones that [`Self::add`] can give.
    pub fn is_sound(&self) -> bool {
        self.spans.is_sorted_by(|a, b| a < b) && self.spans.iter().all(|span| (1..=LONGEST_SPAN).contains(span))
    }

    /// Whether any spans are known, so that a text must be watched as it is written.
    pub fn has_spans(&self, layout: Layout) -> bool {
        layout == Layout::Text || !self.spans.is_empty()
    }

    /// Whether `characters`, with each run of white space as one space, end in a span of the training text.
    pub fn ends_in_copy(&self, characters: &[char]) -> bool {
        self.copied_tail(characters).is_some()
    }

    /// Whether all of the normalized `text` is an item or a document of the training text.
    pub fn is_copy(&self, text: &str) -> bool {
        self.contains(item_hash(text))
    }

    /// Whether it holds a list so short that its owner knows each item, and would know one with a letter changed.
    pub fn is_short_list(&self) -> bool {
        !self.prose && self.hashes.len() < SHORT_LIST
    }

    /// 1 if all of the normalized `text` is a copy, and otherwise the share of it that lies inside known spans.
    pub fn copied_share(&self, text: &str) -> f64 {
        if self.is_copy(text) {
            return 1.0;
        }
        let characters: Vec<char> = collapse_spaces(text).collect();
        let mut is_copied = vec![false; characters.len()];
        for end in 1..=characters.len() {
            if let Some(length) = self.copied_tail(&characters[..end]) {
                is_copied[end - length..end].fill(true);
            }
        }
        is_copied.iter().filter(|&&copied| copied).count() as f64 / characters.len().max(1) as f64
    }

    /// The length of the longest copy that `characters` end in.
    fn copied_tail(&self, characters: &[char]) -> Option<usize> {
        let length = characters.len();
        if self.is_short_document(characters) {
            return Some(length);
        }
        let is_known = |&span: &usize| span <= length && self.contains(span_hash(&characters[length - span..]));
        self.spans.iter().copied().rfind(is_known)
    }

    /// Whether prose opens with a whole document that is too short for a span, but longer than a common word or two.
    fn is_short_document(&self, characters: &[char]) -> bool {
        let (Some(&shortest), Some(&longest)) = (self.spans.first(), self.spans.last()) else { return false };
        self.prose
            && (shortest / 3..longest).contains(&characters.len())
            && characters.last() != Some(&' ')
            && self.is_copy(&String::from_iter(characters))
    }

    fn contains(&self, hash: u64) -> bool {
        self.hashes.binary_search(&hash).is_ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn add(known: &mut Fingerprints, layout: Layout, text: &str, span: usize) {
        let corpus = Corpus::from_items(layout, [("", text, None)]).unwrap();
        known.add(&Cpu::new(inkloom_kernels::Isa::best(), false), &corpus, SPAN_NATS / (span as f64 + 0.5));
    }

    fn hashed(layout: Layout, text: &str, span: usize) -> Fingerprints {
        let mut known = Fingerprints::default();
        add(&mut known, layout, text, span);
        known
    }

    fn ends_in_copy(known: &Fingerprints, text: &str) -> bool {
        known.ends_in_copy(&Vec::from_iter(text.chars()))
    }

    #[test]
    fn spans_cover_prose_until_there_would_be_too_many() {
        let short = hashed(Layout::Text, "one  \n two", 2);
        assert_eq!((short.sparse, short.copied_share("one tw"), short.copied_share("tw?!")), (false, 1.0, 0.5));
        assert!(hashed(Layout::Text, &"abc".repeat(MOST_SPANS), 2).sparse);
    }

    #[test]
    fn only_long_items_have_spans() {
        assert!(!hashed(Layout::Lines, "Tenby", 6).has_spans(Layout::Lines));
        let known = hashed(Layout::Lines, "order 1234", 6);
        assert!(known.has_spans(Layout::Lines) && known.is_copy("Order 1234"));
        assert_eq!(known.copied_share("order 1239"), 0.9);
    }

    #[test]
    fn a_document_shorter_than_a_span_is_known_whole_and_as_an_opening() {
        let known = hashed(Layout::Text, "Back at noon.", 30);
        assert!(ends_in_copy(&known, "Back at noon.") && !ends_in_copy(&known, "Back at noon"));
        assert_eq!(known.copied_share("Back at noon. Or at one, Jo"), 13.0 / 27.0);
    }

    #[test]
    fn each_text_keeps_its_own_span_whatever_its_layout() {
        let mut known = hashed(Layout::Text, "abcdefghijklmnop", 7);
        add(&mut known, Layout::Lines, "春眠不觉晓处处", 3);
        assert!(ends_in_copy(&known, "-cdefghi") && ends_in_copy(&known, "-不觉晓") && !ends_in_copy(&known, "-cde"));
    }
}
