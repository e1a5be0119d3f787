//! The two kinds of constraint. `rules.rs` says which options ask for which.

use super::alphabet::{Alphabet, Test};
use super::dfa::Dfa;
use super::history::History;
use crate::Result;

/// A constraint that an automaton can follow, so that the search can look ahead to it.
pub(super) trait Rule {
    /// The distinctions between characters that it makes.
    fn tests(&self) -> Vec<Test<'_>>;

    /// Accepts the samples that meet it, prompt included.
    fn compile(&self, alphabet: &Alphabet) -> Result<Dfa>;
}

/// A constraint that depends on all of the text so far, and so fits no automaton.
pub(super) trait Filter: Send + Sync {
    /// Whether the last character of `history` may stand. If not, another token is drawn.
    fn allows(&self, _history: &History) -> bool {
        true
    }

    /// Whether a finished sample may stand. If not, it is dropped.
    fn accepts(&self, _sample: &str) -> bool {
        true
    }

    /// Whether a sample that it accepts is also to its liking. One that is not is dropped at first, and kept in the end.
    fn prefers(&self, _sample: &str) -> bool {
        true
    }

    /// What a dropped sample did, to end "every other candidate ...".
    fn objection(&self) -> crate::Message;
}
