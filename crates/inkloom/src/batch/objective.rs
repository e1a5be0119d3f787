//! What a network learns from, and the batches of each such objective.

use std::ops::Range;

use super::causal::Packer;
use super::infill::Following;
use super::stream::Lanes;
use super::window::Windows;
use super::{Batch, Dataset, Order, Span};

const CAUSAL_PASS_TOKENS: usize = 512;
const LANES_PER_THREAD: usize = 24;
/// Few, since these activations come on top of a training run's.
const SCORING_STEPS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Objective {
    /// A target at every position, with the state carried from batch to batch.
    Stream,
    /// One target for each window.
    Window,
    /// The same, and the text after the target.
    Infill,
    /// A target at every position, from the tokens before it within a window.
    Causal,
}

impl Objective {
    /// Whether a whole window is read for each target.
    pub fn rereads(self) -> bool {
        matches!(self, Self::Window | Self::Infill)
    }

    /// The targets in one row of a batch.
    pub fn targets_per_row(self, window: usize) -> usize {
        if self.rereads() { 1 } else { window }
    }

    /// The rows of a step that one pass takes, so that its activations stay near the cache.
    pub fn pass_rows(self, window: usize) -> usize {
        match self {
            Self::Stream => usize::MAX,
            Self::Window | Self::Infill => (8192 / window).clamp(16, 256),
            Self::Causal => (CAUSAL_PASS_TOKENS / window).max(1),
        }
    }

    /// Calls `visit` with batches that predict each target of `spans` once. Only text before a target is ever shown.
    pub fn score(self, window: usize, threads: usize, data: &Dataset, spans: &[Span], mut visit: impl FnMut(&Batch)) {
        let mut batch = Batch::default();
        match self {
            Self::Stream => {
                let rows = spans.len().min(LANES_PER_THREAD * threads);
                let mut lanes = Lanes::new(rows, Order::Scoring);
                while lanes.fill(data, spans, SCORING_STEPS, 0..rows, &mut batch).is_some() {
                    visit(&batch);
                }
            }
            Self::Causal => {
                let mut packer = Packer::new(window, Order::Scoring, false);
                loop {
                    let rows: Vec<_> = (0..self.pass_rows(window)).flat_map(|_| packer.next_row(data, spans)).collect();
                    if rows.is_empty() {
                        return;
                    }
                    batch.set_pieces(data, rows.iter(), 0);
                    visit(&batch);
                }
            }
            Self::Window | Self::Infill => {
                let following = (self == Self::Infill).then_some(Following::Nothing);
                let windows = Windows::new(spans, window, following, Order::Scoring);
                for examples in chunks(0..windows.count(), self.pass_rows(window)) {
                    windows.fill(data, spans, 0, examples, &mut batch);
                    visit(&batch);
                }
            }
        }
    }
}

pub(crate) fn chunks(whole: Range<usize>, most: usize) -> impl Iterator<Item = Range<usize>> {
    whole.clone().step_by(most).map(move |first| first..whole.end.min(first.saturating_add(most)))
}
