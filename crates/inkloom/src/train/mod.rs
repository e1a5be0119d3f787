//! Training: the loop, its optimizers, the automatic settings and checkpoints.
//!
//! A [`Task`] says what to learn. A [`Trainer`] learns it a step at a time, and a [`Run`] also keeps its files.

mod auto;
mod checkpoint;
mod clock;
mod command;
mod copying;
mod distributed;
mod init;
mod learner;
mod loader;
mod muon;
pub(crate) mod optimizer;
mod options;
mod output;
mod prepare;
mod pretrained;
mod provenance;
mod resume;
mod run;
mod settings;
mod snapshots;
mod split;
mod state;
mod summary;
mod task;
mod trainer;
mod validator;

pub use checkpoint::Checkpoint;
pub use distributed::{Communicator, ProcessGroup};
pub use options::{OptimizerKind, Recipe, Schedule, TrainOptions, Tune};
pub use output::SaveOptions;
pub use run::Run;
pub use settings::Settings;
pub use state::Progress;
pub use task::Task;
pub use trainer::Trainer;

use crate::corpus::{Corpus, ReadOptions};
use crate::{Model, Result};

/// Trains a model from start to end. [`Trainer`] does the same a step at a time.
///
/// ```
/// use inkloom::{Corpus, GenerateOptions, ReadOptions, TrainOptions};
///
/// let corpus = Corpus::from_text("Tenby\nSligo\n", &ReadOptions::default())?;
/// let model = inkloom::train(&corpus, &TrainOptions { steps: Some(100), ..Default::default() })?;
/// let greedy = GenerateOptions { temperature: vec![0.0], ..Default::default() };
/// assert_eq!(model.generate("Ten", &greedy)?[0].text, "Tenby");
/// # Ok::<(), inkloom::Error>(())
/// ```
pub fn train(corpus: &Corpus, options: &TrainOptions) -> Result<Model> {
    let mut trainer = Trainer::new(Task::new(corpus, &ReadOptions::default(), options))?;
    while !trainer.progress().finished {
        trainer.step()?;
    }
    Ok(trainer.model())
}
