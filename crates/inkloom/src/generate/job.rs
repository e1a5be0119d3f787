//! One request's samples: handing them out, and putting the results in order.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::decoder::Decoder;
use super::logprobs::Trail;
use super::request::Request;
use super::sample::{Event, Sample};
use super::sampler::Sampling;
use super::search::{Outcome, Search, Slot};
use crate::batch::Label;
use crate::corpus::normalize;
use crate::model::Sequence;
use crate::tokens::item_hash;
use crate::{Error, Message, message};

/// How far searches may run ahead of the sample that is due next.
const MOST_AHEAD: usize = 2048;

/// Distinct samples are sought in waves, each knowing the samples of the waves before it. That makes them independent
/// of timing.
#[derive(Default)]
struct Waves {
    /// The search at which this one ends.
    end: usize,
    given_before: usize,
    taken: Arc<FxHashSet<u64>>,
}

pub(super) struct Job {
    request: Arc<Request>,
    /// For each label in use, a sequence that reads the prompt, so that its clones need not.
    primed: FxHashMap<Label, Sequence>,
    /// Searches started, and searches whose outcomes have been dealt with.
    started: usize,
    settled: usize,
    outcomes: BTreeMap<usize, Outcome>,
    /// Samples given out, and the bytes and tokens of the next one that have been streamed.
    given: usize,
    streamed: usize,
    streamed_tokens: usize,
    waves: Option<Waves>,
    pub is_over: bool,
}

impl Job {
    pub fn new(request: Request) -> Self {
        Self {
            waves: request.plan.distinct.then(Waves::default),
            request: Arc::new(request),
            primed: FxHashMap::default(),
            started: 0,
            settled: 0,
            outcomes: BTreeMap::new(),
            given: 0,
            streamed: 0,
            streamed_tokens: 0,
            is_over: false,
        }
    }

    /// The next search, if one is due and its prompt is read. Reading takes from `budget`, in tokens.
    pub fn next_search(&mut self, decoder: &mut Decoder, budget: &mut usize) -> Option<Search> {
        let (request, count) = (&self.request, self.request.plan.count);
        let temperature = request.temperature(if self.waves.is_some() { self.given } else { self.started })?;
        let greedy = Sampling::at(temperature).is_greedy();
        if let Some(waves) = self.waves.as_mut().filter(|waves| waves.end == self.settled) {
            // Where a wave finds mostly the same few samples, a large one would be wasted.
            let worth = if greedy { 1 } else { (4 * (self.given - waves.given_before)).clamp(4, MOST_AHEAD) };
            waves.end += worth.min(count - self.given % count);
            waves.given_before = self.given;
        }
        if self.waves.as_ref().is_some_and(|waves| waves.end == self.started)
            || self.started - self.settled == MOST_AHEAD
        {
            return None;
        }
        // The temperatures of a list share their random streams, so that they can be compared.
        let serial = if self.waves.is_some() { self.started } else { self.started % count } as u64;
        let mut labels = request.labels_for(serial, greedy);
        labels.sort_unstable();
        let mut starts = Vec::new();
        for same in labels.chunk_by(|a, b| a == b) {
            let sequence = self.primed.entry(same[0]).or_insert_with(|| {
                let mut sequence = decoder.start(same[0], &request.tokens_for(same[0]));
                sequence.set_following(&request.prefix.following);
                sequence
            });
            if !decoder.prefill(sequence, budget) {
                return None;
            }
            starts.push((sequence.clone(), same.len()));
        }
        let taken = self.waves.as_ref().map(|waves| waves.taken.clone());
        let slot = Slot { index: self.started, serial, temperature, starts, taken };
        self.started += 1;
        Some(Search::new(request.clone(), slot))
    }

    pub fn record(&mut self, index: usize, outcome: Outcome) {
        self.outcomes.insert(index, outcome);
    }

    /// Gives out the samples that are due.
    pub fn settle(&mut self, emit: &mut impl FnMut(Event)) {
        let is_mid_wave = self.waves.as_ref().is_some_and(|waves| self.settled + self.outcomes.len() < waves.end);
        if is_mid_wave && self.outcomes.values().all(|outcome| matches!(outcome, Outcome::Found(..))) {
            return;
        }
        while !self.is_over
            && let Some(outcome) = self.outcomes.remove(&self.settled)
        {
            self.settled += 1;
            match outcome {
                Outcome::Found(sample, trail) => self.give(sample, &trail, emit),
                Outcome::GaveUp => {
                    emit(Event::Failed(self.failure()));
                    self.is_over = true;
                }
            }
        }
    }

    fn give(&mut self, sample: Sample, trail: &Trail, emit: &mut impl FnMut(Event)) {
        if let Some(waves) = &mut self.waves {
            let is_new = Arc::make_mut(&mut waves.taken).insert(item_hash(&normalize(&sample.text)));
            if !is_new {
                return;
            }
        }
        let written = sample.text.len() - self.request.constraint.prompt().len();
        let tokens = trail.finished(&self.request, std::mem::take(&mut self.streamed_tokens), written);
        if !tokens.is_empty() {
            emit(Event::Tokens(tokens));
        }
        let rest = &sample.text[std::mem::take(&mut self.streamed)..];
        if !rest.is_empty() {
            emit(Event::Text(rest.to_owned()));
        }
        emit(Event::Sample(sample));
        self.given += 1;
        if self.given == self.request.total() {
            emit(Event::Done);
            self.is_over = true;
        }
    }

    /// Gives out new text of `search`, if it is writing the sample that is due next.
    pub fn stream(&mut self, search: &Search, emit: &mut impl FnMut(Event)) {
        if self.is_over || search.slot.index != self.settled || !self.request.streams() {
            return;
        }
        let Some(particle) = search.first_particle() else { return };
        let (prompt, written) = (self.request.constraint.prompt(), self.request.constraint.settled(&particle.draft));
        let tokens = particle.trail.settled(&self.request, self.streamed_tokens, written.len());
        if !tokens.is_empty() {
            self.streamed_tokens += tokens.len();
            emit(Event::Tokens(tokens));
        }
        let piece = match self.streamed {
            0 => prompt.to_owned() + written,
            streamed => written[streamed - prompt.len()..].to_owned(),
        };
        if !piece.is_empty() {
            self.streamed += piece.len();
            emit(Event::Text(piece));
        }
    }

    fn failure(&self) -> Error {
        let objections = self.request.constraint.objections();
        let cause =
            if objections.is_empty() { "came to a dead end".into() } else { Message::join(objections, ", or ") };
        let (given, total) = (self.given, self.request.total());
        let kind = if self.waves.is_some() { "novel " } else { "" };
        Error::Unsatisfiable(message!("found only {given} of {total} {kind}samples: every other candidate ", [cause]))
    }
}
