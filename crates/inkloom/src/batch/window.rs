//! The window objective: one target for each window of the tokens before it. Windows are cut as they are needed.

use std::ops::Range;

use super::{Batch, Dataset, Following, Input, Label, Order, Span};
use crate::random::shuffled;
use crate::tokens::Token;
use crate::tokens::vocabulary::EMPTY;

impl Batch {
    pub(crate) fn reset_windows(&mut self, rows: usize, window: usize) {
        self.reset(rows, window);
        self.fresh[..rows].fill(true);
    }

    /// Shows a row the last tokens of `before`. They fill its window from the left, and empty tokens follow.
    pub(crate) fn set_window(&mut self, row: usize, before: &[Token], label: Label) {
        let window = self.inputs.len() / self.rows;
        let seen = &before[before.len().saturating_sub(window)..];
        for step in 0..window {
            self.inputs[step * self.rows + row] = Input { token: seen.get(step).copied().unwrap_or(EMPTY), label };
        }
    }
}

pub(crate) struct Windows {
    window: usize,
    following: Option<Following>,
    order: Order,
    /// The number of targets before each span, and in all.
    firsts: Vec<usize>,
}

impl Windows {
    pub fn new(spans: &[Span], window: usize, following: Option<Following>, order: Order) -> Self {
        let ends = spans.iter().scan(0, |total, span| {
            *total += span.predicted().len();
            Some(*total)
        });
        Self { window, following, order, firsts: std::iter::once(0).chain(ends).collect() }
    }

    /// The examples in an epoch.
    pub fn count(&self) -> usize {
        self.firsts[self.firsts.len() - 1]
    }

    /// Fills `batch` with some of an epoch's examples.
    pub fn fill(&self, data: &Dataset, spans: &[Span], epoch: u64, examples: Range<usize>, batch: &mut Batch) {
        batch.reset_windows(examples.len(), self.window);
        let mut nearby = Vec::new();
        for (row, index) in examples.enumerate() {
            let serial = epoch * self.count() as u64 + index as u64;
            let example = match self.order {
                Order::Scoring => index,
                Order::Training { seed, .. } => shuffled(seed, epoch, self.count(), index),
            };
            let source = self.firsts.partition_point(|&first| first <= example) - 1;
            let span = spans[source].shown(self.order, serial);
            let at = span.predicted().start + example - self.firsts[source];
            let first = at.saturating_sub(self.window).max(span.start);
            let last = self.following.map_or(at, |following| at + following.shown(serial));
            nearby.clear();
            nearby.extend(data.tokens(span, first..span.predicted().end.min(last + 1)));
            batch.set_window(row, &nearby[..at - first], span.label);
            batch.predict(row, nearby[at - first], source);
            if self.following.is_some() {
                batch.set_following(row, &nearby[at - first + 1..]);
            }
        }
    }
}
