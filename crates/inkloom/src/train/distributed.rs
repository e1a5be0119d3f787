//! Data parallelism: several processes that share one run.
//!
//! Each holds the whole text and model, and learns from its own rows of every batch. They add up their gradients, so
//! all make the same update. Whatever depends on a clock or a signal is agreed on, so that all take the same path.

use std::fmt;
use std::ops::Range;

use crate::{Error, Result, message};

/// How the processes talk. Each of them must make the same calls in the same order.
pub trait Communicator: Sync {
    /// This process's number, counted from 0.
    fn rank(&self) -> usize;
    /// The number of processes.
    fn size(&self) -> usize;
    /// Replaces each value with its sum over the processes.
    fn all_reduce(&self, values: &mut [f32]);
    /// Every process's value, by rank.
    fn all_gather(&self, value: u64) -> Vec<u64>;
}

struct Alone;

impl Communicator for Alone {
    fn rank(&self) -> usize {
        0
    }

    fn size(&self) -> usize {
        1
    }

    fn all_reduce(&self, _: &mut [f32]) {}

    fn all_gather(&self, value: u64) -> Vec<u64> {
        vec![value]
    }
}

/// The processes of a run; by default, this one alone.
#[derive(Clone, Copy)]
pub struct ProcessGroup(&'static dyn Communicator);

impl Default for ProcessGroup {
    fn default() -> Self {
        Self(&Alone)
    }
}

impl fmt::Debug for ProcessGroup {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("ProcessGroup").field("rank", &self.0.rank()).field("size", &self.size()).finish()
    }
}

impl ProcessGroup {
    /// The processes that `communicator` joins.
    pub fn new(communicator: &'static dyn Communicator) -> Self {
        Self(communicator)
    }

    /// Whether this is rank 0, which keeps the clock, reports and saves.
    pub fn is_leader(self) -> bool {
        self.0.rank() == 0
    }

    /// The number of processes.
    pub fn size(self) -> usize {
        self.0.size()
    }

    /// Whether `flag` is set in any process.
    pub fn any(self, flag: bool) -> bool {
        self.0.all_gather(flag.into()).contains(&1)
    }

    /// Waits for all the others.
    pub(super) fn barrier(self) {
        self.0.all_gather(0);
    }

    pub(super) fn all_reduce(self, values: &mut [f32]) {
        self.0.all_reduce(values);
    }

    fn all_gather(self, value: f64) -> impl Iterator<Item = f64> {
        self.0.all_gather(value.to_bits()).into_iter().map(f64::from_bits)
    }

    pub(super) fn sum(self, value: f64) -> f64 {
        self.all_gather(value).sum()
    }

    /// The leader's value.
    pub(super) fn broadcast(self, value: f64) -> f64 {
        self.all_gather(value).next().unwrap_or(value)
    }

    /// The speed of them all, given this one's: each waits for the slowest.
    pub(super) fn combined_speed(self, speed: f64) -> f64 {
        self.all_gather(speed).fold(speed, f64::min) * self.size() as f64
    }

    /// This process's part of `rows`.
    pub(super) fn shard(self, rows: Range<usize>) -> Range<usize> {
        let bound = |rank| rows.start + rows.len() * rank / self.size();
        bound(self.0.rank())..bound(self.0.rank() + 1)
    }

    /// Refuses to go on unless every process has the same `value`.
    pub(super) fn agree_on(self, what: &str, value: &[u8]) -> Result<()> {
        let hashes = self.0.all_gather(xxhash_rust::xxh3::xxh3_64(value));
        match hashes.iter().position(|&hash| hash != hashes[0]) {
            Some(rank) => Err(Error::Input(message!("ranks 0 and {rank} differ in {what}"))),
            None => Ok(()),
        }
    }
}
