//! A call for samples, checked and compiled once for all of them.

use std::sync::Arc;

use rand::RngExt;
use rustc_hash::FxHashSet;

use super::GenerateOptions;
use super::options::DEFAULT_TEMPERATURE;
use super::prompt::Reader;
use super::sampling::Sampling;
use super::shape::{Ending, Shape};
use crate::batch::{FOLLOWING, Label, NO_LABEL};
use crate::corpus::{Corpus, Layout, ReadOptions, normalize};
use crate::model::{Fingerprints, ModelKind};
use crate::random::{Purpose, stream};
use crate::tokens::{Token, item_hash};
use crate::{Error, Model, Result, message};

const PROSE_LENGTH: usize = 500;
/// The cap for prose that ends by itself.
const PASSAGE_LENGTH: usize = 1000;

pub struct Request {
    pub(super) model: Model,
    /// As typed.
    pub(super) prompt: String,
    pub(super) prompt_tokens: Vec<Token>,
    /// The end of the prompt that is not among its tokens, because the first token written is to complete it.
    pub(super) fragment: String,
    pub(super) following: Vec<Token>,
    label: Label,
    pub(super) count: usize,
    pub(super) temperatures: Vec<f64>,
    pub(super) sampling: Sampling,
    pub(super) seed: u64,
    /// The most characters after the prompt.
    pub(super) length: usize,
    pub(super) min_length: usize,
    pub(super) ending: Ending,
    /// With whether each is the end of a paragraph rather than the user's own.
    pub(super) stops: Vec<(String, bool)>,
    pub(super) shape: Option<Shape>,
    /// The candidates that are weighed against each other for one sample.
    pub(super) candidates: usize,
    pub(super) no_repeat: Option<usize>,
    pub(super) rhyme: bool,
    pub(super) copied_spans: Option<Arc<Fingerprints>>,
    pub(super) copied_items: Option<Arc<Fingerprints>>,
    pub(super) excluded_items: FxHashSet<u64>,
    /// Whether no two samples may be the same.
    pub(super) distinct: bool,
    unknown: Vec<char>,
}

impl Request {
    /// Samples that begin with `prompt`.
    pub fn new(model: &Model, prompt: &str, options: &GenerateOptions) -> Result<Self> {
        Self::with_query(model, "", prompt, options)
    }

    /// Answers to `query`.
    pub fn reply(model: &Model, query: &str, options: &GenerateOptions) -> Result<Self> {
        Self::reply_from(model, query, "", options)
    }

    /// Answers to `query` that begin with `prompt`.
    pub fn reply_from(model: &Model, query: &str, prompt: &str, options: &GenerateOptions) -> Result<Self> {
        if !model.card().layout.has_queries() {
            let layout = model.card().layout;
            return Err(Error::Usage(message!(
                "this model learnt {layout}, so it cannot reply; use `generate`, or train one with ",
                layout,
                " pairs or ",
                layout,
                " chat"
            )));
        }
        Self::with_query(model, query, prompt, options)
    }

    fn with_query(model: &Model, query: &str, prompt: &str, options: &GenerateOptions) -> Result<Self> {
        options.check()?;
        let card = model.card();
        let is_prose = card.layout == Layout::Text;
        if options.paragraph && !is_prose {
            return Err(Error::Usage(message!(
                paragraph,
                " is for models of prose; this one writes whole items anyway"
            )));
        }
        if options.after.is_some() && card.architecture.kind != ModelKind::GruConv {
            return Err(Error::Usage(message!(
                after,
                " needs a model trained with ",
                model,
                " gru-conv; try ",
                ends_with,
                " or `fill`"
            )));
        }
        let known = options.novel.then(|| model.required_fingerprints().cloned()).transpose()?;

        let mut reader = Reader::new(card);
        let mut prompt_tokens = reader.opening(query)?;
        let (tokens, mut fragment) = reader.prompt(prompt)?;
        prompt_tokens.extend(tokens);
        let mut following = reader.tokens(options.after.as_deref().unwrap_or(""))?;
        following.truncate(FOLLOWING);

        let mut stops: Vec<_> = options.stop.iter().map(|stop| (normalize(stop).into_owned(), false)).collect();
        stops.extend(options.paragraph.then(|| (card.paragraph_break.clone(), true)));
        let ends_by_shape = options.pattern.is_some() || options.ends_with.is_some();
        let mut ending = match is_prose {
            false => Ending::Token,
            true if !stops.is_empty() => Ending::Stop,
            true if ends_by_shape => Ending::Anywhere,
            true if options.length.is_none() && !options.needs_automaton() => Ending::Token,
            true => Ending::Length,
        };
        let usual_length = match is_prose {
            true if stops.is_empty() => PROSE_LENGTH,
            true => PASSAGE_LENGTH,
            false => card.longest_item.clamp(32, 50_000) * 2,
        };
        let shape_for = |ending| Shape::new(card, prompt, options, &stops, ending, usual_length);
        let shape = match options.needs_automaton().then(|| shape_for(ending)) {
            // No stop text can follow, but the shape itself says where the sample ends.
            Some(Err(Error::Unsatisfiable(_))) if ending == Ending::Stop && ends_by_shape => {
                ending = Ending::Anywhere;
                Some(shape_for(ending)?)
            }
            shape => shape.transpose()?,
        };
        if shape.as_ref().is_some_and(|shape| !shape.can_complete(&card.vocabulary, &fragment)) {
            card.vocabulary.encode(&std::mem::take(&mut fragment), &mut prompt_tokens);
        }

        let count = options.n.unwrap_or(1);
        let temperatures =
            if options.temperature.is_empty() { vec![DEFAULT_TEMPERATURE] } else { options.temperature.clone() };
        let excluded_items = excluded_items(options)?;
        if options.novel {
            // A short length alone leaves few texts too.
            let is_short = shape.is_none() && options.length.is_some_and(|length| length < 8);
            let by_length = is_short.then(|| shape_for(ending));
            if let Some(shape) = shape.as_ref().or(by_length.transpose()?.as_ref()) {
                check_enough_are_novel(model, prompt, shape, &excluded_items, count * temperatures.len())?;
            }
        }
        // Text that must come at some place is rare by chance, so more candidates try their luck.
        let demanding =
            !options.contains.is_empty() || options.ends_with.is_some() || options.acrostic.is_some() || options.rhyme;
        Ok(Self {
            model: model.clone(),
            prompt: prompt.to_owned(),
            prompt_tokens,
            fragment,
            following,
            label: card.label(options.label.as_deref())?,
            count,
            temperatures,
            sampling: Sampling { temperature: 0.0, top_k: options.top_k, top_p: options.top_p, min_p: options.min_p },
            seed: options.seed.unwrap_or_else(|| rand::random::<u32>().into()),
            length: shape.as_ref().map_or(options.length.unwrap_or(usual_length), Shape::length),
            min_length: options.min_length.unwrap_or(0),
            ending,
            stops,
            candidates: if shape.is_none() {
                1
            } else if demanding {
                64
            } else {
                32
            },
            shape,
            no_repeat: options.no_repeat,
            rhyme: options.rhyme,
            copied_spans: known.clone().filter(|known| known.has_spans(card.layout)),
            copied_items: known,
            excluded_items,
            distinct: options.novel,
            unknown: reader.unknown,
        })
    }

    /// The seed that repeats these samples.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// The samples asked for, at all temperatures together.
    pub fn total(&self) -> usize {
        self.count * self.temperatures.len()
    }

    /// The most characters that a sample can have after the prompt.
    pub fn length(&self) -> usize {
        self.length
    }

    /// The tokens that the model reads before it writes.
    pub fn tokens_read(&self) -> usize {
        self.prompt_tokens.len()
    }

    /// The characters of the prompt that the model never saw, and so does not read.
    pub fn unknown(&self) -> &[char] {
        &self.unknown
    }

    pub(super) fn filters_history(&self) -> bool {
        self.no_repeat.is_some() || self.rhyme || self.copied_spans.is_some()
    }

    /// Whether text is final as soon as it is written.
    pub(super) fn streams(&self) -> bool {
        self.shape.is_none() && !self.filters_history() && !self.distinct && self.excluded_items.is_empty()
    }

    /// The given label, or one drawn by its frequency; at temperature 0, the commonest.
    pub(super) fn label_for(&self, serial: u64, greedy: bool) -> Label {
        let labels = &self.model.card().labels;
        if self.label != NO_LABEL || labels.is_empty() {
            return self.label;
        }
        let index = if greedy {
            (0..labels.len()).max_by_key(|&index| labels[index].items)
        } else {
            let total: u128 = labels.iter().map(|label| u128::from(label.items)).sum();
            let mut ticket = stream(self.seed, Purpose::Label, serial).random_range(0..total);
            labels.iter().position(|label| ticket.checked_sub(label.items.into()).map(|rest| ticket = rest).is_none())
        };
        index.map_or(NO_LABEL, |index| index as Label + 1)
    }
}

/// Refuses at once what the search would take long to give up on.
fn check_enough_are_novel(
    model: &Model,
    prompt: &str,
    shape: &Shape,
    excluded: &FxHashSet<u64>,
    asked: usize,
) -> Result<()> {
    let known = model.required_fingerprints()?;
    let novel = shape.all_texts(&model.card().vocabulary).map(|texts| {
        let whole = texts.iter().map(|text| normalize(&(prompt.to_owned() + text)).into_owned());
        let hashes = whole.filter(|text| !known.is_copy(text)).map(|text| item_hash(&text));
        hashes.filter(|hash| !excluded.contains(hash)).collect::<FxHashSet<_>>().len()
    });
    match novel.or_else(|| shape.count_below(asked)).filter(|&possible| possible < asked) {
        Some(possible) => Err(Error::Unsatisfiable(message!(
            "only {possible} different texts meet the constraints and are not in the training text, and ",
            novel,
            " needs {asked}"
        ))),
        None => Ok(()),
    }
}

fn excluded_items(options: &GenerateOptions) -> Result<FxHashSet<u64>> {
    let Some(path) = &options.exclude_file else { return Ok(FxHashSet::default()) };
    if std::fs::metadata(path).is_ok_and(|file| file.is_file() && file.len() == 0) {
        return Ok(FxHashSet::default());
    }
    let list =
        Corpus::read(std::slice::from_ref(path), &ReadOptions { layout: Some(Layout::Lines), ..Default::default() })?;
    // The list may be earlier output, which shows a line break inside an item as `\n`.
    Ok(list.items().flat_map(|item| [item_hash(item.text), item_hash(&item.text.replace("\\n", "\n"))]).collect())
}
