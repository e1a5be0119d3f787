//! The counters of a run.

use serde::{Deserialize, Serialize};

use crate::model::CurvePoint;

/// Where a run stands.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Progress {
    pub steps: u64,
    /// Predicted so far.
    pub tokens: u64,
    /// Since the command began, with any earlier sittings of the run.
    pub seconds: f64,
    /// The share of the run that is behind it.
    pub done: f64,
    /// The recent training loss, in nats per character.
    pub loss: f64,
    /// The held-out loss of the weights that would be kept.
    pub valid_loss: Option<f64>,
    /// How often the run diverged, and went back to its last good weights at a lower rate.
    pub backoffs: u32,
    pub finished: bool,
}

/// All of a run's state that is not an array.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Ledger {
    pub progress: Progress,
    pub history: Vec<CurvePoint>,
    /// Whether the run was told that it may replace its output.
    pub forced: bool,
    /// Since the optimizer last started afresh.
    pub updates: u64,
    /// Summed since the last check.
    pub recent_nats: f64,
    pub recent_targets: u64,
    pub done_at_check: f64,
    pub stale_checks: u32,
    /// A loss per token above this means divergence.
    pub worst_loss: f64,
}

/// The loss curve is thinned whenever it passes this many points.
const MOST_POINTS: usize = 512;

impl Ledger {
    pub fn record(&mut self, point: CurvePoint) {
        self.history.push(point);
        if self.history.len() > MOST_POINTS {
            // Evenly over the steps, keeping the last point and the best.
            let spacing = (2 * point.step / MOST_POINTS as u64 + 1).next_power_of_two();
            let best = self.progress.valid_loss;
            let is_best = |point: &&CurvePoint| best.is_some() && point.valid_loss == best;
            let mut thinned = Vec::new();
            for stretch in self.history.chunk_by(|a, b| a.step / spacing == b.step / spacing) {
                let (last, others) = stretch.split_last().expect("no chunk is empty");
                thinned.extend(others.iter().find(is_best).filter(|_| !is_best(&last)));
                thinned.push(*last);
            }
            self.history = thinned;
        }
    }
}
