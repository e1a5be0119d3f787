//! The decoding loop: a pool of rows that any number of requests share.

use std::collections::{BTreeMap, VecDeque};

use inkloom_kernels::Cpu;
use rayon::prelude::*;

use super::candidate::Bench;
use super::decoder::Decoder;
use super::job::Job;
use super::search::Search;
use super::{Event, Request};
use crate::model::Architecture;
use crate::{ComputeOptions, Model, Precision, Result};

/// The rows that one thread steps together: their logits stay in its cache.
const STEP_ROWS: usize = 48;
/// The rows that one job may have waiting on one thread.
const JOB_ROWS: usize = 2 * STEP_ROWS;
/// The steps between two looks at the jobs.
const BURST_STEPS: usize = 16;
/// The same for a lone shard that threads share, since each look lets them fall asleep.
const SHARED_BURST_STEPS: usize = 64;
/// The weights past which an output layer does not stay in one core's cache.
const LARGE_OUTPUT: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct JobId(u64);

/// One thread's share of the rows.
struct Shard {
    decoder: Decoder,
    bench: Bench,
    searches: Vec<(JobId, Search)>,
}

impl Shard {
    fn burst(&mut self, cpu: &Cpu) {
        self.decoder.use_threads_of(cpu);
        for _ in 0..if cpu.threads() > 1 { SHARED_BURST_STEPS } else { BURST_STEPS } {
            let mut waiting: Vec<_> =
                self.searches.iter_mut().map(|(_, search)| search).filter(|search| search.outcome.is_none()).collect();
            let mut waiting = waiting.as_mut_slice();
            while !waiting.is_empty() {
                let mut rows = 0;
                let fits = |search: &&&mut Search| {
                    rows += search.row_count();
                    rows <= STEP_ROWS
                };
                let together = waiting.iter().take_while(fits).count().max(1);
                let searches = waiting.split_off_mut(..together).expect("no more than are waiting");
                let mut logits =
                    self.decoder.step(&mut searches.iter_mut().flat_map(|search| search.rows()).collect::<Vec<_>>());
                let mut next_row = 0;
                searches.iter_mut().for_each(|search| search.advance(&mut logits, &mut next_row, &mut self.bench));
            }
        }
    }
}

/// Writes the samples of many requests at once. A request's samples do not depend on what else is in the pool.
pub struct Pool {
    compute: ComputeOptions,
    /// Gets its threads when there is first work for more than one.
    cpu: Cpu,
    /// Whether the model is large enough for threads to share the products of a lone shard.
    is_large: bool,
    shards: Vec<Shard>,
    jobs: BTreeMap<JobId, Job>,
    submitted: u64,
}

impl Pool {
    pub fn new(model: &Model, compute: &ComputeOptions) -> Result<Self> {
        let cpu = compute.serial()?;
        let shard = || Shard {
            decoder: Decoder::new(model, &cpu, compute.precision == Precision::Auto),
            bench: Bench::new(cpu.isa()),
            searches: Vec::new(),
        };
        let shards = std::iter::repeat_with(shard).take(compute.thread_count()).collect();
        let Architecture { kind, hidden, embed, tie, .. } = model.card().architecture;
        let output_weights = model.card().vocabulary.size() * embed.filter(|_| tie).unwrap_or(hidden);
        let is_large = !kind.is_windowed() && output_weights > LARGE_OUTPUT;
        Ok(Self { compute: *compute, cpu, is_large, shards, jobs: BTreeMap::new(), submitted: 0 })
    }

    /// `request` must be for the pool's model.
    pub fn submit(&mut self, request: Request) -> JobId {
        self.submitted += 1;
        self.jobs.insert(JobId(self.submitted), Job::new(request));
        JobId(self.submitted)
    }

    /// Frees a job's rows. It gives no more events.
    pub fn cancel(&mut self, id: JobId) {
        self.jobs.remove(&id);
        self.shards.iter_mut().for_each(|shard| shard.searches.retain(|(owner, _)| *owner != id));
    }

    pub fn is_idle(&self) -> bool {
        self.jobs.is_empty()
    }

    /// Takes a few steps of every job, and passes on what they gave, in order for each job.
    pub fn advance(&mut self, mut emit: impl FnMut(JobId, Event)) {
        self.admit();
        let busy: Vec<_> = self.shards.iter_mut().filter(|shard| !shard.searches.is_empty()).collect();
        let is_shared = busy.len() > 1 || self.is_large;
        if is_shared && self.cpu.threads() < self.compute.thread_count() {
            // Without threads it is only slower.
            self.cpu = self.compute.pooled().unwrap_or_else(|_| self.cpu.clone());
        }
        let lent = if busy.len() == 1 && self.is_large { self.cpu.clone() } else { self.cpu.serial() };
        match is_shared && self.cpu.threads() > 1 {
            true => self.cpu.run(|| busy.into_par_iter().for_each(|shard| shard.burst(&lent))),
            false => busy.into_iter().for_each(|shard| shard.burst(&lent)),
        }

        for shard in &mut self.shards {
            for (id, search) in shard.searches.extract_if(.., |(_, search)| search.outcome.is_some()) {
                self.jobs.entry(id).and_modify(|job| job.record(search.slot.index, search.outcome.flatten()));
            }
        }
        let mut events = VecDeque::new();
        for (&id, job) in &mut self.jobs {
            job.settle(&mut events);
            let own =
                self.shards.iter().flat_map(|shard| &shard.searches).filter(|(owner, _)| *owner == id && !job.is_over);
            if let Some((_, first)) = own.min_by_key(|(_, search)| search.slot.index) {
                job.stream(first, &mut events);
            }
            events.drain(..).for_each(|event| emit(id, event));
        }
        while let Some((&id, _)) = self.jobs.iter().find(|(_, job)| job.is_over) {
            self.cancel(id);
        }
    }

    /// Starts searches on the least loaded threads, until each job has its share of rows.
    fn admit(&mut self) {
        let rows_of = |shard: &Shard, only: Option<JobId>| -> usize {
            shard
                .searches
                .iter()
                .filter(|(owner, _)| only.is_none_or(|id| id == *owner))
                .map(|(_, search)| search.row_count())
                .sum()
        };
        let mut loads: Vec<usize> = self.shards.iter().map(|shard| rows_of(shard, None)).collect();
        for (&id, job) in &mut self.jobs {
            let mut rows: usize = self.shards.iter().map(|shard| rows_of(shard, Some(id))).sum();
            while rows < JOB_ROWS * self.shards.len() {
                let (load, shard) =
                    loads.iter_mut().zip(&mut self.shards).min_by_key(|(load, _)| **load).expect("at least one thread");
                let Some(search) = job.next_search(&mut shard.decoder) else { break };
                (rows, *load) = (rows + search.row_count(), *load + search.row_count());
                shard.searches.push((id, search));
            }
        }
    }
}
