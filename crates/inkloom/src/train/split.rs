//! Encoding a corpus as a part to learn and a part to measure on.

use inkloom_kernels::Cpu;

use super::{Task, TrainOptions};
use crate::batch::{Dataset, Entry, Label, NO_LABEL, paragraph_break, passages};
use crate::corpus::{Corpus, Layout, ReadOptions};
use crate::model::{LabelCount, ModelKind};
use crate::tokens::{Vocabulary, item_hash};
use crate::{Error, Result, message};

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

impl Task<'_> {
    /// Encodes the text for a model with these tokens and labels.
    pub(super) fn split(
        &self,
        cpu: &Cpu,
        vocabulary: &Vocabulary,
        labels: &[LabelCount],
        kind: ModelKind,
    ) -> Result<Split> {
        let id = |name: &String| {
            let index = labels.iter().position(|label| label.name == *name);
            index
                .map(|index| index as Label + 1)
                .ok_or_else(|| Error::Input(message!("the label {name:?} is not in the training text")))
        };
        let ids = |corpus: &Corpus| corpus.labels().iter().map(id).collect::<Result<Vec<_>>>();
        let mut split = split(cpu, self.corpus, vocabulary, &ids(self.corpus)?, kind, self.options);
        if let Some(path) = &self.options.valid {
            let reading = ReadOptions { layout: Some(self.corpus.layout()), ..self.reading.clone() };
            let corpus = Corpus::read(std::slice::from_ref(path), &reading)?;
            let ids = ids(&corpus)?;
            split.valid = Dataset::for_scoring(cpu, &corpus, corpus.layout(), vocabulary, |label| {
                label.map_or(0, |index| ids[index as usize])
            });
            split.valid.spans = split
                .valid
                .spans
                .iter()
                .flat_map(|span| span.segments(self.options.window.unwrap_or(0), None))
                .collect();
        }
        Ok(split)
    }
}

/// The share to hold out. Its size grows with the root of the text's, as a steady measure needs no more.
fn held_out_share(characters: usize, by_heart: bool, options: &TrainOptions) -> f64 {
    let wanted = !by_heart && !options.is_classic() && options.valid.is_none();
    let size = (12.0 * (characters as f64).sqrt()).min(50_000.0);
    options.holdout.unwrap_or(if wanted { (size / characters as f64).min(0.1) } else { 0.0 })
}

/// `labels` gives the model's id of each of the corpus's labels.
fn split(
    cpu: &Cpu,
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

    let entries = corpus.items().map(|item| Entry {
        query: corpus.layout().has_queries().then_some(item.query),
        text: item.text,
        closed: true,
        label: item.label.map_or(NO_LABEL, |index| labels[index as usize]),
    });
    let mut held_out = Vec::new();
    let mut is_learnt = |&entry: &_, is_held_out: bool| {
        held_out.extend(is_held_out.then_some(entry));
        !is_held_out
    };
    let train = if corpus.layout() == Layout::Text {
        let paragraph_break = paragraph_break(corpus.items().map(|item| item.text));
        let passages = entries.flat_map(|document| {
            let closes =
                move |text: &str| text.as_bytes().as_ptr_range().end == document.text.as_bytes().as_ptr_range().end;
            passages(document.text, passage_bytes, paragraph_break).map(move |text| Entry {
                text,
                closed: closes(text),
                ..document
            })
        });
        // Evenly spaced, so that every part of the text is measured.
        let mut owed = 0.5;
        let learnt = passages.filter(|passage| {
            owed = owed % 1.0 + share;
            is_learnt(passage, owed >= 1.0)
        });
        Dataset::encode(cpu, vocabulary, learnt)
    } else {
        // By hash, so that copies of an item, or answers to one query, stay on one side.
        let place = |item: &Entry| item_hash(item.query.unwrap_or(item.text)) as f64 / u64::MAX as f64;
        Dataset::encode(cpu, vocabulary, entries.filter(|item| is_learnt(item, place(item) < share)))
    };
    let valid = Dataset::encode(cpu, vocabulary, held_out.into_iter());
    let (train, valid) = if train.spans.is_empty() { (valid, train) } else { (train, valid) };
    Split { train, valid, by_heart }
}
