//! The search for one sample: sequential Monte Carlo over a few candidates, and again with more if all of them fail.
//!
//! Candidates draw tokens in proportion to probability times outlook (see `shape`), and carry the weight that undoes
//! that bias. Resampling by weight then drops those that a constraint forced into unlikely text. Without constraints
//! there is one candidate, and this is plain sampling.

use std::sync::Arc;

use rand::RngExt;
use rand::rngs::ChaCha8Rng;
use rustc_hash::{FxHashMap, FxHashSet};

use super::candidate::{Bench, Candidate};
use super::decoder::Row;
use super::sampling::Sampling;
use super::shape::rhymes_differ;
use super::{Request, Sample};
use crate::batch::Label;
use crate::corpus::{Layout, normalize};
use crate::random::{Purpose, stream};
use crate::tokens::{collapse_spaces, item_hash};

const MOST_CANDIDATES: usize = 256;
/// Attempts that only add candidates. Later ones also raise the temperature, to reach text that is left.
const FAITHFUL_ATTEMPTS: usize = 7;
const MOST_ATTEMPTS: usize = 32;
/// Tokens drawn for one sample, past which a failed attempt is the last.
const MOST_EFFORT: usize = 100_000;
/// Where greedy text breaks a constraint, the search runs at this temperature, from a fixed seed.
const NEARLY_GREEDY: f64 = 0.3;

/// Where a sample stands in its request, and what it starts from.
pub(super) struct Slot {
    pub index: usize,
    /// Picks its random stream.
    pub serial: u64,
    pub temperature: f64,
    pub label: Label,
    /// Has read the prompt.
    pub row: Row,
    /// The samples that it must differ from.
    pub taken: Option<Arc<FxHashSet<u64>>>,
}

pub(super) struct Search {
    pub request: Arc<Request>,
    pub slot: Slot,
    random: ChaCha8Rng,
    sampling: Sampling,
    attempts: usize,
    effort: usize,
    candidates: Vec<Candidate>,
    /// Once it is over: the sample, unless none was found.
    pub outcome: Option<Option<Sample>>,
}

impl Search {
    pub fn new(request: Arc<Request>, slot: Slot) -> Self {
        let sampling = Sampling { temperature: slot.temperature, ..request.sampling };
        let random = stream(if sampling.is_greedy() { 0 } else { request.seed }, Purpose::Sample, slot.serial);
        let mut search =
            Self { request, slot, random, sampling, attempts: 0, effort: 0, candidates: Vec::new(), outcome: None };
        search.begin_attempt();
        search
    }

    fn begin_attempt(&mut self) {
        if self.attempts > 0 && self.sampling.is_greedy() {
            self.sampling.temperature = NEARLY_GREEDY;
        }
        if self.attempts >= FAITHFUL_ATTEMPTS {
            self.sampling =
                Sampling { temperature: self.sampling.temperature.max(NEARLY_GREEDY) * 1.4, ..Sampling::default() };
        }
        let count = if self.sampling.is_greedy() {
            1
        } else {
            (self.request.candidates << self.attempts.min(8)).min(MOST_CANDIDATES)
        };
        self.candidates = vec![Candidate::new(&self.request, self.slot.row.clone()); count];
        self.attempts += 1;
    }

    /// The rows that need logits, in the order that [`Search::advance`] takes them.
    pub fn rows(&mut self) -> impl Iterator<Item = &mut Row> {
        self.candidates.iter_mut().filter(|candidate| candidate.is_writing()).map(|candidate| &mut candidate.row)
    }

    pub fn row_count(&self) -> usize {
        self.candidates.iter().filter(|candidate| candidate.is_writing()).count()
    }

    /// The text after the prompt that no stop text can take back, for a request that streams.
    pub fn settled_text(&self) -> &str {
        let text = self.candidates.first().map_or("", |candidate| &candidate.text);
        let pending = self.request.stops.iter().map(|(stop, _)| stop.len() - 1).max().unwrap_or(0);
        &text[..text.floor_char_boundary(text.len().saturating_sub(pending))]
    }

    /// Gives each candidate one token, from the rows of `logits` that start at `*next_row`.
    pub fn advance(&mut self, logits: &mut inkloom_kernels::ViewMut, next_row: &mut usize, bench: &mut Bench) {
        let effort_before = bench.effort;
        for index in 0..self.candidates.len() {
            let candidate = &mut self.candidates[index];
            if candidate.is_writing() {
                candidate.take_token(
                    &self.request,
                    &self.sampling,
                    logits.values_mut(*next_row),
                    bench,
                    &mut self.random,
                );
                *next_row += 1;
                if candidate.finish.is_some() && !self.request.streams() && !self.is_acceptable(&self.candidates[index])
                {
                    self.candidates[index].weight = f64::NEG_INFINITY;
                }
            }
        }
        self.effort += bench.effort - effort_before;

        if self.candidates.iter().any(Candidate::is_writing) {
            self.resample();
        } else if let Some(chosen) = self.choose() {
            self.outcome = Some(Some(self.sample(&self.candidates[chosen])));
        } else if self.attempts < MOST_ATTEMPTS && (self.effort < MOST_EFFORT || self.attempts < 3) {
            self.begin_attempt();
        } else {
            self.outcome = Some(None);
        }
    }

    /// The checks that only a whole sample can pass.
    fn is_acceptable(&self, candidate: &Candidate) -> bool {
        let request = &self.request;
        let text = request.prompt.clone() + &candidate.text;
        let hash = item_hash(&normalize(&text));
        collapse_spaces(&text).count() >= request.min_length
            && (!request.rhyme || rhymes_differ(text.chars(), true))
            && !request.excluded_items.contains(&hash)
            && !request.copied_items.as_ref().is_some_and(|known| known.is_copy(&normalize(&text)))
            && !self.slot.taken.as_ref().is_some_and(|taken| taken.contains(&hash))
    }

    /// The weights as shares of 1, or `None` if every candidate is dead.
    fn shares(&self) -> Option<Vec<f64>> {
        let total = self
            .candidates
            .iter()
            .map(|candidate| candidate.weight)
            .reduce(log_add)
            .filter(|total| total.is_finite())?;
        Some(self.candidates.iter().map(|candidate| (candidate.weight - total).exp()).collect())
    }

    fn choose(&mut self) -> Option<usize> {
        if let [only] = &*self.candidates {
            return (!only.is_dead()).then_some(0);
        }
        systematic(&self.shares()?, 1, self.random.random()).next()
    }

    /// Resamples once the weights are uneven.
    ///
    /// Outlooks are rough, so weights compare poorly between candidates at different stages, such as before and after
    /// a required word. Half of the places are therefore split evenly among the stages, and the weights make up for it.
    fn resample(&mut self) {
        let Some(shape) = self.request.shape.as_ref().filter(|_| self.candidates.len() > 1) else { return };
        let Some(mut shares) = self.shares() else { return };
        let stage = |candidate: &Candidate| candidate.finish.is_none().then(|| shape.distance(candidate.state));
        let mut stages = FxHashMap::default();
        for candidate in self.candidates.iter().filter(|candidate| !candidate.is_dead()) {
            let total = stages.entry(stage(candidate)).or_insert(f64::NEG_INFINITY);
            *total = log_add(*total, candidate.weight);
        }
        for (share, candidate) in shares.iter_mut().zip(&self.candidates).filter(|(_, candidate)| !candidate.is_dead())
        {
            *share = (*share + (candidate.weight - stages[&stage(candidate)]).exp() / stages.len() as f64) / 2.0;
        }
        let count = self.candidates.len();
        if shares.iter().map(|share| share * share).sum::<f64>() * count as f64 > 2.0 {
            let copy = |index: usize| {
                let mut copy = self.candidates[index].clone();
                copy.weight -= shares[index].ln();
                copy
            };
            self.candidates = systematic(&shares, count, self.random.random()).map(copy).collect();
        }
    }

    fn sample(&self, candidate: &Candidate) -> Sample {
        let (request, card) = (&self.request, self.request.model.card());
        let text = request.prompt.clone() + &candidate.text;
        Sample {
            tokens: candidate.tokens,
            loss: candidate.loss(),
            finish: candidate.finish.expect("a chosen candidate has finished"),
            temperature: self.slot.temperature,
            seed: request.seed,
            copied: request.model.copied(if card.layout == Layout::Text { &candidate.text } else { &text }),
            label: self.slot.label.checked_sub(1).map(|index| card.labels[usize::from(index)].name.clone()),
            text,
        }
    }
}

fn log_add(a: f64, b: f64) -> f64 {
    let (high, low) = (a.max(b), a.min(b));
    if low == f64::NEG_INFINITY { high } else { high + (low - high).exp().ln_1p() }
}

/// `count` indices, each about as often as its share says: evenly spaced points, all shifted by `offset` in `[0, 1)`.
fn systematic(shares: &[f64], count: usize, offset: f64) -> impl Iterator<Item = usize> + '_ {
    let last = shares.iter().rposition(|&share| share > 0.0).unwrap_or(0);
    let (mut index, mut covered) = (0, shares[0]);
    (0..count).map(move |point| {
        while index < last && covered <= (point as f64 + offset) / count as f64 {
            index += 1;
            covered += shares[index];
        }
        index
    })
}
