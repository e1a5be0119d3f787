//! The batches of a run, step by step.

use super::distributed::ProcessGroup;
use super::settings::Settings;
use crate::batch::{Batch, Dataset, Following, Lanes, Order, Windows};
use crate::model::ModelKind;

enum Objective {
    Stream(Lanes),
    Windows(Windows),
}

pub(super) struct Loader {
    data: Dataset,
    characters_per_token: f64,
    objective: Objective,
    settings: Settings,
    group: ProcessGroup,
    batch: Batch,
}

impl Loader {
    pub fn new(data: Dataset, characters_per_token: f64, settings: &Settings, group: ProcessGroup) -> Self {
        let Settings { architecture, seed, classic, .. } = *settings;
        let order = Order::Training { seed, disguise: !classic };
        let objective = if architecture.kind.is_windowed() {
            let following = if classic { Following::All } else { Following::RandomLength { seed } };
            let following = (architecture.kind == ModelKind::GruConv).then_some(following);
            Objective::Windows(Windows::new(&data.spans, architecture.window, following, order))
        } else {
            Objective::Stream(Lanes::new(settings.batch, order))
        };
        Self { data, characters_per_token, objective, settings: *settings, group, batch: Batch::default() }
    }

    /// What turns a loss per token into one per character.
    pub fn characters_per_token(&self) -> f64 {
        self.characters_per_token
    }

    pub fn steps_per_epoch(&self) -> f64 {
        match &self.objective {
            Objective::Stream(_) => self.data.size() as f64 / self.settings.positions_per_step() as f64,
            Objective::Windows(windows) => windows.count().div_ceil(self.settings.batch) as f64,
        }
    }

    /// Calls `visit` with each of this process's passes of `step`, and the number of targets in the whole step, which
    /// it also returns. Steps must come in order.
    pub fn passes(&mut self, step: u64, mut visit: impl FnMut(&Batch, usize)) -> usize {
        let Settings { architecture, batch: rows, .. } = self.settings;
        let data = &self.data;
        match &mut self.objective {
            Objective::Stream(lanes) => {
                let shard = self.group.shard(0..rows);
                let targets = lanes.fill(data, &data.spans, architecture.window, shard, &mut self.batch).unwrap_or(0);
                visit(&self.batch, targets);
                targets
            }
            Objective::Windows(windows) => {
                let steps_per_epoch = windows.count().div_ceil(rows) as u64;
                let start = (step % steps_per_epoch) as usize * rows;
                let end = windows.count().min(start + rows);
                let shard = self.group.shard(start..end);
                for first in shard.clone().step_by(architecture.pass_rows()) {
                    let examples = first..shard.end.min(first + architecture.pass_rows());
                    windows.fill(data, &data.spans, step / steps_per_epoch, examples, &mut self.batch);
                    self.batch.first_row = first - start;
                    visit(&self.batch, end - start);
                }
                end - start
            }
        }
    }

    /// Goes on from where a run of `steps` steps stopped.
    pub fn skip(&mut self, steps: u64) {
        if matches!(self.objective, Objective::Stream(_)) {
            for step in 0..steps {
                self.passes(step, |_, _| ());
            }
        }
    }
}
