//! What one pass through a network reads and predicts.

use crate::random::shuffled;
use crate::tokens::Token;
use crate::tokens::vocabulary::EMPTY;

/// A label's position in the model's list, counted from 1.
pub(crate) type Label = u16;
pub(crate) const NO_LABEL: Label = 0;

/// What a network reads at one position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Input {
    /// Its id.
    pub token: Token,
    /// The label of its span, or 0.
    pub label: Label,
}

impl Input {
    pub(super) const PADDING: Self = Self { token: EMPTY, label: NO_LABEL };

    /// A number that no other input has.
    pub(crate) fn place(self) -> u64 {
        u64::from(self.label) << 32 | u64::from(self.token)
    }
}

/// One pass through a network. Positions are time-major: `step * rows + row`.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    /// The sequences that are read side by side.
    pub rows: usize,
    /// The rows of the training step that come before these, in other passes or other processes.
    pub first_row: usize,
    /// For each position.
    pub inputs: Vec<Input>,
    /// For each position, whether the state is zeroed before it.
    pub fresh: Vec<bool>,
    /// For `gru-conv`, the text after each row's target.
    pub following: Vec<Input>,
    /// The outputs that predict something: positions for a stream, rows for windows.
    pub outputs: Vec<u32>,
    /// For each of the outputs.
    pub targets: Vec<u32>,
    /// The span that each target comes from.
    pub sources: Vec<usize>,
}

impl Batch {
    /// Makes it all padding, with no targets.
    pub(crate) fn reset(&mut self, rows: usize, steps: usize) {
        self.rows = rows;
        self.inputs.clear();
        self.inputs.resize(rows * steps, Input::PADDING);
        self.fresh.clear();
        self.fresh.resize(rows * steps, false);
        self.following.clear();
        self.outputs.clear();
        self.targets.clear();
        self.sources.clear();
    }

    /// A number that no other position of the training step has.
    pub(crate) fn place(&self, position: usize) -> u64 {
        ((position / self.rows) as u64) << 32 | (self.first_row + position % self.rows) as u64
    }

    pub(super) fn predict(&mut self, output: usize, target: Token, source: usize) {
        self.outputs.push(output as u32);
        self.targets.push(target);
        self.sources.push(source);
    }
}

/// The order in which examples come.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Order {
    /// Once each, as they stand.
    Scoring,
    /// Without end, shuffled anew each epoch. With `disguise`, a few lose their query or label, so that the model also
    /// learns to write without one.
    Training { seed: u64, disguise: bool },
}

impl Order {
    /// Which of `count` spans comes after `taken` others, if any does.
    pub(super) fn source(self, taken: u64, count: usize) -> Option<usize> {
        let (epoch, index) = (taken / count as u64, (taken % count as u64) as usize);
        match self {
            Self::Scoring => (epoch == 0).then_some(index),
            Self::Training { seed, .. } => Some(shuffled(seed, epoch, count, index)),
        }
    }
}
