//! Writing text: the decoding loop, sampling and constraints.

mod candidate;
mod cursor;
pub(crate) mod decoder;
mod fill;
mod filters;
mod job;
mod next;
mod options;
mod pool;
mod prompt;
mod request;
mod sampling;
mod search;
mod shape;
mod trace;

use std::collections::VecDeque;

use serde::Serialize;

pub use fill::FillOptions;
pub use next::{Distribution, NextOptions, NextToken, Predictor};
pub use options::{DEFAULT_TEMPERATURE, GenerateOptions};
pub use pool::{JobId, Pool};
pub use request::Request;
pub use trace::{TracedToken, Tracer};

use crate::corpus::normalize;
use crate::{ComputeOptions, Error, Model, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Finish {
    /// The text came to its own end.
    End,
    /// It reached `--length`.
    Length,
    /// It reached a `--stop` text.
    Stop,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Sample {
    /// With the prompt, as typed.
    pub text: String,
    /// Written after the prompt.
    pub tokens: usize,
    /// The model's loss on those, at temperature 1, in nats per character.
    pub loss: f64,
    pub finish: Finish,
    pub temperature: f64,
    pub seed: u64,
    /// For an item 0 or 1, and for prose the share inside long spans of the training text.
    pub copied: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
}

/// What a job gives: for each sample its text in pieces and then the sample, and at last `Done` or `Failed`.
#[derive(Debug)]
pub enum Event {
    Text(String),
    Sample(Sample),
    Done,
    Failed(Error),
}

/// The events of one request, computed as they are asked for.
pub struct Stream {
    pool: Pool,
    events: VecDeque<Event>,
}

impl Stream {
    pub fn new(request: Request, compute: &ComputeOptions) -> Result<Self> {
        let mut pool = Pool::new(&request.model, compute)?;
        pool.submit(request);
        Ok(Self { pool, events: VecDeque::new() })
    }

    /// Whether the next event takes computing, which makes this the moment to flush output.
    pub fn is_drained(&self) -> bool {
        self.events.is_empty()
    }

    /// Computes for a short while, which may give no event yet. It lets a caller look for interrupts.
    pub fn poll(&mut self) -> Option<Event> {
        if self.events.is_empty() {
            self.pool.advance(|_, event| self.events.push_back(event));
        }
        self.events.pop_front()
    }

    pub fn samples(self) -> Result<Vec<Sample>> {
        let outcome = |event| match event {
            Event::Sample(sample) => Some(Ok(sample)),
            Event::Failed(error) => Some(Err(error)),
            Event::Text(_) | Event::Done => None,
        };
        self.filter_map(outcome).collect()
    }
}

impl Iterator for Stream {
    type Item = Event;

    fn next(&mut self) -> Option<Event> {
        while !(self.events.is_empty() && self.pool.is_idle()) {
            if let Some(event) = self.poll() {
                return Some(event);
            }
        }
        None
    }
}

impl Model {
    /// Samples that begin with `prompt`, which may be empty.
    pub fn generate(&self, prompt: &str, options: &GenerateOptions) -> Result<Vec<Sample>> {
        Stream::new(Request::new(self, prompt, options)?, &options.compute)?.samples()
    }

    /// Answers to `query`, from a model of pairs.
    pub fn reply(&self, query: &str, options: &GenerateOptions) -> Result<Vec<Sample>> {
        Stream::new(Request::reply(self, query, options)?, &options.compute)?.samples()
    }

    /// The characters of `text` that the model never saw in any form, and so cannot read.
    pub fn unknown_characters(&self, text: &str) -> Vec<char> {
        let mut reader = prompt::Reader::new(self.card());
        normalize(text).chars().for_each(|character| _ = reader.known(character));
        reader.unknown
    }
}
