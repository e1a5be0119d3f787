//! The training loop's body. Its caller owns the loop, and with it progress, interrupts and saving.

use std::fmt;

use inkloom_kernels::{Buffer, Cpu, Format};

use super::clock::Clock;
use super::distributed::ProcessGroup;
use super::learner::Learner;
use super::loader::Loader;
use super::optimizer::Update;
use super::prepare::{Start, prepare};
use super::provenance::Provenance;
use super::settings::Settings;
use super::snapshots::Snapshots;
use super::state::{Progress, TrainState};
use super::task::Task;
use super::validator::Validator;
use crate::layers::{Dropout, Tensor};
use crate::model::{Card, CurvePoint, Model, TrainingLog};
use crate::random::{Purpose, hash};
use crate::{Error, Result, message};

const LARGEST_GRADIENT: f64 = 1.0;
/// Steps between renewals of Muon's whiteners, once the run has settled.
const RENEWAL_STEPS: u64 = 16;
/// What each divergence multiplies the rate by.
const BACKOFF: f64 = 0.2;
const MOST_BACKOFFS: u32 = 3;
const CHECKS: f64 = 12.0;
/// Checks without a better loss before a run that may stop early does.
const PATIENCE: u32 = 3;
/// The nats per character that int8 weights may cost, if they are to be used.
const INT8_TOLERANCE: f64 = 0.005;

/// A run in memory, which its caller advances a step at a time.
///
/// ```
/// use inkloom::train::{Task, Trainer};
/// use inkloom::{Corpus, ReadOptions, TrainOptions};
///
/// let (reading, options) = (ReadOptions::default(), TrainOptions { steps: Some(50), ..Default::default() });
/// let corpus = Corpus::from_text("Tenby\nSligo\n", &reading)?;
/// let mut trainer = Trainer::new(Task::new(&corpus, &reading, &options))?;
/// while !trainer.progress().finished {
///     if let Some(point) = trainer.step()? {
///         println!("step {}: {:.3}", point.step, point.train_loss);
///     }
/// }
/// assert!(trainer.model().card().log.finished);
/// # Ok::<(), inkloom::Error>(())
/// ```
pub struct Trainer {
    pub(super) cpu: Cpu,
    pub(super) group: ProcessGroup,
    pub(super) settings: Settings,
    pub(super) card: Card,
    pub(super) provenance: Provenance,
    pub(super) state: TrainState,
    pub(super) clock: Clock,
    pub(super) loader: Loader,
    pub(super) learner: Learner,
    pub(super) snapshots: Snapshots,
    pub(super) validator: Validator,
}

impl fmt::Debug for Trainer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut shown = formatter.debug_struct("Trainer");
        shown.field("settings", &self.settings).field("progress", &self.state.progress).finish_non_exhaustive()
    }
}

impl Trainer {
    /// Encodes the text, chooses whatever the options leave open, and makes the first weights.
    pub fn new(task: Task) -> Result<Self> {
        let cpu = task.begin()?;
        let start = prepare(&task, &cpu)?;
        let mut trainer = Self::assemble(&task, cpu, start)?;
        if trainer.card.tokenizer.is_byte_level() && trainer.snapshots.selects_best {
            // The first weights are the ones to beat, so that a fine-tune is never worse than its base.
            trainer.state.first_loss = trainer.on_threads(|trainer| Some(trainer.candidate_loss().0));
            trainer.state.progress.valid_loss = trainer.state.first_loss;
            trainer.clock = Clock::new(task.started);
        }
        let reading = trainer.clock.reading;
        match trainer.settings.seconds {
            Some(seconds) if reading >= seconds => Err(Error::Training(message!(
                "reading the text took all of ",
                time,
                " ({reading:.2}s of {seconds}s), so nothing was learnt; give it longer"
            ))),
            _ => Ok(trainer),
        }
    }

    pub(super) fn assemble(task: &Task, cpu: Cpu, start: Start) -> Result<Self> {
        let Start { card, base, parameters, settings, split, provenance } = start;
        let group = task.group;
        if settings.batch < group.size() {
            let (ranks, rows) = (group.size(), settings.batch);
            return Err(Error::Usage(message!("{ranks} ranks cannot share a ", batch, " of {rows}")));
        }
        let validator = Validator::new(&card, split.valid, &split.train);
        if group.size() > 1 {
            // Processes that start from different states would drift apart unnoticed.
            let text = provenance.text_hash.clone() + &validator.hash();
            group.agree_on("their text; give each the same files", text.as_bytes())?;
            group.agree_on("their weights; give each the same files", bytemuck::cast_slice(parameters.values()))?;
        }
        Ok(Self {
            snapshots: Snapshots::new(&parameters, validator.is_held_out() && !settings.classic),
            learner: Learner::new(
                &cpu,
                &card,
                base,
                parameters,
                settings.optimizer,
                group.shard(0..settings.batch).len(),
            ),
            loader: Loader::new(split.train, &card, &settings, group),
            state: TrainState::default(),
            clock: Clock::new(task.started),
            cpu,
            group,
            settings,
            card,
            provenance,
            validator,
        })
    }

    /// What the model will know besides its weights.
    pub fn card(&self) -> &Card {
        &self.card
    }

    /// The choices of the run, automatic ones included.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The number of weights that are trained.
    pub fn parameters(&self) -> usize {
        self.learner.tensors.parameters()
    }

    /// Those, and the ones that stay frozen.
    pub(super) fn all_parameters(&self) -> usize {
        self.learner.tensors.merged().iter().map(Tensor::size).sum()
    }

    /// Where the run stands.
    pub fn progress(&self) -> Progress {
        self.state.progress
    }

    /// Takes one step. Now and then, and at the end, it also measures the model and returns the result.
    ///
    /// It fails only if the run diverges for good. [`Self::model`] then still gives the best model so far.
    pub fn step(&mut self) -> Result<Option<CurvePoint>> {
        if self.state.progress.finished {
            return Ok(None);
        }
        self.on_threads(|trainer| {
            let began = trainer.clock.elapsed();
            let (nats, targets) = trainer.accumulate_gradients();
            trainer.update_or_back_off(nats, targets)?;
            trainer.advance_progress(trainer.clock.elapsed() - began);
            if trainer.state.progress.finished || trainer.check_is_due() { trainer.check() } else { Ok(None) }
        })
    }

    /// Runs `work` as the network likes its threads.
    fn on_threads<T: Send>(&mut self, work: impl FnOnce(&mut Self) -> T + Send) -> T {
        let (own, architecture) = (self.cpu.clone(), self.card.architecture);
        let result = architecture.run(&own, |lent| {
            self.cpu = lent.clone();
            work(self)
        });
        self.cpu = own;
        result
    }

    /// The summed loss of the next batch, and its number of targets, over all processes.
    fn accumulate_gradients(&mut self) -> (f64, usize) {
        let step = self.state.progress.steps;
        let key = hash(self.settings.seed, Purpose::Dropout, step);
        let dropout = Dropout { rate: self.settings.dropout as f32, key };
        self.learner.begin_step(&self.cpu);
        let mut nats = 0.0;
        let targets = self.loader.passes(step, |batch, targets| {
            nats += self.learner.forward_backward(&self.cpu, batch, targets, dropout);
        });
        self.group.all_reduce(self.learner.gradients.values_mut());
        (self.group.sum(nats), targets)
    }

    fn update_or_back_off(&mut self, nats: f64, targets: usize) -> Result<()> {
        let loss = nats / targets.max(1) as f64;
        let norm = self.learner.gradient_norm(&self.cpu);
        if self.state.progress.steps == 0 {
            self.state.worst_loss = (2.0 * loss).max(5.0 + 3.0 * (self.card.tokenizer.size() as f64).ln());
        }
        self.state.progress.steps += 1;
        let is_sound = loss <= self.state.worst_loss && norm.is_finite();
        if !is_sound {
            return self.back_off();
        }

        self.state.count_update(nats, targets, self.loader.characters_per_token());
        let (settings, updates) = (&self.settings, self.state.updates);
        let Progress { done, backoffs, .. } = self.state.progress;
        let update = Update {
            step: updates,
            rate: (settings.rate * settings.rate_share(done) * BACKOFF.powi(backoffs as i32)) as f32,
            weight_decay: settings.weight_decay as f32,
            scale: if settings.classic { 1.0 } else { (LARGEST_GRADIENT / (norm + 1e-6)).min(1.0) as f32 },
            renew: updates <= RENEWAL_STEPS || updates.is_multiple_of(RENEWAL_STEPS),
        };
        self.learner.update(&self.cpu, update);
        self.snapshots.average(&self.cpu, &self.learner.parameters, updates);
        Ok(())
    }

    /// Goes back to the best weights, to go on at a lower rate.
    fn back_off(&mut self) -> Result<()> {
        self.state.restart();
        self.learner.restart_from(&self.snapshots.best);
        if self.state.progress.backoffs == MOST_BACKOFFS {
            return Err(self.give_up());
        }
        self.state.progress.backoffs += 1;
        Ok(())
    }

    fn give_up(&mut self) -> Error {
        self.state.progress.finished = false;
        let (step, rate) = (self.state.progress.steps, self.settings.rate);
        Error::Training(message!("training diverged at step {step}; lower ", lr, " from {rate}"))
    }

    /// Works out how much of the run is done: by whichever of its bounds is nearest.
    fn advance_progress(&mut self, step_seconds: f64) {
        let Settings { seconds, epochs, steps, .. } = self.settings;
        let taken = self.state.progress.steps as f64;
        let by_steps = steps.map(|steps| taken / steps as f64);
        let by_epochs = epochs.map(|epochs| taken / (epochs * self.loader.steps_per_epoch()).ceil());
        let by_time = seconds.map(|seconds| {
            // The last check, the int8 check and saving come after the last step.
            let closing =
                step_seconds * (0.5 + 0.5 * self.validation_steps()) + 1e-8 * self.all_parameters() as f64 + 0.01;
            self.clock.share_spent(seconds - closing)
        });
        let done = [by_steps, by_epochs, by_time].into_iter().flatten().fold(0.0, f64::max);
        let progress = &mut self.state.progress;
        progress.done = self.group.broadcast(done.min(1.0));
        progress.seconds = self.clock.elapsed();
        progress.finished = progress.done >= 1.0;
    }

    /// The size of the validator's text, in training steps.
    fn validation_steps(&self) -> f64 {
        self.validator.tokens() as f64 / self.settings.positions_per_step() as f64
    }

    /// A dozen times a run, and early in a run of many epochs more often, but never at more than a few percent of it.
    fn check_is_due(&self) -> bool {
        let Progress { steps, done, .. } = self.state.progress;
        let epoch = self.loader.steps_per_epoch();
        if self.settings.classic {
            // The tutorials report once an epoch.
            return steps.is_multiple_of(epoch as u64);
        }
        let since = self.state.steps_since_check() as f64;
        let is_due = done - self.state.done_at_check >= 1.0 / CHECKS - 1e-9 || since >= epoch.max(steps as f64 / 6.0);
        is_due && since >= 12.0 * self.validation_steps()
    }

    /// The loss per character of the candidate for the best weights, and whether they are all numbers.
    fn candidate_loss(&mut self) -> (f64, bool) {
        let averaged = self.snapshots.averaged_candidate(self.state.updates);
        let pass = self.learner.evaluation(&self.cpu, averaged, self.learner.format);
        let loss = self.group.broadcast(self.validator.loss(&self.card, pass));
        (loss, self.cpu.sum_of_squares(pass.parameters.view(pass.parameters.all())).is_finite())
    }

    /// That loss, unless the candidate has diverged.
    fn measure_candidate(&mut self) -> Option<f64> {
        let (loss, is_finite) = self.candidate_loss();
        // Held-out text may be far harder than the training text.
        let limit = self.state.worst_loss * if self.validator.is_held_out() { 4.0 } else { 1.0 };
        (is_finite && loss <= limit).then_some(loss)
    }

    /// Measures the candidate, and keeps it if it is the best so far.
    fn check(&mut self) -> Result<Option<CurvePoint>> {
        let loss = match self.measure_candidate() {
            Some(loss) if !self.state.has_just_backed_off() => loss,
            _ if self.state.progress.finished && self.state.history.is_empty() => return Err(self.give_up()),
            _ => return self.back_off().map(|()| None),
        };
        let valid_loss = self.validator.is_held_out().then_some(loss);
        if self.snapshots.is_better(loss, self.state.progress.valid_loss) {
            self.snapshots.keep_candidate(&self.learner.parameters, self.state.updates);
            self.state.progress.valid_loss = valid_loss;
            self.state.stale_checks = 0;
        } else {
            self.state.stale_checks += 1;
        }
        if self.settings.stops_early && self.state.stale_checks >= PATIENCE {
            self.state.progress.finished = true;
        }
        Ok(Some(self.state.record_check(valid_loss, self.loader.characters_per_token())))
    }

    fn model_with(&self, parameters: Buffer, int8: bool) -> Model {
        let (history, finished) = (self.state.history.clone(), self.state.progress.finished);
        let log = TrainingLog { history, finished, int8, command: self.card.log.command.clone() };
        Model::from_parts(
            Card { log, ..self.card.clone() },
            self.learner.base.clone(),
            parameters,
            self.provenance.store.clone(),
        )
    }

    fn candidate_mut(&mut self) -> &mut Buffer {
        if self.snapshots.is_averaging(self.state.updates) {
            &mut self.snapshots.averaged
        } else {
            &mut self.learner.parameters
        }
    }

    /// Lends the weights of this moment as a model, unmeasured and uncopied: cheap enough to show samples from.
    pub fn preview<T>(&mut self, look: impl FnOnce(&Model) -> T) -> T {
        let lent = std::mem::take(self.candidate_mut());
        let model = self.model_with(lent, true);
        let seen = look(&model);
        *self.candidate_mut() = model.into_values();
        seen
    }

    /// The best model so far. Asking for it does not change the run.
    pub fn model(&mut self) -> Model {
        self.on_threads(Self::best_model)
    }

    fn best_model(&mut self) -> Model {
        let Progress { finished, valid_loss: best_loss, .. } = self.state.progress;
        if finished {
            self.learner.release_training_state(&self.card);
        }
        // A finished run has measured its last candidate already.
        let loss = if finished { None } else { self.measure_candidate() };
        let snapshot = match loss {
            Some(loss) if self.snapshots.is_better(loss, best_loss) => {
                self.snapshots.averaged_candidate(self.state.updates)
            }
            _ => Some(&self.snapshots.best),
        };
        let mut loss_in =
            |format| self.validator.quick_loss(&self.card, self.learner.evaluation(&self.cpu, snapshot, format));
        // A transformer's 8-bit weights are scaled in blocks, which every one bears.
        let bears_int8 = self.card.architecture.transformer().is_some()
            || (loss_in(self.cpu.format()) - loss_in(Format::Int8)).abs() < INT8_TOLERANCE;
        self.learner.release_packs();
        let parameters = snapshot.unwrap_or(&self.learner.parameters).clone();
        self.model_with(parameters, bears_int8)
    }

    /// Calls `visit` with each batch of the next `steps` steps, and learns nothing. For comparisons with other programs.
    #[cfg(any(test, feature = "inspect-batches"))]
    pub fn into_batches(mut self, steps: u64, mut visit: impl FnMut(u64, &crate::batch::Batch)) {
        for step in 0..steps {
            self.loader.passes(step, |batch, _| visit(step, batch));
        }
    }
}
