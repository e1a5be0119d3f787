//! The search for one sample: sequential Monte Carlo over a few particles, and again with more if all of them fail.
//!
//! Particles draw tokens in proportion to probability times lookahead (see `constrain`), and carry the weight that
//! undoes that bias. Resampling by weight then drops those that a constraint forced into unlikely text. Without
//! constraints there is one particle, and this is plain sampling.

use std::sync::Arc;

use rand::RngExt;
use rustc_hash::{FxHashMap, FxHashSet};

use super::decoder::Predictions;
use super::particle::{Attempt, Particle, Scratch};
use super::request::Request;
use super::sample::Sample;
use super::sampler::Sampling;
use crate::constrain::Poem;
use crate::corpus::{Layout, normalize};
use crate::model::Sequence;
use crate::random::{Purpose, stream};
use crate::tokens::item_hash;

/// Each attempt has twice the particles of the last, up to this many times those of the first.
const MOST_GROWTH: usize = 256;
const MOST_PARTICLES: usize = 256;
/// Attempts in which a sample must also meet the preferences of the constraints.
const PICKY_ATTEMPTS: usize = 5;
/// Attempts that only add particles. Later ones also raise the temperature, to reach text that is left.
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
    /// For each label, a sequence that has read the prompt, and its part of the particles.
    pub starts: Vec<(Sequence, usize)>,
    /// The samples that it must differ from.
    pub taken: Option<Arc<FxHashSet<u64>>>,
}

pub(super) enum Outcome {
    Found(Sample),
    GaveUp,
}

pub(super) struct Search {
    request: Arc<Request>,
    pub slot: Slot,
    attempt: Attempt,
    attempts: usize,
    /// The copies of all particles that this attempt began with.
    population: usize,
    particles: Vec<Particle>,
    /// Keeps its memory from step to step.
    spare: Vec<Particle>,
    pub outcome: Option<Outcome>,
}

impl Search {
    pub fn new(request: Arc<Request>, slot: Slot) -> Self {
        let sampling = Sampling { temperature: slot.temperature, ..request.plan.sampling };
        let random = stream(if sampling.is_greedy() { 0 } else { request.plan.seed }, Purpose::Sample, slot.serial);
        let attempt = Attempt { sampling, random, effort: 0 };
        let (particles, spare) = Default::default();
        let mut search = Self { request, slot, attempt, attempts: 0, population: 0, particles, spare, outcome: None };
        search.begin_attempt();
        search
    }

    fn begin_attempt(&mut self) {
        let (plan, sampling) = (&self.request.plan, &mut self.attempt.sampling);
        if self.attempts > 0 && sampling.is_greedy() {
            sampling.temperature = NEARLY_GREEDY;
        }
        if self.attempts >= FAITHFUL_ATTEMPTS {
            *sampling = Sampling::at((sampling.temperature.max(NEARLY_GREEDY) * 140.0).round() / 100.0);
        }
        let grown = plan.particles * (1 << self.attempts).min(MOST_GROWTH);
        let wanted = if sampling.is_greedy() { 1 } else { grown.min(MOST_PARTICLES) };
        let parts: usize = self.slot.starts.iter().map(|(_, part)| part).sum();
        let start = |(sequence, part): &(Sequence, usize)| {
            Particle::new(&self.request, sequence.clone(), (wanted * part).div_ceil(parts))
        };
        self.particles = self.slot.starts.iter().map(start).collect();
        self.population = self.particles.iter().map(|particle| particle.copies).sum();
        self.attempts += 1;
    }

    /// The sequences that need a prediction, in the order that [`Search::advance`] takes them.
    pub fn sequences(&mut self) -> impl Iterator<Item = &mut Sequence> {
        self.particles.iter_mut().filter(|particle| particle.is_writing()).map(|particle| &mut particle.sequence)
    }

    pub fn sequence_count(&self) -> usize {
        self.particles.iter().filter(|particle| particle.is_writing()).count()
    }

    /// The most sequences that it may come to have in this attempt.
    pub fn population(&self) -> usize {
        self.population
    }

    /// The text after the prompt that will not change, for a request that streams.
    pub fn settled_text(&self) -> &str {
        self.particles.first().map_or("", |particle| self.request.constraint.settled(&particle.draft))
    }

    /// Gives each particle one token, by the next of `predictions`.
    pub fn advance(&mut self, predictions: &mut Predictions, scratch: &mut Scratch) {
        let mut children = std::mem::take(&mut self.spare);
        for particle in self.particles.drain(..) {
            if !particle.is_writing() {
                children.push(particle);
                continue;
            }
            let first = children.len();
            particle.extend(&self.request, &mut self.attempt, predictions.take_next(), scratch, &mut children);
            let is_refused = |child: &mut Particle| {
                !child.is_writing() && !is_acceptable(&self.request, &self.slot, child, self.attempts <= PICKY_ATTEMPTS)
            };
            children.extract_if(first.., is_refused).for_each(drop);
        }
        self.spare = std::mem::replace(&mut self.particles, children);
        if self.request.constraint.poem() == Some(Poem::Open) {
            self.end_all_or_none();
        }

        if self.particles.iter().any(Particle::is_writing) {
            self.resample();
        } else if let Some(chosen) = self.choose() {
            self.outcome = Some(Outcome::Found(self.sample(&self.particles[chosen])));
        } else if self.attempts < MOST_ATTEMPTS && (self.attempt.effort < MOST_EFFORT || self.attempts < 3) {
            self.begin_attempt();
        } else {
            self.outcome = Some(Outcome::GaveUp);
        }
    }

    /// A short poem has fewer rhymes to get right, so it would outweigh a long one. Instead the search ends here with
    /// the chance that the model gives an end after the text so far, and otherwise goes on without those that ended.
    fn end_all_or_none(&mut self) {
        let total = |is_writing: bool| {
            let particles = self.particles.iter().filter(|particle| particle.is_writing() == is_writing);
            particles.map(|particle| particle.weight - f64::from(particle.lookahead)).reduce(log_add)
        };
        if let (Some(ended), Some(writing)) = (total(false), total(true)) {
            let ends = self.attempt.random.random::<f64>().ln() < ended - log_add(ended, writing);
            self.particles.retain(|particle| particle.is_writing() != ends);
        }
    }

    /// The weights as shares of 1, or `None` if no particle has any.
    fn shares(&self) -> Option<Vec<f64>> {
        let weights = self.particles.iter().map(|particle| particle.weight);
        let total = weights.clone().reduce(log_add).filter(|total| total.is_finite())?;
        Some(weights.map(|weight| (weight - total).exp()).collect())
    }

    fn choose(&mut self) -> Option<usize> {
        if self.particles.len() == 1 {
            return Some(0);
        }
        systematic(&self.shares()?, 1, self.attempt.random.random()).next()
    }

    /// Resamples once the weights are uneven.
    ///
    /// The lookahead is rough, so weights compare poorly between particles at different stages, such as before and after
    /// a required word. Half of the places are therefore split evenly among the stages, and the weights make up for it.
    fn resample(&mut self) {
        if self.population == 1 || !self.request.constraint.has_rules() {
            return;
        }
        let Some(mut shares) = self.shares() else { return };
        // Whether a poem's label allows its number of lines only shows at the end, so each label is kept until then.
        let constraint = &self.request.constraint;
        let keeps_labels = constraint.poem() == Some(Poem::Closed);
        let stage =
            |particle: &Particle| (constraint.stage(&particle.draft), keeps_labels.then(|| particle.sequence.label()));
        let mut stages = FxHashMap::default();
        for particle in &self.particles {
            let total = stages.entry(stage(particle)).or_insert(f64::NEG_INFINITY);
            *total = log_add(*total, particle.weight);
        }
        let mut squares = 0.0;
        for (share, particle) in shares.iter_mut().zip(&self.particles) {
            let within_stage = (particle.weight - stages[&stage(particle)]).exp();
            *share = (*share + within_stage / stages.len() as f64) / 2.0;
            squares += *share * *share / particle.copies as f64;
        }
        let effective_size = squares.recip();
        if effective_size >= self.population as f64 / 2.0 {
            return;
        }
        self.particles.iter_mut().for_each(|particle| particle.copies = 0);
        for index in systematic(&shares, self.population, self.attempt.random.random()) {
            self.particles[index].copies += 1;
        }
        for (particle, share) in self.particles.iter_mut().zip(shares) {
            particle.weight += (particle.copies as f64 / share).ln();
        }
        self.particles.retain(|particle| particle.copies > 0);
    }

    fn sample(&self, particle: &Particle) -> Sample {
        let (request, card, draft) = (&self.request, self.request.model.card(), &particle.draft);
        let text = request.constraint.prompt().to_owned() + &draft.text;
        let label = particle.sequence.label().checked_sub(1);
        Sample {
            tokens: draft.tokens,
            loss: particle.loss(),
            finish: draft.finish.expect("a chosen particle has finished"),
            temperature: self.attempt.sampling.temperature,
            seed: request.plan.seed,
            copied: request.model.copied(if card.text.layout == Layout::Text { &draft.text } else { &text }),
            label: label.map(|index| card.text.labels[usize::from(index)].name.clone()),
            text,
        }
    }
}

fn is_acceptable(request: &Request, slot: &Slot, particle: &Particle, is_picky: bool) -> bool {
    let hash = || item_hash(&normalize(&(request.constraint.prompt().to_owned() + &particle.draft.text)));
    request.constraint.accepts(&particle.draft)
        && (!is_picky || request.constraint.prefers(&particle.draft, particle.last_loss))
        && !slot.taken.as_ref().is_some_and(|taken| taken.contains(&hash()))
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
