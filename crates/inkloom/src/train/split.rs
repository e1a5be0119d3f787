//! Encoding a corpus as a part to learn and a part to measure on.

use inkloom_kernels::Cpu;

use super::task::Task;
use crate::batch::{Dataset, Entry, Label, NO_LABEL, Objective, REMEMBERED_TURNS, paragraph_break, passages};
use crate::corpus::{Corpus, Layout, ReadOptions};
use crate::model::{LabelCount, ModelKind};
use crate::tokens::{Tokenizer, item_hash};
use crate::{Error, Result, message};

/// Below these sizes the point is to learn the text itself, and nothing is held out unless asked.
const FEWEST_ITEMS: usize = 20;
const FEWEST_PAIRS: usize = 5000;
/// A pretrained model can answer new queries after far fewer.
const FEWEST_PAIRS_PRETRAINED: usize = 100;
const FEWEST_CHARACTERS: usize = 5000;
/// A list below both sizes is short: too few of its items could be held out to tell when to stop.
pub(super) const SHORT_LIST_ITEMS: usize = 100;
const SHORT_LIST_CHARACTERS: usize = 1000;
const FEWEST_HELD_OUT_ITEMS: usize = 3;
/// In characters. A pretrained model takes a hundred times as long over each.
const MOST_HELD_OUT: f64 = 50_000.0;
const MOST_HELD_OUT_PRETRAINED: f64 = 8000.0;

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

impl Split {
    /// Encodes the task's text for a model with these tokens and labels.
    pub fn new(task: &Task, cpu: &Cpu, tokenizer: &Tokenizer, labels: &[LabelCount], kind: ModelKind) -> Result<Self> {
        let names = LabelCount::names(labels);
        let mut split = split(cpu, task, tokenizer, &names, &label_ids(task.corpus, labels)?, kind);
        if let Some(path) = &task.options.valid {
            let reading = ReadOptions { layout: Some(task.corpus.layout()), ..task.reading.clone() };
            let corpus = Corpus::read(std::slice::from_ref(path), &reading)?;
            let ids = label_ids(&corpus, labels)?;
            let id_of = |label: Option<u32>| label.map_or(NO_LABEL, |index| ids[index as usize]);
            let mut valid = Dataset::for_scoring(cpu, &corpus, corpus.layout(), tokenizer, &names, id_of);
            let window = task.options.window.unwrap_or(0);
            valid.spans = valid.spans.iter().flat_map(|span| span.segments(kind.objective(), window, None)).collect();
            split.valid = valid;
        }
        if !split.valid.spans.is_empty() {
            split.regime = Regime::Usual;
        }
        Ok(split)
    }
}

/// The model's id of each of the corpus's labels.
fn label_ids(corpus: &Corpus, labels: &[LabelCount]) -> Result<Vec<Label>> {
    let id = |name: &String| match labels.iter().position(|label| label.name == *name) {
        Some(index) => Ok(index as Label + 1),
        None => Err(Error::Input(message!("the label {name:?} is not in the training text"))),
    };
    corpus.labels().iter().map(id).collect()
}

fn regime(task: &Task, kind: ModelKind, is_pretrained: bool, characters: usize) -> Regime {
    let Task { corpus, options, .. } = *task;
    let has_parent = task.parent.is_some() || options.from_model.is_some() || is_pretrained;
    let may_choose_size = options.hidden.is_none() && !has_parent && kind.objective() == Objective::Stream;
    let fewest_pairs = if is_pretrained { FEWEST_PAIRS_PRETRAINED } else { FEWEST_PAIRS };
    match corpus.layout() {
        Layout::Text if characters < FEWEST_CHARACTERS => Regime::ByHeart,
        Layout::Pairs | Layout::Chat if corpus.len() < fewest_pairs => Regime::ByHeart,
        Layout::Lines if corpus.len() >= SHORT_LIST_ITEMS => Regime::Usual,
        Layout::Lines if item_places(corpus).len() < FEWEST_ITEMS => Regime::ByHeart,
        Layout::Lines if characters < SHORT_LIST_CHARACTERS && may_choose_size => Regime::ShortList,
        _ => Regime::Usual,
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
fn held_out_share(task: &Task, characters: usize, regime: Regime, is_pretrained: bool) -> f64 {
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
    let size =
        (12.0 * (characters as f64).sqrt()).min(if is_pretrained { MOST_HELD_OUT_PRETRAINED } else { MOST_HELD_OUT });
    (size / characters as f64).min(0.1)
}

/// `labels` gives the model's id of each of the corpus's labels.
fn split(cpu: &Cpu, task: &Task, tokenizer: &Tokenizer, names: &[&str], labels: &[Label], kind: ModelKind) -> Split {
    let Task { corpus, options, .. } = *task;
    let bytes: usize = corpus.items().map(|item| item.text.len()).sum();
    let characters: usize = corpus.items().map(|item| item.text.chars().count()).sum();
    let is_pretrained = tokenizer.is_byte_level();
    let regime = regime(task, kind, is_pretrained, characters);
    // A pretrained model's time goes on all that it reads, queries too.
    let query_bytes: usize = if is_pretrained { corpus.items().map(|item| item.query.len()).sum() } else { 0 };
    let share = held_out_share(task, characters + query_bytes, regime, is_pretrained);
    // A window model meets partly filled windows only where a passage starts, so its passages are short.
    let longest = if kind.objective().rereads() { 512 } else { 2048 };
    // A pretrained model needs no practice at beginning, and has use for all the context that it gets.
    let passages = if is_pretrained { 32 } else { 256 };
    let passage_bytes = match options.is_classic() && share == 0.0 {
        true => usize::MAX,
        false => (characters / passages).clamp(256, longest) * bytes / characters,
    };

    let entries = corpus.items().enumerate().map(|(index, item)| Entry {
        item: Some((corpus, index)),
        query: corpus.layout().has_queries().then_some(item.query),
        text: item.text,
        closed: true,
        label: item.label.map_or(NO_LABEL, |index| labels[index as usize]),
    });
    let stride = if is_pretrained { stride(task, bytes + query_bytes) } else { 1 };
    // The held-out entries are set aside as the others stream past, so that no list of all is ever made.
    let mut held_out = Vec::new();
    let mut learn_unless = |is_held_out: bool, entry| {
        if is_held_out {
            held_out.push(entry);
            return None;
        }
        Some(entry)
    };
    let train = if corpus.layout() == Layout::Text {
        let paragraph_break = paragraph_break(corpus.items().map(|item| item.text));
        let passages = entries.flat_map(|document| passages_of(document, passage_bytes, paragraph_break));
        // Evenly spaced, so that every part of the text is measured.
        let mut owed = 0.5;
        let learnt = passages.filter_map(|passage| {
            owed = owed % 1.0 + share;
            learn_unless(owed >= 1.0, passage)
        });
        Dataset::encode(cpu, tokenizer, names, learnt.step_by(stride))
    } else {
        let learnt = entries.filter_map(|item| learn_unless(place(item.query.unwrap_or(item.text)) < share, item));
        Dataset::encode(cpu, tokenizer, names, learnt.step_by(stride))
    };
    let valid = Dataset::encode(cpu, tokenizer, names, held_out.into_iter());
    let (train, valid) = if train.spans.is_empty() { (valid, train) } else { (train, valid) };
    Split { train, valid, regime }
}

/// Of a text far longer than a pretrained model will read, only every so-manyth part is worth encoding.
fn stride(task: &Task, bytes: usize) -> usize {
    /// Several times what any machine reads of it.
    const BYTES_PER_SECOND: f64 = 100_000.0;
    let options = task.options;
    if options.epochs.is_some() || options.steps.is_some() {
        return 1;
    }
    let readings = if task.corpus.layout() == Layout::Chat { REMEMBERED_TURNS } else { 1 };
    ((bytes * readings) as f64 / (options.time.unwrap_or(0.0).max(120.0) * BYTES_PER_SECOND)).ceil() as usize
}

/// Only the last passage closes the document.
fn passages_of<'a>(
    document: Entry<'a>,
    bytes: usize,
    paragraph_break: &'static str,
) -> impl Iterator<Item = Entry<'a>> {
    let end_of = |text: &str| text.as_bytes().as_ptr_range().end;
    passages(document.text, bytes, paragraph_break).map(move |text| Entry {
        text,
        closed: end_of(text) == end_of(document.text),
        ..document
    })
}
