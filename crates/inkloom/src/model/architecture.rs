//! The kinds of network, and their sizes.

use inkloom_kernels::{Cell, Cpu, Format};
use serde::{Deserialize, Serialize};

use super::sizes::Sizes;
use super::transformer::{TransformerConfig, Tuning};
use crate::batch::Objective;
use crate::{Error, Result, limits, message};

/// The most tokens that a transformer reads together to score a text.
const SCORING_WINDOW: usize = 1024;

/// The networks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ModelKind {
    /// An LSTM that predicts at every position: the best text for the time
    #[default]
    Lstm,
    /// The same with a GRU
    Gru,
    /// Classic: an LSTM over a window of one-hot tokens
    WindowLstm,
    /// Classic: two bidirectional GRUs over a window of words
    Bigru,
    /// Classic: GRUs, and convolutions over the text on both sides
    GruConv,
    /// A transformer, as pretrained models are: slower to learn from scratch than an LSTM
    Transformer,
}

impl ModelKind {
    /// Whether it is one of the three networks of the tutorials.
    pub(crate) fn is_classic(self) -> bool {
        match self {
            Self::WindowLstm | Self::Bigru | Self::GruConv => true,
            Self::Lstm | Self::Gru | Self::Transformer => false,
        }
    }

    pub(crate) fn cell(self) -> Cell {
        match self {
            Self::Lstm | Self::WindowLstm => Cell::Lstm,
            Self::Gru | Self::Bigru | Self::GruConv => Cell::Gru,
            Self::Transformer => unreachable!("a transformer has no recurrent cell"),
        }
    }

    /// A network of this kind.
    pub(crate) fn with(self, sizes: Sizes) -> Architecture {
        match self {
            Self::Lstm => Architecture::Lstm(sizes),
            Self::Gru => Architecture::Gru(sizes),
            Self::WindowLstm => Architecture::WindowLstm(sizes),
            Self::Bigru => Architecture::Bigru(sizes),
            Self::GruConv => Architecture::GruConv(sizes),
            Self::Transformer => Architecture::Transformer(TransformerConfig::from_scratch(sizes, None)),
        }
    }

    /// What it learns from.
    pub(crate) fn objective(self) -> Objective {
        match self {
            Self::Lstm | Self::Gru => Objective::Stream,
            Self::WindowLstm | Self::Bigru => Objective::Window,
            Self::GruConv => Objective::Infill,
            Self::Transformer => Objective::Causal,
        }
    }
}

/// A network's kind and sizes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Architecture {
    /// See [`ModelKind::Lstm`].
    Lstm(Sizes),
    /// See [`ModelKind::Gru`].
    Gru(Sizes),
    /// See [`ModelKind::WindowLstm`].
    WindowLstm(Sizes),
    /// See [`ModelKind::Bigru`].
    Bigru(Sizes),
    /// See [`ModelKind::GruConv`].
    GruConv(Sizes),
    /// See [`ModelKind::Transformer`].
    Transformer(TransformerConfig),
}

impl Architecture {
    /// Convolutions of 7 and 5 with a pool of 2 between them.
    const SHORTEST_CONVOLVED: usize = 16;

    /// As `--model` names it.
    pub fn kind(&self) -> ModelKind {
        match self {
            Self::Lstm(_) => ModelKind::Lstm,
            Self::Gru(_) => ModelKind::Gru,
            Self::WindowLstm(_) => ModelKind::WindowLstm,
            Self::Bigru(_) => ModelKind::Bigru,
            Self::GruConv(_) => ModelKind::GruConv,
            Self::Transformer(_) => ModelKind::Transformer,
        }
    }

    /// Its depth, widths and window.
    pub fn sizes(&self) -> Sizes {
        match *self {
            Self::Lstm(sizes) | Self::Gru(sizes) => sizes,
            Self::WindowLstm(sizes) | Self::Bigru(sizes) | Self::GruConv(sizes) => sizes,
            Self::Transformer(TransformerConfig { layers, hidden, tie, window, .. }) => {
                Sizes { layers, hidden, embed: Some(hidden), tie, window }
            }
        }
    }

    /// Its config, if it is a transformer.
    pub fn transformer(&self) -> Option<&TransformerConfig> {
        if let Self::Transformer(config) = self { Some(config) } else { None }
    }

    /// Whether most of its weights are frozen, and stay in a base.
    pub(crate) fn has_base(&self) -> bool {
        self.transformer().is_some_and(|config| config.tuning != Tuning::Full)
    }

    /// What its weights are multiplied as, to measure a loss.
    pub(crate) fn weight_format(&self, cpu: &Cpu) -> Format {
        if self.has_base() && cpu.is_fast() { Format::BlockInt8 } else { cpu.format() }
    }

    /// What a step multiplies the trained weights in. A wide transformer repays packing them to 8 bits for each step.
    pub(crate) fn training_format(&self, cpu: &Cpu) -> Format {
        let is_wide = self.transformer().is_some_and(|config| config.tuning == Tuning::Full && config.hidden >= 256);
        if is_wide && cpu.is_fast() { Format::BlockInt8 } else { cpu.format() }
    }

    /// Runs `work` on the threads of `cpu`. A transformer's kernels are many and short, so they spin between them.
    pub(crate) fn run<T: Send>(&self, cpu: &Cpu, work: impl FnOnce(&Cpu) -> T + Send) -> T {
        if self.transformer().is_some() { cpu.spin(work) } else { cpu.run(|| work(cpu)) }
    }

    /// The tokens that are read together to score a text.
    pub(crate) fn scoring_window(&self) -> usize {
        self.transformer().map_or(self.sizes().window, |config| config.context.min(SCORING_WINDOW).max(config.window))
    }

    /// Roughly, the multiplications of a forward pass for each token predicted.
    pub(crate) fn products_per_token(&self, vocabulary: usize) -> f64 {
        if let Self::Transformer(config) = self {
            return config.products_per_token(vocabulary) as f64;
        }
        let Sizes { layers, hidden, embed, tie, window } = self.sizes();
        let recurrent = self.kind().cell().gates() * hidden * hidden * (2 * layers - 1);
        let output = embed.filter(|_| tie).map_or(vocabulary * hidden, |embed| (vocabulary + 2 * hidden) * embed);
        (recurrent * if self.objective().rereads() { window } else { 1 } + output) as f64
    }

    pub(crate) fn objective(&self) -> Objective {
        self.kind().objective()
    }

    pub(crate) fn hidden_in(&self, layer: usize) -> usize {
        match self {
            Self::Bigru(sizes) | Self::GruConv(sizes) if layer > 0 => sizes.hidden.div_ceil(2),
            _ => self.sizes().hidden,
        }
    }

    pub(crate) fn check(&self) -> Result<()> {
        if let Self::Transformer(config) = self {
            return config.check();
        }
        let sizes = self.sizes();
        limits::check(message!(layers), Some(sizes.layers), 1..=limits::LAYERS)?;
        limits::check(message!(hidden), Some(sizes.hidden), 1..=limits::WIDTH)?;
        limits::check(message!(embed), sizes.embed, 1..=limits::WIDTH)?;
        limits::check(message!(window), Some(sizes.window), 1..=limits::WINDOW)?;
        if sizes.embed.is_none() && (sizes.tie || self.kind() != ModelKind::WindowLstm) {
            return Err(Error::Usage(message!("one-hot input has no embedding to tie; give ", embed, " too")));
        }
        if self.kind() == ModelKind::GruConv && sizes.window < Self::SHORTEST_CONVOLVED {
            let (given, least) = (sizes.window, Self::SHORTEST_CONVOLVED);
            let advice = message!("use ", window, " {least} or more");
            return Err(Error::Usage(message!(
                "a window of {given} is too short for the convolutions of gru-conv; ",
                [advice]
            )));
        }
        Ok(())
    }
}
