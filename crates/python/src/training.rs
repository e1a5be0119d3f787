//! A training run that Python advances a slice of time at once.

use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Instant;

use inkloom::files::{check_output, write_atomically};
use inkloom::formats::is_on_hub;
use inkloom::train::{Run, SaveOptions, Task, Trainer};
use inkloom::{Error, ReadOptions, TrainOptions, message, plot};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pythonize::pythonize;

use crate::error::exception;
use crate::interrupt::{SLICE, interruptibly};
use crate::keywords::Keywords;
use crate::loading::load;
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

    fn trainer_mut(&mut self) -> &mut Trainer {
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
    learner: Mutex<Option<Learner>>,
    plot: Option<PathBuf>,
    /// What the reader chose, skipped or repaired, and what the trainer warns of.
    #[pyo3(get)]
    notes: Vec<String>,
    #[pyo3(get)]
    command: String,
}

impl Training {
    fn learner(&mut self) -> PyResult<&mut Learner> {
        let learner = self.learner.get_mut().expect("never locked");
        learner.as_mut().ok_or_else(|| PyValueError::new_err("the run is closed"))
    }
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
        let mut started = Instant::now();
        let (reading, save): (ReadOptions, SaveOptions) = (keywords.take()?, keywords.take()?);
        let options: TrainOptions = keywords.finish()?;
        let parent_file = parent.and_then(|parent| parent.file.clone());
        let mut parent = parent.map(|parent| parent.model.clone());
        let (corpus, reading, options, save) = interruptibly(py, move || {
            options.check()?;
            if save.resume && save.output.is_none() {
                return Err(Error::Usage(message!(resume, " needs the ", output, " of the run that was interrupted")));
            }
            Ok((source.read(&reading)?, reading, options, save))
        })?;
        if let Some(name) = Task::new(&corpus, &reading, &options).parent_name().filter(|name| is_on_hub(name)) {
            let (base, downloading) = load(py, &name)?;
            parent = parent.or(Some(base));
            // A first run learns for as long as a later one.
            started += downloading;
        }
        interruptibly(py, move || {
            if let Some(parent_file) = &parent_file {
                save.output.iter().chain(&plot).try_for_each(|path| check_output(path, [parent_file], true))?;
            }
            let task = Task { parent: parent.as_ref(), started, ..Task::new(&corpus, &reading, &options) };
            if let Some(path) = &plot {
                plot::check_path_beside(path, save.output.as_deref(), task.inputs(), save.force)?;
            }
            let learner = match save.output {
                Some(_) => Learner::OnDisk(Run::start(task, &save, None)?),
                None => Learner::InMemory(Trainer::new(task)?),
            };
            let notes = corpus.notes().iter().chain(&learner.trainer().notes()).map(ToString::to_string).collect();
            Ok(Self {
                command: learner.trainer().card().log.command.clone(),
                learner: Some(learner).into(),
                plot,
                notes,
            })
        })
    }

    /// Trains for a moment, and says where the run stands.
    fn advance<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let learner = self.learner()?;
        if let Err(error) = py.detach(|| learner.advance()) {
            // Without an output, this is the only way to the best model of a run that diverged.
            let (error, best) = (exception(error), py.detach(|| learner.trainer_mut().model()));
            error.value(py).setattr("best", Model { model: best, file: None })?;
            return Err(error);
        }
        Ok(pythonize(py, &learner.trainer().progress())?)
    }

    /// The best model so far. Also writes the files that were asked for.
    fn conclude(&mut self, py: Python) -> PyResult<Model> {
        let (plot, learner) = (self.plot.clone(), self.learner()?);
        let concluded = py.detach(|| {
            let model = learner.conclude()?;
            if let Some(path) = &plot {
                write_atomically(path, plot::loss_curves(&model.model.card().log.history).as_bytes())?;
            }
            Ok(model)
        });
        concluded.map_err(exception)
    }

    /// What could not be written since the last call.
    fn take_warnings(&mut self) -> PyResult<Vec<String>> {
        Ok(match self.learner()? {
            Learner::InMemory(_) => Vec::new(),
            Learner::OnDisk(run) => run.take_warnings().iter().map(ToString::to_string).collect(),
        })
    }

    /// The last notes on the run, and the share of what `model` writes that is copied.
    fn summary(&mut self, py: Python, model: &Model) -> PyResult<(Vec<String>, Option<f64>)> {
        let learner = self.learner()?;
        Ok(py.detach(move || {
            let trainer = learner.trainer_mut();
            let warning = trainer.valid_warning().map(|warning| format!("warning: {warning}"));
            let notes = warning.into_iter().chain(trainer.closing_note().map(|note| note.to_string()));
            (notes.collect(), trainer.copied_share(&model.model))
        }))
    }

    /// Frees the output's name at once, since a traceback can keep this object alive.
    fn close(&mut self) {
        self.learner = None.into();
    }
}
