//! The decoding loop, which any number of requests share.

use std::collections::BTreeMap;
use std::fmt;
use std::time::{Duration, Instant};

use inkloom_kernels::Cpu;
use rayon::prelude::*;

use super::decoder::Decoder;
use super::job::Job;
use super::particle::Scratch;
use super::request::Request;
use super::sample::Event;
use super::search::Search;
use crate::batch::Objective;
use crate::model::{Card, Sizes};
use crate::{ComputeOptions, Model, Precision, Result};

/// The sequences that one thread steps together: their logits stay in its cache.
const STEP_SEQUENCES: usize = 48;
/// The sequences that one job may have waiting on one thread.
const JOB_SEQUENCES: usize = 2 * STEP_SEQUENCES;
/// The most steps between two looks at the jobs.
const BURST_STEPS: usize = 16;
/// The same for a lone shard that threads share, since each look lets them fall asleep.
const SHARED_BURST_STEPS: usize = 64;
/// A burst of slow steps ends after this long, so that a new request never waits for many of them.
const BURST_TIME: Duration = Duration::from_millis(10);
/// The weights past which they do not stay in one core's cache.
const LARGE: usize = 1 << 20;

/// Stands for a request in a [`Scheduler`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct JobId(u64);

/// How threads share the work.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sharing {
    /// Each has searches of its own.
    Searches,
    /// The same, but they share the products of a lone shard, whose output layer is too large for one core's cache.
    LoneProducts,
    /// There is one shard, and they share every product: weights that come from memory are then read once a step.
    AllProducts,
}

impl Sharing {
    fn of(card: &Card) -> Self {
        let Sizes { hidden, embed, tie, .. } = card.architecture.sizes();
        let output_weights = card.tokenizer.size() * embed.filter(|_| tie).unwrap_or(hidden);
        match card.architecture.objective() {
            Objective::Causal if card.architecture.products_per_token(card.tokenizer.size()) > LARGE as f64 => {
                Self::AllProducts
            }
            Objective::Stream if output_weights > LARGE => Self::LoneProducts,
            _ => Self::Searches,
        }
    }
}

/// One thread's share of the searches.
struct Shard {
    decoder: Decoder,
    /// One for each thread that may sample for it.
    scratches: Vec<Scratch>,
    searches: Vec<(JobId, Search)>,
}

impl Shard {
    /// The sequences that its searches may come to have; with `only`, those of one job.
    fn load(&self, only: Option<JobId>) -> usize {
        let searches = self.searches.iter().filter(|(owner, _)| only.is_none_or(|job| job == *owner));
        searches.map(|(_, search)| search.population()).sum()
    }

    fn burst(&mut self, cpu: &Cpu) {
        self.decoder.use_threads_of(cpu);
        let began = Instant::now();
        for _ in 0..if cpu.threads() > 1 { SHARED_BURST_STEPS } else { BURST_STEPS } {
            self.step(cpu);
            if began.elapsed() > BURST_TIME {
                break;
            }
        }
    }

    /// Gives every open search one more token.
    fn step(&mut self, cpu: &Cpu) {
        let searches = self.searches.iter_mut().map(|(_, search)| search);
        let mut open: Vec<_> = searches.filter(|search| search.outcome.is_none()).collect();
        let mut waiting = open.as_mut_slice();
        while !waiting.is_empty() {
            let (mut together, mut sequences) = (1, waiting[0].sequence_count());
            while together < waiting.len() && sequences + waiting[together].sequence_count() <= STEP_SEQUENCES {
                sequences += waiting[together].sequence_count();
                together += 1;
            }
            let searches;
            (searches, waiting) = waiting.split_at_mut(together);
            let mut sequences: Vec<_> = searches.iter_mut().flat_map(|search| search.sequences()).collect();
            let mut rest = self.decoder.step(&mut sequences);
            let mut parts = Vec::new();
            let part_size = searches.len().div_ceil(self.scratches.len());
            for (searches, scratch) in searches.chunks_mut(part_size).zip(&mut self.scratches) {
                let predictions;
                (predictions, rest) = rest.split(searches.iter().map(|search| search.sequence_count()).sum());
                parts.push((searches, predictions, scratch));
            }
            cpu.for_each_mut(&mut parts, |(searches, predictions, scratch)| {
                searches.iter_mut().for_each(|search| search.advance(predictions, scratch));
            });
        }
    }
}

/// Writes the samples of many requests at once. A request's samples do not depend on what else it has.
pub struct Scheduler {
    compute: ComputeOptions,
    /// Gets its threads when there is first work for more than one.
    cpu: Cpu,
    sharing: Sharing,
    shards: Vec<Shard>,
    jobs: BTreeMap<JobId, Job>,
    submitted: u64,
}

impl Scheduler {
    /// With no jobs yet.
    pub fn new(model: &Model, compute: &ComputeOptions) -> Result<Self> {
        let (sharing, threads) = (Sharing::of(model.card()), compute.thread_count());
        let (cpu, shards) =
            if sharing == Sharing::AllProducts { (compute.pooled()?, 1) } else { (compute.serial()?, threads) };
        let shard = || Shard {
            decoder: Decoder::new(model, &cpu, compute.precision == Precision::Auto),
            scratches: (0..cpu.threads()).map(|_| Scratch::new(cpu.isa())).collect(),
            searches: Vec::new(),
        };
        let shards = std::iter::repeat_with(shard).take(shards).collect();
        Ok(Self { compute: *compute, cpu, sharing, shards, jobs: BTreeMap::new(), submitted: 0 })
    }

    /// `request` must be for the scheduler's model.
    pub fn submit(&mut self, request: Request) -> JobId {
        self.submitted += 1;
        self.jobs.insert(JobId(self.submitted), Job::new(request));
        JobId(self.submitted)
    }

    /// Frees a job's sequences. It gives no more events.
    pub fn cancel(&mut self, id: JobId) {
        self.jobs.remove(&id);
        self.shards.iter_mut().for_each(|shard| shard.searches.retain(|(owner, _)| *owner != id));
    }

    /// Whether every job is over.
    pub fn is_idle(&self) -> bool {
        self.jobs.is_empty()
    }

    /// Takes a few steps of every job, and passes on what they gave, in order for each job.
    pub fn advance(&mut self, mut emit: impl FnMut(JobId, Event)) {
        if self.sharing == Sharing::AllProducts {
            self.cpu.clone().spin(|cpu| {
                self.shards[0].decoder.use_threads_of(cpu);
                self.admit();
                self.shards[0].burst(cpu);
            });
        } else {
            self.admit();
            self.burst();
        }
        for shard in &mut self.shards {
            for (id, search) in shard.searches.extract_if(.., |(_, search)| search.outcome.is_some()) {
                if let (Some(job), Some(outcome)) = (self.jobs.get_mut(&id), search.outcome) {
                    job.record(search.slot.index, outcome);
                }
            }
        }
        for (&id, job) in &mut self.jobs {
            let emit = &mut |event| emit(id, event);
            job.settle(emit);
            let own = self.shards.iter().flat_map(|shard| &shard.searches).filter(|(owner, _)| *owner == id);
            if let Some((_, first)) = own.min_by_key(|(_, search)| search.slot.index) {
                job.stream(first, emit);
            }
        }
        while let Some((&id, _)) = self.jobs.iter().find(|(_, job)| job.is_over) {
            self.cancel(id);
        }
    }

    /// Starts searches on the least loaded threads, until each job has its share. Each may read a slice of its prompt.
    fn admit(&mut self) {
        let mut loads: Vec<usize> = self.shards.iter().map(|shard| shard.load(None)).collect();
        for (&id, job) in &mut self.jobs {
            let mut own_load: usize = self.shards.iter().map(|shard| shard.load(Some(id))).sum();
            let mut budget = self.shards[0].decoder.prefill_budget();
            while own_load < JOB_SEQUENCES * self.shards.len() {
                let (load, shard) =
                    loads.iter_mut().zip(&mut self.shards).min_by_key(|(load, _)| **load).expect("at least one thread");
                let Some(search) = job.next_search(&mut shard.decoder, &mut budget) else { break };
                own_load += search.population();
                *load += search.population();
                shard.searches.push((id, search));
            }
        }
    }

    fn burst(&mut self) {
        let busy: Vec<_> = self.shards.iter_mut().filter(|shard| !shard.searches.is_empty()).collect();
        let is_shared = busy.len() > 1 || self.sharing == Sharing::LoneProducts;
        if is_shared && self.cpu.threads() < self.compute.thread_count() {
            // Without threads it is only slower.
            self.cpu = self.compute.pooled().unwrap_or_else(|_| self.cpu.clone());
        }
        let lent = if busy.len() == 1 && is_shared { self.cpu.clone() } else { self.cpu.serial() };
        match is_shared && self.cpu.threads() > 1 {
            true => self.cpu.run(|| busy.into_par_iter().for_each(|shard| shard.burst(&lent))),
            false => busy.into_iter().for_each(|shard| shard.burst(&lent)),
        }
    }
}

impl fmt::Debug for Scheduler {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Scheduler").field("jobs", &self.jobs.len()).finish_non_exhaustive()
    }
}
