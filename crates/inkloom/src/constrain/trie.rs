//! A model's tokens, grouped by their strings of classes.
//!
//! Constraints tell few classes apart, so many tokens share a string, and strings share their beginnings. One walk
//! over this trie, a table lookup for each node, takes an automaton through every token at once.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::alphabet::Alphabet;
use super::dfa::{Class, Dfa, State};
use crate::model::Card;
use crate::tokens::{Partial, Token};

const ROOT: u32 = 0;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Node {
    parent: u32,
    class: u32,
}

/// A token that ends within a character.
struct Unfinished {
    token: Token,
    /// Of its whole characters.
    node: u32,
    depth: usize,
    /// What the last may turn out to be, and the bytes that it lacks.
    last: Vec<(Class, f32)>,
    missing: usize,
}

/// Where a token leads.
#[derive(Clone, Copy)]
pub(super) struct Step {
    /// The characters that it adds, one that it only begins included.
    pub characters: usize,
    /// After those.
    pub state: State,
    /// The bytes that the last still lacks.
    pub missing: usize,
}

/// Room for a walk.
#[derive(Debug, Default)]
pub(crate) struct Walk {
    states: Vec<State>,
    values: Vec<f32>,
}

pub(super) struct Trie {
    /// The nodes of each depth from 1. They are numbered in this order, after the root.
    levels: Vec<Vec<Node>>,
    /// By token. The root stands for a token that cannot come at the start of a character, or that ends within one.
    nodes: Vec<u32>,
    /// By token: the logarithm of how much commoner it is than its characters would be by chance. The lookahead goes by
    /// characters, so it overrates by this much what the token achieves, and would put a required word first.
    surplus: Vec<f32>,
    unfinished: Vec<Unfinished>,
}

impl Trie {
    /// `shares` has the share of every character that is in a token. `eagerness` is taken off each surplus.
    pub fn new(card: &Card, alphabet: &Alphabet, shares: &BTreeMap<char, f64>, eagerness: f64) -> Self {
        let size = card.tokenizer.size();
        let mut trie =
            Self { levels: Vec::new(), nodes: vec![ROOT; size], surplus: vec![0.0; size], unfinished: Vec::new() };
        let log_shares: FxHashMap<char, f64> =
            shares.iter().map(|(&character, share)| (character, share.ln())).collect();
        let characters = card.characters_per_token() * card.text.counts.iter().map(|&count| count as f64).sum::<f64>();

        // The classes of all tokens end to end, and for each token those that it has yet to place in the trie.
        let (mut classes, mut open, mut text) = (Vec::new(), Vec::new(), String::new());
        for (token, bytes) in card.tokenizer.pieces() {
            text.clear();
            let Some(rest) = Partial::default().push(bytes, &mut text) else { continue };
            let start = classes.len();
            classes.extend(alphabet.classes(&text));
            let depth = classes.len() - start;
            if depth > 0 {
                open.push((token as usize, start..classes.len()));
            }
            if !rest.is_empty() {
                trie.unfinished.push(Unfinished {
                    token,
                    node: ROOT,
                    depth,
                    last: alphabet.classes_among(rest.completions()),
                    missing: rest.missing(),
                });
            } else if depth > 1 {
                let by_chance: f64 = text.chars().map(|character| log_shares[&character]).sum();
                let surplus = (card.text.counts[token as usize] as f64 / characters).ln() - by_chance;
                trie.surplus[token as usize] = (surplus - eagerness).max(0.0) as f32;
            }
        }

        let mut count = 1;
        while !open.is_empty() {
            let (mut level, mut numbers) = (Vec::new(), FxHashMap::default());
            for (token, rest) in &mut open {
                let node = Node { parent: trie.nodes[*token], class: classes[rest.start] as u32 };
                trie.nodes[*token] = *numbers.entry(node).or_insert_with(|| {
                    level.push(node);
                    count + level.len() as u32 - 1
                });
                rest.start += 1;
            }
            open.retain(|(_, rest)| !rest.is_empty());
            count += level.len() as u32;
            trie.levels.push(level);
        }
        for unfinished in &mut trie.unfinished {
            unfinished.node = std::mem::replace(&mut trie.nodes[unfinished.token as usize], ROOT);
        }
        trie
    }

    /// The characters in the longest token.
    pub fn depth(&self) -> usize {
        self.levels.len()
    }

    /// The number of nodes.
    pub fn len(&self) -> usize {
        1 + self.levels.iter().map(Vec::len).sum::<usize>()
    }

    /// Takes `dfa` from `start` to every node, and shows `visit` each node's number, depth and state.
    fn traverse<Mark>(
        &self,
        dfa: &Dfa<Mark>,
        start: State,
        states: &mut Vec<State>,
        mut visit: impl FnMut(usize, usize, State),
    ) {
        states.resize(self.len(), start);
        states[ROOT as usize] = start;
        let mut first = 1;
        for (depth, level) in (1..).zip(&self.levels) {
            let (earlier, states) = states.split_at_mut(first);
            for (number, (node, state)) in (first..).zip(level.iter().zip(states)) {
                *state = dfa.step(earlier[node.parent as usize], node.class as Class);
                visit(number, depth, *state);
            }
            first += level.len();
        }
    }

    /// Where each token of whole characters leads from `start`.
    pub fn successors<'a, Mark>(
        &'a self,
        dfa: &Dfa<Mark>,
        start: State,
        walk: &'a mut Walk,
    ) -> impl Iterator<Item = State> {
        self.traverse(dfa, start, &mut walk.states, |_, _, _| {});
        self.nodes.iter().filter(|&&node| node != ROOT).map(|&node| walk.states[node as usize])
    }

    /// Sets `mask[token]` to the `value` of where the token leads from `start`, less its surplus. That never takes it
    /// below `now`, the value of standing still.
    pub fn walk<Mark>(
        &self,
        dfa: &Dfa<Mark>,
        (start, now): (State, f32),
        value: impl Fn(Step) -> f32,
        walk: &mut Walk,
        mask: &mut [f32],
    ) {
        let Walk { states, values } = walk;
        values.resize(self.len(), f32::NEG_INFINITY);
        self.traverse(dfa, start, states, |node, characters, state| {
            values[node] = value(Step { characters, state, missing: 0 });
        });
        for ((worth, &node), &surplus) in mask.iter_mut().zip(&self.nodes).zip(&self.surplus) {
            let after = values[node as usize];
            let earned = if after - surplus > now { after - surplus } else { now };
            *worth = if after < earned { after } else { earned };
        }
        for &Unfinished { token, node, depth, ref last, missing } in &self.unfinished {
            let step = |class| Step { characters: depth + 1, state: dfa.step(states[node as usize], class), missing };
            mask[token as usize] = best_of(last, |class| value(step(class)));
        }
    }
}

/// The worth of a character that may yet be of any of `classes`, each with the logarithm of its chance.
pub(super) fn best_of(classes: &[(Class, f32)], value: impl Fn(Class) -> f32) -> f32 {
    classes.iter().map(|&(class, chance)| chance + value(class)).fold(f32::NEG_INFINITY, f32::max)
}
