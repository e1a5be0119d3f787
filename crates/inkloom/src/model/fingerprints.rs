//! Hashes of the training text, which tell a copy from new text without the corpus.

use std::collections::BTreeSet;
use std::sync::Arc;

use inkloom_kernels::Cpu;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::corpus::{Corpus, Layout};
use crate::groups::in_groups;
use crate::tokens::{collapse_spaces, item_hash};
use crate::{Message, Model, message};

/// The most items of a short list: one whose owner would know an item with a letter changed.
const SHORT_LIST: usize = 1000;
/// The same for a script whose characters carry more than this, in nats, where one edit soon makes another item.
const SHORT_LIST_OF_DENSE_SCRIPT: usize = 100;
const DENSE_SCRIPT_NATS: f64 = 4.0;
/// A span carries about this much information, in nats: 30 characters of English, 16 of Chinese.
const SPAN_NATS: f64 = 100.0;
const LONGEST_SPAN: usize = 50;
/// Spans start a quarter of their length apart, or further rather than pass this number.
const MOST_SPANS: usize = 1 << 20;
/// A longer document is known by its spans alone.
const LONGEST_DOCUMENT_BYTES: usize = 1 << 14;
/// A document with a digit may be a secret from this many characters on.
const SHORTEST_CODE: usize = 4;

/// The hashes of whole items and short documents, and of overlapping spans of whatever is long enough.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Fingerprints {
    /// The lengths of the hashed spans, in characters, rising. Fine-tuning on another script adds one.
    pub spans: Vec<usize>,
    /// Whether there are gaps between the spans, so that they cannot tell how much of a text is copied.
    pub sparse: bool,
    /// Whether the model writes prose, which may run on after a whole item or document.
    pub prose: bool,
    /// Whether the model also learnt a text that they do not cover: a parent's, whose own were not to be had.
    #[serde(default)]
    pub partial: bool,
    /// The lengths of the documents that are too short for a span, in characters.
    #[serde(default)]
    pub document_lengths: BTreeSet<usize>,
    /// The sorted hashes of the items that came in short lists. Format 1 does not say.
    pub short_items: Option<Vec<u64>>,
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

impl Model {
    /// Says so if [`crate::GenerateOptions::novel`] knows only a part of the training text.
    pub fn novel_warning(&self) -> Option<Message> {
        let is_partial = self.fingerprints.get()?.partial;
        is_partial
            .then(|| message!(novel, " may copy the text of this model's parent, which came without fingerprints"))
    }
}

fn span_hash(span: &[char]) -> u64 {
    xxh3_64(bytemuck::cast_slice(span))
}

fn sorted_set(mut hashes: Vec<u64>) -> Vec<u64> {
    hashes.sort_unstable();
    hashes.dedup();
    hashes
}

impl Fingerprints {
    /// Adds a corpus whose characters have this `entropy`, in nats.
    pub fn add(&mut self, cpu: &Cpu, corpus: &Corpus, entropy: f64) {
        let mut short_items = self.short_items().to_vec();
        let held_items = !self.prose && !self.hashes.is_empty();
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
        if prose {
            let lengths = texts.clone().map(|text| collapse_spaces(text.trim()).take(span).count());
            self.document_lengths.extend(lengths.filter(|length| (1..span).contains(length)));
            // A parent's items are documents from now on.
            self.document_lengths.extend((1..span).filter(|_| held_items));
        }

        let mut items = Vec::new();
        let whole = texts.filter(|text| !prose || text.len() <= LONGEST_DOCUMENT_BYTES);
        let hash = |texts: &[&str]| texts.iter().map(|text| item_hash(text)).collect::<Vec<_>>();
        in_groups(cpu, whole, |text| text.len(), hash, |hashes| items.extend(hashes));
        let items = sorted_set(items);
        let most = if entropy > DENSE_SCRIPT_NATS { SHORT_LIST_OF_DENSE_SCRIPT } else { SHORT_LIST };
        if !prose && items.len() <= most {
            short_items.extend(&items);
        }
        self.short_items = Some(sorted_set(short_items));
        self.hashes.extend(items);
        self.hashes = sorted_set(std::mem::take(&mut self.hashes));
    }

    /// All but the hashes, which a file holds as a tensor.
    pub fn header(&self) -> Self {
        Self {
            spans: self.spans.clone(),
            document_lengths: self.document_lengths.clone(),
            short_items: self.short_items.clone(),
            hashes: Vec::new(),
            ..*self
        }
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
        let mut lengths = self.spans.iter().chain(&self.document_lengths);
        self.spans.is_sorted_by(|a, b| a < b) && lengths.all(|length| (1..=LONGEST_SPAN).contains(length))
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

    /// Whether the model writes items, and some came in a short list.
    pub fn is_short_list(&self) -> bool {
        !self.prose && !self.short_items().is_empty()
    }

    /// Whether the normalized `text` is an item of a short list.
    pub fn is_in_short_list(&self, text: &str) -> bool {
        self.short_items().binary_search(&item_hash(text)).is_ok()
    }

    fn short_items(&self) -> &[u64] {
        match &self.short_items {
            Some(items) => items,
            // Format 1 hashed nothing of a list but its items, and did not note its script.
            None if !self.prose && self.hashes.len() <= SHORT_LIST_OF_DENSE_SCRIPT => &self.hashes,
            None => &[],
        }
    }

    /// The share of the normalized `text` that is copied. `None` if the rest may be from a text that is not covered.
    pub fn copied(&self, text: &str) -> Option<f64> {
        Some(self.known_share(text)).filter(|&share| !self.partial || share == 1.0)
    }

    /// 1 if all of `text` is a copy, and otherwise the share of it that lies inside known spans and short documents.
    fn known_share(&self, text: &str) -> f64 {
        if self.is_copy(text) {
            return 1.0;
        }
        let written = Vec::from_iter(text.chars());
        let (mut collapsed, mut is_copied) = (Vec::new(), Vec::new());
        for (end, &character) in (1..).zip(&written) {
            if character.is_whitespace() && collapsed.last() == Some(&' ') {
                continue;
            }
            collapsed.push(if character.is_whitespace() { ' ' } else { character });
            is_copied.push(false);
            let document = self.document_tail(&written[..end], is_line_edge(written[end..].iter()));
            let length = self.copied_tail(&collapsed).max(document).unwrap_or(0);
            is_copied[collapsed.len() - length..].fill(true);
        }
        is_copied.iter().filter(|&&copied| copied).count() as f64 / collapsed.len().max(1) as f64
    }

    /// The length of the longest span that `characters` end in.
    fn copied_tail(&self, characters: &[char]) -> Option<usize> {
        let length = characters.len();
        let is_known = |&span: &usize| span <= length && self.contains(span_hash(&characters[length - span..]));
        self.spans.iter().copied().rfind(is_known)
    }

    /// Whether the last of the `written` characters completes a copy of a document that is too short for a span.
    pub fn ends_in_document(&self, written: &[char]) -> bool {
        let (text, ends_line) = match written.last() {
            Some('\n') => (&written[..written.iter().rposition(|c| !c.is_whitespace()).map_or(0, |at| at + 1)], true),
            _ => (written, false),
        };
        self.document_tail(text, ends_line).is_some()
    }

    /// The collapsed length of the longest short document that `written` ends in, unless common words could explain it.
    ///
    /// A third of a span, or a code, counts anywhere. Less counts where it opens a line, and a lone word only as a line.
    fn document_tail(&self, written: &[char], ends_line: bool) -> Option<usize> {
        let (&longest, &span) = (self.document_lengths.last()?, self.spans.first()?);
        written.last().filter(|last| !last.is_whitespace())?;
        let counted =
            (0..written.len()).rev().filter(|&at| !written[at].is_whitespace() || !written[at + 1].is_whitespace());
        let is_document = |&(length, start): &(usize, usize)| {
            let (before, tail) = written.split_at(start);
            let is_telling = || {
                length >= span / 3
                    || length >= SHORTEST_CODE && tail.iter().any(|c| c.is_numeric())
                    || is_line_edge(before.iter().rev()) && (ends_line || tail.iter().any(|c| c.is_whitespace()))
            };
            self.document_lengths.contains(&length)
                && !tail[0].is_whitespace()
                && is_telling()
                && self.is_copy(&String::from_iter(tail))
        };
        (1..=longest).zip(counted).filter(is_document).map(|(length, _)| length).last()
    }

    fn contains(&self, hash: u64) -> bool {
        self.hashes.binary_search(&hash).is_ok()
    }
}

/// Whether only spaces lie between here and a line break, or the edge of the text.
fn is_line_edge<'a>(mut onward: impl Iterator<Item = &'a char>) -> bool {
    onward.find(|&&c| c == '\n' || !c.is_whitespace()).is_none_or(|&c| c == '\n')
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
        assert_eq!((short.sparse, short.known_share("one tw"), short.known_share("tw?!")), (false, 1.0, 0.5));
        assert!(hashed(Layout::Text, &"abc".repeat(MOST_SPANS), 2).sparse);
    }

    #[test]
    fn only_long_items_have_spans() {
        assert!(!hashed(Layout::Lines, "Tenby", 6).has_spans(Layout::Lines));
        let known = hashed(Layout::Lines, "order 1234", 6);
        assert!(known.has_spans(Layout::Lines) && known.is_copy("Order 1234"));
        assert_eq!(known.known_share("order 1239"), 0.9);
    }

    #[test]
    fn a_short_document_is_known_wherever_common_words_cannot_explain_it() {
        let mut known = Fingerprints::default();
        for document in ["Back at\n\nnoon.", "PIN 4821", "Buy milk", "Yes", "12"] {
            add(&mut known, Layout::Text, document, 30);
        }
        let is_refused = |text: &str| known.ends_in_document(&Vec::from_iter(text.chars()));
        for copy in ["Back at noon.", "I am back  at noon.", "my PIN 4821", "Buy milk", "So\n Buy milk", "So\nYes \n"] {
            assert!(is_refused(copy), "{copy}");
        }
        for common in ["Back at noon", "We buy milk", "Yes", "Yes ", "She said yes\n", "at 12", "\n", ""] {
            assert!(!is_refused(common), "{common}");
        }
        assert_eq!(known.copied("Back at noon. Or at one, Jo"), Some(13.0 / 27.0));
        assert_eq!(known.copied("So\n\nYes\n\nPIN 4821"), Some(11.0 / 15.0));
    }

    #[test]
    fn a_list_is_short_by_its_own_items() {
        let add_list = |known: &mut Fingerprints, name: &str, count: usize, entropy: f64| {
            let mut items = Vec::from_iter((1..count).map(|number| format!("{name}{number}")));
            items.push(String::from_iter(('一'..).take(300)));
            let corpus = Corpus::from_items(Layout::Lines, items.iter().map(|item| ("", item.as_str(), None))).unwrap();
            known.add(&Cpu::new(inkloom_kernels::Isa::best(), false), &corpus, entropy);
        };
        let mut known = Fingerprints::default();
        add_list(&mut known, "long", SHORT_LIST + 1, 3.0);
        add_list(&mut known, "dense", SHORT_LIST_OF_DENSE_SCRIPT + 1, 6.0);
        assert!(!known.is_short_list());
        add_list(&mut known, "first", SHORT_LIST, 3.0);
        add_list(&mut known, "second", SHORT_LIST, 3.0);
        assert!(known.is_short_list() && known.is_in_short_list("first1") && known.is_in_short_list("Second1"));
        assert!(known.is_copy("long1") && !known.is_in_short_list("long1"));
    }

    #[test]
    fn each_text_keeps_its_own_span_whatever_its_layout() {
        let mut known = hashed(Layout::Text, "abcdefghijklmnop", 7);
        add(&mut known, Layout::Lines, "春眠不觉晓处处", 3);
        assert!(ends_in_copy(&known, "-cdefghi") && ends_in_copy(&known, "-不觉晓") && !ends_in_copy(&known, "-cde"));
    }
}
