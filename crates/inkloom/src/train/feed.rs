//! The batches of a run, step by step.

use super::{Settings, Team};
use crate::batch::{Batch, Dataset, Following, Lanes, Order, Windows};
use crate::model::ModelKind;

enum Objective {
    Stream(Lanes),
    Windows(Windows),
}

pub(super) struct Feed {
    data: Dataset,
    objective: Objective,
    settings: Settings,
    team: Team,
    batch: Batch,
}

impl Feed {
    pub fn new(data: Dataset, settings: &Settings, team: Team) -> Self {
        let Settings { architecture, seed, classic, .. } = *settings;
        let order = Order::Training { seed, disguise: !classic };
        let objective = if architecture.kind.is_windowed() {
            let following = if classic { Following::All } else { Following::RandomLength { seed } };
            let following = (architecture.kind == ModelKind::GruConv).then_some(following);
            Objective::Windows(Windows::new(&data.spans, architecture.window, following, order))
        } else {
            Objective::Stream(Lanes::new(settings.batch, order))
        };
        Self { data, objective, settings: *settings, team, batch: Batch::default() }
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
        let (data, Settings { architecture, batch: rows, .. }) = (&self.data, self.settings);
        match &mut self.objective {
            Objective::Stream(lanes) => {
                let (steps, share) = (architecture.window, self.team.share_of(0..rows));
                let targets = lanes.fill(data, &data.spans, steps, share, &mut self.batch).unwrap_or(0);
                visit(&self.batch, targets);
                targets
            }
            Objective::Windows(windows) => {
                let steps_per_epoch = windows.count().div_ceil(rows) as u64;
                let start = (step % steps_per_epoch) as usize * rows;
                let end = windows.count().min(start + rows);
                let share = self.team.share_of(start..end);
                for first in share.clone().step_by(architecture.pass_rows()) {
                    let examples = first..share.end.min(first + architecture.pass_rows());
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
            (0..steps).for_each(|step| _ = self.passes(step, |_, _| ()));
        }
    }
}
