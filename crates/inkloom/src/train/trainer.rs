//! The training loop's body. Its caller owns the loop, and with it progress, interrupts and saving.

use std::sync::Arc;
use std::time::Instant;

use inkloom_kernels::{Buffer, Cpu};

use super::feed::Feed;
use super::gauge::Gauge;
use super::ledger::{Ledger, Progress};
use super::optimizer::{Optimizer, Update};
use super::split::Split;
use super::{Settings, Task, Team, auto, copying};
use crate::batch::Batch;
use crate::layers::{Dropout, Packs, Pass, Tensors};
use crate::model::{Card, CurvePoint, FingerprintStore, Fingerprints, Model, Network};
use crate::random::{Purpose, hash};
use crate::tokens::UNKNOWN;
use crate::{ComputeOptions, Error, Message, Result, message};

const LARGEST_GRADIENT: f64 = 1.0;
/// Steps between renewals of Muon's whiteners, once the run has settled.
const RENEWAL_STEPS: u64 = 16;
/// What each divergence multiplies the rate by.
const BACKOFF: f64 = 0.2;

pub struct Trainer {
    pub(super) cpu: Cpu,
    pub(super) team: Team,
    pub(super) settings: Settings,
    pub(super) card: Card,
    pub(super) fingerprints: FingerprintStore,
    /// For the summary, even if the model keeps none.
    known_text: Arc<Fingerprints>,
    compute: ComputeOptions,
    parent_warning: Option<Message>,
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
    pub(super) gradients: Buffer,
    pub(super) tensors: Tensors,
    pub(super) packs: Packs,
    pub(super) gauge: Gauge,
    pub(super) characters_per_token: f64,
    added_tokens: Option<usize>,
    started: Instant,
    /// The part of `--time` that went on reading.
    seconds_reading: f64,
}

impl Trainer {
    pub fn new(task: Task) -> Result<Self> {
        let cpu = task.begin()?;
        let (origin, settings, split, added_tokens, parent_warning) = task.prepare(&cpu)?;
        let trainer = Self { added_tokens, parent_warning, ..Self::assemble(task, cpu, origin, settings, split)? };
        match settings.seconds {
            Some(seconds) if trainer.seconds_reading >= seconds => Err(Error::Training(message!(
                "reading the text took all of ",
                time,
                " (",
                (format!("{:.2}", trainer.seconds_reading)),
                "s of {seconds}s), so nothing was learnt; give it longer"
            ))),
            _ => Ok(trainer),
        }
    }

    pub(super) fn assemble(task: Task, cpu: Cpu, origin: Model, settings: Settings, split: Split) -> Result<Self> {
        let (team, rows) = (task.team, 0..settings.batch);
        if rows.len() < team.size() {
            return Err(Error::Usage(message!((team.size()), " ranks cannot share a ", batch, " of ", (rows.len()))));
        }
        let card = origin.card();
        let (mut network, tensors) = card.network();
        network.carried().for_each(|layer| layer.resize_state(team.share_of(rows.clone()).len()).clear());
        let known_text = origin.fingerprints.get().cloned();
        let known_text = known_text.unwrap_or_else(|| task.fingerprints(&cpu, Fingerprints::default(), card));
        let trainer = Self {
            known_text,
            compute: task.options.compute,
            parent_warning: None,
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
            fingerprints: origin.fingerprints.clone(),
            values: origin.into_values(),
            network,
            tensors,
        };
        if team.size() > 1 {
            trainer.agree()?;
        }
        Ok(trainer)
    }

    /// Processes that start from different states would drift apart unnoticed.
    fn agree(&self) -> Result<()> {
        self.team.agree_on(
            "their text; give each the same files",
            (self.text_hash.clone() + &self.gauge.hash()).as_bytes(),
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

    /// What a user should know before trusting the losses or the model.
    pub fn notes(&self) -> Vec<Message> {
        let mut notes = Vec::from_iter(self.parent_warning.clone());
        let dropped = self.card.counts[usize::from(UNKNOWN)];
        if dropped > 0 {
            let what = if dropped == 1 { "character" } else { "characters" };
            notes.push(message!(
                "{dropped} {what} left out by ",
                min_count,
                " or ",
                max_vocab,
                ", which flatters the losses"
            ));
        }
        notes
    }

    /// The characters of the held-out text that are not in the vocabulary.
    pub fn valid_unknown(&self) -> usize {
        self.gauge.unknown_characters().0
    }

    /// Says so if the held-out loss, which picks the weights, rests on characters that the model cannot read.
    pub fn valid_warning(&self) -> Option<Message> {
        let (unknown, all) = self.gauge.unknown_characters();
        (unknown > 0).then(|| message!("{unknown} of the {all} held-out characters are unknown to the model"))
    }

    /// Estimates how much of what the run's `model` writes is copied, at a few percent of the run's cost.
    pub fn copied_share(&self, model: &Model) -> Option<f64> {
        let mut model = model.clone();
        model.fingerprints = FingerprintStore::Beside(self.known_text.clone());
        let products = auto::products_per_token(&self.card.architecture, self.card.vocabulary.size());
        copying::copied_share(&model, copying::budget(self.ledger.progress.tokens, products), self.compute)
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
        self.update_average();
        Ok(())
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

    /// Calls `visit` with each batch of the next `steps` steps, and learns nothing. For comparisons with other programs.
    #[doc(hidden)]
    pub fn into_batches(mut self, steps: u64, mut visit: impl FnMut(u64, &Batch)) {
        (0..steps).for_each(|step| _ = self.feed.passes(step, |batch, _| visit(step, batch)));
    }
}
