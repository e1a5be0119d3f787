//! The training loop's body. Its caller owns the loop, and with it progress, interrupts and saving.

use std::sync::Arc;
use std::time::Instant;

use inkloom_kernels::{Buffer, Cpu, Format};
use serde::{Deserialize, Serialize};

use super::feed::Feed;
use super::gauge::Gauge;
use super::optimizer::{Optimizer, Update};
use super::split::Split;
use super::{Settings, Task, Team};
use crate::batch::Batch;
use crate::layers::{Dropout, Packs, Pass, Tensors};
use crate::model::{Card, CurvePoint, Fingerprints, Model, Network};
use crate::random::{Purpose, hash};
use crate::{Error, Result};

const LARGEST_GRADIENT: f64 = 1.0;
/// Steps between renewals of Muon's whiteners, once the run has settled.
const RENEWAL_STEPS: u64 = 16;
/// The averaged weights reach back over this share of the steps so far.
const AVERAGED_SHARE: f64 = 0.1;
const AVERAGING_STEPS: u64 = 4;
const CHECKS: f64 = 12.0;
/// Checks without a better loss before a run that may stop early does.
const PATIENCE: u32 = 3;
const MOST_BACKOFFS: u32 = 3;
const BACKOFF: f64 = 0.2;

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
    updates: u64,
    /// Summed since the last check.
    recent_nats: f64,
    recent_targets: u64,
    done_at_check: f64,
    stale_checks: u32,
    /// A loss per token above this means divergence.
    worst_loss: f64,
}

pub struct Trainer {
    pub(super) cpu: Cpu,
    pub(super) team: Team,
    pub(super) settings: Settings,
    pub(super) card: Card,
    pub(super) fingerprints: Option<Arc<Fingerprints>>,
    pub(super) text_hash: String,
    pub(super) asked: String,
    pub(super) ledger: Ledger,
    pub(super) values: Buffer,
    pub(super) average: Buffer,
    /// The best weights on held-out text or, without any, the last ones known to be sound.
    pub(super) kept: Buffer,
    pub(super) optimizer: Optimizer,
    pub(super) network: Network,
    pub(super) feed: Feed,
    /// What earlier sittings add to the run's clock.
    pub(super) seconds_before: f64,
    gradients: Buffer,
    pub(super) tensors: Tensors,
    packs: Packs,
    pub(super) gauge: Gauge,
    characters_per_token: f64,
    added_tokens: Option<usize>,
    started: Instant,
    /// The part of `--time` that went on reading.
    seconds_reading: f64,
}

impl Trainer {
    pub fn new(task: Task) -> Result<Self> {
        let cpu = task.begin()?;
        let (origin, settings, split, added_tokens) = task.prepare(&cpu)?;
        let trainer = Self { added_tokens, ..Self::assemble(task, cpu, origin, settings, split)? };
        trainer.agree()?;
        match settings.seconds {
            Some(seconds) if trainer.seconds_reading >= seconds => Err(Error::Training(format!(
                "reading the text took all of --time ({:.2}s of {seconds}s), so nothing was learnt; give it longer",
                trainer.seconds_reading
            ))),
            _ => Ok(trainer),
        }
    }

    pub(super) fn assemble(task: Task, cpu: Cpu, origin: Model, settings: Settings, split: Split) -> Result<Self> {
        let (team, rows) = (task.team, 0..settings.batch);
        if rows.len() < team.size() {
            return Err(Error::Usage(format!("{} ranks cannot share a --batch of {}", team.size(), rows.len())));
        }
        let card = origin.card();
        let (mut network, tensors) = card.network();
        network.carried().for_each(|layer| layer.resize_state(team.share_of(rows.clone()).len()).clear());
        Ok(Self {
            text_hash: task.text_hash(),
            asked: task.asked(),
            ledger: Ledger::default(),
            average: origin.values().clone(),
            kept: origin.values().clone(),
            optimizer: Optimizer::new(settings.optimizer, &tensors),
            gradients: tensors.zeros(),
            packs: Packs::default(),
            characters_per_token: card.characters_per_token(),
            gauge: Gauge::new(card, split.valid, &split.train),
            feed: Feed::new(split.train, &settings, team),
            added_tokens: None,
            started: task.started,
            seconds_before: 0.0,
            seconds_reading: task.started.elapsed().as_secs_f64(),
            cpu,
            team,
            settings,
            card: card.clone(),
            fingerprints: origin.fingerprints().cloned(),
            values: origin.into_values(),
            network,
            tensors,
        })
    }

    /// Processes that start from different states would drift apart unnoticed.
    pub(super) fn agree(&self) -> Result<()> {
        self.team.agree_on(
            "their text; give each the same files",
            (self.text_hash.clone() + &self.gauge.text_hash()).as_bytes(),
        )?;
        self.team.agree_on("their weights; give each the same files", bytemuck::cast_slice(self.values.values()))
    }

    pub fn card(&self) -> &Card {
        &self.card
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn parameters(&self) -> usize {
        self.tensors.parameters()
    }

    pub fn progress(&self) -> Progress {
        self.ledger.progress
    }

    /// The tokens that fine-tuning added to the vocabulary.
    pub fn added_tokens(&self) -> Option<usize> {
        self.added_tokens
    }

    /// The instruction set and the threads in use.
    pub fn machine(&self) -> (&'static str, usize) {
        (self.cpu.isa().name(), self.cpu.threads())
    }

    /// Takes one step. Now and then, and at the end, it also measures the model and returns the result.
    pub fn step(&mut self) -> Result<Option<CurvePoint>> {
        if self.ledger.progress.finished {
            return Ok(None);
        }
        self.cpu.clone().run(|| {
            let began = self.elapsed();
            self.learn()?;
            self.advance_clock(self.elapsed() - began);
            if self.ledger.progress.finished || self.check_is_due() { self.check() } else { Ok(None) }
        })
    }

    fn elapsed(&self) -> f64 {
        self.seconds_before + self.started.elapsed().as_secs_f64()
    }

    fn learn(&mut self) -> Result<()> {
        let Self { cpu, team, settings, ledger, values, gradients, tensors, packs, network, .. } = self;
        packs.pack_forward(cpu, tensors, values, cpu.format());
        packs.pack_backward(cpu, tensors, values);
        let (mut nats, key) = (0.0, hash(settings.seed, Purpose::Dropout, ledger.progress.steps));
        let targets = self.feed.passes(ledger.progress.steps, |batch, targets| {
            let pass = Pass { cpu, values, packs, dropout: Some(Dropout { rate: settings.dropout as f32, key }) };
            nats += network.learn(pass, batch, (targets.max(1) as f32).recip(), gradients);
        });
        team.sum(gradients.values_mut());
        let nats = team.total(nats);
        let loss = nats / targets.max(1) as f64;
        let norm = cpu.sum_of_squares(gradients.view(gradients.all())).sqrt();
        if ledger.progress.steps == 0 {
            ledger.worst_loss = (2.0 * loss).max(5.0 + 3.0 * (self.card.vocabulary.size() as f64).ln());
        }
        ledger.progress.steps += 1;
        if !(loss <= ledger.worst_loss && norm.is_finite()) {
            return self.back_off();
        }

        ledger.updates += 1;
        ledger.progress.tokens += targets as u64;
        (ledger.recent_nats, ledger.recent_targets) =
            (ledger.recent_nats + nats, ledger.recent_targets + targets as u64);
        ledger.progress.loss +=
            (loss / self.characters_per_token - ledger.progress.loss) / ledger.updates.min(20) as f64;

        let rate =
            settings.rate * settings.rate_share(ledger.progress.done) * BACKOFF.powi(ledger.progress.backoffs as i32);
        let update = Update {
            step: ledger.updates,
            rate: rate as f32,
            weight_decay: settings.weight_decay as f32,
            scale: if settings.classic { 1.0 } else { (LARGEST_GRADIENT / (norm + 1e-6)).min(1.0) as f32 },
            renew: ledger.updates <= RENEWAL_STEPS || ledger.updates.is_multiple_of(RENEWAL_STEPS),
        };
        self.optimizer.step(cpu, tensors, values, gradients, update);
        if ledger.updates.is_multiple_of(AVERAGING_STEPS) && self.keeps_best() {
            let share = (AVERAGING_STEPS as f64 / (AVERAGED_SHARE * self.ledger.updates as f64)).min(1.0) as f32;
            let all = self.values.all();
            self.cpu.blend(1.0 - share, self.average.view_mut(all), share, self.values.view(all));
        }
        Ok(())
    }

    fn keeps_best(&self) -> bool {
        self.gauge.is_held_out() && !self.settings.classic
    }

    /// The weights that are measured, and kept if they prove the best. A short run has nothing to average.
    fn candidate(&self) -> &Buffer {
        let averaged = self.ledger.updates as f64 * AVERAGED_SHARE > 2.0 * AVERAGING_STEPS as f64;
        if self.keeps_best() && averaged { &self.average } else { &self.values }
    }

    fn back_off(&mut self) -> Result<()> {
        let progress = &mut self.ledger.progress;
        if progress.backoffs == MOST_BACKOFFS {
            return Err(self.diverged());
        }
        progress.backoffs += 1;
        (self.ledger.updates, self.ledger.recent_nats, self.ledger.recent_targets) = (0, 0.0, 0);
        self.values.clone_from(&self.kept);
        for buffer in self.optimizer.state.iter_mut().chain([&mut self.gradients]) {
            buffer.values_mut().fill(0.0);
        }
        self.network.carried().for_each(|layer| layer.state.view_mut().clear());
        Ok(())
    }

    fn diverged(&self) -> Error {
        Error::Training(format!(
            "training diverged at step {}; lower --lr from {}",
            self.ledger.progress.steps, self.settings.rate
        ))
    }

    /// Works out how much of the run is done: by whichever of its bounds is nearest.
    fn advance_clock(&mut self, step_seconds: f64) {
        let Settings { seconds, epochs, steps, .. } = self.settings;
        let (elapsed, taken) = (self.elapsed(), self.ledger.progress.steps as f64);
        let by_steps = steps.map(|steps| taken / steps as f64);
        let by_epochs = epochs.map(|epochs| taken / (epochs * self.feed.steps_per_epoch()).ceil());
        let by_time = seconds.map(|seconds| {
            // The last check, the int8 check and saving come after the last step.
            let closing = step_seconds * (0.5 + 0.5 * self.gauge_steps()) + 1e-8 * self.parameters() as f64 + 0.01;
            (elapsed - self.seconds_reading).max(0.0) / (seconds - closing - self.seconds_reading).max(1e-9)
        });
        let progress = &mut self.ledger.progress;
        let done = [by_steps, by_epochs, by_time].into_iter().flatten().fold(0.0, f64::max);
        progress.done = self.team.leaders(done.min(1.0));
        (progress.seconds, progress.finished) = (elapsed, progress.done >= 1.0);
    }

    /// The gauge's text, in training steps.
    fn gauge_steps(&self) -> f64 {
        self.gauge.tokens() as f64 / self.settings.positions_per_step() as f64
    }

    /// A dozen times a run, and early in a run of many epochs more often, but never at more than a few percent of it.
    fn check_is_due(&self) -> bool {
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
        (finite && loss <= 4.0 * self.ledger.worst_loss).then_some(loss)
    }

    fn improves(&self, loss: f64) -> bool {
        !self.keeps_best() || self.ledger.progress.valid_loss.is_none_or(|best| loss < best)
    }

    fn check(&mut self) -> Result<Option<CurvePoint>> {
        let Some(loss) =
            self.measure().filter(|_| self.ledger.recent_targets > 0 || self.ledger.progress.backoffs == 0)
        else {
            let nothing_learnt = self.ledger.progress.finished && self.ledger.history.is_empty();
            return if nothing_learnt { Err(self.diverged()) } else { self.back_off().map(|()| None) };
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
        ledger.history.push(point);
        (ledger.recent_nats, ledger.recent_targets, ledger.done_at_check) = (0.0, 0, ledger.progress.done);
        ledger.progress.finished |= self.settings.stops_early && ledger.stale_checks >= PATIENCE;
        Ok(Some(point))
    }

    fn model_with(&self, values: &Buffer, int8: bool) -> Model {
        let (history, finished) = (self.ledger.history.clone(), self.ledger.progress.finished);
        Model::new(Card { history, finished, int8, ..self.card().clone() }, values.clone(), self.fingerprints.clone())
    }

    /// The weights of this moment, unmeasured: cheap enough to show samples from.
    pub fn preview(&self) -> Model {
        self.model_with(self.candidate(), true)
    }

    /// The best model so far. Asking for it does not change the run.
    pub fn model(&mut self) -> Model {
        self.cpu.clone().run(|| {
            let unmeasured = !self.ledger.progress.finished;
            if self.ledger.progress.finished {
                // Makes room for the model.
                (self.gradients, self.network) = (Buffer::default(), self.card.network().0);
            }
            let is_better = unmeasured && self.measure().is_some_and(|loss| self.improves(loss));
            let mut packs = std::mem::take(&mut self.packs);
            let values = if is_better { self.candidate() } else { &self.kept };
            let [wide, narrow] = [self.cpu.format(), Format::Int8].map(|format| {
                packs.pack_forward(&self.cpu, &self.tensors, values, format);
                self.gauge.quick_loss(Pass { cpu: &self.cpu, values, packs: &packs, dropout: None })
            });
            drop(packs);
            self.model_with(values, (narrow - wide).abs() < 0.005)
        })
    }

    /// Calls `visit` with each batch of the next `steps` steps, and learns nothing. For comparisons with other programs.
    #[doc(hidden)]
    pub fn into_batches(mut self, steps: u64, mut visit: impl FnMut(u64, &Batch)) {
        (0..steps).for_each(|step| _ = self.feed.passes(step, |batch, _| visit(step, batch)));
    }
}
