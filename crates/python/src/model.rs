//! A trained model: its files, its facts, and the calls that give their result at once.

use std::path::{Path, PathBuf};

use inkloom::files::{check_output, write_atomically};
use inkloom::formats::is_on_hub;
use inkloom::tokens::Token;
use inkloom::{FillOptions, NextOptions, ReadOptions, ScoreOptions, plot};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pythonize::pythonize;

use crate::error::exception;
use crate::interrupt::interruptibly;
use crate::keywords::Keywords;
use crate::loading::load;
use crate::sample::{SampleFields, fields};
use crate::source::Source;

#[pyclass(frozen, module = "inkloom._native")]
pub struct Model {
    pub model: inkloom::Model,
    /// Where it came from, which no export, plot or fine-tuning may replace.
    #[pyo3(get)]
    pub file: Option<PathBuf>,
}

impl Model {
    pub fn from_file(model: inkloom::Model, path: &Path) -> Self {
        Self { model, file: std::path::absolute(path).ok() }
    }
}

#[pymethods]
impl Model {
    #[staticmethod]
    fn load(py: Python, path: PathBuf) -> PyResult<Self> {
        let (model, _) = load(py, &path)?;
        Ok(if is_on_hub(&path) { Self { model, file: None } } else { Self::from_file(model, &path) })
    }

    #[staticmethod]
    fn from_bytes(py: Python, bytes: &[u8]) -> PyResult<Self> {
        py.detach(|| inkloom::Model::from_bytes(bytes)).map(|model| Self { model, file: None }).map_err(exception)
    }

    fn to_bytes(&self, py: Python) -> Vec<u8> {
        py.detach(|| self.model.to_bytes())
    }

    fn save(&self, py: Python, path: PathBuf, force: bool) -> PyResult<()> {
        let save = || {
            if path.is_file() || path.is_symlink() {
                check_output(&path, [], force || inkloom::Model::load(&path).is_ok())?;
            }
            self.model.save(&path)
        };
        py.detach(save).map_err(exception)
    }

    fn export(&self, py: Python, path: PathBuf, format: &Bound<PyAny>, force: bool) -> PyResult<()> {
        let unknown = |_| PyValueError::new_err("`format` must be 'onnx', 'huggingface' or 'gguf'");
        let format = pythonize::depythonize(format).map_err(unknown)?;
        py.detach(|| inkloom::formats::export(&self.model, &path, format, &self.file, force)).map_err(exception)
    }

    fn card<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        Ok(pythonize(py, self.model.card())?)
    }

    fn parameters(&self) -> usize {
        self.model.parameters()
    }

    fn unknown_characters(&self, py: Python, text: &str) -> Vec<char> {
        py.detach(|| self.model.unknown_characters(text))
    }

    fn encode(&self, py: Python, text: &str) -> Vec<Token> {
        py.detach(|| self.model.encode(text))
    }

    fn tokenize(&self, py: Python, text: &str) -> Vec<String> {
        py.detach(|| self.model.tokenize(text))
    }

    fn vocabulary(&self) -> Vec<String> {
        let tokenizer = &self.model.card().tokenizer;
        (0..tokenizer.size() as Token).map(|token| tokenizer.spelling(token).into()).collect()
    }

    /// Also gives the characters around the blanks that the model never saw.
    fn fill(&self, py: Python, text: String, keywords: Keywords) -> PyResult<(Vec<SampleFields>, Vec<char>)> {
        let (model, options) = (self.model.clone(), keywords.finish::<FillOptions>()?);
        interruptibly(py, move || {
            let samples = model.fill(&text, &options)?.into_iter().map(fields).collect();
            Ok((samples, model.unknown_characters(&text.replace([options.blank(), '\t'], ""))))
        })
    }

    fn next<'py>(
        &self,
        py: Python<'py>,
        prompt: String,
        plot: Option<PathBuf>,
        force: bool,
        keywords: Keywords,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (model, options) = (self.model.clone(), keywords.finish::<NextOptions>()?);
        let distributions = interruptibly(py, move || model.next(&prompt, &options))?;
        if let Some(path) = plot {
            let draw = || {
                plot::check_path(&path, &self.file, force)?;
                write_atomically(&path, plot::next_tokens(&distributions).as_bytes())
            };
            py.detach(draw).map_err(exception)?;
        }
        Ok(pythonize(py, &distributions)?)
    }

    fn score<'py>(&self, py: Python<'py>, source: Source, mut keywords: Keywords) -> PyResult<Bound<'py, PyAny>> {
        let (model, reading) = (self.model.clone(), keywords.take::<ReadOptions>()?);
        let options: ScoreOptions = keywords.finish()?;
        let score = interruptibly(py, move || model.score(&source.read(&reading)?, &options))?;
        Ok(pythonize(py, &score)?)
    }

    /// `(query, text, score)` for each item, and `None` in the place of each gap among items in memory.
    fn score_each<'py>(&self, py: Python<'py>, source: Source, mut keywords: Keywords) -> PyResult<Bound<'py, PyAny>> {
        let (model, reading) = (self.model.clone(), keywords.take::<ReadOptions>()?);
        let options: ScoreOptions = keywords.finish()?;
        let rows = interruptibly(py, move || {
            let filled = source.filled_rows(&reading);
            if let Some(filled) = filled.as_ref().filter(|filled| !filled.contains(&true)) {
                return Ok(vec![None; filled.len()]);
            }
            let corpus = source.read(&reading)?;
            let scores = corpus.items().zip(model.score_each(&corpus, &options)?);
            let mut scores = scores.map(|(item, score)| (item.query.to_owned(), item.text.to_owned(), score));
            let filled = filled.unwrap_or_else(|| vec![true; corpus.len()]);
            Ok(filled.into_iter().map(|is_filled| if is_filled { scores.next() } else { None }).collect())
        })?;
        Ok(pythonize(py, &rows)?)
    }
}
