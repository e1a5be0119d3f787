//! One request's events, on a scheduler of its own.

use std::collections::VecDeque;

use super::options::GenerateOptions;
use super::request::Request;
use super::sample::{Event, Sample};
use super::scheduler::Scheduler;
use crate::{ComputeOptions, Model, Result};

/// The events of one request, computed as they are asked for.
#[derive(Debug)]
pub struct Stream {
    scheduler: Scheduler,
    events: VecDeque<Event>,
}

impl Stream {
    /// Computes nothing yet.
    pub fn new(request: Request, compute: &ComputeOptions) -> Result<Self> {
        let mut scheduler = Scheduler::new(&request.model, compute)?;
        scheduler.submit(request);
        Ok(Self { scheduler, events: VecDeque::new() })
    }

    /// Whether the next event takes computing, which makes this the moment to flush output.
    pub fn is_drained(&self) -> bool {
        self.events.is_empty()
    }

    /// Computes for a short while, which may give no event yet. It lets a caller look for interrupts.
    pub fn poll(&mut self) -> Option<Event> {
        if self.events.is_empty() {
            self.scheduler.advance(|_, event| self.events.push_back(event));
        }
        self.events.pop_front()
    }

    /// Runs to the end, and keeps only the samples.
    pub fn samples(self) -> Result<Vec<Sample>> {
        let outcome = |event| match event {
            Event::Sample(sample) => Some(Ok(sample)),
            Event::Failed(error) => Some(Err(error)),
            Event::Tokens(_) | Event::Text(_) | Event::Done => None,
        };
        self.filter_map(outcome).collect()
    }
}

impl Iterator for Stream {
    type Item = Event;

    fn next(&mut self) -> Option<Event> {
        while !(self.events.is_empty() && self.scheduler.is_idle()) {
            if let Some(event) = self.poll() {
                return Some(event);
            }
        }
        None
    }
}

impl Model {
    /// Samples that begin with `prompt`, which may be empty.
    ///
    /// ```
    /// use inkloom::{Corpus, GenerateOptions, ReadOptions, TrainOptions};
    ///
    /// let corpus = Corpus::from_text("Tenby\nSligo\nDover\nTruro", &ReadOptions::default())?;
    /// let model = inkloom::train(&corpus, &TrainOptions { steps: Some(50), ..Default::default() })?;
    /// let options = GenerateOptions { n: Some(3), pattern: Some("T[a-z]{3}o".into()), ..Default::default() };
    /// assert!(model.generate("", &options)?.iter().all(|sample| sample.text.ends_with('o')));
    /// # Ok::<(), inkloom::Error>(())
    /// ```
    pub fn generate(&self, prompt: &str, options: &GenerateOptions) -> Result<Vec<Sample>> {
        Stream::new(Request::new(self, prompt, options)?, &options.compute)?.samples()
    }

    /// Answers to `query`, from a model of pairs or one with a chat template.
    pub fn reply(&self, query: &str, options: &GenerateOptions) -> Result<Vec<Sample>> {
        Stream::new(Request::reply(self, query, options)?, &options.compute)?.samples()
    }
}
