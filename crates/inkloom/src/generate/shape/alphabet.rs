//! A model's characters, sorted into the few classes that the constraints tell apart.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::dfa::{Class, too_large};
use crate::Result;
use crate::tokens::item_hash;

/// Bounds the time that sorting takes: characters times tests.
const MOST_TESTS: usize = 50_000_000;

pub(super) struct Alphabet {
    classes: FxHashMap<char, Class>,
    /// One character of each class.
    pub examples: Vec<char>,
    /// For each class, its share of the training text and the number of its characters that the model can write.
    /// Characters that `--novel` does not tell apart count once.
    pub shares: Vec<f64>,
    pub sizes: Vec<f64>,
}

/// Gives two characters the same answer only if it treats them alike.
pub(super) type Test<'a> = Box<dyn Fn(char) -> u32 + 'a>;

impl Alphabet {
    /// `shares` has every character that may be read, with zero for those that cannot be written.
    pub fn new(shares: &BTreeMap<char, f64>, tests: &[Test]) -> Result<Self> {
        if shares.len() * tests.len() > MOST_TESTS {
            return Err(too_large());
        }
        let mut alphabet =
            Self { classes: FxHashMap::default(), examples: Vec::new(), shares: Vec::new(), sizes: Vec::new() };
        let mut by_answers = FxHashMap::<Vec<u32>, Class>::default();
        let mut counted = FxHashSet::default();
        for (&character, &share) in shares {
            let class = *by_answers.entry(tests.iter().map(|test| test(character)).collect()).or_insert_with(|| {
                alphabet.examples.push(character);
                alphabet.shares.push(0.0);
                alphabet.sizes.push(0.0);
                alphabet.examples.len() - 1
            });
            alphabet.classes.insert(character, class);
            alphabet.shares[class] += share;
            alphabet.sizes[class] +=
                f64::from(share > 0.0 && counted.insert((class, item_hash(&character.to_string()))));
        }
        Ok(alphabet)
    }

    pub fn len(&self) -> usize {
        self.examples.len()
    }

    /// The classes of a text whose characters are all in the alphabet.
    pub fn classes<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Class> + 'a {
        text.chars().map(|character| self.classes[&character])
    }
}
