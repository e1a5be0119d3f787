//! The averaged and the best weights of a run.

use inkloom_kernels::{Buffer, Cpu};

/// The average reaches back over this share of the updates so far.
const AVERAGED_SHARE: f64 = 0.1;
const AVERAGING_STEPS: u64 = 4;

pub(super) struct Snapshots {
    /// Whether held-out text picks the weights. If not, nothing is averaged, and the last sound weights are the best.
    pub selects_best: bool,
    pub averaged: Buffer,
    pub best: Buffer,
}

impl Snapshots {
    pub fn new(parameters: &Buffer, selects_best: bool) -> Self {
        Self { selects_best, averaged: parameters.clone(), best: parameters.clone() }
    }

    /// Takes in the `parameters` after this many `updates`.
    pub fn average(&mut self, cpu: &Cpu, parameters: &Buffer, updates: u64) {
        if self.selects_best && updates.is_multiple_of(AVERAGING_STEPS) {
            let share = (AVERAGING_STEPS as f64 / (AVERAGED_SHARE * updates as f64)).min(1.0) as f32;
            let all = parameters.all();
            cpu.blend(1.0 - share, self.averaged.view_mut(all), share, parameters.view(all));
        }
    }

    /// Whether the average, and not the latest parameters, is the candidate for the best. A short run has none.
    pub fn is_averaging(&self, updates: u64) -> bool {
        self.selects_best && updates as f64 * AVERAGED_SHARE > 2.0 * AVERAGING_STEPS as f64
    }

    /// The average, if it is the candidate.
    pub fn averaged_candidate(&self, updates: u64) -> Option<&Buffer> {
        self.is_averaging(updates).then_some(&self.averaged)
    }

    /// Whether a candidate with this `loss` takes the place of the best.
    pub fn is_better(&self, loss: f64, best_loss: Option<f64>) -> bool {
        !self.selects_best || best_loss.is_none_or(|best| loss < best)
    }

    /// Makes the candidate the best.
    pub fn keep_candidate(&mut self, parameters: &Buffer, updates: u64) {
        let candidate = if self.is_averaging(updates) { &self.averaged } else { parameters };
        self.best.values_mut().copy_from_slice(candidate.values());
    }
}
