//! What a user can ask of training. Whatever is left unset is chosen in `auto`.

use std::path::PathBuf;

use serde::{Deserialize, Deserializer, Serialize};

use crate::limits::{self, check, parse_count};
use crate::model::ModelKind;
use crate::tokens::TokenKind;
use crate::{ComputeOptions, Error, Result, message};

/// How gradients become updates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum OptimizerKind {
    /// Muon on the hidden matrices, AdamW on the rest
    Muon,
    /// Adam with decoupled weight decay
    Adamw,
    /// RMSprop, as in Keras
    Rmsprop,
}

/// How the learning rate changes over a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Schedule {
    /// A short warm-up, then a straight line down to zero
    Decay,
    /// The same rate throughout
    Constant,
}

/// A fixed set of choices to start from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Recipe {
    /// As the Keras tutorials train: RMSprop at a constant rate, batch 1024, nothing held out
    Classic,
}

/// What fine-tuning trains of a transformer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Tune {
    /// A low-rank adapter beside each projection
    Lora,
    /// Every weight: slower, and five times the memory
    Full,
}

/// How to train. The fields are the flags of `inkloom train`, and whatever is left unset is chosen to suit the text.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
#[serde(default)]
pub struct TrainOptions {
    /// What the model reads and writes [default: char; word for bigru]
    #[cfg_attr(feature = "clap", arg(long, value_enum, help_heading = "Tokens"))]
    pub tokens: Option<TokenKind>,
    /// Give no id to a token that occurs fewer times
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", help_heading = "Tokens"))]
    pub min_count: Option<usize>,
    /// Give an id to the N commonest tokens only
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", help_heading = "Tokens"))]
    pub max_vocab: Option<usize>,

    /// The network [default: lstm]
    #[cfg_attr(feature = "clap", arg(long, value_enum, help_heading = "Model"))]
    pub model: Option<ModelKind>,
    /// Recurrent layers, or the blocks of a transformer
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", help_heading = "Model"))]
    pub layers: Option<usize>,
    /// Units in a recurrent layer, or the width of a transformer
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", help_heading = "Model"))]
    pub hidden: Option<usize>,
    /// Attention heads of a transformer
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", help_heading = "Model"))]
    pub heads: Option<usize>,
    /// Width of the embedding
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", help_heading = "Model"))]
    pub embed: Option<usize>,
    /// Use the embedding as the output layer too
    #[cfg_attr(
        feature = "clap",
        arg(long, value_name = "true|false", hide_possible_values = true, help_heading = "Model")
    )]
    pub tie: Option<bool>,
    /// Tokens seen; for lstm and gru, the steps that gradients flow through
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", value_parser = parse_count, help_heading = "Model"))]
    pub window: Option<usize>,

    /// How long the whole command takes, such as 90s, 5m or 2h
    #[cfg_attr(feature = "clap", arg(long, value_parser = parse_seconds, help_heading = "Duration (whichever comes first)"))]
    #[serde(deserialize_with = "seconds_or_text")]
    pub time: Option<f64>,
    /// Passes over the text
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", help_heading = "Duration (whichever comes first)"))]
    pub epochs: Option<f64>,
    /// Updates of the weights
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", value_parser = parse_count, help_heading = "Duration (whichever comes first)"))]
    pub steps: Option<usize>,

    /// Start from a fixed set of choices; other flags override it
    #[cfg_attr(feature = "clap", arg(long, value_enum, help_heading = "Learning"))]
    pub recipe: Option<Recipe>,
    /// Rows in a batch
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", value_parser = parse_count, help_heading = "Learning"))]
    pub batch: Option<usize>,
    /// The highest learning rate
    #[cfg_attr(feature = "clap", arg(long, value_name = "RATE", help_heading = "Learning"))]
    pub lr: Option<f64>,
    /// How gradients become updates [default: muon]
    #[cfg_attr(feature = "clap", arg(long, value_enum, help_heading = "Learning"))]
    pub optimizer: Option<OptimizerKind>,
    /// How the rate changes [default: decay]
    #[cfg_attr(feature = "clap", arg(long, value_enum, help_heading = "Learning"))]
    pub schedule: Option<Schedule>,
    /// The share of each layer's outputs that training zeroes
    #[cfg_attr(feature = "clap", arg(long, value_name = "SHARE", help_heading = "Learning"))]
    pub dropout: Option<f64>,
    /// Weights shrink by this times the rate at each step
    #[cfg_attr(feature = "clap", arg(long, value_name = "AMOUNT", help_heading = "Learning"))]
    pub weight_decay: Option<f64>,
    /// Decides the first weights, the order of the data and dropout [default: 0]
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", help_heading = "Learning"))]
    pub seed: Option<u64>,

    /// The share of the text kept aside to measure the model on; 0 for none
    #[cfg_attr(feature = "clap", arg(long, value_name = "FRACTION", help_heading = "Checking"))]
    pub holdout: Option<f64>,
    /// Measure the model on this text instead
    #[cfg_attr(feature = "clap", arg(long, value_name = "FILE", help_heading = "Checking"))]
    pub valid: Option<PathBuf>,

    /// Download a small pretrained model that suits the text and the time, and fine-tune it: sentences then make sense
    #[cfg_attr(feature = "clap", arg(long, help_heading = "Fine-tuning"))]
    pub pretrained: bool,
    /// Fine-tune this model: a file, a Hugging Face folder, or hf:OWNER/NAME
    #[cfg_attr(feature = "clap", arg(long = "from", value_name = "MODEL", help_heading = "Fine-tuning"))]
    pub from_model: Option<PathBuf>,
    /// What is trained of a transformer [default: lora for a pretrained one]
    #[cfg_attr(feature = "clap", arg(long, value_enum, help_heading = "Fine-tuning"))]
    pub tune: Option<Tune>,
    /// The rank of each adapter [default: 16]
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", help_heading = "Fine-tuning"))]
    pub rank: Option<usize>,

    /// Hashes of the text, for `generate --novel`: true puts them in the model, whose readers can then recover
    /// text; false keeps none [default: in MODEL.fingerprints, which only you can read]
    #[cfg_attr(
        feature = "clap",
        arg(long, value_name = "true|false", hide_possible_values = true, help_heading = "Sharing")
    )]
    pub fingerprints: Option<bool>,

    /// The threads and the precision.
    #[cfg_attr(feature = "clap", command(flatten))]
    #[serde(flatten)]
    pub compute: ComputeOptions,
}

fn parse_seconds(text: &str) -> Result<f64, String> {
    let seconds = text.parse().ok().or_else(|| Some(humantime::parse_duration(text).ok()?.as_secs_f64()));
    seconds.ok_or_else(|| "expected a time such as 90s, 5m or 2h".into())
}

fn seconds_or_text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
    match serde_json::Value::deserialize(deserializer)? {
        serde_json::Value::Null => Ok(None),
        serde_json::Value::String(text) => parse_seconds(&text).map(Some),
        other => parse_seconds(&other.to_string()).map(Some),
    }
    .map_err(serde::de::Error::custom)
}

impl TrainOptions {
    pub(super) fn is_classic(&self) -> bool {
        self.recipe == Some(Recipe::Classic)
    }

    /// Refuses senseless values, without reading anything.
    pub fn check(&self) -> Result<()> {
        check(message!(min_count), self.min_count, 1..=1_000_000_000)?;
        check(message!(max_vocab), self.max_vocab, 1..=limits::VOCABULARY)?;
        check(
            message!(layers),
            self.layers,
            1..=if self.model == Some(ModelKind::Transformer) { limits::BLOCKS } else { limits::LAYERS },
        )?;
        check(message!(heads), self.heads, 1..=limits::HEADS)?;
        check(message!(rank), self.rank, 1..=limits::RANK)?;
        check(message!(hidden), self.hidden, 1..=limits::WIDTH)?;
        check(message!(embed), self.embed, 1..=limits::WIDTH)?;
        check(message!(window), self.window, 1..=limits::WINDOW)?;
        check(message!(time, ", in seconds,"), self.time, 0.001..=limits::SECONDS)?;
        check(message!(epochs), self.epochs, 1e-6..=1e9)?;
        check(message!(steps), self.steps, 1..=10_000_000_000)?;
        check(message!(batch), self.batch, 1..=limits::BATCH)?;
        check(message!(dropout), self.dropout, 0.0..=0.95)?;
        check(message!(weight_decay), self.weight_decay, 0.0..=100.0)?;
        check(message!(holdout), self.holdout, 0.0..=0.9)?;
        if self.holdout.is_some_and(|share| share > 0.0) && self.valid.is_some() {
            return Err(Error::Usage(message!(valid, " takes the place of ", holdout, "; give only one")));
        }
        if self.lr.is_some_and(|rate| !(rate > 0.0 && rate.is_finite())) {
            return Err(Error::Usage(message!(lr, " must be a positive number, such as 0.003")));
        }
        if self.pretrained && self.from_model.is_some() {
            return Err(Error::Usage(message!(
                pretrained,
                " picks the model that ",
                from_model,
                " names; give only one"
            )));
        }
        if self.tune == Some(Tune::Full) && self.rank.is_some() {
            return Err(Error::Usage(message!(rank, " belongs to ", tune, " lora")));
        }
        if self.is_classic() && self.from_model.is_none() && !self.model.is_some_and(ModelKind::is_classic) {
            return Err(Error::Usage(message!(recipe, " classic needs ", model, " window-lstm, bigru or gru-conv")));
        }
        self.compute.serial().map(drop)
    }
}
