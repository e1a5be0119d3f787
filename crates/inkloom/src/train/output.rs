//! Where a run's files go, so that none is ever lost.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::checkpoint::Checkpoint;
use super::task::Task;
use crate::files::{self, Claim, check_output};
use crate::formats::{fingerprint_file, model_file};
use crate::model::Card;
use crate::{Error, Result, message};

const EXTENSION: &str = "safetensors";

/// Where a [`Run`](crate::train::Run) keeps its model, and how often it writes a checkpoint.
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
    let stem = model.with_extension("").into_os_string();
    let later = (2..).map(move |number| {
        let mut name = stem.clone();
        name.push(format!("-{number}.{EXTENSION}"));
        PathBuf::from(name)
    });
    std::iter::once(model).chain(later)
}

/// Where an interrupted run's model goes if `model` is taken.
fn partials_of(model: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    numbered(model.with_extension("partial").with_added_extension(EXTENSION))
}

/// The command of the interrupted run whose model `path` holds, if it holds one.
fn interrupted_command(path: &Path) -> Option<String> {
    model_file::load(path).ok().filter(|model| !model.card().log.finished).map(|model| model.card().log.command.clone())
}

/// `name.safetensors`, `name-2.safetensors` and so on, in the current folder.
fn default_names(input: Option<&Path>) -> impl Iterator<Item = PathBuf> + use<> {
    let mut input = input.unwrap_or("-".as_ref()).to_owned();
    if input.extension() == Some("gz".as_ref()) {
        input.set_extension("");
    }
    let stem = input.file_stem().filter(|stem| *stem != "-").unwrap_or("model".as_ref());
    numbered(PathBuf::from(stem).with_added_extension(EXTENSION))
}

fn is_taken(name: &Path) -> bool {
    files::exists(name) || files::exists(&checkpoint_of(name)) || fingerprint_file::check_path(name).is_err()
}

/// Removes what kills left half written of a claimed `model` and the files beside it.
fn remove_leftovers(model: &Path) {
    for path in [model, &checkpoint_of(model), &fingerprint_file::path_for(model)] {
        files::remove_leftovers(path);
    }
}

/// The first of `names` that is free, and that no other run has claimed.
fn claim_first(names: impl Iterator<Item = PathBuf>, is_free: impl Fn(&Path) -> bool) -> Result<Output> {
    for name in names.filter(|name| is_free(name)) {
        // Another run may have saved and left since the first look.
        if let Some(claim) = Claim::take(&name)?
            && is_free(&name)
        {
            return Ok(Output { path: name, _claim: Some(claim) });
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

/// The name of a run's model. The leader has claimed it, and no other process writes there.
#[derive(Debug)]
pub(super) struct Output {
    pub path: PathBuf,
    _claim: Option<Claim>,
}

impl Output {
    /// Chooses the name, after `input` if none is given, and checks that it can and may be written.
    pub fn claim(task: &Task, save: &SaveOptions, input: Option<&Path>) -> Result<Self> {
        let named = match &save.output {
            None if save.resume => Some(interrupted_name(task, input)),
            given => given.clone(),
        };
        if !task.group.is_leader() {
            return Ok(Self { path: named.unwrap_or_default(), _claim: None });
        }
        let output = match named {
            None => claim_first(default_names(input), |name| !is_taken(name))?,
            Some(path) => {
                check_output(&path, task.inputs(), true)?;
                let Some(claim) = Claim::take(&path)? else {
                    let shown = path.display();
                    return Err(Error::Input(message!("another run is writing {shown}; choose another ", output)));
                };
                Self { path, _claim: Some(claim) }
            }
        };
        let checkpoint = output.checkpoint();
        if checkpoint.exists() && !save.resume {
            let shown = checkpoint.display();
            let advice = message!("add ", resume, " to go on, or delete it to start over");
            return Err(Error::Input(message!("{shown} is from an interrupted run; ", [advice])));
        }
        check_output(&output.path, task.inputs(), save.force || save.resume)?;
        fingerprint_file::check_path(&output.path)?;
        remove_leftovers(&output.path);
        // An interrupted run may have been killed as it saved, under any name up to the first free one.
        for partial in partials_of(&output.path) {
            if let Ok(Some(_claim)) = Claim::take(&partial) {
                remove_leftovers(&partial);
            }
            if !files::exists(&partial) {
                break;
            }
        }
        Ok(output)
    }

    pub fn checkpoint(&self) -> PathBuf {
        checkpoint_of(&self.path)
    }

    /// Another name for the model with this `card`, if the file that is at this one must be kept.
    ///
    /// Even a `forced` run keeps a finished model until its own is finished.
    pub fn alternative(&self, card: &Card, forced: bool) -> Result<Option<Self>> {
        let may_replace = forced && (card.log.finished || interrupted_command(&self.path).is_some());
        if may_replace || !files::exists(&self.path) || is_partial_of(card, &self.path) {
            Ok(None)
        } else if card.log.finished {
            claim_first(numbered(self.path.clone()), |name| !is_taken(name)).map(Some)
        } else {
            claim_first(partials_of(&self.path), |name| !is_taken(name) || is_partial_of(card, name)).map(Some)
        }
    }

    /// Removes what interruptions left of the run that has saved its finished model, with this `card`.
    pub fn remove_partials(&self, card: &Card) {
        for path in partials_of(&self.path).take_while(|path| path.exists()) {
            if is_partial_of(card, &path) {
                fingerprint_file::remove(&path);
                // The model is safe whatever becomes of it.
                let _ = std::fs::remove_file(path);
            }
        }
    }

    pub fn remove_checkpoint(&self) {
        // There need not be one.
        let _ = std::fs::remove_file(self.checkpoint());
    }
}

/// Whether `path` holds an unfinished model from the same command.
fn is_partial_of(card: &Card, path: &Path) -> bool {
    interrupted_command(path).as_ref() == Some(&card.log.command)
}
