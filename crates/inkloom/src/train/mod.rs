//! Training: the loop, its optimizers, the automatic settings and checkpoints.

mod auto;
mod checkpoint;
mod copying;
mod feed;
mod gauge;
mod init;
mod keeping;
mod ledger;
mod muon;
pub(crate) mod optimizer;
mod options;
mod prepare;
mod run;
mod settings;
mod split;
mod team;
mod trainer;

pub use checkpoint::Checkpoint;
pub use ledger::Progress;
pub use options::{OptimizerKind, Recipe, Schedule, TrainOptions};
pub use prepare::Task;
pub use run::{Run, SaveOptions};
pub use settings::Settings;
pub use team::{Link, Team};
pub use trainer::Trainer;

use crate::corpus::{Corpus, ReadOptions};
use crate::{Model, Result};

/// Trains a model from start to end. [`Trainer`] does the same a step at a time.
pub fn train(corpus: &Corpus, options: &TrainOptions) -> Result<Model> {
    let mut trainer = Trainer::new(Task::new(corpus, &ReadOptions::default(), options))?;
    while !trainer.progress().finished {
        trainer.step()?;
    }
    Ok(trainer.model())
}
