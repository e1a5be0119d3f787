//! A model's characters, sorted into the few classes that the constraints tell apart.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use regex_syntax::hir::ClassUnicode;
use rustc_hash::{FxHashMap, FxHashSet};

use super::dfa::{Class, too_large};
use crate::Result;
use crate::tokens::item_hash;

/// Bounds the time that sorting takes: characters times tests.
const MOST_TESTS: usize = 50_000_000;
/// The share of a range of characters that a model can spell in bytes, but has no token for.
const UNSEEN_SHARE: f64 = 1e-9;

/// A distinction that a rule makes: two characters get the same answer only if the rule treats them alike.
pub(super) struct Test<'a> {
    answer: Box<dyn Fn(char) -> u32 + 'a>,
    /// The code points at which the answer may change.
    boundaries: Box<dyn Iterator<Item = u32> + 'a>,
}

pub(super) fn holds(set: &ClassUnicode, character: char) -> bool {
    let ranges = set.ranges();
    ranges.get(ranges.partition_point(|range| range.end() < character)).is_some_and(|range| range.start() <= character)
}

impl<'a> Test<'a> {
    /// Whether a character is in `set`.
    pub fn membership(set: ClassUnicode) -> Self {
        let ends: Vec<_> = set.iter().flat_map(|range| [range.start() as u32, range.end() as u32 + 1]).collect();
        Self {
            answer: Box::new(move |character| holds(&set, character).into()),
            boundaries: Box::new(ends.into_iter()),
        }
    }

    /// Which of `characters` it is, if any.
    pub fn identity(characters: impl IntoIterator<Item = char>) -> Self {
        let set: BTreeSet<char> = characters.into_iter().collect();
        let ends: Vec<_> = set.iter().flat_map(|&character| [character as u32, character as u32 + 1]).collect();
        let answer = move |character| if set.contains(&character) { character as u32 + 1 } else { 0 };
        Self { answer: Box::new(answer), boundaries: Box::new(ends.into_iter()) }
    }

    /// Any property that is the same for all characters outside `ranges`.
    pub fn property(ranges: &'a [RangeInclusive<char>], answer: impl Fn(char) -> u32 + 'a) -> Self {
        let boundaries = ranges.iter().flat_map(|range| *range.start() as u32..=*range.end() as u32 + 1);
        Self { answer: Box::new(answer), boundaries: Box::new(boundaries) }
    }
}

/// Code points of one class, from `first` up to the next run.
struct Run {
    first: u32,
    class: Class,
    /// How many of them, from the first, the model can write.
    writable: u32,
}

#[derive(Default)]
pub(super) struct Alphabet {
    runs: Vec<Run>,
    /// The classes of the ASCII characters, which most tokens are made of.
    ascii: Vec<Class>,
    /// One character of each class.
    pub examples: Vec<char>,
    /// For each class, its share of the training text.
    pub shares: Vec<f64>,
    /// For each class, the characters that the model can write. Those that `--novel` does not tell apart count once.
    pub sizes: Vec<f64>,
}

impl Alphabet {
    /// `shares` has zero for characters that can be read but not written. A model that `spells_all` writes any other too.
    pub fn new(mut shares: BTreeMap<char, f64>, spells_all: bool, mut tests: Vec<Test>) -> Result<Self> {
        if spells_all {
            let boundaries = tests.iter_mut().flat_map(|test| &mut test.boundaries).chain([0, 0xe000]);
            shares.extend(Vec::from_iter(
                boundaries
                    .filter_map(char::from_u32)
                    .filter(|first| !shares.contains_key(first))
                    .map(|first| (first, 0.0)),
            ));
            shares.values_mut().for_each(|share| *share += UNSEEN_SHARE);
        }
        if shares.len() * tests.len() > MOST_TESTS {
            return Err(too_large());
        }
        let mut alphabet = Self::default();
        let mut by_answers = FxHashMap::<Vec<u32>, Class>::default();
        let mut counted = FxHashSet::default();
        let ends = shares.keys().skip(1).map(|&next| next as u32).chain([char::MAX as u32 + 1]);
        for ((&character, &share), end) in shares.iter().zip(ends) {
            let answers = tests.iter().map(|test| (test.answer)(character)).collect();
            let class = *by_answers.entry(answers).or_insert(alphabet.len());
            if class == alphabet.len() {
                alphabet.examples.push(character);
                alphabet.shares.push(0.0);
                alphabet.sizes.push(0.0);
            }
            let first = character as u32;
            let writable = if spells_all { end - first } else { u32::from(share > 0.0) };
            let is_counted = writable > 0 && !counted.insert((class, item_hash(&character.to_string())));
            alphabet.runs.push(Run { first, class, writable });
            alphabet.shares[class] += share;
            alphabet.sizes[class] += f64::from(writable - u32::from(is_counted));
        }
        alphabet.ascii = (0..128).map(|code_point| alphabet.runs[alphabet.run_of(code_point)].class).collect();
        Ok(alphabet)
    }

    pub fn len(&self) -> usize {
        self.examples.len()
    }

    fn run_of(&self, code_point: u32) -> usize {
        self.runs.partition_point(|run| run.first <= code_point).saturating_sub(1)
    }

    /// The classes of a text whose characters the model can read.
    pub fn classes<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Class> + 'a {
        let search = |character| self.runs[self.run_of(character as u32)].class;
        text.chars()
            .map(move |character| self.ascii.get(character as usize).copied().unwrap_or_else(|| search(character)))
    }

    /// The classes that `code_points` fall in, each with the logarithm of its part of them.
    pub fn classes_among(&self, code_points: RangeInclusive<u32>) -> Vec<(Class, f32)> {
        let (first, end) = (*code_points.start(), code_points.end() + 1);
        let mut counts = BTreeMap::<Class, u32>::new();
        for run in self.runs[self.run_of(first)..].iter().take_while(|run| run.first < end) {
            *counts.entry(run.class).or_default() += end.min(run.first + run.writable) - first.max(run.first);
        }
        counts.into_iter().map(|(class, count)| (class, (count as f32 / (end - first) as f32).ln())).collect()
    }

    /// The characters of a class that the model can write.
    pub fn members(&self, class: Class) -> impl Iterator<Item = char> + '_ {
        let runs = self.runs.iter().filter(move |run| run.class == class);
        runs.flat_map(|run| run.first..run.first + run.writable).filter_map(char::from_u32)
    }
}
