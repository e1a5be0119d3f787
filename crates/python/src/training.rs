//! A training run that Python advances a slice of time at once.

use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Instant;

use inkloom::files::{check_output, write_atomically};
use inkloom::train::{Run, SaveOptions, Task, Trainer};
use inkloom::{Error, ReadOptions, TrainOptions, message, plot};
use pyo3::prelude::*;
use pythonize::pythonize;

use crate::error::exception;
use crate::interrupt::{SLICE, interruptibly};
use crate::keywords::Keywords;
use crate::model::Model;
use crate::source::Source;

enum Learner {
    InMemory(Trainer),
    OnDisk(Run),
}

impl Learner {
    fn trainer(&self) -> &Trainer {
        match self {
            Self::InMemory(trainer) | Self::OnDisk(Run { trainer, .. }) => trainer,
        }
    }

    fn advance(&mut self) -> inkloom::Result<()> {
        let began = Instant::now();
        while !self.trainer().progress().finished && began.elapsed() < SLICE {
            match self {
                Self::InMemory(trainer) => trainer.step()?,
                Self::OnDisk(run) => run.step()?,
            };
        }
        Ok(())
    }

    fn conclude(&mut self) -> inkloom::Result<Model> {
        match self {
            Self::InMemory(trainer) => Ok(Model { model: trainer.model(), file: None }),
            Self::OnDisk(run) => run.save().map(|(model, path)| Model::from_file(model, &path)),
        }
    }
}

#[pyclass(module = "inkloom._native")]
pub struct Training {
    /// Never locked: a class must be `Sync`, and its borrow check already keeps other threads out.
    learner: Mutex<Learner>,
    plot: Option<PathBuf>,
    /// What the reader chose, skipped or repaired.
    #[pyo3(get)]
    notes: Vec<String>,
    #[pyo3(get)]
    command: String,
}

#[pymethods]
impl Training {
    #[new]
    fn new(
        py: Python,
        source: Source,
        parent: Option<&Model>,
        plot: Option<PathBuf>,
        mut keywords: Keywords,
    ) -> PyResult<Self> {
        let started = Instant::now();
        let (reading, save): (ReadOptions, SaveOptions) = (keywords.take()?, keywords.take()?);
        let options: TrainOptions = keywords.finish()?;
        let parent_file = parent.and_then(|parent| parent.file.clone());
        let parent = parent.map(|parent| parent.model.clone());
        interruptibly(py, move || {
            options.check()?;
            if save.resume && save.output.is_none() {
                return Err(Error::Usage(message!(resume, " needs the ", output, " of the run that was interrupted")));
            }
            let corpus = source.read(&reading)?;
            drop(source);
            if let Some(parent_file) = &parent_file {
                save.output.iter().chain(&plot).try_for_each(|path| check_output(path, [parent_file], true))?;
            }
            let task = Task { parent: parent.as_ref(), started, ..Task::new(&corpus, &reading, &options) };
            if let Some(path) = &plot {
                plot::check_path_for_run(path, task, &save)?;
            }
            let learner = match save.output {
                Some(_) => Learner::OnDisk(Run::start(task, &save, None)?),
                None => Learner::InMemory(Trainer::new(task)?),
            };
            let notes = corpus.notes().iter().map(ToString::to_string).collect();
            Ok(Self { command: learner.trainer().card().command.clone(), learner: learner.into(), plot, notes })
        })
    }

    /// Trains for a moment, and says where the run stands.
    fn advance<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let learner = self.learner.get_mut().expect("never locked");
        py.detach(|| learner.advance()).map_err(exception)?;
        Ok(pythonize(py, &learner.trainer().progress())?)
    }

    /// The best model so far. Also writes the files that were asked for.
    fn conclude(&mut self, py: Python) -> PyResult<Model> {
        let concluded = py.detach(|| {
            let model = self.learner.get_mut().expect("never locked").conclude()?;
            if let Some(path) = &self.plot {
                write_atomically(path, plot::loss_curves(&model.model.card().history).as_bytes())?;
            }
            Ok(model)
        });
        concluded.map_err(exception)
    }
}
