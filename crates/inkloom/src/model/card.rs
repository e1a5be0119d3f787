//! All that a model knows besides its weights.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::architecture::Architecture;
use super::network::Network;
use super::transformer::Tuning;
use crate::batch::{Label, NO_LABEL};
use crate::corpus::{Layout, normalize};
use crate::layers::Tensors;
use crate::tokens::Tokenizer;
use crate::{Error, Result, limits, message};

/// A label, and how common it is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LabelCount {
    /// As the training text spelled it.
    pub name: String,
    /// The training items that have it.
    pub items: u64,
}

impl LabelCount {
    pub(crate) fn names(labels: &[Self]) -> Vec<&str> {
        labels.iter().map(|label| label.name.as_str()).collect()
    }
}

/// A point of the loss curve, in nats per character.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct CurvePoint {
    /// Updates so far.
    pub step: u64,
    /// Predicted in training so far.
    pub tokens: u64,
    /// The mean since the point before.
    pub train_loss: f64,
    /// On the held-out text, if there is any.
    pub valid_loss: Option<f64>,
}

/// What generation needs to know about the training text.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TextProfile {
    /// How it was divided into items.
    pub layout: Layout,
    /// How often each token was a target.
    pub counts: Vec<u64>,
    /// In the order of their ids, which count from 1.
    pub labels: Vec<LabelCount>,
    /// The characters in the longest item.
    pub longest_item: usize,
    /// What separates paragraphs of prose.
    pub paragraph_break: String,
}

/// How a model was trained.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TrainingLog {
    /// The flags that repeat the run, after the base names of its inputs.
    pub command: String,
    /// The loss curve.
    pub history: Vec<CurvePoint>,
    /// False for a model saved when its run was interrupted.
    pub finished: bool,
    /// Whether int8 weights were measured to cost under 0.005 nats.
    pub int8: bool,
}

/// The pretrained model that a model is, or was fine-tuned from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BaseModel {
    /// `hf:OWNER/NAME`, or the last part of its folder's path.
    pub name: String,
    /// As its model card names it, such as `apache-2.0`.
    pub license: Option<String>,
}

/// All that a model knows besides its weights.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Card {
    /// The network.
    pub architecture: Architecture,
    /// Its tokens.
    #[serde(rename = "vocabulary")]
    pub tokenizer: Tokenizer,
    /// What it learnt from.
    #[serde(flatten)]
    pub text: TextProfile,
    /// How it learnt.
    #[serde(flatten)]
    pub log: TrainingLog,
    /// `None` for a model that learnt from scratch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<BaseModel>,
}

impl Card {
    /// Whether it is a pretrained model as it came.
    pub(crate) fn is_import(&self) -> bool {
        self.architecture.transformer().is_some_and(|config| config.tuning == Tuning::Frozen)
    }

    pub(crate) fn network(&self) -> (Network, Tensors) {
        // A pretrained model reads its label as text.
        let labels = if self.tokenizer.is_byte_level() { 0 } else { self.text.labels.len() };
        Network::new(&self.architecture, self.tokenizer.size(), labels, self.tokenizer.implied_start())
    }

    /// The name and the shape of each tensor that a base must have.
    pub(crate) fn base_shapes(&self) -> Vec<(String, Vec<usize>)> {
        let (_, tensors) = self.network();
        tensors.frozen().iter().map(|tensor| (tensor.name.clone(), tensor.shape())).collect()
    }

    /// The share of the training text that each character of the vocabulary makes up, and the share of ends.
    pub(crate) fn character_shares(&self) -> (BTreeMap<char, f64>, f64) {
        let mut shares = rustc_hash::FxHashMap::default();
        for ((_, bytes), &count) in self.tokenizer.pieces().zip(&self.text.counts) {
            for character in bytes.utf8_chunks().flat_map(|chunk| chunk.valid().chars()) {
                *shares.entry(character).or_insert(0.5) += count as f64;
            }
        }
        let mut shares = BTreeMap::from_iter(shares);
        let ends = self.text.counts[self.tokenizer.end() as usize] as f64 + 0.5;
        let total = shares.values().sum::<f64>() + ends;
        shares.values_mut().for_each(|share| *share /= total);
        (shares, ends / total)
    }

    /// The characters of the training text, in lower case.
    pub(crate) fn learnt_characters(&self) -> Vec<char> {
        let used = self.tokenizer.pieces().zip(&self.text.counts).filter(|&(_, &count)| count > 0);
        let text: String = used.map(|((_, bytes), _)| String::from_utf8_lossy(bytes).to_lowercase()).collect();
        Vec::from_iter(std::collections::BTreeSet::from_iter(text.chars()))
    }

    /// The characters of the training text that were left without a token.
    pub(crate) fn unknown_count(&self) -> u64 {
        self.tokenizer.unknown().map_or(0, |unknown| self.text.counts[unknown as usize])
    }

    /// In the training text.
    pub(crate) fn characters_per_token(&self) -> f64 {
        let characters = |(token, &count): (_, &u64)| self.tokenizer.characters_in(token) as f64 * count as f64;
        (0..).zip(&self.text.counts).map(characters).sum::<f64>()
            / self.text.counts.iter().map(|&count| count as f64).sum::<f64>()
    }

    /// Whether the parts agree with each other and with the limits.
    pub(crate) fn is_sound(&self) -> bool {
        self.architecture.check().is_ok()
            && self.text.counts.len() == self.tokenizer.size()
            && self.text.labels.len() <= limits::LABELS
            && (self.text.labels.is_empty() || self.text.labels.iter().any(|label| label.items > 0))
            && ["\n", "\n\n"].contains(&self.text.paragraph_break.as_str())
    }

    /// The id of a label, whatever its case. An error lists the nearest ones.
    pub(crate) fn label(&self, name: Option<&str>) -> Result<Label> {
        let Some(name) = name.map(|name| normalize(name.trim())) else { return Ok(NO_LABEL) };
        let mut names = LabelCount::names(&self.text.labels);
        if names.is_empty() {
            return Err(Error::Usage(message!("this model has no labels; train one with ", label_column)));
        }
        let lowercase = name.to_lowercase();
        let exact = names.iter().position(|known| *known == name);
        if let Some(index) = exact.or_else(|| names.iter().position(|known| known.to_lowercase() == lowercase)) {
            return Ok(index as Label + 1);
        }
        let start: String = lowercase.chars().take(64).collect();
        names.sort_by_cached_key(|known| (-1e6 * strsim::jaro_winkler(&start, &known.to_lowercase())) as i64);
        let nearest = names[..names.len().min(5)].join(", ");
        Err(Error::Usage(message!(
            "no label {name:?} among the model's ",
            (names.len()),
            "; the nearest are {nearest}"
        )))
    }
}
