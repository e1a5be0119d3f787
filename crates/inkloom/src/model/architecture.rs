//! The kinds of network, and their sizes.

use inkloom_kernels::Cell;
use serde::{Deserialize, Serialize};

use crate::batch::Objective;
use crate::{Error, Result, limits, message};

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
}

impl ModelKind {
    /// Whether it is one of the three networks of the tutorials.
    pub(crate) fn is_classic(self) -> bool {
        matches!(self, Self::WindowLstm | Self::Bigru | Self::GruConv)
    }

    pub(crate) fn cell(self) -> Cell {
        if matches!(self, Self::Lstm | Self::WindowLstm) { Cell::Lstm } else { Cell::Gru }
    }

    /// A network of this kind.
    pub(crate) fn with(self, sizes: Sizes) -> Architecture {
        match self {
            Self::Lstm => Architecture::Lstm(sizes),
            Self::Gru => Architecture::Gru(sizes),
            Self::WindowLstm => Architecture::WindowLstm(sizes),
            Self::Bigru => Architecture::Bigru(sizes),
            Self::GruConv => Architecture::GruConv(sizes),
        }
    }

    /// What it learns from.
    pub(crate) fn objective(self) -> Objective {
        match self {
            Self::Lstm | Self::Gru => Objective::Stream,
            Self::WindowLstm | Self::Bigru => Objective::Window,
            Self::GruConv => Objective::Infill,
        }
    }
}

/// The sizes that every network has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sizes {
    /// One after another.
    pub layers: usize,
    /// The width of a layer. In `bigru` and `gru-conv`, layers after the first are half as wide.
    pub hidden: usize,
    /// The width of the embedding, or `None` for one-hot input.
    pub embed: Option<usize>,
    /// Whether the embedding is the output layer too.
    pub tie: bool,
    /// The tokens that it sees; for `lstm` and `gru`, the steps that gradients flow through.
    pub window: usize,
}

/// A network's kind and sizes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
        }
    }

    /// Its depth, widths and window.
    pub fn sizes(&self) -> Sizes {
        match *self {
            Self::Lstm(sizes) | Self::Gru(sizes) => sizes,
            Self::WindowLstm(sizes) | Self::Bigru(sizes) | Self::GruConv(sizes) => sizes,
        }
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
