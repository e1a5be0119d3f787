//! The infill objective: a window, and the text after its target. No other objective hands that text over.

use super::{Batch, Input, NO_LABEL};
use crate::random::{Purpose, hash};
use crate::tokens::Token;

/// The most tokens after the target that a model sees.
pub(crate) const FOLLOWING: usize = 20;

/// How much of the text after a target is shown.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Following {
    Nothing,
    All,
    /// Nothing half of the time, so that the model also predicts from the left alone.
    RandomLength {
        seed: u64,
    },
}

impl Following {
    /// The most tokens that the `serial`-th example shows.
    pub(super) fn shown(self, serial: u64) -> usize {
        match self {
            Self::Nothing => 0,
            Self::All => FOLLOWING,
            Self::RandomLength { seed } => {
                (hash(seed, Purpose::Following, serial) as usize % (2 * FOLLOWING) + 1).saturating_sub(FOLLOWING)
            }
        }
    }
}

impl Batch {
    /// Shows a row the first tokens of `after`, reversed. They fill from the left, as a window does.
    pub(crate) fn set_following(&mut self, row: usize, after: &[Token]) {
        self.following.resize(FOLLOWING * self.rows, Input::PADDING);
        for (step, &token) in after.iter().take(FOLLOWING).rev().enumerate() {
            self.following[step * self.rows + row] = Input { token, label: NO_LABEL };
        }
    }
}
