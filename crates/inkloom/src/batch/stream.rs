//! The stream objective: a target at every position, with the state carried from batch to batch.

use std::ops::Range;

use super::{Batch, Dataset, Input, Order, Span};
use crate::tokens::vocabulary::EMPTY;

#[derive(Clone, Copy)]
struct Lane {
    source: usize,
    span: Span,
    read: u32,
}

/// Rows that each read one span after another, so nothing is padded until the spans run out.
pub(crate) struct Lanes {
    lanes: Vec<Option<Lane>>,
    order: Order,
    /// The spans handed out so far.
    taken: u64,
}

impl Lanes {
    pub fn new(rows: usize, order: Order) -> Self {
        Self { lanes: vec![None; rows], order, taken: 0 }
    }

    fn take(&mut self, spans: &[Span]) -> Option<Lane> {
        let source = self.order.source(self.taken, spans.len())?;
        self.taken += 1;
        Some(Lane { source, span: spans[source].shown(self.order, self.taken), read: 0 })
    }

    /// Reads the next `steps` of every row, and fills `batch` with those of the `shown` rows.
    ///
    /// Returns the targets in all rows, or `None` if there was nothing left to read.
    pub fn fill(
        &mut self,
        data: &Dataset,
        spans: &[Span],
        steps: usize,
        shown: Range<usize>,
        batch: &mut Batch,
    ) -> Option<usize> {
        batch.reset(shown.len(), steps);
        batch.first_row = shown.start;
        let (rows, mut targets) = (self.lanes.len(), None);
        for (step, row) in (0..steps).flat_map(|step| (0..rows).map(move |row| (step, row))) {
            let Some(lane) = self.lanes[row].or_else(|| self.take(spans)) else { continue };
            let Lane { source, span, read } = lane;
            *targets.get_or_insert(0) += usize::from(read >= span.context);
            self.lanes[row] = (read + 1 < span.len).then_some(Lane { read: read + 1, ..lane });
            if shown.contains(&row) {
                let (position, at) = (step * shown.len() + row - shown.start, span.start + read as usize);
                let token = if read == 0 { EMPTY } else { data.token(span, at - 1) };
                batch.inputs[position] = Input { token, label: span.label };
                batch.fresh[position] = read == 0;
                if read >= span.context {
                    batch.predict(position, data.token(span, at), source);
                }
            }
        }
        targets
    }
}
