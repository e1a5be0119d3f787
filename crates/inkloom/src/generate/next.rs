//! The distribution of the next token.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::decoder::Decoder;
use super::options::{check_temperatures, one_or_many};
use super::prompt::Encoder;
use super::sampler::{Sampler, Sampling, top_tokens};
use crate::model::Sequence;
use crate::tokens::{Token, Turn};
use crate::{ComputeOptions, Model, Result, limits, message};

const TEMPERATURES: [f64; 4] = [0.1, 0.4, 0.8, 1.5];
const TOP: usize = 10;

/// The options of [`Model::next`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
#[serde(default)]
pub struct NextOptions {
    /// The temperatures to compare [default: 0.1,0.4,0.8,1.5]
    #[cfg_attr(feature = "clap", arg(long, value_name = "T[,T...]", value_delimiter = ','))]
    #[serde(deserialize_with = "one_or_many")]
    pub temperature: Vec<f64>,
    /// How many tokens to show [default: 10]
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub top: Option<usize>,
    /// Read the prompt under this label
    #[cfg_attr(feature = "clap", arg(long, value_name = "LABEL"))]
    pub label: Option<String>,
    /// Threads and precision.
    #[cfg_attr(feature = "clap", command(flatten))]
    #[serde(flatten)]
    pub compute: ComputeOptions,
}

/// A token that may come next.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct NextToken {
    /// `None` for the end.
    pub token: Option<String>,
    /// Only for a token that is not whole characters, whose text shows such bytes as `\xe6`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes: Option<Vec<u8>>,
    /// At the temperature of its distribution.
    pub probability: f64,
}

impl NextToken {
    /// The token with its spaces and control characters made visible.
    pub fn label(&self) -> String {
        let visible = |character: char| match character {
            ' ' => "␣".to_owned(),
            '"' | '\'' | '\\' => character.to_string(),
            _ => character.escape_debug().to_string(),
        };
        self.token.as_ref().map_or("(end)".to_owned(), |token| token.chars().map(visible).collect())
    }
}

/// The likeliest next tokens at one temperature.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Distribution {
    /// What the logits were divided by.
    pub temperature: f64,
    /// Likeliest first: the same tokens at every temperature.
    pub next: Vec<NextToken>,
}

/// [`Model::next`] in steps, each of which takes about as long whatever the length of the prompt. Dropping it cancels it.
pub struct Predictor {
    decoder: Decoder,
    sequence: Sequence,
    sampler: Sampler,
    /// The end of the prompt, which the next token is to complete.
    healed: String,
    temperatures: Vec<f64>,
    top: usize,
    /// Known once the prompt is read.
    result: Option<Vec<Distribution>>,
}

impl Predictor {
    /// Checks the options and tokenizes the prompt, and computes nothing yet.
    pub fn new(model: &Model, prompt: &str, options: &NextOptions) -> Result<Self> {
        Self::after(model, &[], prompt, options)
    }

    /// The same for a query and the start of its answer that follow `earlier` turns.
    pub fn after(model: &Model, earlier: &[Turn], prompt: &str, options: &NextOptions) -> Result<Self> {
        check_temperatures(&options.temperature)?;
        limits::check(message!(top), options.top, 1..=u32::MAX as usize)?;
        let card = model.card();
        let mut encoder = Encoder::new(card);
        let label = card.label(options.label.as_deref())?;
        let (mut tokens, prompt) = encoder.opening_of(earlier, prompt, label)?;
        // Half a word, or the space before one, would be read as the start of a rare word that is being spelled out.
        let (before, mut healed) = encoder.prompt(prompt)?;
        if healed != " " && card.tokenizer.pieces().any(|(_, bytes)| bytes == healed.as_bytes()) {
            healed.clear();
        }
        tokens.extend(if healed.is_empty() { encoder.tokens(prompt)? } else { before });
        let mut decoder = Decoder::alone(model, &options.compute)?;
        Ok(Self {
            sequence: decoder.start(label, &tokens),
            sampler: Sampler::new(decoder.isa()),
            decoder,
            healed,
            temperatures: if options.temperature.is_empty() {
                TEMPERATURES.into()
            } else {
                options.temperature.clone()
            },
            top: options.top.unwrap_or(TOP),
            result: None,
        })
    }

    /// Reads on a little, and gives the result once the prompt is at its end.
    pub fn step(&mut self) -> Option<Vec<Distribution>> {
        let mut budget = self.decoder.prefill_budget();
        if self.result.is_none() && self.decoder.prefill(&mut self.sequence, &mut budget) {
            self.result = Some(self.predict());
        }
        self.result.clone()
    }

    fn predict(&mut self) -> Vec<Distribution> {
        let model = self.decoder.model().clone();
        let tokenizer = &model.card().tokenizer;
        let mut predictions = self.decoder.step(&mut [&mut self.sequence]);
        let logits = predictions.take_next().logits;
        tokenizer.restrict(logits, &self.healed, Default::default());
        let likeliest = top_tokens(logits, self.top);
        let at = |&temperature: &f64| {
            self.sampler.weigh(logits, &Sampling::at(temperature));
            let entry = |&token: &Token| NextToken {
                token: (token != tokenizer.end()).then(|| tokenizer.spelling(token).into()),
                bytes: Some(tokenizer.bytes(token)).filter(|bytes| str::from_utf8(bytes).is_err()).map(Into::into),
                probability: self.sampler.probability(token),
            };
            Distribution { temperature, next: likeliest.iter().map(entry).collect() }
        };
        self.temperatures.iter().map(at).collect()
    }
}

impl fmt::Debug for Predictor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Predictor").field("is_done", &self.result.is_some()).finish_non_exhaustive()
    }
}

impl Model {
    /// The likeliest tokens after `prompt`. For a model of pairs, a tab in it ends the query. After half a
    /// word, they are the words that complete it.
    pub fn next(&self, prompt: &str, options: &NextOptions) -> Result<Vec<Distribution>> {
        let mut predictor = Predictor::new(self, prompt, options)?;
        loop {
            if let Some(distributions) = predictor.step() {
                return Ok(distributions);
            }
        }
    }
}
