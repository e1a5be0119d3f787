//! The search for one sample: sequential Monte Carlo over a few particles, and again with more if all of them fail.
//!
//! Particles draw tokens in proportion to probability times lookahead (see `constrain`), and carry the weight that
//! undoes that bias. Resampling by weight then drops those that a constraint forced into unlikely text. Without
//! constraints there is one particle, and this is plain sampling.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::decoder::Predictions;
use super::logprobs::Trail;
use super::particle::{Attempt, Particle, Scratch};
use super::population::Population;
use super::prompt::label_name;
use super::request::Request;
use super::sample::Sample;
use super::sampler::Sampling;
use crate::corpus::{Layout, normalize};
use crate::model::Sequence;
use crate::random::{Purpose, stream};
use crate::tokens::item_hash;

/// Attempts in which a sample must also meet the preferences of the constraints.
const PICKY_ATTEMPTS: usize = 6;
/// Attempts that only add particles. Later ones also raise the temperature, to reach text that is left.
const FAITHFUL_ATTEMPTS: usize = 7;
const MOST_ATTEMPTS: usize = 32;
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
    Found(Sample, Trail),
    GaveUp,
}

pub(super) struct Search {
    request: Arc<Request>,
    pub slot: Slot,
    attempt: Attempt,
    attempts: usize,
    population: Population,
    /// Keeps its memory from step to step.
    spare: Vec<Particle>,
    pub outcome: Option<Outcome>,
}

impl Search {
    pub fn new(request: Arc<Request>, slot: Slot) -> Self {
        let sampling = Sampling { temperature: slot.temperature, ..request.plan.sampling };
        let random = stream(if sampling.is_greedy() { 0 } else { request.plan.seed }, Purpose::Sample, slot.serial);
        let attempt = Attempt { sampling, random, effort: 0 };
        let (population, spare) = Default::default();
        let mut search = Self { request, slot, attempt, attempts: 0, population, spare, outcome: None };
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
        let wanted = if sampling.is_greedy() { 1 } else { plan.particles_in_attempt(self.attempts) };
        let parts: usize = self.slot.starts.iter().map(|(_, part)| part).sum();
        let start = |(sequence, part): &(Sequence, usize)| {
            Particle::new(&self.request, sequence.clone(), (wanted * part).div_ceil(parts))
        };
        self.population = Population::new(self.slot.starts.iter().map(start).collect());
        self.attempts += 1;
    }

    /// The sequences that need a prediction, in the order that [`Search::advance`] takes them.
    pub fn sequences(&mut self) -> impl Iterator<Item = &mut Sequence> {
        self.population
            .particles
            .iter_mut()
            .filter(|particle| particle.is_writing())
            .map(|particle| &mut particle.sequence)
    }

    pub fn sequence_count(&self) -> usize {
        self.population.particles.iter().filter(|particle| particle.is_writing()).count()
    }

    /// The most sequences that it may come to have in this attempt.
    pub fn population(&self) -> usize {
        self.population.size()
    }

    /// The only one, for a request that streams.
    pub fn first_particle(&self) -> Option<&Particle> {
        self.population.particles.first()
    }

    /// Gives each particle one token, by the next of `predictions`.
    pub fn advance(&mut self, predictions: &mut Predictions, scratch: &mut Scratch) {
        let mut children = std::mem::take(&mut self.spare);
        let is_picky = self.attempts <= PICKY_ATTEMPTS && self.may_try_again();
        for particle in self.population.particles.drain(..) {
            if !particle.is_writing() {
                children.push(particle);
                continue;
            }
            let first = children.len();
            particle.extend(&self.request, &mut self.attempt, predictions.take_next(), scratch, &mut children);
            let is_refused = |child: &mut Particle| {
                !child.is_writing() && !is_acceptable(&self.request, &self.slot, child, is_picky)
            };
            children.extract_if(first.., is_refused).for_each(drop);
        }
        self.spare = std::mem::replace(&mut self.population.particles, children);
        self.population.select(&self.request, &mut self.attempt.random);
        if self.population.particles.iter().any(Particle::is_writing) {
            return;
        }
        if let Some(chosen) = self.population.choose(&mut self.attempt.random) {
            self.outcome = Some(Outcome::Found(self.sample(&chosen), chosen.trail));
        } else if self.may_try_again() {
            self.begin_attempt();
        } else {
            self.outcome = Some(Outcome::GaveUp);
        }
    }

    /// Text that has been streamed cannot be taken back.
    fn may_try_again(&self) -> bool {
        let has_strength = self.attempt.effort < self.request.plan.most_effort() || self.attempts < 3;
        self.attempts < MOST_ATTEMPTS && has_strength && !self.request.streams()
    }

    fn sample(&self, particle: &Particle) -> Sample {
        let (request, card, draft) = (&self.request, self.request.model.card(), &particle.draft);
        let text = request.constraint.prompt().to_owned() + &draft.text;
        Sample {
            tokens: draft.tokens(),
            loss: particle.loss(),
            finish: draft.finish.expect("a chosen particle has finished"),
            temperature: self.attempt.sampling.temperature,
            seed: request.plan.seed,
            copied: request.model.copied(if card.text.layout == Layout::Text { &draft.text } else { &text }),
            label: label_name(card, particle.sequence.label()).map(Into::into),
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
