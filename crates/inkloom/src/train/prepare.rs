//! From a corpus and options to all that a run starts with.

use std::sync::Arc;

use inkloom_kernels::{Buffer, Cpu};

use super::auto::{self, Job};
use super::command::command_line;
use super::init::{inherit_weights, initial_weights};
use super::options::TrainOptions;
use super::provenance::Provenance;
use super::settings::Settings;
use super::split::{Regime, Split};
use super::task::Task;
use crate::batch::{Dataset, paragraph_break, passages};
use crate::corpus::{Corpus, Layout};
use crate::groups::histogram;
use crate::layers::{Base, StoredTensor};
use crate::model::{Architecture, Card, LabelCount, Model, ModelKind, TextProfile, TrainingLog, Tuning, Weight};
use crate::tokens::{Cutoff, Token, TokenKind, Tokenizer, Vocabulary};
use crate::{Error, Result, limits, message};

/// Long documents are cut to about this size, so that threads can share the counting.
const PIECE_BYTES: usize = 1 << 15;
/// Of all the labels together, which keeps a model's header far below what can be loaded.
const MOST_LABEL_BYTES: usize = 4_000_000;

/// What a trainer is made of, whether it is new or resumed.
pub(super) struct Start {
    pub card: Card,
    pub base: Option<Arc<Base>>,
    pub parameters: Buffer,
    pub settings: Settings,
    pub split: Split,
    pub provenance: Provenance,
}

pub(super) fn prepare(task: &Task, cpu: &Cpu) -> Result<Start> {
    let Task { corpus, options, group, .. } = *task;
    let parent = task.load_parent()?;
    let parent = parent.as_ref();
    let kind = parent.map_or(options.model.unwrap_or_default(), |parent| parent.card().architecture.kind());

    let pretrained = parent.map(Model::card).filter(|card| card.tokenizer.is_byte_level());
    let tokenizer = match pretrained {
        Some(card) => pretrained_tokenizer(options, card)?,
        None => vocabulary(task, cpu, parent, kind)?.into(),
    };
    let labels = labels(corpus, parent)?;
    let split = Split::new(task, cpu, &tokenizer, &labels, kind)?;
    let job = Job {
        tokens: if kind.objective().rereads() { split.train.targets() } else { split.train.size() },
        spans: split.train.spans.len(),
        longest_span: split.train.spans.iter().map(|span| span.len as usize).max().unwrap_or(0),
        layout: corpus.layout(),
        vocabulary: tokenizer.size(),
        regime: split.regime,
        parent: parent.map(|parent| parent.card().architecture),
        processes: group.size(),
    };
    let settings = auto::choose(options, &job, || group.combined_speed(auto::product_speed(cpu)))?;

    // A list is only treated as short while its network is left to choose.
    let holdout = options.holdout.or((split.regime == Regime::ShortList).then_some(0.0));
    let explicit = TrainOptions {
        tokens: tokenizer.vocabulary().map(Vocabulary::kind),
        pretrained: false,
        from_model: task.parent_name(),
        holdout,
        ..settings.applied_to(options)
    };
    let text = TextProfile {
        layout: corpus.layout(),
        counts: pretrained.iter().fold(target_counts(cpu, &split.train, &tokenizer), |own, card| with_prior(own, card)),
        labels,
        longest_item: longest_item(corpus),
        paragraph_break: paragraph_break(corpus.items().map(|item| item.text)).into(),
    };
    let log = TrainingLog { command: command_line(corpus, task.reading, &explicit), ..Default::default() };
    let base = parent.and_then(|parent| parent.card().base.clone());
    let card = Card { architecture: settings.architecture, tokenizer, text, log, base };

    let (_, tensors) = card.network();
    settings.check_size(&tensors)?;
    #[cfg(feature = "pretrained")]
    if let Some(config) = card.architecture.transformer().filter(|_| pretrained.is_some()) {
        let is_narrow = card.architecture.weight_format(cpu) == inkloom_kernels::Format::BlockInt8;
        let rows = config.window * settings.batch.min(card.architecture.objective().pass_rows(config.window));
        crate::memory::check_to_tune(config, &tensors, rows, is_narrow)
            .map_err(|fault| Error::Usage(message!("the model cannot be fine-tuned: {fault}")))?;
    }
    let mut parameters = cpu.run(|| initial_weights(cpu, &tensors, &settings, &card.text.counts));
    if let Some(parent) = parent {
        let tuning = |card: &Card| card.architecture.transformer().map(|config| config.tuning);
        match card.architecture.has_base() {
            true if tuning(parent.card()) == tuning(&card) => parameters.clone_from(parent.values()),
            true => {}
            false => inherit_weights(&tensors, &mut parameters, &card.tokenizer, parent),
        }
    }
    let provenance = Provenance::new(task, cpu, &card, parent)?;
    Ok(Start { base: base_of(parent, &card.architecture), card, parameters, settings, split, provenance })
}

fn pretrained_tokenizer(options: &TrainOptions, card: &Card) -> Result<Tokenizer> {
    if options.tokens.is_some() || options.min_count.is_some() || options.max_vocab.is_some() {
        let flags = message!(tokens, ", ", min_count, " and ", max_vocab);
        return Err(Error::Usage(message!("a pretrained model keeps its tokens; leave out ", [flags])));
    }
    Ok(card.tokenizer.clone())
}

/// Mixes in a tenth of the counts of the `base`, since a pretrained model also writes the tokens that its text lacks.
///
/// Tokens of several characters keep the base's proportions: anyone can read the counts, and they would spell out the text's words.
fn with_prior(counts: Vec<u64>, base: &Card) -> Vec<u64> {
    const TOTAL: f64 = 1e9;
    let prior = &base.text.counts;
    let is_word = |token: usize| base.tokenizer.characters_in(token as Token) > 1;
    let sum = |counts: &[u64], only_words: bool| {
        let counted = counts.iter().enumerate().filter(|&(token, _)| !only_words || is_word(token));
        counted.map(|(_, &count)| count as f64).sum::<f64>().max(1.0)
    };
    let [own_unit, prior_unit] = [&counts, prior].map(|counts| TOTAL / sum(counts, false));
    let word_unit = sum(&counts, true) / sum(prior, true);
    let mixed = |(token, (&own, &prior)): (usize, (&u64, &u64))| {
        let own = if is_word(token) { word_unit * prior as f64 } else { own as f64 };
        (0.9 * own_unit * own + 0.1 * prior_unit * prior as f64).ceil() as u64
    };
    counts.iter().zip(prior).enumerate().map(mixed).collect()
}

/// The weights that stay frozen: the parent's own base if its adapters are trained further, and otherwise all it has.
pub(super) fn base_of(parent: Option<&Model>, architecture: &Architecture) -> Option<Arc<Base>> {
    let parent = parent.filter(|_| architecture.has_base())?;
    let tuning = |architecture: &Architecture| architecture.transformer().map(|config| config.tuning);
    if [Some(Tuning::Frozen), tuning(architecture)].contains(&tuning(&parent.card().architecture)) {
        return parent.base().cloned();
    }
    let stored = |weight: Weight| (weight.name.to_owned(), StoredTensor::of_f32(&weight.values, weight.shape));
    Some(Arc::new(parent.weights().map(stored).collect()))
}

/// How often each token is predicted.
fn target_counts(cpu: &Cpu, data: &Dataset, tokenizer: &Tokenizer) -> Vec<u64> {
    let spans = data.spans.iter();
    let mut counts =
        histogram(cpu, spans, |span| span.len as usize, |&&span| data.predicted(span).map(|token| token as usize));
    counts.resize(tokenizer.size(), 0);
    counts
}

/// In characters. Prose has no items.
fn longest_item(corpus: &Corpus) -> usize {
    match corpus.layout() {
        Layout::Text => 0,
        _ => corpus.items().map(|item| item.text.chars().count()).max().unwrap_or(0),
    }
}

fn vocabulary(task: &Task, cpu: &Cpu, parent: Option<&Model>, kind: ModelKind) -> Result<Vocabulary> {
    let options = task.options;
    let usual = if kind == ModelKind::Bigru { TokenKind::Word } else { TokenKind::Char };
    let mut vocabulary = match parent.and_then(|parent| parent.card().tokenizer.vocabulary()) {
        Some(inherited) if options.is_classic() => inherited.clone(),
        Some(inherited) => inherited.without_secrets(),
        None => Vocabulary::new(options.tokens.unwrap_or(usual)),
    };
    if options.tokens.is_some_and(|tokens| tokens != vocabulary.kind()) {
        return Err(Error::Usage(message!(from_model, " keeps the model's kind of tokens; leave out ", tokens)));
    }
    let trimmed = vocabulary.kind() == TokenKind::Word && !options.is_classic();
    let cutoff = Cutoff {
        min_count: options.min_count.unwrap_or(if trimmed { auto::FEWEST_USES_OF_A_WORD } else { 1 }),
        max_vocab: options
            .max_vocab
            .or(trimmed.then(|| (vocabulary.size() + auto::MOST_WORDS).min(limits::VOCABULARY))),
        spell_digits: trimmed,
    };
    let texts = task.corpus.items().flat_map(|item| [item.query, item.text]);
    vocabulary.grow(cpu, texts.flat_map(|text| passages(text, PIECE_BYTES, "\n")), cutoff)?;
    Ok(vocabulary)
}

/// A parent's labels keep their ids, but only those of this corpus are drawn unasked.
fn labels(corpus: &Corpus, parent: Option<&Model>) -> Result<Vec<LabelCount>> {
    let (names, most) = (corpus.labels(), limits::LABELS);
    let inherited = parent.filter(|_| !names.is_empty()).into_iter().flat_map(|parent| &parent.card().text.labels);
    let mut labels: Vec<_> = inherited.map(|label| LabelCount { items: 0, ..label.clone() }).collect();
    let mut counts = vec![0; names.len()];
    for index in corpus.items().filter_map(|item| item.label) {
        counts[index as usize] += 1;
    }
    for (name, items) in names.iter().zip(counts) {
        match labels.iter_mut().find(|label| label.name == *name) {
            Some(label) => label.items = items,
            None => labels.push(LabelCount { name: name.clone(), items }),
        }
        if labels.len() > most {
            let count = names.len();
            return Err(Error::Input(message!(
                "the label column has {count} values, past the limit of {most}; choose another"
            )));
        }
    }
    if labels.iter().map(|label| label.name.len()).sum::<usize>() > MOST_LABEL_BYTES {
        let most = MOST_LABEL_BYTES / 1_000_000;
        return Err(Error::Input(message!("the labels are past the limit of {most} MB; choose another column")));
    }
    Ok(labels)
}
