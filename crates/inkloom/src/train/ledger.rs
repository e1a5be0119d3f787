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
