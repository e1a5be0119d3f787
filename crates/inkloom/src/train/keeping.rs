//! Measuring a run's weights, keeping the best, and going back to them after a divergence.

use inkloom_kernels::{Buffer, Format};

use super::{Progress, Trainer};
use crate::layers::Pass;
use crate::model::{Card, CurvePoint, Model};
use crate::{Error, Result, message};

/// The averaged weights reach back over this share of the steps so far.
const AVERAGED_SHARE: f64 = 0.1;
const AVERAGING_STEPS: u64 = 4;
const CHECKS: f64 = 12.0;
/// Checks without a better loss before a run that may stop early does.
const PATIENCE: u32 = 3;
const MOST_BACKOFFS: u32 = 3;

impl Trainer {
    pub(super) fn update_average(&mut self) {
        if self.ledger.updates.is_multiple_of(AVERAGING_STEPS) && self.keeps_best() {
            let share = (AVERAGING_STEPS as f64 / (AVERAGED_SHARE * self.ledger.updates as f64)).min(1.0) as f32;
            let all = self.values.all();
            self.cpu.blend(1.0 - share, self.average.view_mut(all), share, self.values.view(all));
        }
    }

    fn keeps_best(&self) -> bool {
        self.gauge.is_held_out() && !self.settings.classic
    }

    /// The weights that are measured, and kept if they prove the best. A short run has nothing to average.
    fn candidate(&self) -> &Buffer {
        if self.is_averaged() { &self.average } else { &self.values }
    }

    fn is_averaged(&self) -> bool {
        self.keeps_best() && self.ledger.updates as f64 * AVERAGED_SHARE > 2.0 * AVERAGING_STEPS as f64
    }

    pub(super) fn back_off(&mut self) -> Result<()> {
        (self.ledger.updates, self.ledger.recent_nats, self.ledger.recent_targets) = (0, 0.0, 0);
        self.values.clone_from(&self.kept);
        for buffer in self.optimizer.state.iter_mut().chain([&mut self.gradients]) {
            buffer.values_mut().fill(0.0);
        }
        self.network.carried().for_each(|layer| layer.state.view_mut().clear());
        if self.ledger.progress.backoffs == MOST_BACKOFFS {
            return Err(self.give_up());
        }
        self.ledger.progress.backoffs += 1;
        Ok(())
    }

    fn give_up(&mut self) -> Error {
        self.ledger.progress.finished = false;
        Error::Training(message!(
            "training diverged at step ",
            (self.ledger.progress.steps),
            "; lower ",
            lr,
            " from ",
            (self.settings.rate)
        ))
    }

    /// The gauge's text, in training steps.
    pub(super) fn gauge_steps(&self) -> f64 {
        self.gauge.tokens() as f64 / self.settings.positions_per_step() as f64
    }

    /// A dozen times a run, and early in a run of many epochs more often, but never at more than a few percent of it.
    pub(super) fn check_is_due(&self) -> bool {
        let Progress { steps, done, .. } = self.ledger.progress;
        let since = (steps - self.ledger.history.last().map_or(0, |point| point.step)) as f64;
        let epoch = self.feed.steps_per_epoch();
        let due = done - self.ledger.done_at_check >= 1.0 / CHECKS - 1e-9 || since >= epoch.max(steps as f64 / 6.0);
        // The tutorials report once an epoch.
        if self.settings.classic {
            steps.is_multiple_of(epoch as u64)
        } else {
            due && since >= 12.0 * self.gauge_steps()
        }
    }

    /// The candidate's loss per character, unless it has diverged.
    fn measure(&mut self) -> Option<f64> {
        let mut packs = std::mem::take(&mut self.packs);
        packs.pack_forward(&self.cpu, &self.tensors, self.candidate(), self.cpu.format());
        let loss = self.gauge.loss(Pass { cpu: &self.cpu, values: self.candidate(), packs: &packs, dropout: None });
        let loss = self.team.leaders(loss);
        self.packs = packs;
        let finite = self.cpu.sum_of_squares(self.candidate().view(self.values.all())).is_finite();
        // Held-out text may be far harder than the training text.
        let limit = self.ledger.worst_loss * if self.gauge.is_held_out() { 4.0 } else { 1.0 };
        (finite && loss <= limit).then_some(loss)
    }

    fn improves(&self, loss: f64) -> bool {
        !self.keeps_best() || self.ledger.progress.valid_loss.is_none_or(|best| loss < best)
    }

    pub(super) fn check(&mut self) -> Result<Option<CurvePoint>> {
        let Some(loss) =
            self.measure().filter(|_| self.ledger.recent_targets > 0 || self.ledger.progress.backoffs == 0)
        else {
            let nothing_learnt = self.ledger.progress.finished && self.ledger.history.is_empty();
            return if nothing_learnt { Err(self.give_up()) } else { self.back_off().map(|()| None) };
        };
        let valid_loss = self.gauge.is_held_out().then_some(loss);
        self.ledger.stale_checks += 1;
        if self.improves(loss) {
            let mut kept = std::mem::take(&mut self.kept);
            kept.values_mut().copy_from_slice(self.candidate().values());
            (self.kept, self.ledger.progress.valid_loss, self.ledger.stale_checks) = (kept, valid_loss, 0);
        }
        let ledger = &mut self.ledger;
        let train_loss = ledger.recent_nats / ledger.recent_targets.max(1) as f64 / self.characters_per_token;
        let point = CurvePoint { step: ledger.progress.steps, tokens: ledger.progress.tokens, train_loss, valid_loss };
        ledger.record(point);
        (ledger.recent_nats, ledger.recent_targets, ledger.done_at_check) = (0.0, 0, ledger.progress.done);
        ledger.progress.finished |= self.settings.stops_early && ledger.stale_checks >= PATIENCE;
        Ok(Some(point))
    }

    fn model_with(&self, values: Buffer, int8: bool) -> Model {
        let (history, finished) = (self.ledger.history.clone(), self.ledger.progress.finished);
        Model::new(Card { history, finished, int8, ..self.card().clone() }, values, self.fingerprints.clone())
    }

    /// Lends the weights of this moment as a model, unmeasured and uncopied: cheap enough to show samples from.
    pub fn preview<T>(&mut self, look: impl FnOnce(&Model) -> T) -> T {
        fn lent(trainer: &mut Trainer) -> &mut Buffer {
            if trainer.is_averaged() { &mut trainer.average } else { &mut trainer.values }
        }
        let values = std::mem::take(lent(self));
        let model = self.model_with(values, true);
        let seen = look(&model);
        *lent(self) = model.into_values();
        seen
    }

    /// The best model so far. Asking for it does not change the run.
    pub fn model(&mut self) -> Model {
        self.cpu.clone().run(|| {
            let unmeasured = !self.ledger.progress.finished;
            if self.ledger.progress.finished {
                // Makes room for the model.
                (self.gradients, self.network) = (Buffer::default(), self.card.network().0);
                self.optimizer.state = Default::default();
            }
            let is_better = unmeasured && self.measure().is_some_and(|loss| self.improves(loss));
            let mut packs = std::mem::take(&mut self.packs);
            let values = if is_better { self.candidate() } else { &self.kept };
            let [wide, narrow] = [self.cpu.format(), Format::Int8].map(|format| {
                packs.pack_forward(&self.cpu, &self.tensors, values, format);
                self.gauge.quick_loss(Pass { cpu: &self.cpu, values, packs: &packs, dropout: None })
            });
            drop(packs);
            self.model_with(values.clone(), (narrow - wide).abs() < 0.005)
        })
    }
}
