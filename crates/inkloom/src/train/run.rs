//! A run that keeps its model and checkpoint on disk, and never loses a file.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::{Checkpoint, Task, Trainer};
use crate::model::{CurvePoint, write_atomically};
use crate::{Error, Model, Result};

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

fn partial_of(model: &Path) -> PathBuf {
    model.with_extension("partial").with_added_extension(EXTENSION)
}

/// Whether `path` holds the model of an interrupted run.
fn is_unfinished(path: &Path) -> bool {
    Model::load(path).is_ok_and(|model| !model.card().finished)
}

/// Refuses a file that cannot be written, that is one of `inputs`, or that exists and is not to be replaced.
pub fn check_output<'a>(path: &Path, inputs: impl IntoIterator<Item = &'a PathBuf>, replace: bool) -> Result<()> {
    let refused = |reason: &str| Err(Error::Input(format!("{} {reason}", path.display())));
    match std::fs::metadata(path) {
        Ok(found) if !found.is_file() => return refused("is not a file; name one to write"),
        Ok(_) if inputs.into_iter().any(|input| same_file::is_same_file(input, path).unwrap_or(false)) => {
            return refused("is also an input; choose another name");
        }
        Ok(_) if !replace => return refused("exists; use --force to replace it"),
        _ => {}
    }
    let unwritable = |cause| Error::Input(format!("cannot write {}: {cause}", path.display()));
    atomic_write_file::AtomicWriteFile::open(path).and_then(|file| file.discard()).map_err(unwritable)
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
    (1..).map(move |number| {
        let mut name = stem.clone();
        name.push(if number == 1 { String::new() } else { format!("-{number}") });
        PathBuf::from(name).with_added_extension(EXTENSION)
    })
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
        crate::limits::check("--checkpoint-every", Some(save.checkpoint_every), 0.0..=crate::limits::SECONDS)?;
        let is_taken = |name: &PathBuf| name.exists() || checkpoint_of(name).exists();
        let output = match &save.output {
            Some(output) => output.clone(),
            None if save.resume => {
                // Models of this name may have been deleted since, so a gap in the numbers does not end the search.
                let interrupted: Vec<_> =
                    default_names(input).take(1000).filter(|name| checkpoint_of(name).exists()).collect();
                let is_ours =
                    |name: &&PathBuf| Checkpoint::load(checkpoint_of(name)).is_ok_and(|found| found.is_of(&task));
                let found = interrupted.iter().rfind(is_ours).or(interrupted.last()).cloned();
                found.or_else(|| default_names(input).next()).expect("endless names")
            }
            None => default_names(input).find(|name| !is_taken(name)).expect("endless names"),
        };
        let checkpoint = checkpoint_of(&output);
        match (save.resume, checkpoint.exists()) {
            (true, false) => {
                return Err(Error::Input(format!("there is no {} to resume; leave out --resume", checkpoint.display())));
            }
            (false, true) => {
                let shown = checkpoint.display();
                return Err(Error::Input(format!(
                    "{shown} is from an interrupted run; add --resume to go on, or delete it to start over"
                )));
            }
            _ => {}
        }
        let inputs = task.corpus.files().iter().chain(&task.options.valid).chain(&task.options.from_model);
        check_output(&output, inputs, save.force || save.resume)?;

        let trainer =
            if save.resume { Trainer::resume(task, Checkpoint::load(&checkpoint)?)? } else { Trainer::new(task)? };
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
        let point = self.trainer.step()?;
        if self.checkpointed.elapsed() >= self.interval && !self.trainer.progress().finished {
            self.write_checkpoint()?;
        }
        Ok(point)
    }

    fn write_checkpoint(&mut self) -> Result<()> {
        self.checkpointed = Instant::now();
        write_atomically(&checkpoint_of(&self.output), &self.trainer.checkpoint())
    }

    /// Saves the model, and says where.
    ///
    /// A finished run removes its checkpoint. An unfinished one writes it, and puts its model beside a finished one.
    pub fn save(&mut self) -> Result<(Model, PathBuf)> {
        let (finished, partial) = (self.trainer.progress().finished, partial_of(&self.output));
        if !finished {
            self.write_checkpoint()?;
        }
        let is_free = |path: &PathBuf| !path.exists() || is_unfinished(path);
        let mut places = [self.output.clone()]
            .into_iter()
            .chain(std::iter::successors(Some(partial.clone()), |path| Some(partial_of(path))));
        let path = places.find(|path| finished || is_free(path)).expect("endless names");
        let model = self.trainer.model();
        model.save(&path)?;
        if finished {
            // Neither need exist, and the model is safe whatever becomes of them.
            let _ = std::fs::remove_file(checkpoint_of(&self.output));
            if Model::load(&partial)
                .is_ok_and(|left| !left.card().finished && left.card().command == model.card().command)
            {
                let _ = std::fs::remove_file(&partial);
            }
        }
        Ok((model, path))
    }
}
