//! A run that keeps its model and checkpoint on disk, and never loses a file.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::{Checkpoint, Task, Trainer};
use crate::files::{self, Claim, check_output};
use crate::model::{CurvePoint, sidecar};
use crate::{Error, Message, Model, Result, message};

const EXTENSION: &str = "safetensors";

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
#[serde(default)]
pub struct SaveOptions {
    /// Where the model goes [default: the input's name with .safetensors, numbered if that is taken]
    #[cfg_attr(feature = "clap", arg(short, long, value_name = "MODEL"))]
    pub output: Option<PathBuf>,
    /// Replace an existing output
    #[cfg_attr(feature = "clap", arg(long))]
    pub force: bool,
    /// Go on from the checkpoint that the same command left
    #[cfg_attr(feature = "clap", arg(long, help_heading = "Continuing"))]
    pub resume: bool,
    /// Seconds between checkpoints
    #[cfg_attr(feature = "clap", arg(long, value_name = "SECONDS", default_value_t = Self::default().checkpoint_every, help_heading = "Continuing"))]
    pub checkpoint_every: f64,
}

impl Default for SaveOptions {
    fn default() -> Self {
        Self { output: None, force: false, resume: false, checkpoint_every: 30.0 }
    }
}

fn checkpoint_of(model: &Path) -> PathBuf {
    model.with_added_extension("checkpoint")
}

/// `model` itself, then `name-2.safetensors` and so on.
fn numbered(model: PathBuf) -> impl Iterator<Item = PathBuf> {
    std::iter::once(model.clone()).chain((2..).map(move |number| {
        let mut stem = model.with_extension("").into_os_string();
        stem.push(format!("-{number}"));
        PathBuf::from(stem).with_added_extension(EXTENSION)
    }))
}

/// Where an interrupted run's model goes if `model` is taken.
fn partials_of(model: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    numbered(model.with_extension("partial").with_added_extension(EXTENSION))
}

/// The command of the interrupted run whose model `path` holds, if it holds one.
fn interrupted_command(path: &Path) -> Option<String> {
    Model::load(path).ok().filter(|model| !model.card().finished).map(|model| model.card().command.clone())
}

/// `name.safetensors`, `name-2.safetensors` and so on, in the current folder.
fn default_names(input: Option<&Path>) -> impl Iterator<Item = PathBuf> {
    let unzipped =
        input.map(|path| if path.extension() == Some("gz".as_ref()) { path.with_extension("") } else { path.into() });
    let stem = unzipped
        .as_deref()
        .and_then(Path::file_stem)
        .filter(|stem| *stem != "-")
        .unwrap_or("model".as_ref())
        .to_owned();
    numbered(PathBuf::from(stem).with_added_extension(EXTENSION))
}

fn is_taken(name: &Path) -> bool {
    files::exists(name) || files::exists(&checkpoint_of(name)) || sidecar::check_path(name).is_err()
}

/// The first of `names` that is free, and that no other run has claimed.
fn claim_first(names: impl Iterator<Item = PathBuf>, is_free: impl Fn(&Path) -> bool) -> Result<(PathBuf, Claim)> {
    for name in names.filter(|name| is_free(name)) {
        // Another run may have saved and left since the first look.
        if let Some(claim) = Claim::take(&name)?
            && is_free(&name)
        {
            return Ok((name, claim));
        }
    }
    unreachable!("the names are endless")
}

/// The default name whose checkpoint is most like `task`'s.
fn interrupted_name(task: &Task, input: Option<&Path>) -> PathBuf {
    // Models of this name may have been deleted since, so a gap in the numbers does not end the search.
    let interrupted = default_names(input).take(1000).filter(|name| checkpoint_of(name).exists());
    let likeness = |name: &PathBuf| {
        let found = Checkpoint::load(checkpoint_of(name)).ok()?;
        Some((found.is_of(task), found.has_flags_of(task), found.steps()))
    };
    interrupted.max_by_key(likeness).or_else(|| default_names(input).next()).expect("endless names")
}

/// Chooses and checks the output, which the leader claims.
fn claim_output(task: &Task, save: &SaveOptions, input: Option<&Path>) -> Result<(PathBuf, Option<Claim>)> {
    let named = save.output.clone().or_else(|| save.resume.then(|| interrupted_name(task, input)));
    if !task.team.leads() {
        return Ok((named.unwrap_or_default(), None));
    }
    let (output, claim) = match named {
        None => claim_first(default_names(input), |name| !is_taken(name))?,
        Some(output) => {
            check_output(&output, task.inputs(), true)?;
            let claim = Claim::take(&output)?.ok_or_else(|| {
                Error::Input(message!("another run is writing ", (output.display()), "; choose another ", output))
            })?;
            (output, claim)
        }
    };
    let checkpoint = checkpoint_of(&output);
    if checkpoint.exists() && !save.resume {
        let shown = checkpoint.display();
        let advice = message!("add ", resume, " to go on, or delete it to start over");
        return Err(Error::Input(message!("{shown} is from an interrupted run; ", [advice])));
    }
    check_output(&output, task.inputs(), save.force || save.resume)?;
    sidecar::check_path(&output)?;
    files::remove_leftovers(&checkpoint);
    files::remove_leftovers(&sidecar::path_for(&output));
    Ok((output, Some(claim)))
}

pub struct Run {
    pub trainer: Trainer,
    output: PathBuf,
    _claim: Option<Claim>,
    interval: Duration,
    checkpointed: Instant,
    checkpoint_failed: bool,
    warnings: Vec<Message>,
}

impl Run {
    /// Checks and claims the output before any training. Without a given one, the model is named after `input`.
    pub fn start(task: Task, save: &SaveOptions, input: Option<&Path>) -> Result<Self> {
        crate::limits::check(message!(checkpoint_every), Some(save.checkpoint_every), 0.0..=crate::limits::SECONDS)?;
        let (output, claim) = claim_output(&task, save, input)?;
        let checkpoint = checkpoint_of(&output);
        if save.resume && !checkpoint.exists() {
            let shown = checkpoint.display();
            return Err(Error::Input(message!("there is no {shown} to resume; leave out ", resume)));
        }
        let mut trainer =
            if save.resume { Trainer::resume(task, Checkpoint::load(&checkpoint)?)? } else { Trainer::new(task)? };
        trainer.ledger.forced |= save.force;
        Ok(Self {
            trainer,
            output,
            _claim: claim,
            interval: Duration::from_secs_f64(save.checkpoint_every),
            checkpointed: Instant::now(),
            checkpoint_failed: false,
            warnings: Vec::new(),
        })
    }

    pub fn output(&self) -> &Path {
        &self.output
    }

    /// Whether there is a checkpoint to resume from.
    pub fn is_resumable(&self) -> bool {
        checkpoint_of(&self.output).exists()
    }

    /// What could not be written since the last call, though the run went on.
    pub fn take_warnings(&mut self) -> Vec<Message> {
        std::mem::take(&mut self.warnings)
    }

    /// [`Trainer::step`], and a checkpoint when one is due. A run that diverges for good saves its best model first.
    pub fn step(&mut self) -> Result<Option<CurvePoint>> {
        let point = self.trainer.step().map_err(|error| self.salvage(error))?;
        if self.trainer.team.any(self.checkpointed.elapsed() >= self.interval) && !self.trainer.progress().finished {
            self.write_checkpoint();
        }
        Ok(point)
    }

    /// Saves what a run learnt before it diverged, and adds that to the `error`.
    fn salvage(&mut self, error: Error) -> Error {
        let has_learnt = !self.trainer.ledger.history.is_empty();
        let saved = has_learnt.then(|| self.write_model()).transpose();
        // The checkpoint leads to the same end, and would block the next try.
        if saved.is_ok() && self.trainer.team.leads() {
            let _ = std::fs::remove_file(checkpoint_of(&self.output));
        }
        // The first rank to fail ends them all.
        self.trainer.team.barrier();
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
        let written = self.trainer.save_checkpoint(&checkpoint_of(&self.output));
        if let Err(error) = &written
            && !self.checkpoint_failed
        {
            self.warnings.push(message!("cannot write a checkpoint: ", [error.message()]));
        }
        self.checkpoint_failed = written.is_err();
    }

    /// Saves the model, and says where. In a team, all call this and the leader writes.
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
        let (model, output) = (self.trainer.model(), &self.output);
        if !self.trainer.team.leads() {
            return Ok((model, output.clone()));
        }
        let finished = model.card().finished;
        let is_own_partial = |path: &Path| interrupted_command(path).as_ref() == Some(&model.card().command);
        let may_replace = self.trainer.ledger.forced && (finished || interrupted_command(output).is_some());
        let (path, _claim) = if may_replace || !files::exists(output) || is_own_partial(output) {
            (output.clone(), None)
        } else {
            let (path, claim) = match finished {
                true => claim_first(numbered(output.clone()), |name| !is_taken(name))?,
                false => claim_first(partials_of(output), |name| !is_taken(name) || is_own_partial(name))?,
            };
            (path, Some(claim))
        };

        let checksum = model.save_alone(&path)?;
        if finished {
            // None need exist, and the model is safe whatever becomes of them.
            for partial in partials_of(output).take_while(|path| path.exists()).filter(|path| is_own_partial(path)) {
                sidecar::remove(&partial);
                let _ = std::fs::remove_file(partial);
            }
            let _ = std::fs::remove_file(checkpoint_of(output));
        }
        if let Err(error) = sidecar::update(&path, &checksum, &model.fingerprints) {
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
        assert!(!model.card().finished && model.score(&corpus, &ScoreOptions::default()).unwrap().loss < 0.1);
    }
}
