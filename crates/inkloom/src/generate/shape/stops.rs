//! Stop texts, which end a sample and are no part of it.

use super::Mark;
use super::dfa::{Class, Dfa, State};
use crate::Result;

/// Runs `text` from `start` on what comes before the first stop text. Characters that may be the beginning of one
/// are held back until it is clear.
pub(super) fn with_stops(text: &Dfa, start: State, stops: &[Vec<Class>], classes: usize) -> Result<Dfa<Mark>> {
    #[derive(Clone, PartialEq, Eq, Hash)]
    enum Key {
        Writing(State, Vec<Class>),
        Stopped(usize),
    }
    let accepts =
        |state, rest: &[Class]| text.walk(state, rest.iter().copied()).is_some_and(|state| text.accepts(state));
    let step = |key: &Key, class| {
        let Key::Writing(state, held) = key else { return Ok(Some(key.clone())) };
        if stops.is_empty() {
            return Ok(text.next(*state, class).map(|next| Key::Writing(next, Vec::new())));
        }
        let held = [held, &[class][..]].concat();
        if let Some(len) = stops.iter().filter(|stop| held.ends_with(stop)).map(Vec::len).max() {
            return Ok(accepts(*state, &held[..held.len() - len]).then_some(Key::Stopped(len)));
        }
        let clear = (0..held.len())
            .find(|&from| stops.iter().any(|stop| stop.starts_with(&held[from..])))
            .unwrap_or(held.len());
        Ok(text.walk(*state, held[..clear].iter().copied()).map(|next| Key::Writing(next, held[clear..].to_vec())))
    };
    let mark = |key: &Key| match key {
        Key::Writing(state, held) => Ok(if accepts(*state, held) { Mark::Complete } else { Mark::Open }),
        Key::Stopped(len) => Ok(Mark::Stopped(*len)),
    };
    Dfa::explore(classes, Key::Writing(start, Vec::new()), step, mark)
}
