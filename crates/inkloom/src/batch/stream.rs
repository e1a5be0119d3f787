//! The stream objective: a target at every position, with the state carried from batch to batch.

use super::{Batch, Input, Order, Span};
use crate::random::shuffled;
use crate::tokens::{EMPTY, Token};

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
        let (epoch, index) = (self.taken / spans.len() as u64, (self.taken % spans.len() as u64) as usize);
        let source = match self.order {
            Order::Scoring => (epoch == 0).then_some(index)?,
            Order::Training { seed, .. } => shuffled(seed, epoch, spans.len(), index),
        };
        self.taken += 1;
        Some(Lane { source, span: spans[source].shown(self.order, self.taken), read: 0 })
    }

    /// Fills `batch` with the next `steps` of every row, and says whether there was anything left to read.
    pub fn fill(&mut self, tokens: &[Token], spans: &[Span], steps: usize, batch: &mut Batch) -> bool {
        let rows = self.lanes.len();
        batch.reset(rows, steps);
        let mut any = false;
        for position in 0..rows * steps {
            let row = position % rows;
            let Some(mut lane) = self.lanes[row].or_else(|| self.take(spans)) else { continue };
            let at = lane.span.start + lane.read as usize;
            let token = if lane.read == 0 { EMPTY } else { tokens[at - 1] };
            batch.inputs[position] = Input { token, label: lane.span.label };
            batch.fresh[position] = lane.read == 0;
            if lane.read >= lane.span.context {
                batch.predict(position, tokens[at], lane.source);
            }
            lane.read += 1;
            self.lanes[row] = (lane.read < lane.span.len).then_some(lane);
            any = true;
        }
        any
    }
}
