//! From a corpus and options to all that a run starts with.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use inkloom_kernels::Cpu;
use xxhash_rust::xxh3::Xxh3;

use super::auto::{self, Job};
use super::init::{inherit_weights, initial_weights};
use super::settings::{base_name, flags};
use super::split::{Regime, Split};
use super::{Settings, Team, TrainOptions};
use crate::batch::{paragraph_break, passages};
use crate::corpus::{Corpus, Layout, ReadOptions};
use crate::groups::histogram;
use crate::model::{Card, FingerprintStore, Fingerprints, LabelCount, Model, ModelKind};
use crate::tokens::{Cutoff, TokenKind, Vocabulary};
use crate::{Error, Message, Result, limits, message};

/// Long documents are cut to about this size, so that threads can share the counting.
const PIECE_BYTES: usize = 1 << 15;
/// Of all the labels together, which keeps a model's header far below what can be loaded.
const MOST_LABEL_BYTES: usize = 4_000_000;

/// The text of a run, and what the user asked for.
#[derive(Clone, Copy)]
pub struct Task<'a> {
    pub corpus: &'a Corpus,
    /// How the corpus was read, which is also how `--valid` is.
    pub reading: &'a ReadOptions,
    pub options: &'a TrainOptions,
    /// The model to fine-tune, for callers that hold one; otherwise it is loaded from `options.from_model`.
    pub parent: Option<&'a Model>,
    /// When `--time` began to count.
    pub started: Instant,
    pub team: Team,
}

impl<'a> Task<'a> {
    /// For one process, with the clock starting now.
    pub fn new(corpus: &'a Corpus, reading: &'a ReadOptions, options: &'a TrainOptions) -> Self {
        Self { corpus, reading, options, parent: None, started: Instant::now(), team: Team::default() }
    }

    /// The files that the run reads.
    pub(crate) fn inputs(&self) -> impl Iterator<Item = &'a PathBuf> {
        self.corpus.files().iter().chain(&self.options.valid).chain(&self.options.from_model)
    }

    /// Stands for the text, so that a run is never resumed on another.
    pub(super) fn text_hash(&self) -> String {
        let mut hasher = Xxh3::new();
        hasher.update(format!("{} {:?}", self.corpus.layout(), self.corpus.labels()).as_bytes());
        for item in self.corpus.items() {
            let sizes = [item.query.len() as u64, item.text.len() as u64, item.label.unwrap_or(0).into()];
            [bytemuck::bytes_of(&sizes), item.query.as_bytes(), item.text.as_bytes()]
                .iter()
                .for_each(|bytes| hasher.update(bytes));
        }
        format!("{:016x}", hasher.digest())
    }

    /// The flags that decide the result, for comparing two commands.
    pub(super) fn asked(&self) -> String {
        flags(&TrainOptions { compute: Default::default(), ..self.options.clone() }).join(" ")
    }

    /// Checks the options, and starts the threads.
    pub(super) fn begin(&self) -> Result<Cpu> {
        self.options.check()?;
        let cpu = self.options.compute.pooled()?;
        let precision = format!("{:?}", self.options.compute.precision);
        self.team.agree_on("their flags", (self.asked() + &precision).as_bytes())?;
        self.team.agree_on("their instruction sets; set INKLOOM_ISA to the narrowest", cpu.isa().name().as_bytes())?;
        Ok(cpu)
    }

    /// The untrained model, the settings, the data, the tokens added to a parent's, and a warning about the parent.
    pub(super) fn prepare(&self, cpu: &Cpu) -> Result<(Model, Settings, Split, Option<usize>, Option<Message>)> {
        let Self { corpus, options, .. } = *self;
        let loaded = options.from_model.as_ref().filter(|_| self.parent.is_none()).map(Model::load).transpose()?;
        let parent = self.parent.or(loaded.as_ref());
        let kind = parent.map_or(options.model.unwrap_or_default(), |parent| parent.card().architecture.kind);

        let vocabulary = self.vocabulary(cpu, parent, kind)?;
        let labels = self.labels(parent)?;
        let split = self.split(cpu, &vocabulary, &labels, kind)?;
        let (train, spans) = (&split.train, split.train.spans.iter());
        let mut counts =
            histogram(cpu, spans, |span| span.len as usize, |&&span| train.predicted(span).map(usize::from));
        counts.resize(vocabulary.size(), 0);

        let job = Job {
            tokens: if kind.is_windowed() { split.train.targets() } else { split.train.size() },
            spans: split.train.spans.len(),
            vocabulary: vocabulary.size(),
            regime: split.regime,
            parent: parent.map(|parent| parent.card().architecture),
            processes: self.team.size(),
        };
        let settings = auto::choose(options, &job, || self.team.pace(auto::product_speed(cpu)))?;
        let is_prose = corpus.layout() == Layout::Text;
        let card = Card {
            architecture: settings.architecture,
            layout: corpus.layout(),
            command: self.command(&settings, vocabulary.kind(), split.regime),
            vocabulary,
            counts,
            labels,
            longest_item: corpus.items().filter(|_| !is_prose).map(|item| item.text.chars().count()).max().unwrap_or(0),
            paragraph_break: paragraph_break(corpus.items().map(|item| item.text)).into(),
            history: Vec::new(),
            finished: false,
            int8: false,
        };

        let (_, tensors) = card.network();
        settings.check_size(&tensors)?;
        let mut values = cpu.run(|| initial_weights(cpu, &tensors, &settings, &card.counts));
        if let Some(parent) = parent {
            inherit_weights(&tensors, &mut values, parent);
        }
        let fingerprints = self.fingerprint_store(cpu, parent, &card);
        let added = parent.map(|parent| card.vocabulary.size() - parent.card().vocabulary.size());
        let warning = parent.filter(|_| options.fingerprints != Some(false)).and_then(unknown_parent_text);
        Ok((Model::new(card, values, fingerprints), settings, split, added, warning))
    }

    fn vocabulary(&self, cpu: &Cpu, parent: Option<&Model>, kind: ModelKind) -> Result<Vocabulary> {
        let options = self.options;
        let usual = if kind == ModelKind::Bigru { TokenKind::Word } else { TokenKind::Char };
        let mut vocabulary = parent.map_or_else(
            || Vocabulary::new(options.tokens.unwrap_or(usual)),
            |parent| parent.card().vocabulary.clone(),
        );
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
        let texts = self.corpus.items().flat_map(|item| [item.query, item.text]);
        vocabulary.grow(cpu, texts.flat_map(|text| passages(text, PIECE_BYTES, "\n")), cutoff)?;
        Ok(vocabulary)
    }

    /// A parent's labels keep their ids, but only those of this corpus are drawn unasked.
    fn labels(&self, parent: Option<&Model>) -> Result<Vec<LabelCount>> {
        let (names, most) = (self.corpus.labels(), limits::LABELS);
        let inherited = parent.filter(|_| !names.is_empty()).into_iter().flat_map(|parent| &parent.card().labels);
        let mut labels: Vec<_> = inherited.map(|label| LabelCount { items: 0, ..label.clone() }).collect();
        let mut counts = vec![0; names.len()];
        self.corpus.items().filter_map(|item| item.label).for_each(|index| counts[index as usize] += 1);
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

    /// None if the parent was made without any, since `novel` could never vouch for its text.
    fn fingerprint_store(&self, cpu: &Cpu, parent: Option<&Model>, card: &Card) -> FingerprintStore {
        let inherited = parent.map(|parent| &parent.fingerprints);
        if self.options.fingerprints == Some(false) || matches!(inherited, Some(FingerprintStore::None)) {
            return FingerprintStore::None;
        }
        let inherited = inherited.and_then(FingerprintStore::get).map(|known| Fingerprints::clone(known));
        self.placed(self.fingerprints(cpu, inherited.unwrap_or_default(), card))
    }

    /// `known`, with the corpus added.
    pub(super) fn fingerprints(&self, cpu: &Cpu, mut known: Fingerprints, card: &Card) -> Arc<Fingerprints> {
        let entropy: f64 = card.character_shares().0.values().map(|share| -share * share.ln()).sum();
        known.add(cpu, self.corpus, entropy);
        Arc::new(known)
    }

    pub(super) fn placed(&self, known: Arc<Fingerprints>) -> FingerprintStore {
        match self.options.fingerprints {
            Some(true) => FingerprintStore::Inside(known),
            Some(false) => FingerprintStore::None,
            None => FingerprintStore::Beside(known),
        }
    }

    fn command(&self, settings: &Settings, tokens: TokenKind, regime: Regime) -> String {
        let files = self.corpus.files();
        let mut words = vec!["inkloom".to_owned(), "train".to_owned()];
        words.extend(files.iter().take(8).map(|file| base_name(file)));
        words.extend((files.len() > 8).then(|| "...".to_owned()).or(files.is_empty().then(|| "-".to_owned())));
        words.extend(flags(&ReadOptions { layout: Some(self.corpus.layout()), ..self.reading.clone() }));
        // A list is only treated as short while its network is left to choose.
        let holdout = self.options.holdout.or((regime == Regime::ShortList).then_some(0.0));
        words.extend(flags(&TrainOptions { tokens: Some(tokens), holdout, ..settings.applied_to(self.options) }));
        shell_words::join(words)
    }
}

/// Says what follows if the parent's fingerprints cannot be had.
fn unknown_parent_text(parent: &Model) -> Option<Message> {
    match &parent.fingerprints {
        FingerprintStore::Inside(_) | FingerprintStore::Beside(_) => None,
        FingerprintStore::None => Some(message!("the parent has no fingerprints, so ", novel, " will not work")),
        FingerprintStore::Missing(cause) => {
            Some(message!(novel, " will know this text but not the parent's, since ", [cause.clone()]))
        }
    }
}
