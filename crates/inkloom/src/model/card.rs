//! All that a model knows besides its weights.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Architecture, Network};
use crate::batch::{Label, NO_LABEL};
use crate::corpus::{Layout, normalize};
use crate::layers::Tensors;
use crate::tokens::{END, Vocabulary};
use crate::{Error, Result, limits, message};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LabelCount {
    pub name: String,
    /// The training items that have it.
    pub items: u64,
}

/// A point of the loss curve, in nats per character.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct CurvePoint {
    pub step: u64,
    /// Predicted in training so far.
    pub tokens: u64,
    /// The mean since the point before.
    pub train_loss: f64,
    pub valid_loss: Option<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Card {
    pub architecture: Architecture,
    pub layout: Layout,
    pub vocabulary: Vocabulary,
    /// How often each token was a target.
    pub counts: Vec<u64>,
    pub labels: Vec<LabelCount>,
    /// The characters in the longest item.
    pub longest_item: usize,
    /// What separates paragraphs of prose.
    pub paragraph_break: String,
    /// The flags that repeat the run, after the base names of its inputs.
    pub command: String,
    pub history: Vec<CurvePoint>,
    /// False for a model saved when its run was interrupted.
    pub finished: bool,
    /// Whether int8 weights were measured to cost under 0.005 nats.
    pub int8: bool,
}

impl Card {
    pub(crate) fn network(&self) -> (Network, Tensors) {
        Network::new(&self.architecture, self.vocabulary.size(), self.labels.len())
    }

    /// The share of the training text that each character of the vocabulary makes up, and the share of ends.
    pub(crate) fn character_shares(&self) -> (BTreeMap<char, f64>, f64) {
        let mut shares = BTreeMap::new();
        for (spelling, &count) in self.vocabulary.spellings().iter().zip(&self.counts) {
            spelling.chars().for_each(|character| *shares.entry(character).or_insert(0.5) += count as f64);
        }
        let ends = self.counts[usize::from(END)] as f64 + 0.5;
        let total = shares.values().sum::<f64>() + ends;
        shares.values_mut().for_each(|share| *share /= total);
        (shares, ends / total)
    }

    /// In the training text.
    pub(crate) fn characters_per_token(&self) -> f64 {
        let characters = |(token, &count): (_, &u64)| self.vocabulary.characters_in(token) as f64 * count as f64;
        (0..).zip(&self.counts).map(characters).sum::<f64>()
            / self.counts.iter().map(|&count| count as f64).sum::<f64>()
    }

    /// Whether the parts agree with each other and with the limits.
    pub(crate) fn is_sound(&self) -> bool {
        self.architecture.check().is_ok()
            && self.counts.len() == self.vocabulary.size()
            && self.labels.len() <= limits::LABELS
            && (self.labels.is_empty() || self.labels.iter().any(|label| label.items > 0))
            && ["\n", "\n\n"].contains(&self.paragraph_break.as_str())
    }

    /// The id of a label, whatever its case. An error lists the nearest ones.
    pub(crate) fn label(&self, name: Option<&str>) -> Result<Label> {
        let Some(name) = name.map(|name| normalize(name.trim())) else { return Ok(NO_LABEL) };
        let mut names: Vec<&str> = self.labels.iter().map(|label| label.name.as_str()).collect();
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
