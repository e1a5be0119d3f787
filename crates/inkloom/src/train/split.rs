//! Encoding a corpus as a part to learn and a part to measure on.

use inkloom_kernels::Cpu;

use super::Task;
use crate::batch::{Dataset, Entry, Label, NO_LABEL, paragraph_break, passages};
use crate::corpus::{Corpus, Layout, ReadOptions};
use crate::model::{LabelCount, ModelKind};
use crate::tokens::{Vocabulary, item_hash};
use crate::{Error, Result, message};

/// Below these sizes the point is to learn the text itself, and nothing is held out unless asked.
const FEWEST_ITEMS: usize = 20;
const FEWEST_PAIRS: usize = 5000;
const FEWEST_CHARACTERS: usize = 5000;
/// A list below both sizes is short: too few of its items could be held out to tell when to stop.
pub(super) const SHORT_LIST_ITEMS: usize = 100;
const SHORT_LIST_CHARACTERS: usize = 1000;
const FEWEST_HELD_OUT_ITEMS: usize = 3;

/// What keeps a run from only reciting its text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Regime {
    /// Nothing: the text is so small that reciting it is the point.
    ByHeart,
    /// A network that is too small to hold the list.
    ShortList,
    /// Regularization, and keeping the weights that do best on held-out text.
    Usual,
}

pub(super) struct Split {
    pub train: Dataset,
    pub valid: Dataset,
    pub regime: Regime,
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
        let mut split = split(cpu, self, vocabulary, &ids(self.corpus)?, kind);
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
        if !split.valid.spans.is_empty() {
            split.regime = Regime::Usual;
        }
        Ok(split)
    }

    fn regime(&self, kind: ModelKind, characters: usize) -> Regime {
        let Self { corpus, options, .. } = *self;
        let has_parent = self.parent.is_some() || options.from_model.is_some();
        let may_choose_size = options.hidden.is_none() && !has_parent && !kind.is_windowed();
        match corpus.layout() {
            Layout::Text if characters < FEWEST_CHARACTERS => Regime::ByHeart,
            Layout::Pairs | Layout::Chat if corpus.len() < FEWEST_PAIRS => Regime::ByHeart,
            Layout::Lines if corpus.len() >= SHORT_LIST_ITEMS => Regime::Usual,
            Layout::Lines if item_places(corpus).len() < FEWEST_ITEMS => Regime::ByHeart,
            Layout::Lines if characters < SHORT_LIST_CHARACTERS && may_choose_size => Regime::ShortList,
            _ => Regime::Usual,
        }
    }
}

/// Where an item falls between 0 and 1. Those below the held-out share are held out, so that copies of an item, or
/// answers to one query, stay on one side.
fn place(text: &str) -> f64 {
    item_hash(text) as f64 / u64::MAX as f64
}

/// Of the distinct items, rising.
fn item_places(corpus: &Corpus) -> Vec<f64> {
    let mut places: Vec<f64> = corpus.items().map(|item| place(item.text)).collect();
    places.sort_by(f64::total_cmp);
    places.dedup();
    places
}

/// The share to hold out. Its size grows with the root of the text's, as a steady measure needs no more.
fn held_out_share(task: &Task, characters: usize, regime: Regime) -> f64 {
    let Task { corpus, options, .. } = *task;
    if let Some(share) = options.holdout {
        return share;
    }
    if regime != Regime::Usual || options.is_classic() || options.valid.is_some() {
        return 0.0;
    }
    if corpus.layout() == Layout::Lines && corpus.len() < SHORT_LIST_ITEMS {
        // Among so few, chance alone might hold out none.
        let places = item_places(corpus);
        return places[(places.len() / 10).max(FEWEST_HELD_OUT_ITEMS)];
    }
    let size = (12.0 * (characters as f64).sqrt()).min(50_000.0);
    (size / characters as f64).min(0.1)
}

/// `labels` gives the model's id of each of the corpus's labels.
fn split(cpu: &Cpu, task: &Task, vocabulary: &Vocabulary, labels: &[Label], kind: ModelKind) -> Split {
    let Task { corpus, options, .. } = *task;
    let count = |(bytes, characters), text: &str| (bytes + text.len(), characters + text.chars().count());
    let (bytes, characters) = corpus.items().map(|item| item.text).fold((0, 0), count);
    let regime = task.regime(kind, characters);
    let share = held_out_share(task, characters, regime);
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
        let is_held_out = |item: &Entry| place(item.query.unwrap_or(item.text)) < share;
        Dataset::encode(cpu, vocabulary, entries.filter(|item| is_learnt(item, is_held_out(item))))
    };
    let valid = Dataset::encode(cpu, vocabulary, held_out.into_iter());
    let (train, valid) = if train.spans.is_empty() { (valid, train) } else { (train, valid) };
    Split { train, valid, regime }
}
