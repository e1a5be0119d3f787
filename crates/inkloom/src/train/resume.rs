//! A trainer to a checkpoint, and back.

use std::path::Path;

use super::checkpoint::{self, Checkpoint, RunRecord};
use super::prepare::{Start, base_of};
use super::provenance::Provenance;
use super::split::{SHORT_LIST_ITEMS, Split};
use super::task::Task;
use super::trainer::Trainer;
use crate::formats::base_digest;
use crate::formats::container::damaged;
use crate::formats::model_file::StoredModel;
use crate::model::FingerprintStore;
use crate::{Error, Layout, Model, Result, message};

impl Trainer {
    /// Writes a checkpoint atomically. In a process group, all call this and the leader writes.
    pub fn save_checkpoint(&mut self, path: &Path) -> Result<()> {
        // Every process adds its rows, so any number of them can resume.
        let rows = self.settings.batch;
        let mut carried = self.learner.carried_state(rows, self.group.shard(0..rows));
        self.group.all_reduce(&mut carried);
        if !self.group.is_leader() {
            return Ok(());
        }
        // A parent's fingerprints could not be made again, so they go inside.
        let store = self.provenance.store.get().cloned().map_or(FingerprintStore::None, FingerprintStore::Inside);
        let model = StoredModel::new(self.card.clone(), &self.learner.tensors, &self.learner.parameters, &store);
        let record = RunRecord {
            settings: self.settings,
            state: self.state.clone(),
            text_hash: self.provenance.text_hash.clone(),
            validator_hash: self.validator.hash(),
            given_flags: self.provenance.given_flags.clone(),
            base_digest: self.learner.base.as_deref().map(base_digest),
        };
        let [means, squares, whiteners] = &self.learner.optimizer.state;
        let buffers = [&self.snapshots.averaged, &self.snapshots.best, means, squares, whiteners];
        checkpoint::write(path, model, record, buffers, &carried)
    }

    /// Goes on with the run that wrote `checkpoint`, which must have had the same text and options.
    pub fn resume(task: Task, checkpoint: Checkpoint) -> Result<Self> {
        const CHANGED: &str = "has changed since the checkpoint was written, so the run cannot be resumed";
        let cpu = task.begin()?;
        if !checkpoint.is_of(&task) {
            return Err(Error::Input(message!("the text {CHANGED}")));
        }
        if !checkpoint.has_flags_of(&task) {
            let given = &checkpoint.record.given_flags;
            let given = if given.is_empty() { "no training flags" } else { given };
            return Err(Error::Usage(message!(resume, " needs the flags that the run began with: {given}")));
        }

        let Checkpoint { model, record, buffers, carried } = checkpoint;
        let (card, settings) = (model.card().clone(), record.settings);
        settings.check_size(model.tensors())?;
        let split = split_as_before(&task, &cpu, &model)?;
        let provenance = Provenance::resumed(&task, &cpu, &model);
        let parent = if card.architecture.has_base() { task.load_parent()? } else { None };
        let base = base_of(parent.as_ref(), &card.architecture);
        if base.as_deref().map(base_digest) != record.base_digest {
            return Err(Error::Input(message!("the base {CHANGED}")));
        }
        let start = Start { card, base, parameters: model.into_values(), settings, split, provenance };
        let mut trainer = Self::assemble(&task, cpu, start)?;
        if task.options.valid.is_some() && record.validator_hash != trainer.validator.hash() {
            return Err(Error::Input(message!("the ", valid, " text {CHANGED}")));
        }

        if trainer.restore_arrays(buffers, &carried).is_none() {
            return Err(Error::ModelFile(message!("the checkpoint ", (damaged("an array has the wrong size")))));
        }
        trainer.loader.skip(record.state.progress.steps);
        trainer.clock.resume_at(record.state.progress.seconds);
        trainer.state = record.state;
        Ok(trainer)
    }

    /// `None` if one has the wrong size.
    fn restore_arrays(&mut self, stored: Vec<Vec<f32>>, carried: &[f32]) -> Option<()> {
        let [means, squares, whiteners] = &mut self.learner.optimizer.state;
        let buffers = [&mut self.snapshots.averaged, &mut self.snapshots.best, means, squares, whiteners];
        for (buffer, stored) in buffers.into_iter().zip(stored) {
            if buffer.values().len() != stored.len() {
                return None;
            }
            buffer.values_mut().copy_from_slice(&stored);
        }
        let rows = self.settings.batch;
        self.learner.set_carried_state(carried, rows, self.group.shard(0..rows))
    }
}

/// The split that the run of a checkpoint's `model` began with.
fn split_as_before(task: &Task, cpu: &inkloom_kernels::Cpu, model: &Model) -> Result<Split> {
    let (mut options, card) = (task.options.clone(), model.card());
    // Runs of format 1 held out nothing of such a list unasked.
    let is_few_items = task.corpus.layout() == Layout::Lines && task.corpus.len() < SHORT_LIST_ITEMS;
    if model.format_version() == Some(1) && is_few_items && options.holdout.is_none() {
        options.holdout = Some(0.0);
    }
    Split::new(&Task { options: &options, ..*task }, cpu, &card.tokenizer, &card.text.labels, card.architecture.kind())
}
