//! How likely a model finds a text.

use serde::{Deserialize, Serialize};

use crate::batch::{Dataset, Span};
use crate::corpus::Corpus;
use crate::model::LabelCount;
use crate::{ComputeOptions, Error, Model, Result, limits, message};

const SPANS_AT_ONCE: usize = 1 << 16;

/// The options of [`Model::score`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
#[serde(default)]
pub struct ScoreOptions {
    /// Forget all before the last N tokens
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub context: Option<usize>,
    /// Read the text under this label, unless it has its own
    #[cfg_attr(feature = "clap", arg(long, value_name = "LABEL"))]
    pub label: Option<String>,
    /// Threads and precision.
    #[cfg_attr(feature = "clap", command(flatten))]
    #[serde(flatten)]
    pub compute: ComputeOptions,
}

/// How likely a text is.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Score {
    /// Nats per character. The end of an item counts as one.
    pub loss: f64,
    /// Those that were predicted.
    pub characters: usize,
    /// The same in tokens.
    pub tokens: usize,
    /// Per token.
    pub perplexity: f64,
    /// Characters that the model never saw. Each is charged as the unknown token.
    pub unknown: usize,
}

impl Score {
    fn new(nats: f64, characters: usize, tokens: usize, unknown: usize) -> Self {
        Self { loss: nats / characters as f64, characters, tokens, perplexity: (nats / tokens as f64).exp(), unknown }
    }

    fn and(self, other: Self) -> Self {
        let nats = self.loss * self.characters as f64 + other.loss * other.characters as f64;
        Self::new(nats, self.characters + other.characters, self.tokens + other.tokens, self.unknown + other.unknown)
    }
}

impl Model {
    /// Scores a corpus that was read in the model's layout.
    pub fn score(&self, corpus: &Corpus, options: &ScoreOptions) -> Result<Score> {
        let scores = self.score_each(corpus, options)?;
        scores.into_iter().reduce(Score::and).ok_or_else(|| Error::Input("there is no text to score".into()))
    }

    /// Scores every item by itself.
    pub fn score_each(&self, corpus: &Corpus, options: &ScoreOptions) -> Result<Vec<Score>> {
        limits::check(message!(context), options.context, 0..=limits::WINDOW)?;
        let (card, cpu) = (self.card(), options.compute.pooled()?);
        if corpus.layout().has_queries() != card.text.layout.has_queries() {
            return Err(Error::Usage(message!("this model reads ", (card.text.layout), ", not ", (corpus.layout()))));
        }
        if card.text.labels.is_empty() && !corpus.labels().is_empty() && !corpus.speakers().is_empty() {
            return Err(Error::Usage(message!("this model has no labels; name whose turns to score with ", speaker)));
        }
        let labels: Vec<_> = corpus.labels().iter().map(|name| card.label(Some(name))).collect::<Result<_>>()?;
        let given = card.label(options.label.as_deref())?;
        let data = Dataset::for_scoring(
            &cpu,
            corpus,
            card.text.layout,
            &card.tokenizer,
            &LabelCount::names(&card.text.labels),
            |own| own.map_or(given, |index| labels[index as usize]),
        );
        let (mut network, _) = card.network();

        // A text that brings its own start needs a token to predict from.
        let context = options.context.map(|tokens| tokens.max(usize::from(data.start.is_none())));
        let (architecture, format) = (card.architecture, card.architecture.weight_format(&cpu));
        let mut nats = vec![0.0; data.spans.len()];
        let mut parts = data.spans.iter().enumerate().flat_map(|(item, &span)| {
            span.segments(architecture.objective(), architecture.sizes().window, context).map(move |part| (item, part))
        });
        loop {
            let (items, spans): (Vec<usize>, Vec<Span>) = parts.by_ref().take(SPANS_AT_ONCE).unzip();
            if spans.is_empty() {
                break;
            }
            let losses = architecture.run(&cpu, |cpu| network.evaluate(self.pass(cpu, format), &data, &spans));
            items.into_iter().zip(losses).for_each(|(item, loss)| nats[item] += loss);
        }
        // A model that dropped rare characters has learnt to expect the unknown token, which leaves open which one it is.
        let surcharge = if card.unknown_count() > 0 { f64::from(char::MAX as u32).ln() } else { 0.0 };
        let score = |(&span, nats): (&Span, f64)| {
            let is_unknown = |&token: &_| Some(token) == card.tokenizer.unknown();
            let nats = nats + surcharge * data.predicted(span).filter(is_unknown).count() as f64;
            let unknown = data.all_of(span).filter(is_unknown).count();
            Score::new(nats, data.characters(span, &card.tokenizer), span.predicted().len(), unknown)
        };
        Ok(data.spans.iter().zip(nats).map(score).collect())
    }
}
