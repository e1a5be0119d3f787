//! The causal objective: a target at every position, with texts packed end to end and each attending to itself alone.

use std::ops::Range;

use super::{Batch, Dataset, Input, Order, Span};

impl Batch {
    /// The positions of each text of a causal batch.
    pub(crate) fn texts(&self) -> impl Iterator<Item = Range<usize>> {
        let mut end = 0;
        self.fresh.chunk_by(|_, &is_fresh| !is_fresh).map(move |text| {
            end += text.len();
            end - text.len()..end
        })
    }
}

/// A part of a span that is read from an empty state. Places count from the start token, if the data implies one.
#[derive(Clone, Copy)]
pub(crate) struct Piece {
    source: usize,
    span: Span,
    /// The first place that is read, the first that is predicted, and the one after the last.
    first: usize,
    target: usize,
    end: usize,
}

impl Piece {
    pub fn inputs(&self) -> usize {
        self.end - 1 - self.first
    }

    pub fn targets(&self) -> usize {
        self.end - self.target
    }
}

/// Fills rows of a window's length with one span after another.
pub(crate) struct Packer {
    window: usize,
    order: Order,
    /// Whether a span may be cut anywhere, and go on without what came before. That wastes no work on prose.
    cuts_freely: bool,
    taken: u64,
    /// What is left of the span in hand.
    rest: Option<Piece>,
}

impl Packer {
    pub fn new(window: usize, order: Order, cuts_freely: bool) -> Self {
        Self { window, order, cuts_freely, taken: 0, rest: None }
    }

    fn take(&mut self, data: &Dataset, spans: &[Span]) -> Option<Piece> {
        let source = self.order.source(self.taken, spans.len())?;
        self.taken += 1;
        let (span, start) = (spans[source].shown(self.order, self.taken), usize::from(data.start.is_some()));
        let (target, end) = (span.context as usize + start, span.len as usize + start);
        // Of a query too long to fit, the end is read.
        let first = if end - 1 > self.window { target.saturating_sub(self.window / 2) } else { 0 };
        Some(Piece { source, span, first, target, end })
    }

    /// The pieces of the next row: none once the spans have run out. An item that fits a row is never cut.
    pub fn next_row(&mut self, data: &Dataset, spans: &[Span]) -> Vec<Piece> {
        let (mut row, mut room) = (Vec::new(), self.window);
        while room > 0
            && let Some(piece) = self.rest.take().or_else(|| self.take(data, spans))
        {
            if piece.inputs() <= room {
                room -= piece.inputs();
                row.push(piece);
                continue;
            }
            let end = piece.first + room + 1;
            if end <= piece.target || !(self.cuts_freely || row.is_empty()) {
                self.rest = Some(piece);
            } else {
                let overlap = if self.cuts_freely { 1 } else { self.window / 2 + 1 }.min(self.window);
                self.rest = Some(Piece { first: end - overlap, target: end, ..piece });
                row.push(Piece { end, ..piece });
            }
            break;
        }
        row
    }
}

impl Batch {
    /// Makes it these pieces, one after another. Each position counts as a row, after `first_row` others.
    pub(crate) fn set_pieces<'a>(&mut self, data: &Dataset, pieces: impl Iterator<Item = &'a Piece>, first_row: usize) {
        self.reset(0, 0);
        for &Piece { source, span, first, target, end } in pieces {
            let token_at = |place: usize| match data.start {
                Some(start) if place == 0 => start,
                start => data.token(span, span.start + place - usize::from(start.is_some())),
            };
            for place in first..end - 1 {
                if place + 1 >= target {
                    self.predict(self.inputs.len(), token_at(place + 1), source);
                }
                self.inputs.push(Input { token: token_at(place), label: span.label });
                self.fresh.push(place == first);
            }
        }
        (self.rows, self.first_row) = (self.inputs.len(), first_row);
    }
}
