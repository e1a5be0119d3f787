//! One request's samples: handing them out, and putting the results in order.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::decoder::{Decoder, Row};
use super::sampling::Sampling;
use super::search::{Search, Slot};
use super::{Event, Request, Sample};
use crate::batch::Label;
use crate::corpus::normalize;
use crate::message;
use crate::tokens::item_hash;
use crate::{Error, Message};

/// How far searches may run ahead of the sample that is due next.
const MOST_AHEAD: usize = 2048;

pub(super) struct Job {
    pub request: Arc<Request>,
    /// A row that has read the prompt, for each label in use.
    primed: FxHashMap<Label, Row>,
    /// Searches started, and searches whose results have been dealt with.
    started: usize,
    settled: usize,
    results: BTreeMap<usize, Option<Sample>>,
    /// Samples given out, and the bytes of the next one that have been streamed.
    given: usize,
    streamed: usize,
    /// Distinct samples are sought in waves, each knowing the samples of the waves before it. That makes them
    /// independent of timing. This is the search at which the wave ends, and what had been given out when it began.
    wave_end: usize,
    given_before_wave: usize,
    taken: Arc<FxHashSet<u64>>,
    pub is_over: bool,
}

impl Job {
    pub fn new(request: Request) -> Self {
        let (primed, results, taken) = Default::default();
        let wave_end = if request.distinct { 0 } else { request.total() };
        let request = Arc::new(request);
        Self {
            request,
            primed,
            started: 0,
            settled: 0,
            results,
            given: 0,
            streamed: 0,
            wave_end,
            given_before_wave: 0,
            taken,
            is_over: false,
        }
    }

    pub fn next_search(&mut self, decoder: &mut Decoder) -> Option<Search> {
        let request = &self.request;
        let place = if request.distinct { self.given } else { self.started };
        let temperature = *request.temperatures.get(place / request.count)?;
        let greedy = Sampling { temperature, ..request.sampling }.is_greedy();
        if request.distinct && self.settled == self.wave_end {
            // Where a wave finds mostly the same few samples, a large one would be wasted.
            let worth = if greedy { 1 } else { (4 * (self.given - self.given_before_wave)).clamp(4, MOST_AHEAD) };
            self.wave_end += worth.min(request.count - self.given % request.count);
            self.given_before_wave = self.given;
        }
        if self.started == self.wave_end || self.started - self.settled == MOST_AHEAD {
            return None;
        }
        // The temperatures of a list share their random streams, so that they can be compared.
        let serial = if request.distinct { self.started } else { self.started % request.count } as u64;
        let label = request.label_for(serial, greedy);
        let row = self.primed.entry(label).or_insert_with(|| {
            let mut row = Row::new(&request.model, label, &request.prompt_tokens);
            row.following.clone_from(&request.following);
            decoder.catch_up(&mut row);
            row
        });
        let taken = request.distinct.then(|| self.taken.clone());
        self.started += 1;
        Some(Search::new(
            request.clone(),
            Slot { index: self.started - 1, serial, temperature, label, row: row.clone(), taken },
        ))
    }

    pub fn record(&mut self, index: usize, result: Option<Sample>) {
        self.results.insert(index, result);
    }

    /// Gives out the samples that are due.
    pub fn settle(&mut self, events: &mut VecDeque<Event>) {
        if self.request.distinct
            && self.settled + self.results.len() < self.wave_end
            && !self.results.values().any(Option::is_none)
        {
            return;
        }
        while let Some(result) = self.results.remove(&self.settled).filter(|_| !self.is_over) {
            self.settled += 1;
            match result {
                None => {
                    events.push_back(Event::Failed(self.failure()));
                    self.is_over = true;
                }
                Some(sample)
                    if self.request.distinct
                        && !Arc::make_mut(&mut self.taken).insert(item_hash(&normalize(&sample.text))) => {}
                Some(sample) => {
                    let rest = &sample.text[std::mem::take(&mut self.streamed)..];
                    events.extend((!rest.is_empty()).then(|| Event::Text(rest.to_owned())));
                    events.push_back(Event::Sample(sample));
                    self.given += 1;
                    if self.given == self.request.total() {
                        events.push_back(Event::Done);
                        self.is_over = true;
                    }
                }
            }
        }
    }

    /// Gives out new text of `search`, if it is writing the sample that is due next.
    pub fn stream(&mut self, search: &Search, events: &mut VecDeque<Event>) {
        if search.slot.index == self.settled && self.request.streams() {
            let (prompt, written) = (&self.request.prompt, search.settled_text());
            let piece = if self.streamed == 0 {
                prompt.clone() + written
            } else {
                written[self.streamed - prompt.len()..].to_owned()
            };
            self.streamed += piece.len();
            events.extend((!piece.is_empty()).then_some(Event::Text(piece)));
        }
    }

    fn failure(&self) -> Error {
        let request = &self.request;
        let checks = [
            ("no_repeat", request.no_repeat.is_some()),
            ("exclude_file", !request.excluded_items.is_empty()),
            ("min_length", request.min_length > 0),
            ("rhyme", request.rhyme),
        ];
        let mut causes = Vec::new();
        if request.distinct {
            causes.push(message!("was in the training text or written already"));
        }
        let given = checks.into_iter().filter(|&(_, given)| given);
        causes.extend(given.map(|(option, _)| message!("ran into ", [Message::option(option)])));
        if causes.is_empty() {
            causes.push(message!("came to a dead end"));
        }
        let (given, total, kind) = (self.given, request.total(), if request.distinct { "novel " } else { "" });
        let cause = Message::join(causes, ", or ");
        Error::Unsatisfiable(message!("found only {given} of {total} {kind}samples: every other candidate ", [cause]))
    }
}
