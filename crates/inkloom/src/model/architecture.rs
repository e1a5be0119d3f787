//! The five kinds of network, and their sizes.

use inkloom_kernels::Cell;
use serde::{Deserialize, Serialize};

use crate::{Error, Result, limits, message};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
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
    /// Whether it reads a fixed window for each token, and carries no state.
    pub fn is_windowed(self) -> bool {
        !matches!(self, Self::Lstm | Self::Gru)
    }

    pub(crate) fn cell(self) -> Cell {
        if matches!(self, Self::Lstm | Self::WindowLstm) { Cell::Lstm } else { Cell::Gru }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Architecture {
    pub kind: ModelKind,
    pub layers: usize,
    /// In `bigru` and `gru-conv`, layers after the first are half as wide.
    pub hidden: usize,
    /// `None` for one-hot input.
    pub embed: Option<usize>,
    pub tie: bool,
    pub window: usize,
}

impl Architecture {
    /// Convolutions of 7 and 5 with a pool of 2 between them.
    const SHORTEST_CONVOLVED: usize = 16;

    pub(crate) fn hidden_in(&self, layer: usize) -> usize {
        let halved = layer > 0 && matches!(self.kind, ModelKind::Bigru | ModelKind::GruConv);
        if halved { self.hidden.div_ceil(2) } else { self.hidden }
    }

    /// The windows in one pass. A larger batch takes several passes, so that activations stay near the cache.
    pub(crate) fn pass_rows(&self) -> usize {
        (8192 / self.window).clamp(16, 256)
    }

    pub(crate) fn check(&self) -> Result<()> {
        limits::check(message!(layers), Some(self.layers), 1..=limits::LAYERS)?;
        limits::check(message!(hidden), Some(self.hidden), 1..=limits::WIDTH)?;
        limits::check(message!(embed), self.embed, 1..=limits::WIDTH)?;
        limits::check(message!(window), Some(self.window), 1..=limits::WINDOW)?;
        if self.embed.is_none() && (self.tie || self.kind != ModelKind::WindowLstm) {
            return Err(Error::Usage(message!("one-hot input has no embedding to tie; give ", embed, " too")));
        }
        if self.kind == ModelKind::GruConv && self.window < Self::SHORTEST_CONVOLVED {
            let (window, least) = (self.window, Self::SHORTEST_CONVOLVED);
            return Err(Error::Usage(message!(
                "a window of {window} is too short for the convolutions of gru-conv; use ",
                window,
                " {least} or more"
            )));
        }
        Ok(())
    }
}
