//! One request for samples, read whole or piece by piece.

use std::sync::Mutex;
use std::time::Instant;

use inkloom::GenerateOptions;
use inkloom::generate::{Event, Request, Stream};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::error::exception;
use crate::interrupt::SLICE;
use crate::keywords::Keywords;
use crate::model::Model;
use crate::sample::{SampleFields, fields};

#[pyclass(module = "inkloom._native")]
pub struct Writing {
    /// `None` once it is over. Never locked: a class must be `Sync`, and its borrow check keeps other threads out.
    stream: Mutex<Option<Stream>>,
    /// The characters of the prompt that the model never saw.
    #[pyo3(get)]
    unknown: Vec<char>,
}

impl Writing {
    /// Computes until `take` gives a value, or to the end, looking for signals on the way.
    fn read<T: Send>(&mut self, py: Python, mut take: impl FnMut(Event) -> Option<T> + Send) -> PyResult<Option<T>> {
        let open = self.stream.get_mut().expect("never locked");
        py.detach(|| {
            let mut checked = Instant::now();
            while let Some(stream) = open {
                match stream.poll() {
                    Some(Event::Done) => *open = None,
                    Some(Event::Failed(error)) => {
                        *open = None;
                        return Err(exception(error));
                    }
                    event => {
                        if let Some(value) = event.and_then(&mut take) {
                            return Ok(Some(value));
                        }
                    }
                }
                if open.as_ref().is_some_and(Stream::is_drained) && checked.elapsed() >= SLICE {
                    Python::attach(|py| py.check_signals())?;
                    checked = Instant::now();
                }
            }
            Ok(None)
        })
    }
}

#[pymethods]
impl Writing {
    #[new]
    #[pyo3(signature = (model, text, keywords, *, is_reply, is_streamed))]
    fn new(
        py: Python,
        model: &Model,
        text: &str,
        keywords: Keywords,
        is_reply: bool,
        is_streamed: bool,
    ) -> PyResult<Self> {
        let mut options: GenerateOptions = keywords.finish()?;
        if let Some(warning) = model.model.novel_warning().filter(|_| options.novel) {
            py.import("warnings")?.call_method1("warn", (warning.to_string(), py.None(), 3))?;
        }
        let prepare = if is_reply { Request::reply } else { Request::new };
        py.detach(|| {
            let request = prepare(&model.model, text, &options).map_err(exception)?;
            if is_streamed {
                if request.total() > 1 {
                    return Err(PyValueError::new_err("a stream is one sample; use `generate` or `reply` for several"));
                }
                // A stream that holds threads would hang after a fork, and only a transformer has a use for them.
                if model.model.card().architecture.transformer().is_none() {
                    options.compute.threads = Some(options.compute.threads.unwrap_or(1).min(1));
                }
            }
            let unknown = request.unknown().to_vec();
            Ok(Self { stream: Some(Stream::new(request, &options.compute).map_err(exception)?).into(), unknown })
        })
    }

    fn samples(&mut self, py: Python) -> PyResult<Vec<SampleFields>> {
        let mut samples = Vec::new();
        self.read(py, |event| {
            if let Event::Sample(sample) = event {
                samples.push(fields(sample));
            }
            None::<()>
        })?;
        Ok(samples)
    }

    /// `None` at the end.
    fn next_piece(&mut self, py: Python) -> PyResult<Option<String>> {
        self.read(py, |event| if let Event::Text(text) = event { Some(text) } else { None })
    }
}
