//! Deterministic automata over classes of characters.

use std::hash::Hash;

use rustc_hash::FxHashMap;

use crate::{Error, Result, limits, message};

/// Characters that no constraint tells apart.
pub(super) type Class = usize;

/// Bounds the time that building an automaton takes.
const MOST_TRANSITIONS: usize = 2_000_000;

/// The default is the start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct State(pub(super) u32);

impl State {
    pub(super) const DEAD: Self = Self(u32::MAX);

    pub(super) fn index(self) -> usize {
        self.0 as usize
    }
}

pub(super) fn too_large() -> Error {
    let most = limits::CONSTRAINT_STATES;
    Error::Usage(message!(
        "the pattern and other constraints are too large to follow (the limit is {most} states); simplify them"
    ))
}

/// Each state has a `Mark`, which for a plain automaton says whether it accepts.
pub(super) struct Dfa<Mark = bool> {
    classes: usize,
    transitions: Vec<State>,
    pub marks: Vec<Mark>,
}

impl<Mark> Dfa<Mark> {
    /// Numbers all that `step` can reach from `start`. A step to `None` is a dead end.
    pub fn explore<Key: Clone + Eq + Hash>(
        classes: usize,
        start: Key,
        mut step: impl FnMut(&Key, Class) -> Result<Option<Key>>,
        mut mark: impl FnMut(&Key) -> Result<Mark>,
    ) -> Result<Self> {
        let (mut keys, mut numbers) = (vec![start.clone()], FxHashMap::from_iter([(start, State(0))]));
        let mut dfa = Self { classes, transitions: Vec::new(), marks: Vec::new() };
        while let Some(key) = keys.get(dfa.marks.len()).cloned() {
            if keys.len() > limits::CONSTRAINT_STATES || keys.len() * classes > MOST_TRANSITIONS {
                return Err(too_large());
            }
            dfa.marks.push(mark(&key)?);
            for class in 0..classes {
                dfa.transitions.push(step(&key, class)?.map_or(State::DEAD, |next| {
                    *numbers.entry(next).or_insert_with_key(|next| {
                        keys.push(next.clone());
                        State(keys.len() as u32 - 1)
                    })
                }));
            }
        }
        Ok(dfa)
    }

    /// Where each class leads from a live state.
    pub fn transitions(&self, state: State) -> &[State] {
        &self.transitions[state.index() * self.classes..][..self.classes]
    }

    /// Where a class leads from any state, the dead one included.
    pub fn step(&self, state: State, class: Class) -> State {
        self.transitions.get(state.index() * self.classes + class).copied().unwrap_or(State::DEAD)
    }

    pub fn next(&self, state: State, class: Class) -> Option<State> {
        Some(self.transitions(state)[class]).filter(|&next| next != State::DEAD)
    }

    pub fn walk(&self, state: State, classes: impl IntoIterator<Item = Class>) -> Option<State> {
        classes.into_iter().try_fold(state, |state, class| self.next(state, class))
    }
}

impl Dfa {
    pub fn accepts(&self, state: State) -> bool {
        self.marks[state.index()]
    }

    /// Accepts what both accept.
    pub fn and(&self, other: &Self) -> Result<Self> {
        let step = |&(a, b): &(State, State), class| Ok(self.next(a, class).zip(other.next(b, class)));
        Self::explore(self.classes, Default::default(), step, |&(a, b)| Ok(self.accepts(a) && other.accepts(b)))
    }
}
