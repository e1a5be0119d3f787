//! The lookahead of each state at each length: the chance that random characters would finish the sample from there.
//!
//! It is zero exactly where the constraints can no longer be met, which makes it the mask. Elsewhere it steers
//! particles toward what they still owe, well before the length runs out.

use super::dfa::{Dfa, State};
use super::ending::Ending;
use super::stops::Mark;
use crate::{Error, Result, message};

const MOST_ENTRIES: usize = 30_000_000;
const MOST_WORK: usize = 400_000_000;
/// The weight of being cut off by the length, where a sample could have ended by itself.
const CUT_OFF: f64 = 1e-8;

/// The live transitions, with the classes that lead to the same state added up.
pub(super) struct Edges(Vec<Vec<(usize, f64)>>);

impl Edges {
    pub fn new(dfa: &Dfa<Mark>, weights: &[f64]) -> Self {
        let from = |state: usize| {
            let live = |&(next, weight): &(&State, &f64)| *next != State::DEAD && *weight > 0.0;
            let mut edges: Vec<_> = dfa
                .transitions(State(state as u32))
                .iter()
                .zip(weights)
                .filter(live)
                .map(|(next, &weight)| (next.index(), weight))
                .collect();
            edges.sort_by_key(|&(next, _)| next);
            edges.chunk_by(|a, b| a.0 == b.0).map(|same| (same[0].0, same.iter().map(|edge| edge.1).sum())).collect()
        };
        Self((0..dfa.marks.len()).map(from).collect())
    }

    /// For each state, those that lead to it.
    fn sources(&self) -> Vec<Vec<usize>> {
        let mut sources = vec![Vec::new(); self.0.len()];
        for (state, edges) in self.0.iter().enumerate() {
            edges.iter().for_each(|&(next, _)| sources[next].push(state));
        }
        sources
    }

    /// For each state, whether it and all that can follow it are `safe`.
    pub fn always(&self, mut safe: Vec<bool>) -> Vec<bool> {
        let sources = self.sources();
        let mut spoilt: Vec<_> = (0..safe.len()).filter(|&state| !safe[state]).collect();
        while let Some(state) = spoilt.pop() {
            for &source in &sources[state] {
                if safe[source] {
                    safe[source] = false;
                    spoilt.push(source);
                }
            }
        }
        safe
    }

    /// For each state, the fewest characters after which a sample may be over; `u32::MAX` for never.
    pub fn distances(&self, marks: &[Mark]) -> Vec<u32> {
        let sources = self.sources();
        let mut distances: Vec<_> = marks.iter().map(|&mark| if mark == Mark::Open { u32::MAX } else { 0 }).collect();
        let mut queue: std::collections::VecDeque<_> =
            (0..marks.len()).filter(|&state| distances[state] == 0).collect();
        while let Some(state) = queue.pop_front() {
            for &source in &sources[state] {
                if distances[source] == u32::MAX {
                    distances[source] = distances[state] + 1;
                    queue.push_back(source);
                }
            }
        }
        distances
    }
}

/// The lengths that a sample may have after its prompt, and how it ends.
#[derive(Clone, Copy)]
pub(super) struct Bounds {
    pub least: usize,
    pub most: usize,
    pub ending: Ending,
}

impl Bounds {
    pub fn may_end(self, mark: Mark, position: usize) -> bool {
        mark == Mark::Complete && position >= self.least && matches!(self.ending, Ending::Token | Ending::Anywhere)
    }

    /// Sums the weights of all ways to finish, from the last position back to the first, and shows each position's
    /// sums to `visit`. An end weighs `end`, and reaching the length `cut_off`.
    fn sum_paths(self, marks: &[Mark], edges: &Edges, end: f64, cut_off: f64, mut visit: impl FnMut(usize, &[f64])) {
        let (mut sums, mut later) = (vec![0.0; marks.len()], vec![0.0; marks.len()]);
        for position in (0..=self.most).rev() {
            for ((sum, &mark), edges) in sums.iter_mut().zip(marks).zip(&edges.0) {
                let total = match mark {
                    Mark::Stopped(len) => f64::from(position >= self.least + len),
                    _ if position == self.most => cut_off * f64::from(mark == Mark::Complete && position >= self.least),
                    _ => {
                        edges.iter().map(|&(next, weight)| weight * later[next]).sum::<f64>()
                            + end * f64::from(self.may_end(mark, position))
                    }
                };
                // However small or large, a sum must keep saying "possible".
                *sum = if total > 0.0 { total.clamp(1e-280, 1e280) } else { 0.0 };
            }
            visit(position, &sums);
            std::mem::swap(&mut sums, &mut later);
        }
    }

    /// The logarithm of the lookahead, by position and then by state. `edges` carries the characters' frequencies.
    pub fn lookahead(self, marks: &[Mark], edges: &Edges, end_share: f64) -> Result<Vec<f32>> {
        let (positions, states) = (self.most + 1, marks.len());
        if positions * states > MOST_ENTRIES || positions * edges.0.iter().map(Vec::len).sum::<usize>() > MOST_WORK {
            return Err(Error::Usage(message!(
                "the constraints are too large to follow for ",
                (self.most),
                " characters; lower ",
                length,
                " or simplify them"
            )));
        }
        let end = if self.ending == Ending::Anywhere { Ending::chance_anywhere(self.most) } else { end_share };
        let cut_off = if self.ending == Ending::Length { 1.0 } else { CUT_OFF };
        let mut table = vec![0.0; positions * states];
        self.sum_paths(marks, edges, end, cut_off, |position, sums| {
            table[position * states..].iter_mut().zip(sums).for_each(|(entry, sum)| *entry = sum.ln() as f32);
        });
        Ok(table)
    }

    /// The number of different samples. `edges` carries the numbers of characters.
    pub fn count(self, marks: &[Mark], edges: &Edges) -> f64 {
        let mut count = 0.0;
        self.sum_paths(marks, edges, 1.0, 1.0, |_, sums| count = sums[0]);
        count
    }
}
