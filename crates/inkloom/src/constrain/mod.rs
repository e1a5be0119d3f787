//! What a sample must be, as one value: [`Constraint`] masks tokens, advances a [`Draft`], and accepts a finished one.
//!
//! Rules that an automaton can follow become one, in `guide`; filters judge the text so far. `rules` lists them all.

mod alphabet;
mod constraint;
mod copies;
mod dfa;
mod ending;
mod extent;
mod guide;
mod history;
mod lookahead;
mod offensive;
mod regex;
mod rhyme;
mod rule;
mod rules;
mod stops;
mod token_cap;
mod trie;
mod verse;

pub(crate) use constraint::{Constraint, Draft, Mask, Poem};
pub use ending::Finish;
pub use offensive::WordFilter;
pub(crate) use rules::Demand;
