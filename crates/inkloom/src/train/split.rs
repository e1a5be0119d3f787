//! Encoding a corpus as a part to learn and a part to measure on.

use super::TrainOptions;
use crate::batch::{Dataset, Label, NO_LABEL, paragraph_break, passages};
use crate::corpus::{Corpus, Layout};
use crate::model::{ModelKind, item_hash};
use crate::tokens::Vocabulary;

/// Below these sizes the point is to learn the text itself, and nothing is held out unless asked.
const FEWEST_ITEMS: usize = 100;
const FEWEST_PAIRS: usize = 5000;
const FEWEST_CHARACTERS: usize = 5000;

pub(super) struct Split {
    pub train: Dataset,
    pub valid: Dataset,
    /// Whether the text is so small that the point is to learn it by heart.
    pub by_heart: bool,
}

/// The share to hold out. Its size grows with the root of the text's, as a steady measure needs no more.
fn held_out_share(characters: usize, by_heart: bool, options: &TrainOptions) -> f64 {
    let wanted = !by_heart && !options.is_classic() && options.valid.is_none();
    let size = (12.0 * (characters as f64).sqrt()).min(50_000.0);
    options.holdout.unwrap_or(if wanted { (size / characters as f64).min(0.1) } else { 0.0 })
}

/// `labels` gives the model's id of each of the corpus's labels.
pub(super) fn split(
    corpus: &Corpus,
    vocabulary: &Vocabulary,
    labels: &[Label],
    kind: ModelKind,
    options: &TrainOptions,
) -> Split {
    let count = |(bytes, characters), text: &str| (bytes + text.len(), characters + text.chars().count());
    let (bytes, characters) = corpus.items().map(|item| item.text).fold((0, 0), count);
    let by_heart = match corpus.layout() {
        Layout::Text => characters < FEWEST_CHARACTERS,
        Layout::Lines => corpus.len() < FEWEST_ITEMS,
        Layout::Pairs | Layout::Chat => corpus.len() < FEWEST_PAIRS,
    };
    let share = held_out_share(characters, by_heart, options);
    // A window model meets partly filled windows only where a passage starts, so its passages are short.
    let longest = if kind.is_windowed() { 512 } else { 2048 };
    let passage_bytes = match options.is_classic() && share == 0.0 {
        true => usize::MAX,
        false => (characters / 256).clamp(256, longest) * bytes / characters,
    };

    let mut split = Split { train: Dataset::default(), valid: Dataset::default(), by_heart };
    split.train.tokens.reserve(characters + 2 * corpus.len());
    let paragraph_break = paragraph_break(corpus.items().map(|item| item.text));
    let mut owed = 0.5;
    for item in corpus.items() {
        let label = item.label.map_or(NO_LABEL, |index| labels[index as usize]);
        let mut push = |held_out: bool, query, text, closed| {
            let part = if held_out { &mut split.valid } else { &mut split.train };
            part.push(vocabulary, query, text, closed, label);
        };
        if corpus.layout() == Layout::Text {
            let mut passages = passages(item.text, passage_bytes, paragraph_break).peekable();
            while let Some(passage) = passages.next() {
                // Evenly spaced, so that every part of the text is measured.
                owed = owed % 1.0 + share;
                push(owed >= 1.0, None, passage, passages.peek().is_none());
            }
        } else {
            // By hash, so that copies of an item, or answers to one query, stay on one side.
            let query = corpus.layout().has_queries().then_some(item.query);
            push((item_hash(query.unwrap_or(item.text)) as f64) < share * u64::MAX as f64, query, item.text, true);
        }
    }
    if split.train.spans.is_empty() {
        std::mem::swap(&mut split.train, &mut split.valid);
    }
    split
}
