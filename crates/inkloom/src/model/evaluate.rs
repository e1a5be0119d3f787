//! The losses of a network on spans of text.

use super::{Architecture, ModelKind, Network};
use crate::batch::{Batch, Dataset, Following, Lanes, Order, Span, Windows};
use crate::layers::Pass;

const LANES_PER_THREAD: usize = 24;
/// Few, since these activations come on top of a training run's.
const STEPS: usize = 8;

impl Network {
    /// The summed loss of each span. Only text before a target is ever shown.
    pub fn evaluate(&mut self, pass: Pass, architecture: &Architecture, data: &Dataset, spans: &[Span]) -> Vec<f64> {
        let (mut totals, mut batch) = (vec![0.0; spans.len()], Batch::default());
        let mut add = |batch: &Batch| {
            self.losses(pass, batch).zip(&batch.sources).for_each(|(loss, &source)| totals[source] += f64::from(loss));
        };
        if architecture.kind.is_windowed() {
            let following = (architecture.kind == ModelKind::GruConv).then_some(Following::Nothing);
            let windows = Windows::new(spans, architecture.window, following, Order::Scoring);
            let rows = architecture.pass_rows();
            for first in (0..windows.count()).step_by(rows) {
                windows.fill(data, spans, 0, first..windows.count().min(first + rows), &mut batch);
                add(&batch);
            }
        } else {
            let rows = spans.len().min(LANES_PER_THREAD * pass.cpu.threads());
            let mut lanes = Lanes::new(rows, Order::Scoring);
            while lanes.fill(data, spans, STEPS, 0..rows, &mut batch).is_some() {
                add(&batch);
            }
        }
        totals
    }
}
