//! The particles of one attempt at a sample, and which of them go on after each token.

use rand::RngExt;
use rand::rngs::ChaCha8Rng;
use rustc_hash::FxHashMap;

use super::particle::Particle;
use super::request::Request;
use crate::constrain::{Constraint, Poem};

/// The tokens for which a frugal search goes on looking for something better than a particle that meets the rules.
const PATIENCE: usize = 64;
/// It stops at once if all the others together are sure to weigh this many nats less.
const OUTWEIGHED: f64 = 4.0;
/// After this many tokens it keeps one ancestor for all particles, since each line of descent has its own KV cache.
pub(super) const LINEAGE_TOKENS: usize = 192;

#[derive(Default)]
pub(super) struct Population {
    pub particles: Vec<Particle>,
    /// The copies of all particles that it began with.
    size: usize,
    steps: usize,
    /// The step at which the weight of the particles that meet the rules last doubled, and that weight.
    last_gain: Option<(usize, f64)>,
}

impl Population {
    pub fn new(particles: Vec<Particle>) -> Self {
        Self { size: particles.iter().map(|particle| particle.copies).sum(), particles, ..Self::default() }
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// Decides which particles take another token, and in how many copies.
    pub fn select(&mut self, request: &Request, random: &mut ChaCha8Rng) {
        let constraint = &request.constraint;
        self.steps += 1;
        if constraint.poem() == Some(Poem::Open) {
            self.end_all_or_none(random);
        }
        if self.size == 1 || !constraint.has_rules() || !self.particles.iter().any(Particle::is_writing) {
            return;
        }
        if !request.plan.is_frugal {
            return self.resample(constraint, self.size, false, random);
        }
        let champion = self.take_champion(constraint, random);
        if champion.as_ref().is_some_and(|champion| self.has_won(champion)) {
            self.particles.clear();
        }
        let places = self.size - usize::from(champion.is_some());
        self.resample(constraint, places, self.steps.is_multiple_of(LINEAGE_TOKENS), random);
        self.particles.extend(champion);
    }

    /// One of the particles, by weight, once all have finished.
    pub fn choose(&mut self, random: &mut ChaCha8Rng) -> Option<Particle> {
        draw_one(std::mem::take(&mut self.particles), random)
    }

    /// Takes out the particles that owe nothing more. What is still to come weighs the same for each of them, so one
    /// that is drawn by weight stands for them all, and frees their places.
    fn take_champion(&mut self, constraint: &Constraint, random: &mut ChaCha8Rng) -> Option<Particle> {
        let owes_nothing = |particle: &mut Particle| !particle.is_writing() || constraint.is_met(&particle.draft);
        let mut done: Vec<_> = self.particles.extract_if(.., owes_nothing).collect();
        done.iter_mut().filter(|particle| particle.is_writing()).for_each(|particle| particle.correct_lookahead(0.0));
        let weight = done.iter().map(|particle| particle.weight).reduce(log_add)?;
        let mut champion = draw_one(done, random)?;
        (champion.weight, champion.copies) = (weight, 1);
        Some(champion)
    }

    /// Whether the other particles are no longer worth their cost.
    fn has_won(&mut self, champion: &Particle) -> bool {
        let (since, _) = match self.last_gain {
            Some(gain) if champion.weight < gain.1 + std::f64::consts::LN_2 => gain,
            _ => *self.last_gain.insert((self.steps, champion.weight)),
        };
        let at_best = self.particles.iter().map(weight_so_far).fold(f64::NEG_INFINITY, log_add);
        // One that was cut off at its length is a last resort, and comes when the others are about to end too.
        let is_out_of_patience = self.steps - since >= PATIENCE && champion.lookahead == 0.0;
        is_out_of_patience || at_best < champion.weight - OUTWEIGHED
    }

    /// A short poem has fewer rhymes to get right, so it would outweigh a long one. Instead the search ends here with
    /// the chance that the model gives an end after the text so far, and otherwise goes on without those that ended.
    fn end_all_or_none(&mut self, random: &mut ChaCha8Rng) {
        let total = |is_writing: bool| {
            let particles = self.particles.iter().filter(|particle| particle.is_writing() == is_writing);
            particles.map(weight_so_far).reduce(log_add)
        };
        if let (Some(ended), Some(writing)) = (total(false), total(true)) {
            let ends = random.random::<f64>().ln() < ended - log_add(ended, writing);
            self.particles.retain(|particle| particle.is_writing() != ends);
        }
    }

    /// The share of the places that each particle deserves.
    ///
    /// The lookahead is rough, so weights compare poorly between particles at different stages, such as before and after
    /// a required word. Half of the places are therefore split evenly among the stages, and the weights make up for it.
    fn deserts(&self, constraint: &Constraint) -> Option<Vec<f64>> {
        let mut shares = shares(&self.particles)?;
        // Whether a poem's label allows its number of lines only shows at the end, so each label is kept until then.
        let keeps_labels = constraint.poem() == Some(Poem::Closed);
        let stage =
            |particle: &Particle| (constraint.stage(&particle.draft), keeps_labels.then(|| particle.sequence.label()));
        let mut stages = FxHashMap::default();
        for particle in &self.particles {
            let total = stages.entry(stage(particle)).or_insert(f64::NEG_INFINITY);
            *total = log_add(*total, particle.weight);
        }
        for (share, particle) in shares.iter_mut().zip(&self.particles) {
            let within_stage = (particle.weight - stages[&stage(particle)]).exp();
            *share = (*share + within_stage / stages.len() as f64) / 2.0;
        }
        Some(shares)
    }

    /// Deals out `places` copies once the weights are uneven, or with `keeps_one` all to one particle.
    fn resample(&mut self, constraint: &Constraint, places: usize, keeps_one: bool, random: &mut ChaCha8Rng) {
        let Some(shares) = self.deserts(constraint) else { return };
        let squares =
            shares.iter().zip(&self.particles).map(|(share, particle)| share * share / particle.copies as f64);
        let effective_size = squares.sum::<f64>().recip();
        if effective_size >= places as f64 / 2.0 && !keeps_one {
            return;
        }
        let draws = if keeps_one { 1 } else { places };
        self.particles.iter_mut().for_each(|particle| particle.copies = 0);
        for index in systematic(&shares, draws, random.random()) {
            self.particles[index].copies += places / draws;
        }
        for (particle, share) in self.particles.iter_mut().zip(shares) {
            particle.weight += (particle.copies as f64 / places as f64 / share).ln();
        }
        self.particles.retain(|particle| particle.copies > 0);
    }
}

/// Without the guess at what is to come.
fn weight_so_far(particle: &Particle) -> f64 {
    particle.weight - f64::from(particle.lookahead)
}

/// The weights as shares of 1, or `None` if no particle has any.
fn shares(particles: &[Particle]) -> Option<Vec<f64>> {
    let weights = particles.iter().map(|particle| particle.weight);
    let total = weights.clone().reduce(log_add).filter(|total| total.is_finite())?;
    Some(weights.map(|weight| (weight - total).exp()).collect())
}

fn draw_one(mut particles: Vec<Particle>, random: &mut ChaCha8Rng) -> Option<Particle> {
    if particles.len() == 1 {
        return particles.pop();
    }
    let chosen = systematic(&shares(&particles)?, 1, random.random()).next()?;
    Some(particles.swap_remove(chosen))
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
