//! A run that keeps its model and checkpoint on disk, and never loses a file.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::{Checkpoint, Task, Trainer};
use crate::files::check_output;
use crate::model::CurvePoint;
use crate::{Error, Model, Result, message};

const EXTENSION: &str = "safetensors";

#[derive(Clone, Debug, Serialize, Deserialize, clap::Args)]
#[serde(default)]
pub struct SaveOptions {
    /// Where the model goes [default: the input's name with .safetensors, numbered if that is taken]
    #[arg(short, long, value_name = "MODEL")]
    pub output: Option<PathBuf>,
    /// Replace an existing output
    #[arg(long)]
    pub force: bool,
    /// Go on from the checkpoint that the same command left
    #[arg(long, help_heading = "Continuing")]
    pub resume: bool,
    /// Seconds between checkpoints
    #[arg(long, value_name = "SECONDS", default_value_t = Self::default().checkpoint_every, help_heading = "Continuing")]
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

pub struct Run {
    pub trainer: Trainer,
    output: PathBuf,
    interval: Duration,
    checkpointed: Instant,
}

impl Run {
    /// Checks the output before any training. Without a given one, the model is named after `input`.
    pub fn start(task: Task, save: &SaveOptions, input: Option<&Path>) -> Result<Self> {
        crate::limits::check(message!(checkpoint_every), Some(save.checkpoint_every), 0.0..=crate::limits::SECONDS)?;
        let is_taken = |name: &PathBuf| name.exists() || checkpoint_of(name).exists();
        let output = match &save.output {
            Some(output) => output.clone(),
            None if save.resume => {
                // Models of this name may have been deleted since, so a gap in the numbers does not end the search.
                let interrupted = default_names(input).take(1000).filter(|name| checkpoint_of(name).exists());
                let likeness = |name: &PathBuf| {
                    Checkpoint::load(checkpoint_of(name))
                        .ok()
                        .map(|found| (found.is_of(&task), found.has_flags_of(&task), found.steps()))
                };
                interrupted.max_by_key(likeness).or_else(|| default_names(input).next()).expect("endless names")
            }
            None => default_names(input).find(|name| !is_taken(name)).expect("endless names"),
        };
        let checkpoint = checkpoint_of(&output);
        if task.team.leads() {
            // A checkpoint says more about an existing output than that it exists.
            check_output(&output, task.inputs(), save.force || save.resume || checkpoint.exists())?;
        }
        match (save.resume, checkpoint.exists()) {
            (true, false) => {
                return Err(Error::Input(message!(
                    "there is no ",
                    (checkpoint.display()),
                    " to resume; leave out ",
                    resume
                )));
            }
            (false, true) if task.team.leads() => {
                let shown = checkpoint.display();
                return Err(Error::Input(message!(
                    "{shown} is from an interrupted run; add ",
                    resume,
                    " to go on, or delete it to start over"
                )));
            }
            _ => {}
        }

        let mut trainer =
            if save.resume { Trainer::resume(task, Checkpoint::load(&checkpoint)?)? } else { Trainer::new(task)? };
        trainer.ledger.forced |= save.force;
        Ok(Self {
            trainer,
            output,
            interval: Duration::from_secs_f64(save.checkpoint_every),
            checkpointed: Instant::now(),
        })
    }

    pub fn output(&self) -> &Path {
        &self.output
    }

    /// [`Trainer::step`], and a checkpoint when one is due.
    pub fn step(&mut self) -> Result<Option<CurvePoint>> {
        // A run that has diverged for good cannot be resumed, and its checkpoint would block the next try.
        let point = self.trainer.step().inspect_err(|_| _ = std::fs::remove_file(checkpoint_of(&self.output)))?;
        if self.trainer.team.any(self.checkpointed.elapsed() >= self.interval) && !self.trainer.progress().finished {
            self.write_checkpoint()?;
        }
        Ok(point)
    }

    fn write_checkpoint(&mut self) -> Result<()> {
        self.checkpointed = Instant::now();
        self.trainer.save_checkpoint(&checkpoint_of(&self.output))
    }

    /// Saves the model, and says where. In a team, all call this and the leader writes.
    ///
    /// A finished run removes its checkpoint. An unfinished one writes it, and puts its model beside a finished one.
    /// A file that took the output's name during the run is kept too.
    pub fn save(&mut self) -> Result<(Model, PathBuf)> {
        let finished = self.trainer.progress().finished;
        if !finished {
            self.write_checkpoint()?;
        }
        let (model, output) = (self.trainer.model(), &self.output);
        if !self.trainer.team.leads() {
            return Ok((model, output.clone()));
        }
        let is_own_partial = |path: &PathBuf| interrupted_command(path).as_ref() == Some(&model.card().command);
        let is_free = |path: &PathBuf| !path.exists() || is_own_partial(path);
        let path = if self.trainer.ledger.forced && (finished || interrupted_command(output).is_some()) {
            Some(output.clone())
        } else if finished {
            numbered(output.clone()).find(is_free)
        } else {
            std::iter::once(output.clone()).chain(partials_of(output)).find(is_free)
        };
        let path = path.expect("endless names");
        model.save(&path)?;
        if finished {
            // None need exist, and the model is safe whatever becomes of them.
            let partials = partials_of(output).take_while(|path| path.exists()).filter(is_own_partial);
            partials.chain([checkpoint_of(output)]).for_each(|path| _ = std::fs::remove_file(path));
        }
        Ok((model, path))
    }
}
