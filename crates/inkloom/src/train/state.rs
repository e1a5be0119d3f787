//! The counters of a run.

use serde::{Deserialize, Serialize};

use crate::model::CurvePoint;

/// The loss curve is thinned whenever it passes this many points.
const MOST_POINTS: usize = 512;
/// The shown loss is a running mean over about this many steps.
const SMOOTHING_STEPS: u64 = 20;

/// Where a run stands.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Progress {
    /// Taken so far.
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
    /// Whether the run has taken its last step.
    pub finished: bool,
}

/// All of a run's state that is not an array. Checkpoints hold it under these names.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct TrainState {
    pub progress: Progress,
    pub history: Vec<CurvePoint>,
    /// Whether the run was told that it may replace its output.
    pub forced: bool,
    /// Since the optimizer last started afresh.
    pub updates: u64,
    /// Summed since the last check.
    recent_nats: f64,
    recent_targets: u64,
    pub done_at_check: f64,
    /// Checks since the best one.
    pub stale_checks: u32,
    /// A loss per token above this means divergence.
    pub worst_loss: f64,
    /// The held-out loss of a pretrained model before the run.
    #[serde(default)]
    pub first_loss: Option<f64>,
}

impl TrainState {
    /// Counts a sound step, whose `targets` had a loss of `nats` in all.
    pub fn count_update(&mut self, nats: f64, targets: usize, characters_per_token: f64) {
        self.updates += 1;
        self.progress.tokens += targets as u64;
        self.recent_nats += nats;
        self.recent_targets += targets as u64;
        let loss = nats / targets.max(1) as f64 / characters_per_token;
        self.progress.loss += (loss - self.progress.loss) / self.updates.min(SMOOTHING_STEPS) as f64;
    }

    /// Forgets the updates that a divergence has undone.
    pub fn restart(&mut self) {
        self.updates = 0;
        self.clear_recent();
    }

    fn clear_recent(&mut self) {
        self.recent_nats = 0.0;
        self.recent_targets = 0;
    }

    /// Whether the run went back to earlier weights, and has not moved on from them.
    pub fn has_just_backed_off(&self) -> bool {
        self.progress.backoffs > 0 && self.recent_targets == 0
    }

    pub fn steps_since_check(&self) -> u64 {
        self.progress.steps - self.history.last().map_or(0, |point| point.step)
    }

    /// Adds a point to the loss curve.
    pub fn record_check(&mut self, valid_loss: Option<f64>, characters_per_token: f64) -> CurvePoint {
        let train_loss = self.recent_nats / self.recent_targets.max(1) as f64 / characters_per_token;
        let point = CurvePoint { step: self.progress.steps, tokens: self.progress.tokens, train_loss, valid_loss };
        self.history.push(point);
        if self.history.len() > MOST_POINTS {
            self.thin_history();
        }
        self.clear_recent();
        self.done_at_check = self.progress.done;
        point
    }

    /// Evenly over the steps, keeping the last point and the best.
    fn thin_history(&mut self) {
        let spacing = (2 * self.progress.steps / MOST_POINTS as u64 + 1).next_power_of_two();
        let best = self.progress.valid_loss;
        let is_best = |point: &&CurvePoint| best.is_some() && point.valid_loss == best;
        let mut thinned = Vec::new();
        for stretch in self.history.chunk_by(|a, b| a.step / spacing == b.step / spacing) {
            let (last, others) = stretch.split_last().expect("no chunk is empty");
            if !is_best(&last) {
                thinned.extend(others.iter().find(is_best));
            }
            thinned.push(*last);
        }
        self.history = thinned;
    }
}
