//! The one definition of a transformer, and the few ways in which the families differ.

use serde::{Deserialize, Serialize};

use crate::model::sizes::Sizes;
use crate::{Error, Result, limits, message};

/// Whose checkpoints a transformer came from, and can be written as.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Family {
    /// Layer norms, learnt positions, a GELU, and biases throughout.
    Gpt2,
    /// RMS norms, rotary positions and a gated SiLU.
    Llama,
    /// As Llama, with a bias on queries, keys and values.
    Qwen2,
    /// As Llama, with a norm on queries and keys.
    Qwen3,
    /// For training from scratch: RMS norms, also on queries and keys, rotary positions and a GELU.
    Inkloom,
}

impl Family {
    pub(crate) fn has_layer_norms(self) -> bool {
        self == Self::Gpt2
    }

    pub(crate) fn is_gated(self) -> bool {
        matches!(self, Self::Llama | Self::Qwen2 | Self::Qwen3)
    }

    pub(crate) fn norms_queries_and_keys(self) -> bool {
        matches!(self, Self::Qwen3 | Self::Inkloom)
    }
}

/// Llama 3's stretching of the slow rotations, by which it reads longer texts than it first learnt on.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RopeScaling {
    /// What the slowest frequencies are divided by.
    pub factor: f64,
    /// Rotations that turn fewer times than this within the original context are stretched in full.
    pub low_freq_factor: f64,
    /// Those that turn more often than this are left alone.
    pub high_freq_factor: f64,
    /// The original context.
    pub original_max_position_embeddings: usize,
}

/// Rotary position embeddings.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rope {
    /// The base of the frequencies.
    pub theta: f64,
    /// `None` for the plain frequencies.
    pub scaling: Option<RopeScaling>,
}

impl Rope {
    /// The angle by which each pair of a head's values turns from one position to the next.
    pub(crate) fn frequencies(self, head_size: usize) -> Vec<f32> {
        let frequency = |pair: usize| {
            let plain = self.theta.powf(-2.0 * pair as f64 / head_size as f64);
            let Some(scaling) = self.scaling else { return plain as f32 };
            let turns = scaling.original_max_position_embeddings as f64 * plain / std::f64::consts::TAU;
            let kept = (turns - scaling.low_freq_factor) / (scaling.high_freq_factor - scaling.low_freq_factor);
            let kept = kept.clamp(0.0, 1.0);
            (plain * (kept + (1.0 - kept) / scaling.factor)) as f32
        };
        (0..head_size / 2).map(frequency).collect()
    }
}

/// Which of the linear layers add a bias.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Biases {
    /// That of queries, keys and values.
    pub qkv: bool,
    /// That after attention.
    pub output: bool,
    /// Those of the MLP.
    pub mlp: bool,
}

/// Which weights a transformer has trained itself. The others are its base's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Tuning {
    /// None.
    Frozen,
    /// A low-rank adapter beside each projection.
    Lora {
        /// Of each adapter.
        rank: usize,
    },
    /// All.
    Full,
}

/// A decoder-only transformer with pre-norm blocks.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TransformerConfig {
    /// Decides the norms and the activation.
    pub family: Family,
    /// The blocks.
    pub layers: usize,
    /// The width of the residual stream.
    pub hidden: usize,
    /// Query heads.
    pub heads: usize,
    /// Key and value heads, each shared by a group of query heads.
    pub key_heads: usize,
    /// The values in a head.
    pub head_size: usize,
    /// The width within the MLP.
    pub inner: usize,
    /// The positions that it knows.
    pub context: usize,
    /// The tokens in a row of a training batch.
    pub window: usize,
    /// Whether the embedding is the output layer too.
    pub tie: bool,
    /// Added to the variance in every norm.
    pub norm_epsilon: f64,
    /// `None` for learnt positions.
    pub rope: Option<Rope>,
    /// Where it has them.
    pub biases: Biases,
    /// What was trained.
    pub tuning: Tuning,
}

impl TransformerConfig {
    /// Our own family. Without a number of `heads`, they are about 64 wide.
    pub(crate) fn from_scratch(Sizes { layers, hidden, tie, window, .. }: Sizes, heads: Option<usize>) -> Self {
        let heads = heads.unwrap_or(hidden.div_ceil(64)).max(1);
        Self {
            family: Family::Inkloom,
            layers,
            hidden,
            heads,
            key_heads: heads,
            head_size: hidden.div_ceil(heads).next_multiple_of(2),
            inner: 4 * hidden,
            context: window,
            window,
            tie,
            norm_epsilon: 1e-5,
            rope: Some(Rope { theta: 1000.0, scaling: None }),
            biases: Biases::default(),
            tuning: Tuning::Full,
        }
    }

    /// The tokens that it reads before it must forget the oldest.
    pub fn usable_context(&self) -> usize {
        self.context.min(limits::CONTEXT)
    }

    /// The weights of its linear layers, by which it multiplies each token.
    pub(crate) fn products_per_token(&self, vocabulary: usize) -> usize {
        let attention = 2 * (self.heads + self.key_heads) * self.head_size;
        let mlp = if self.family.is_gated() { 3 } else { 2 } * self.inner;
        self.hidden * (self.layers * (attention + mlp) + vocabulary)
    }

    pub(crate) fn check(&self) -> Result<()> {
        limits::check(message!(layers), Some(self.layers), 1..=limits::BLOCKS)?;
        limits::check(message!(hidden), Some(self.hidden), 1..=limits::WIDTH)?;
        limits::check(message!(heads), Some(self.heads), 1..=limits::HEADS)?;
        limits::check("the number of key heads", Some(self.key_heads), 1..=self.heads)?;
        limits::check("the size of a head", Some(self.head_size), 2..=limits::HEAD_SIZE)?;
        limits::check("the width of the MLP", Some(self.inner), 1..=8 * limits::WIDTH)?;
        limits::check("the context", Some(self.context), 2..=1 << 24)?;
        limits::check(message!(window), Some(self.window), 2..=self.context.min(limits::WINDOW))?;
        limits::check("the norms' epsilon", Some(self.norm_epsilon), 1e-30..=1.0)?;
        limits::check("the base of the rotations", self.rope.map(|rope| rope.theta), 1.0..=1e12)?;
        if let Tuning::Lora { rank } = self.tuning {
            limits::check(message!(rank), Some(rank), 1..=limits::RANK)?;
        }
        if !self.heads.is_multiple_of(self.key_heads) {
            return Err(Error::Usage("the query heads do not divide evenly among the key heads".into()));
        }
        if self.rope.is_some_and(|rope| !rope.frequencies(self.head_size).iter().all(|turn| turn.is_finite())) {
            return Err(Error::Usage("the scaling of the rotations makes no sense".into()));
        }
        if self.rope.is_some() && !self.head_size.is_multiple_of(2) {
            return Err(Error::Usage(message!("a head needs an even size; change ", hidden, " or ", heads)));
        }
        Ok(())
    }
}
