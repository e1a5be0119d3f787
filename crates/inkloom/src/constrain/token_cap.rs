//! Meeting the rules within a number of tokens, where the lookahead counts characters.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::alphabet::Alphabet;
use super::dfa::{Dfa, State};
use super::stops::Mark;
use super::trie::{Trie, Walk};
use crate::model::Card;

/// States times nodes of the trie. Past this, the tokens needed are counted as if all were spelled out.
const MOST_WORK: usize = 100_000_000;

pub(super) struct TokenCap {
    pub most: usize,
    /// Characters in a usual token.
    pub pace: f64,
    /// By state: a number of tokens that is sure to complete a sample, and for most rules the fewest.
    needed: Vec<usize>,
}

impl TokenCap {
    pub fn new(most: usize, card: &Card, alphabet: &Alphabet, dfa: &Dfa<Mark>, trie: &Trie) -> Self {
        let open: Vec<_> = (0..dfa.marks.len()).filter(|&state| dfa.marks[state] == Mark::Open).collect();
        let walks_trie = open.len() * trie.len() <= MOST_WORK;
        let spelled_out = |example: char| if card.tokenizer.is_byte_level() { example.len_utf8() } else { 1 };

        // For each state, those that lead to it and in how many tokens.
        let mut sources = vec![Vec::<(usize, usize)>::new(); dfa.marks.len()];
        let mut walk = Walk::default();
        for source in open {
            let state = State(source as u32);
            let mut link = |next: State, tokens: usize| match sources.get_mut(next.index()) {
                Some(links) if links.last() != Some(&(source, tokens)) => links.push((source, tokens)),
                _ => {}
            };
            for (class, &next) in dfa.transitions(state).iter().enumerate() {
                if alphabet.shares[class] > 0.0 {
                    link(next, spelled_out(alphabet.examples[class]));
                }
            }
            if walks_trie {
                trie.successors(dfa, state, &mut walk).for_each(|next| link(next, 1));
            }
        }

        // Dijkstra's algorithm, backward from the states in which a sample may be over.
        let mut needed = vec![usize::MAX; dfa.marks.len()];
        let over = (0..dfa.marks.len()).filter(|&state| dfa.marks[state] != Mark::Open);
        let mut queue: BinaryHeap<_> = over.map(|state| Reverse((0, state))).collect();
        while let Some(Reverse((tokens, state))) = queue.pop() {
            if tokens < needed[state] {
                needed[state] = tokens;
                queue.extend(sources[state].iter().map(|&(source, more)| Reverse((tokens + more, source))));
            }
        }
        Self { most, pace: card.characters_per_token(), needed }
    }

    pub fn needed(&self, state: State) -> usize {
        self.needed[state.index()]
    }

    /// The characters that `tokens` usually come to.
    pub fn characters_in(&self, tokens: usize) -> usize {
        (tokens as f64 * self.pace) as usize
    }
}
