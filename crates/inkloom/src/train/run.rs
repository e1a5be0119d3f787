//! A run that keeps its model and checkpoint on disk.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::checkpoint::Checkpoint;
use super::output::{Output, SaveOptions};
use super::task::Task;
use super::trainer::Trainer;
use crate::formats::{fingerprint_file, model_file};
use crate::model::CurvePoint;
use crate::{Error, Message, Model, Result, limits, message};

/// A [`Trainer`] that writes checkpoints and saves its model. It holds its output's name until it is dropped.
#[derive(Debug)]
pub struct Run {
    /// The run in memory.
    pub trainer: Trainer,
    output: Output,
    interval: Duration,
    checkpointed: Instant,
    checkpoint_failed: bool,
    warnings: Vec<Message>,
}

impl Run {
    /// Checks and claims the output before any training. Without a given one, the model is named after `input`.
    pub fn start(task: Task, save: &SaveOptions, input: Option<&Path>) -> Result<Self> {
        limits::check(message!(checkpoint_every), Some(save.checkpoint_every), 0.0..=limits::SECONDS)?;
        let output = Output::claim(&task, save, input)?;
        let checkpoint = output.checkpoint();
        if save.resume && !checkpoint.exists() {
            let shown = checkpoint.display();
            return Err(Error::Input(message!("there is no {shown} to resume; leave out ", resume)));
        }
        let mut trainer =
            if save.resume { Trainer::resume(task, Checkpoint::load(&checkpoint)?)? } else { Trainer::new(task)? };
        trainer.state.forced |= save.force;
        Ok(Self {
            trainer,
            output,
            interval: Duration::from_secs_f64(save.checkpoint_every),
            checkpointed: Instant::now(),
            checkpoint_failed: false,
            warnings: Vec::new(),
        })
    }

    /// Where the model is to go.
    pub fn output(&self) -> &Path {
        &self.output.path
    }

    /// Whether there is a checkpoint to resume from.
    pub fn is_resumable(&self) -> bool {
        self.output.checkpoint().exists()
    }

    /// What could not be written since the last call, though the run went on.
    pub fn take_warnings(&mut self) -> Vec<Message> {
        std::mem::take(&mut self.warnings)
    }

    /// [`Trainer::step`], and a checkpoint when one is due. A run that diverges for good saves its best model first.
    pub fn step(&mut self) -> Result<Option<CurvePoint>> {
        let point = self.trainer.step().map_err(|error| self.salvage(error))?;
        if self.trainer.group.any(self.checkpointed.elapsed() >= self.interval) && !self.trainer.progress().finished {
            self.write_checkpoint();
        }
        Ok(point)
    }

    /// Saves what a run learnt before it diverged, and adds that to the `error`.
    fn salvage(&mut self, error: Error) -> Error {
        let has_learnt = !self.trainer.state.history.is_empty();
        let saved = has_learnt.then(|| self.write_model()).transpose();
        // The checkpoint leads to the same end, and would block the next try.
        if saved.is_ok() && self.trainer.group.is_leader() {
            self.output.remove_checkpoint();
        }
        // The first rank to fail ends them all.
        self.trainer.group.barrier();
        let outcome = match saved {
            Ok(None) => return error,
            Ok(Some((_, path))) => message!("the best model so far is saved as ", (path.display())),
            Err(failure) => message!("the best model could not be saved: ", [failure.message()]),
        };
        Error::Training(message!([error.message()], "; ", [outcome]))
    }

    /// A checkpoint is several times the model's size, so there may still be room for the model when this fails.
    fn write_checkpoint(&mut self) {
        self.checkpointed = Instant::now();
        let written = self.trainer.save_checkpoint(&self.output.checkpoint());
        if let Err(error) = &written
            && !self.checkpoint_failed
        {
            self.warnings.push(message!("cannot write a checkpoint: ", [error.message()]));
        }
        self.checkpoint_failed = written.is_err();
    }

    /// Saves the model, and says where. In a process group, all call this and the leader writes.
    ///
    /// A finished run removes its checkpoint. An unfinished one writes it, and puts its model beside a finished one.
    /// A file that took the output's name during the run is kept too.
    pub fn save(&mut self) -> Result<(Model, PathBuf)> {
        if !self.trainer.progress().finished {
            self.write_checkpoint();
        }
        self.write_model()
    }

    fn write_model(&mut self) -> Result<(Model, PathBuf)> {
        let model = self.trainer.model();
        if !self.trainer.group.is_leader() {
            return Ok((model, self.output.path.clone()));
        }
        let alternative = self.output.alternative(model.card(), self.trainer.state.forced)?;
        let path = alternative.as_ref().unwrap_or(&self.output).path.clone();
        let checksum = model_file::save(&model, &path)?;
        if model.card().log.finished {
            self.output.remove_partials(model.card());
            self.output.remove_checkpoint();
        }
        if let Err(error) = fingerprint_file::update(&path, &checksum, &model.fingerprints) {
            self.warnings.push(message!(novel, " will not work, as the fingerprints are lost: ", [error.message()]));
        }
        Ok((model, path))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Corpus, ReadOptions, ScoreOptions, TrainOptions};

    #[test]
    fn a_run_that_diverges_for_good_saves_its_best_model() {
        let (folder, reading) = (tempfile::tempdir().unwrap(), ReadOptions::default());
        let corpus = Corpus::from_text("The quick brown fox jumps over the lazy dog", &reading).unwrap();
        let options = TrainOptions { hidden: Some(32), steps: Some(1000), ..Default::default() };
        let output = folder.path().join("model");
        let save = SaveOptions { output: Some(output.clone()), checkpoint_every: 0.01, ..Default::default() };
        let mut run = Run::start(Task::new(&corpus, &reading, &options), &save, None).unwrap();
        while run.trainer.progress().steps < 300 {
            run.step().unwrap();
        }
        run.trainer.settings.rate = 1e12;
        let error = (0..50).find_map(|_| run.step().err()).unwrap().to_string();
        assert!(error.contains("diverged") && error.contains("best model so far") && !run.is_resumable(), "{error}");
        let model = Model::load(output).unwrap();
        assert!(!model.card().log.finished && model.score(&corpus, &ScoreOptions::default()).unwrap().loss < 0.1);
    }
}
