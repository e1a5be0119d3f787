//! The ways in which a sample ends.

use serde::Serialize;

/// Why a sample ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Finish {
    /// The text came to its own end.
    End,
    /// It reached `--length` or `--max-tokens`.
    Length,
    /// It reached a `--stop` text.
    Stop,
}

/// How a sample may end, besides at a stop text or at its length.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Ending {
    /// When the model writes the end token.
    Token,
    /// Wherever the constraints are met. Prose has no end of its own, so it is given a small chance at each step.
    Anywhere,
    /// At a stop text, if it can.
    Stop,
    /// Only at its length.
    Length,
}

impl Ending {
    pub fn chance_anywhere(length: usize) -> f64 {
        (4.0 / length as f64).min(0.5)
    }
}
